#include "files.h"

#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

file_path path_in(const char *directory, const char *name)
{
    file_path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", directory, name) >= PATH_MAX)
        fail("%s: the path is too long", directory);
    return path;
}

int directory_lock(const char *directory)
{
    check(mkdir(directory, 0777) == 0 || errno == EEXIST, directory);
    int fd = open(directory, O_RDONLY | O_DIRECTORY);
    check(fd >= 0, directory);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0)
        fail("%s: another broker is using it", directory);
    directory_sync(path_in(directory, "..").text);
    return fd;
}

void directory_sync(const char *directory)
{
    int fd = open(directory, O_RDONLY);
    check(fd >= 0 && fsync(fd) == 0 && close(fd) == 0, directory);
}

void file_sync(FILE *file, const char *path)
{
    check(fflush(file) == 0 && fsync(fileno(file)) == 0, path);
}
