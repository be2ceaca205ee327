/* A writer trims a log of real files while other processes read it, and one of them is killed. */
#include "expect.h"

#include <lowmark/shm.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SEGMENTS = 10 /* Each is one file, which holds its own number. */
};

static const char *file_of(uint64_t segment)
{
    static char name[32];
    snprintf(name, sizeof name, "%u.log", (unsigned)segment);
    return name;
}

static bool read_segment(uint64_t segment)
{
    FILE *file = fopen(file_of(segment), "r");
    if (!file)
        return false;
    const int content = fgetc(file);
    fclose(file);
    return content == (int)segment;
}

/* Reads the whole log, but stops itself before one segment until it is continued. */
static void run_reader(const char *name, uint64_t pause_at)
{
    /* Each process opens the table itself. */
    lmk_shm *table;
    lmk_shm_reader *reader;
    EXPECT(lmk_shm_open("readers", 0, &table, NULL) == LMK_OK);

    /* The writer can raise the floor between these two calls. Then try the new floor. */
    lmk_pos at;
    lmk_status status;
    do {
        at = lmk_shm_floor(table);
        status = lmk_shm_join(table, name, &at, &reader);
    } while (status == LMK_BELOW_FLOOR);
    EXPECT(status == LMK_OK);

    while (at.segment < SEGMENTS) {
        if (at.segment == pause_at)
            raise(SIGSTOP);
        EXPECT(read_segment(at.segment));
        at = (lmk_pos){at.segment + 1, 0};
        EXPECT(lmk_shm_advance(reader, at) == LMK_OK);
    }
    lmk_shm_close(table);
}

/* Returns once the reader has paused. */
static pid_t start_reader(const char *name, uint64_t pause_at)
{
    const pid_t child = fork();
    if (child == 0) {
        run_reader(name, pause_at);
        exit(EXIT_SUCCESS);
    }
    int status;
    EXPECT(child > 0 && waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    return child;
}

/* Deletes the files before the floor, and returns the first segment that is kept. */
static uint64_t trim(lmk_shm *table, uint64_t first)
{
    const lmk_pos floor = lmk_shm_raise_floor(table, (lmk_pos){SEGMENTS, 0});
    for (; first < floor.segment; first++)
        EXPECT(unlink(file_of(first)) == 0);
    return first;
}

int main(void)
{
    char folder[] = "/tmp/lowmark-recipe-XXXXXX";
    EXPECT(mkdtemp(folder) && chdir(folder) == 0);
    for (uint64_t segment = 0; segment < SEGMENTS; segment++) {
        FILE *file = fopen(file_of(segment), "w");
        EXPECT(file && fputc((int)segment, file) != EOF && fclose(file) == 0);
    }
    const pid_t doomed = start_reader("doomed", 2), steady = start_reader("steady", 6);
    lmk_shm *table;
    EXPECT(lmk_shm_open("readers", 0, &table, NULL) == LMK_OK);

    /* A paused reader keeps its files, and the list says who it is. */
    uint64_t first = trim(table, 0);
    EXPECT(first == 2 && !read_segment(1) && read_segment(2));
    lmk_shm_info slowest;
    EXPECT(lmk_shm_list(table, &slowest, 1) == 1 && slowest.process == doomed);

    /* A dead one keeps nothing, and nobody has to clean up after it. */
    int status;
    EXPECT(kill(doomed, SIGKILL) == 0 && waitpid(doomed, &status, 0) == doomed);
    first = trim(table, first);
    EXPECT(first == 6 && !read_segment(5));

    /* The other finds every file that it needs, although the writer trims all the while. */
    EXPECT(kill(steady, SIGCONT) == 0);
    while (first < SEGMENTS)
        first = trim(table, first);
    EXPECT(waitpid(steady, &status, 0) == steady && status == 0);

    lmk_shm_close(table);
    EXPECT(unlink("readers") == 0 && rmdir(folder) == 0);
    puts("processes: the killed reader let go of its files, and the other lost none");
    return 0;
}
