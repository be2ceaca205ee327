/*
 * Creating, checking and mapping the table's file.
 *
 * A handle shows that it is alive by holding an open-file-description lock on the byte whose offset
 * is its id, far past the file's end. The kernel drops the lock only when the last descriptor and
 * mapping of that open file are gone. Process ids play no part in this.
 */
#include "shm/file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reports errno. The path comes last, so that a long one cannot cut the cause off. */
static lmk_status shm_refused(lmk_error *error, const char *action, const char *path)
{
    return FAIL(error, LMK_UNAVAILABLE, "%s: cannot %s %s", strerror(errno), action, path);
}

/* The shift keeps the offset in range, whatever a damaged file gives as an id. */
static struct flock shm_lock_of(uint64_t id, short type)
{
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(id >> 2), .l_len = 1};
}

/* Reserves every block now: on a full disk, a write to a mapped hole would raise SIGBUS. */
static bool shm_fill(int descriptor, size_t capacity)
{
    shm_preamble preamble = {.format = SHM_FORMAT, .capacity = (uint32_t)capacity};
    memcpy(preamble.magic, SHM_MAGIC, sizeof preamble.magic);
    do
        errno = posix_fallocate(descriptor, 0, (off_t)shm_file_size(capacity));
    while (errno == EINTR);
    return errno == 0 && pwrite(descriptor, &preamble, sizeof preamble, 0) == sizeof preamble;
}

/*
 * Fills a file under a temporary name and then links it, so that nobody sees half a table. LMK_OK
 * also if another process created the table first.
 */
static lmk_status shm_create(const char *path, size_t capacity, uint64_t id, lmk_error *error)
{
    const char *slash = strrchr(path, '/');
    char draft[PATH_MAX + 32]; /* The caller's failed open has shown that path fits PATH_MAX. */
    snprintf(draft, sizeof draft, "%.*s.lowmark-%016" PRIx64, slash ? (int)(slash + 1 - path) : 0,
             path, id);
    const int descriptor = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return shm_refused(error, "create", path);
    const bool exists =
        shm_fill(descriptor, capacity) && (link(draft, path) == 0 || errno == EEXIST);
    const lmk_status status = exists ? LMK_OK : shm_refused(error, "create", path);
    unlink(draft);
    close(descriptor);
    return status;
}

/* The flags make it harmless to open a device or a FIFO by mistake. */
static int shm_open_existing(const char *path)
{
    const int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    /* A daemon has closed its standard streams, and whatever it printed would land in the table. */
    const int higher = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return higher;
}

static lmk_status shm_read_capacity(shm_file *file, const char *path, lmk_error *error)
{
    struct stat about;
    if (fstat(file->descriptor, &about) != 0)
        return shm_refused(error, "examine", path);
    if (!S_ISREG(about.st_mode))
        return FAIL(error, LMK_FORMAT, "not a regular file: %s", path);
    shm_preamble preamble;
    const ssize_t got = pread(file->descriptor, &preamble, sizeof preamble, 0);
    if (got < 0)
        return shm_refused(error, "read", path);
    if ((size_t)got < sizeof preamble)
        return FAIL(error, LMK_FORMAT, "too short for a reader table, at %zd bytes: %s", got, path);
    if (memcmp(preamble.magic, SHM_MAGIC, sizeof preamble.magic) != 0)
        return FAIL(error, LMK_FORMAT, "not a lowmark reader table: %s", path);
    if (preamble.format > SHM_FORMAT)
        return FAIL(error, LMK_FORMAT, "the table's format is %" PRIu32 ", newer than %d: %s",
                    preamble.format, SHM_FORMAT, path);
    if (preamble.format == 0 || preamble.capacity == 0 || preamble.capacity > LMK_SHM_READERS_MAX)
        return FAIL(error, LMK_FORMAT, "the table's header is damaged: %s", path);
    const size_t size = (size_t)about.st_size, expected = shm_file_size(preamble.capacity);
    if (size != expected)
        return FAIL(error, LMK_FORMAT, "the table is too %s, at %zu bytes and not %zu: %s",
                    size < expected ? "short" : "long", size, expected, path);
    file->capacity = preamble.capacity;
    return LMK_OK;
}

static lmk_status shm_attach(shm_file *file, const char *path, lmk_error *error)
{
    const lmk_status status = shm_read_capacity(file, path, error);
    if (status != LMK_OK)
        return status;
    struct flock lock = shm_lock_of(file->id, F_WRLCK);
    if (fcntl(file->descriptor, F_OFD_SETLK, &lock) != 0 ||
        fcntl(file->descriptor, F_SETOWN, file->process) != 0)
        return shm_refused(error, "lock", path);
    file->header = mmap(NULL, shm_file_size(file->capacity), PROT_READ | PROT_WRITE, MAP_SHARED,
                        file->descriptor, 0);
    if (file->header == MAP_FAILED)
        return shm_refused(error, "map", path);
    file->slots = (shm_slot *)(file->header + 1);
    file->names = (shm_name *)(file->slots + file->capacity);
    return LMK_OK;
}

lmk_status lmki_shm_file_open(shm_file *file, const char *path, size_t capacity, lmk_error *error)
{
    if (getrandom(&file->id, sizeof file->id, 0) != sizeof file->id)
        return shm_refused(error, "draw a random id for", path);
    file->id |= 1;
    file->process = getpid();
    file->descriptor = shm_open_existing(path);
    if (file->descriptor < 0 && errno == ENOENT) {
        const lmk_status status = shm_create(path, capacity, file->id, error);
        if (status != LMK_OK)
            return status;
        file->descriptor = shm_open_existing(path);
    }
    if (file->descriptor < 0)
        return shm_refused(error, "open", path);
    const lmk_status status = shm_attach(file, path, error);
    if (status != LMK_OK)
        close(file->descriptor);
    return status;
}

/* It must not unlock: after a fork, the lock is also the other process's. */
void lmki_shm_file_close(const shm_file *file)
{
    munmap(file->header, shm_file_size(file->capacity));
    close(file->descriptor);
}

/*
 * F_SETOWN made the kernel remember the opening process itself. A remembered number would not do: a
 * descendant can have the same one, after reuse or in another PID namespace.
 */
bool lmki_shm_file_is_inherited(const shm_file *file)
{
    return fcntl(file->descriptor, F_GETOWN) != getpid();
}

bool lmki_shm_is_alive(const shm_file *file, uint64_t id)
{
    if (id == 0 || id == file->id)
        return id != 0;
    struct flock lock = shm_lock_of(id, F_RDLCK);
    /* If the kernel gives no answer, the safe one is "alive". */
    return fcntl(file->descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}
