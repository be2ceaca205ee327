/* Stands in for your producers: splits a file or a pipe into lines, for a poll loop. */
#ifndef LOGBROKER_INPUT_H
#define LOGBROKER_INPUT_H

#include "entry.h"

typedef struct line_input {
    const char *path;
    int fd;
    bool at_end;
    size_t taken, filled;
    unsigned char buffer[2 * ENTRY_TEXT_MAX];
} line_input;

/* Fails if the input is empty. */
void input_open(line_input *self, const char *path);

/* Reads once. Call it when fd is readable and input_take_line has given false. */
void input_fill(line_input *self);

/* False if no whole line has been read yet. A line that is too long goes on in the next entry. */
bool input_take_line(line_input *self, log_entry *entry);

/* Starts again from the first line. False for a pipe. */
bool input_rewind(line_input *self);

#endif
