/* The files of the broker's directory. Every error ends the program with a message. */
#ifndef LOGBROKER_FILES_H
#define LOGBROKER_FILES_H

#include <limits.h>
#include <stdio.h>

typedef struct file_path {
    char text[PATH_MAX];
} file_path;

file_path path_in(const char *directory, const char *name);

/* Creates the directory if need be, and keeps other brokers out until the result is closed. */
int directory_lock(const char *directory);

/* Makes the names in the directory durable: which files exist, and which file each name means. */
void directory_sync(const char *directory);

/* Makes the file's contents durable. `path` is only for the message. */
void file_sync(FILE *file, const char *path);

#endif
