/* The command line, the rounds and the check that answers agree. */
#include "harness/bench.h"

#include "harness/figures.h"
#include "harness/shim.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <lowmark/allocator.h>
#include <regex.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_ROUNDS 9
#define MAX_TRIALS 2048
#define MAX_TEXTS 65536

#ifdef __clang__
#define COMPILER "clang " __clang_version__
#else
#define COMPILER "gcc " __VERSION__
#endif

typedef struct entry {
    bench_trial trial;
    const char *id;
    const struct entry *first_of_row;
    uint64_t answer;
    long stride; /* it runs in every round that this divides */
} entry;

static struct {
    bool quick, list, faulty, filtered, has_with;
    long rounds; /* 0: the default, with fewer for slow trials */
    regex_t filter, with;
    const char *output;
} options;

static entry entries[MAX_TRIALS];
static char *texts[MAX_TEXTS];
static size_t entry_count, text_count;
static const char *running;

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "\nbench: %s: ", running ? running : program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

static char *keep_text(char *text)
{
    if (!text || text_count == MAX_TEXTS)
        bench_fail("no room for more text");
    return texts[text_count++] = text;
}

const char *bench_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return keep_text(length < 0 ? NULL : text);
}

void *bench_allocate(size_t count, size_t size)
{
    void *block;
    if (__builtin_mul_overflow(count, size, &size) || posix_memalign(&block, 128, size) != 0)
        bench_fail("out of memory");
    return memset(block, 0, size);
}

int64_t bench_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static _Noreturn void usage(void)
{
    fprintf(stderr,
            "Usage: %s [OPTION]...\n"
            "  --filter REGEX  only trials whose table/row/contender matches\n"
            "  --with REGEX    only lowmark, and the other contenders that match\n"
            "  --list          name the trials and stop\n"
            "  --rounds N      run every trial N times, 1 to %d\n"
            "  --quick         check answers, and keep no times\n"
            "  --faulty        add a contender with wrong answers, if the program has one\n"
            "  --output FILE   write the results there, not to standard output\n",
            program_invocation_short_name, MAX_ROUNDS);
    exit(2);
}

void bench_start(int argc, char **argv)
{
    static const struct option known[] = {
        {"filter", required_argument, NULL, 'f'}, {"with", required_argument, NULL, 'w'},
        {"list", no_argument, NULL, 'l'},         {"rounds", required_argument, NULL, 'r'},
        {"quick", no_argument, NULL, 'q'},        {"faulty", no_argument, NULL, 'x'},
        {"output", required_argument, NULL, 'o'}, {NULL, 0, NULL, 0}};
    char *end;
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
        case 'f':
            if (regcomp(&options.filter, optarg, REG_EXTENDED | REG_NOSUB | REG_ICASE) != 0)
                bench_fail("the filter is not a regular expression: %s", optarg);
            options.filtered = *optarg != '\0';
            break;
        case 'w':
            if (regcomp(&options.with, optarg, REG_EXTENDED | REG_NOSUB | REG_ICASE) != 0)
                bench_fail("--with is not a regular expression: %s", optarg);
            options.has_with = true;
            break;
        case 'l':
            options.list = true;
            break;
        case 'r':
            options.rounds = strtol(optarg, &end, 10);
            if (*end || options.rounds < 1 || options.rounds > MAX_ROUNDS)
                usage();
            break;
        case 'q':
            options.quick = true;
            break;
        case 'x':
            options.faulty = true;
            break;
        case 'o':
            options.output = optarg;
            break;
        default:
            usage();
        }
    }
    if (optind != argc)
        usage();
    if (strcmp(lmk_allocator_name(), EXPECTED_ALLOCATOR) != 0)
        bench_fail("the allocator is %s, not %s", lmk_allocator_name(), EXPECTED_ALLOCATOR);
}

bool bench_quick(void)
{
    return options.quick;
}

bool bench_faulty(void)
{
    return options.faulty;
}

/* "seek (10,000, 1)" becomes "seek-10000-1", which needs no quoting in a regular expression. */
static const char *slug(const char *name)
{
    char *text = keep_text(strdup(name)), *end = text;
    bool gap = false;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (isalnum(*at)) {
            if (gap && end != text)
                *end++ = '-';
            *end++ = (char)tolower(*at);
            gap = false;
        } else if (*at != ',' || !isdigit(at[1])) {
            gap = true;
        }
    }
    *end = '\0';
    return text;
}

void bench_add(const bench_trial *trial)
{
    const char *id = bench_text("%s/%s/%s", trial->table, slug(trial->row), slug(trial->contender));
    if (options.filtered && regexec(&options.filter, id, 0, NULL, 0) != 0)
        return;
    if (options.has_with && strcmp(trial->contender, "lowmark") != 0 &&
        regexec(&options.with, trial->contender, 0, NULL, 0) != 0)
        return;
    if (entry_count == MAX_TRIALS)
        bench_fail("more than %d trials", MAX_TRIALS);
    entry *added = &entries[entry_count++];
    *added = (entry){.trial = *trial, .id = id, .first_of_row = entries, .stride = 1};
    while (strcmp(added->first_of_row->trial.table, trial->table) != 0 ||
           strcmp(added->first_of_row->trial.row, trial->row) != 0)
        added->first_of_row++;
}

static void run_trial(entry *each, long round)
{
    const bench_trial *trial = &each->trial;
    running = each->id;
    int64_t start = bench_now();
    void *state = trial->set_up(trial);
    double nanoseconds = shim_time(trial->run, state, trial->operations);
    uint64_t answer = trial->finish(state);

    if (round == 0)
        each->answer = answer;
    if (answer != each->first_of_row->answer)
        bench_fail("answers differ: %016" PRIx64 ", but %s gave %016" PRIx64, answer,
                   each->first_of_row->id, each->first_of_row->answer);
    if (!trial->untimed && !options.quick)
        bench_record(trial->table, trial->row, trial->contender, "ns", nanoseconds);

    /* A long trial averages noise out by itself, so five or three samples do. */
    int64_t milliseconds = (bench_now() - start) / 1000000;
    if (round == 0 && options.rounds == 0)
        each->stride = milliseconds < 100 ? 1 : milliseconds < 250 ? 2 : 4;
    running = NULL;
}

void bench_run(void)
{
    if (options.list) {
        for (size_t i = 0; i < entry_count; i++)
            puts(entries[i].id);
        exit(0);
    }
    long rounds = options.rounds ? options.rounds : options.quick ? 1 : DEFAULT_ROUNDS;
    bool terminal = isatty(STDERR_FILENO);
    int64_t start = bench_now();
    for (long round = 0; round < rounds; round++) {
        for (size_t i = 0; i < entry_count; i++) {
            if (round % entries[i].stride != 0)
                continue;
            if (terminal)
                fprintf(stderr, "\rround %ld of %ld: %.56s\033[K", round + 1, rounds,
                        entries[i].id);
            run_trial(&entries[i], round);
        }
    }
    if (entry_count)
        fprintf(stderr, "%s%s: %zu trials in %.0f s, answers agree\n", terminal ? "\r\033[K" : "",
                program_invocation_short_name, entry_count, (double)(bench_now() - start) / 1e9);
}

static const char *processor_name(void)
{
    const char *name = "an unnamed processor";
    FILE *file = fopen("/proc/cpuinfo", "r");
    if (!file)
        return name;
    char line[256], model[256] = "", family[16] = "";
    while (fgets(line, sizeof line, file) && sscanf(line, "model name : %255[^\n]", model) != 1)
        sscanf(line, "cpu family : %15s", family);
    fclose(file);
    return *model ? bench_text("%s (family %s)", model, family) : name;
}

int bench_finish(void)
{
    FILE *file = options.output ? fopen(options.output, "w") : stdout;
    if (!file)
        bench_fail("%s: %s", options.output, strerror(errno));
    struct utsname system;
    cpu_set_t cores;
    if (uname(&system) != 0 || sched_getaffinity(0, sizeof cores, &cores) != 0)
        bench_fail("cannot describe the machine: %s", strerror(errno));
    fprintf(file, "run\t%s\t%zu\t%d cores of %s, %s %s, %s, %s, %s\n",
            options.quick || options.filtered || options.has_with ? "partial" : "whole",
            entry_count, CPU_COUNT(&cores), processor_name(), system.sysname, system.machine,
            COMPILER, BENCH_CFLAGS, lmk_allocator_name());
    figures_write(file);
    while (text_count)
        free(texts[--text_count]);
    if (fclose(file) != 0)
        bench_fail("cannot write the results: %s", strerror(errno));
    return 0;
}
