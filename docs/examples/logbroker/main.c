/* Feeds a file to the broker, shows progress, and sums up. README.md has the tour. */
#include "broker.h"
#include "subscribers.h"
#include "support.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_SECONDS 3
#define MIB (1024.0 * 1024.0)

typedef struct writer {
    log_broker *broker;
    const char *path;
    FILE *input;
    double deadline;
} writer;

/* A line is any bytes up to a newline. One that is too long goes on in the next entry. */
static bool read_line(writer *self, log_entry *entry)
{
    int byte = 0;
    entry->length = 0;
    while (byte != '\n' && entry->length < ENTRY_TEXT_MAX &&
           (byte = getc_unlocked(self->input)) != EOF)
        entry->text[entry->length++] = (unsigned char)byte;
    if (ferror(self->input))
        fail("cannot read %s: %s", self->path, strerror(errno));
    return entry->length > 0;
}

/* Appends the whole input, again and again until the deadline. A pipe is read once. */
static void *write_log(void *argument)
{
    writer *self = argument;
    log_entry entry;
    do {
        while (read_line(self, &entry))
            broker_append(self->broker, &entry);
    } while (now_seconds() < self->deadline && fseek(self->input, 0, SEEK_SET) == 0);
    broker_seal(self->broker);
    return NULL;
}

static FILE *open_input(const char *path)
{
    FILE *input = fopen(path, "r");
    int first = input ? getc(input) : EOF;
    if (!input || ferror(input))
        fail("cannot read %s: %s", path, strerror(errno));
    if (first == EOF)
        fail("%s is empty: there is nothing to append", path);
    ungetc(first, input);
    return input;
}

static const char *make_directory(void)
{
    static char path[PATH_MAX];
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    snprintf(path, sizeof path, "%s/logbroker-XXXXXX", parent);
    if (!mkdtemp(path))
        fail("cannot make a directory in %s: %s", parent, strerror(errno));
    return path;
}

static void show_progress(log_broker *broker)
{
    const broker_stats *stats = broker_get_stats(broker);
    for (; !broker_is_sealed(broker); sleep_ms(100))
        fprintf(stderr,
                "\r%" PRIu64 " entries, %.1f MiB on disk, %" PRIu64 " segments deleted, %" PRIu64
                " evicted\033[K",
                stats->entries, (double)stats->disk_bytes / MIB, stats->segments_deleted,
                stats->evictions);
    fputs("\r\033[K", stderr);
}

static void print_summary(const broker_stats *stats, double seconds)
{
    subscribers_report();
    printf("\nentries           %" PRIu64 " in %.1f s, %.0f per second\n", stats->entries, seconds,
           (double)stats->entries / seconds);
    printf("cache hits        %.0f%% of reads; %" PRIu64 " entries dropped by their last reader\n",
           100.0 * (double)stats->cache_hits / (double)(stats->cache_hits + stats->cache_misses),
           stats->cache_drops);
    printf("segments deleted  %" PRIu64 "\n", stats->segments_deleted);
    printf("peak disk use     %.1f MiB, with a quota of %d segments of about %d KiB\n",
           (double)stats->peak_disk_bytes / MIB, QUOTA_SEGMENTS, SEGMENT_BYTES / 1024);
    printf("writer held back  %" PRIu64 " times\n", stats->writer_waits);
    printf("evictions         %" PRIu64 "\n", stats->evictions);
    printf("allocator         %s\n", lmk_allocator_name());
}

static bool parse_seconds(const char *text, long *seconds)
{
    char *end;
    *seconds = strtol(text, &end, 10);
    return end != text && *end == '\0' && *seconds >= 0;
}

int main(int argc, char **argv)
{
    long seconds = DEFAULT_SECONDS;
    if (argc < 2 || argc > 3 || (argc == 3 && !parse_seconds(argv[2], &seconds))) {
        fprintf(stderr,
                "Usage: logbroker FILE [SECONDS]\n"
                "Appends the lines of FILE to a log, repeating it for SECONDS (%d; 0 is once).\n",
                DEFAULT_SECONDS);
        return 2;
    }
#ifdef EXPECTED_ALLOCATOR
    /* A linker may drop -ljemalloc without a word, so check. */
    if (strcmp(lmk_allocator_name(), EXPECTED_ALLOCATOR) != 0)
        fail("the allocator is %s, not %s", lmk_allocator_name(), EXPECTED_ALLOCATOR);
#endif

    FILE *input = open_input(argv[1]);
    const char *directory = make_directory();
    log_broker *broker = broker_create(directory);
    subscribers_start(broker);

    double start = now_seconds();
    writer source = {broker, argv[1], input, start + (double)seconds};
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_log, &source) != 0)
        fail("cannot start a thread");
    if (isatty(STDERR_FILENO))
        show_progress(broker);
    pthread_join(thread, NULL);
    subscribers_finish();
    print_summary(broker_get_stats(broker), now_seconds() - start);

    broker_destroy(broker);
    rmdir(directory);
    fclose(input);
    return 0;
}
