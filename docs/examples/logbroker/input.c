#include "input.h"

#include "support.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void input_open(line_input *self, const char *path)
{
    *self = (line_input){.path = path, .fd = open(path, O_RDONLY)};
    check(self->fd >= 0, path);
    input_fill(self);
    if (self->at_end)
        fail("%s is empty: there is nothing to append", path);
}

void input_fill(line_input *self)
{
    self->filled -= self->taken;
    memmove(self->buffer, self->buffer + self->taken, self->filled);
    self->taken = 0;
    ssize_t count = read(self->fd, self->buffer + self->filled, sizeof self->buffer - self->filled);
    check(count >= 0, self->path);
    self->filled += (size_t)count;
    self->at_end = count == 0;
}

bool input_take_line(line_input *self, log_entry *entry)
{
    const unsigned char *line = self->buffer + self->taken;
    size_t length = self->filled - self->taken;
    length = length < ENTRY_TEXT_MAX ? length : ENTRY_TEXT_MAX;
    const unsigned char *newline = memchr(line, '\n', length);
    if (newline)
        length = (size_t)(newline - line) + 1;
    else if (length == 0 || (length < ENTRY_TEXT_MAX && !self->at_end))
        return false;
    memcpy(entry->text, line, length);
    entry->length = (uint32_t)length;
    self->taken += length;
    return true;
}

bool input_rewind(line_input *self)
{
    self->at_end = lseek(self->fd, 0, SEEK_SET) != 0;
    return !self->at_end;
}
