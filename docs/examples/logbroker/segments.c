#include "segments.h"

#include "support.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct path {
    char text[PATH_MAX];
} path;

static path path_of(const char *directory, uint64_t segment)
{
    path made;
    if (snprintf(made.text, PATH_MAX, "%s/%08" PRIu64 ".log", directory, segment) >= PATH_MAX)
        fail("%s: the path is too long", directory);
    return made;
}

static _Noreturn void fail_segment(const segment_file *self, const char *why)
{
    fail("%s: %s", path_of(self->directory, self->at.segment).text, why);
}

static bool open_segment(segment_file *self, uint64_t segment, const char *mode)
{
    segment_close(self);
    self->at = (lmk_pos){segment, 0};
    self->file = fopen(path_of(self->directory, segment).text, mode);
    return self->file != NULL;
}

void segment_close(segment_file *self)
{
    if (self->file && fclose(self->file) != 0)
        fail_segment(self, strerror(errno));
    self->file = NULL;
}

void segment_write(segment_file *self, lmk_pos at, const log_entry *entry)
{
    if ((at.offset == 0 && !open_segment(self, at.segment, "wx")) ||
        fwrite(entry, entry_size(entry), 1, self->file) != 1)
        fail_segment(self, strerror(errno));
}

void segment_flush(segment_file *self)
{
    if (self->file && fflush(self->file) != 0)
        fail_segment(self, strerror(errno));
}

static void read_bytes(segment_file *self, void *bytes, size_t count)
{
    if (fread(bytes, 1, count, self->file) != count)
        fail_segment(self, ferror(self->file) ? strerror(errno) : "the segment is cut short");
    self->at.offset += count;
}

bool segment_read(segment_file *self, lmk_pos at, log_entry *entry)
{
    if ((!self->file || self->at.segment != at.segment) && !open_segment(self, at.segment, "r")) {
        if (errno == ENOENT)
            return false;
        fail_segment(self, strerror(errno));
    }
    if (self->at.offset != at.offset && fseek(self->file, (long)at.offset, SEEK_SET) != 0)
        fail_segment(self, strerror(errno));
    self->at = at;

    read_bytes(self, entry, ENTRY_HEADER_BYTES);
    if (entry->length > ENTRY_TEXT_MAX)
        fail_segment(self, "an entry's length is damaged");
    read_bytes(self, entry->text, entry->length);
    return true;
}

uint64_t segment_delete(const char *directory, uint64_t segment)
{
    path doomed = path_of(directory, segment);
    struct stat status;
    if (stat(doomed.text, &status) != 0 || unlink(doomed.text) != 0)
        fail("%s: %s", doomed.text, errno == ENOENT ? "the segment is missing" : strerror(errno));
    return (uint64_t)status.st_size;
}
