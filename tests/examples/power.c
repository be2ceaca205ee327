#include "power.h"

#include "logbroker/files.h"
#include "logbroker/support.h"
#include "support/random.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Holds a hard link for each name that the directory had at its last sync. */
#define SYNCED_NAMES "synced"

#define MOST_FILES 1024

typedef struct synced_file {
    _Atomic ino_t inode; /* 0 if this record is free */
    _Atomic off_t size;
} synced_file;

static synced_file *synced_files; /* MOST_FILES of them, shared with children */
static uint32_t syncs_until_kill, kill_delay;
static pthread_mutex_t sync_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t *failure_random;
static power_losses *failure_losses;

/* All zero if there is no such file. */
static struct stat about(const char *directory, const char *name)
{
    struct stat found;
    return stat(path_in(directory, name).text, &found) == 0 ? found : (struct stat){0};
}

static void each_name(const char *directory, void (*visit)(const char *name))
{
    struct dirent **names = NULL;
    int count = scandir(directory, &names, NULL, alphasort);
    check(count >= 0, directory);
    for (int i = 0; i < count; i++) {
        if (names[i]->d_name[0] != '.')
            visit(names[i]->d_name);
        free(names[i]);
    }
    free(names);
}

static synced_file *find_file(ino_t inode)
{
    for (size_t i = 0; i < MOST_FILES; i++)
        if (synced_files[i].inode == inode)
            return &synced_files[i];
    return NULL;
}

static void record_size(ino_t inode, off_t size)
{
    synced_file *file = find_file(inode);
    if (!file && !(file = find_file(0)))
        fail("too many files");
    file->size = size;
    file->inode = inode;
}

/* Makes a name in `to` mean what it means in `from`, in one step, since a kill can come any time.
 */
static void copy_name(const char *from, const char *to, const char *name)
{
    const struct stat source = about(from, name), target = about(to, name);
    if (source.st_ino == target.st_ino)
        return;
    if (source.st_ino == 0) {
        check(unlink(path_in(to, name).text) == 0, name);
    } else {
        unlink("link");
        check(link(path_in(from, name).text, "link") == 0, name);
        check(rename("link", path_in(to, name).text) == 0, name);
    }
    /* That was the file's last name, and a new file may get its inode number. */
    synced_file *gone = target.st_nlink == 1 ? find_file(target.st_ino) : NULL;
    if (gone)
        gone->inode = 0;
}

static void sync_name(const char *name)
{
    copy_name(POWERED_DIRECTORY, SYNCED_NAMES, name);
}

static void sync_names(void)
{
    each_name(POWERED_DIRECTORY, sync_name);
    each_name(SYNCED_NAMES, sync_name);
}

static void start_kill_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    const struct itimerspec delay = {.it_value.tv_nsec = kill_delay * 1000L + 1};
    timer_t timer = NULL;
    check(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
              timer_settime(timer, 0, &delay, NULL) == 0,
          "timer");
}

/* Nothing is really synced, so the test takes as long on any disk. */
int __wrap_fsync(int fd)
{
    if (syncs_until_kill > 0 && --syncs_until_kill == 0)
        start_kill_timer();
    usleep(POWER_SYNC_MICROSECONDS);
    struct stat file;
    check(fstat(fd, &file) == 0, "fstat");
    power_hold_syncs();
    if (S_ISREG(file.st_mode))
        record_size(file.st_ino, file.st_size);
    else if (file.st_ino == about(POWERED_DIRECTORY, ".").st_ino)
        sync_names();
    power_release_syncs();
    return 0;
}

void power_setup(void)
{
    synced_files = mmap(NULL, MOST_FILES * sizeof *synced_files, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(synced_files != MAP_FAILED, "mmap");
    check(mkdir(POWERED_DIRECTORY, 0777) == 0 && mkdir(SYNCED_NAMES, 0777) == 0, "mkdir");
}

void power_kill_after(uint32_t nth_sync, uint32_t microseconds)
{
    syncs_until_kill = nth_sync;
    kill_delay = microseconds;
}

void power_hold_syncs(void)
{
    pthread_mutex_lock(&sync_lock);
}

void power_release_syncs(void)
{
    pthread_mutex_unlock(&sync_lock);
}

static void maybe_undo_name(const char *name)
{
    /* A rename is atomic, so a file that has a new name cannot get its old one too. */
    const struct stat synced = about(SYNCED_NAMES, name);
    if (synced.st_ino == about(POWERED_DIRECTORY, name).st_ino || synced.st_nlink > 1 ||
        random_below(failure_random, 2) == 0)
        return;
    copy_name(SYNCED_NAMES, POWERED_DIRECTORY, name);
    failure_losses->names++;
}

static void cut_tail(const char *name)
{
    const file_path path = path_in(POWERED_DIRECTORY, name);
    const struct stat file = about(POWERED_DIRECTORY, name);
    const synced_file *synced = find_file(file.st_ino);
    off_t kept = synced ? synced->size : 0;
    if (kept < file.st_size) {
        if (random_below(failure_random, 2) == 0)
            kept += (off_t)random_below(failure_random, (uint32_t)(file.st_size - kept));
        check(truncate(path.text, kept) == 0, path.text);
        if (random_below(failure_random, 3) == 0)
            check(truncate(path.text, file.st_size) == 0, path.text);
        failure_losses->tails++;
    }
    record_size(file.st_ino, about(POWERED_DIRECTORY, name).st_size);
}

void power_fail(uint64_t *random, power_losses *losses)
{
    failure_random = random;
    failure_losses = losses;
    unlink("link");
    each_name(POWERED_DIRECTORY, maybe_undo_name);
    each_name(SYNCED_NAMES, maybe_undo_name);
    each_name(POWERED_DIRECTORY, cut_tail);
    sync_names();
}
