/* What the back ends and the layers over them share. All inline: the SQL libraries stand alone. */
#ifndef LOWMARK_BACKEND_COMMON_H
#define LOWMARK_BACKEND_COMMON_H

#include <lowmark/log.h>
#include <lowmark/store.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The expiry time of a record that has none. */
#define NEVER_EXPIRES INT64_MAX

static inline void error_clear(lmk_error *error)
{
    if (error)
        error->message[0] = '\0';
}

__attribute__((format(printf, 2, 3))) static inline void error_format(lmk_error *error,
                                                                      const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

/* Sets the message and gives the status, so that a failure is one return statement. */
#define FAIL(error, status, ...) (error_format((error), __VA_ARGS__), (lmk_status)(status))

static inline lmk_status error_no_memory(lmk_error *error)
{
    return FAIL(error, LMK_NO_MEMORY, "out of memory");
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Shorter first: any total order will do, and this one rarely reads the bytes. */
static inline int bytes_compare(lmk_bytes a, lmk_bytes b)
{
    if (a.length != b.length)
        return a.length < b.length ? -1 : 1;
    return a.length ? memcmp(a.data, b.data, a.length) : 0;
}

/* Copies bytes to *space, which it moves past them, and gives the copy. */
static inline lmk_bytes bytes_append(unsigned char **space, lmk_bytes bytes)
{
    const lmk_bytes copy = {*space, bytes.length};
    if (bytes.length)
        memcpy(*space, bytes.data, bytes.length);
    *space += bytes.length;
    return copy;
}

static inline bool op_draws_version(const lmk_op *op)
{
    return op->kind == LMK_OP_PUT || op->kind == LMK_OP_DELETE;
}

static inline lmk_row_kind op_row_kind(const lmk_op *op)
{
    return op->kind == LMK_OP_PUT ? LMK_ROW_PUT : LMK_ROW_DELETE;
}

static inline int64_t op_expiry(const lmk_op *op, int64_t now)
{
    int64_t expiry;
    if (op->ttl_ns == 0)
        return NEVER_EXPIRES;
    return __builtin_add_overflow(now, op->ttl_ns, &expiry) ? NEVER_EXPIRES - 1 : expiry;
}

/* Whether ops[index] accepts a record at that version; if not, result says so. */
static inline bool condition_holds(const lmk_op *ops, size_t index, uint64_t version,
                                   lmk_commit_result *result)
{
    if (ops[index].expected == LMK_ANY_VERSION || ops[index].expected == version)
        return true;
    *result = (lmk_commit_result){.version = version, .failed_op = index};
    return false;
}

/* Gives the reader its own copy of a stored record, unless that has expired. */
static inline lmk_status record_fill(lmk_record *record, uint64_t version, lmk_bytes value,
                                     int64_t expiry, int64_t now, lmk_error *error)
{
    if (expiry <= now)
        return LMK_NOT_FOUND;
    unsigned char *space = malloc(value.length + 1);
    if (!space)
        return error_no_memory(error);
    record->version = version;
    record->ttl_ns = expiry == NEVER_EXPIRES ? 0 : expiry - now;
    record->release = free;
    record->owner = space;
    record->value = bytes_append(&space, value);
    return LMK_OK;
}

/* How many rows a read gets from a log whose ids have no gaps. */
static inline size_t rows_to_read(uint64_t from_id, size_t max_rows, uint64_t floor, uint64_t head)
{
    if (from_id < floor || from_id > head)
        return 0;
    return head - from_id < max_rows ? head - from_id : max_rows;
}

/* The id at which a prune must stop, whatever the age of the rows. */
static inline uint64_t prune_limit(lmk_pos before, size_t max_rows, uint64_t epoch, uint64_t floor,
                                   uint64_t head)
{
    const uint64_t limit = head - floor > max_rows ? floor + max_rows : head;
    if (before.segment != epoch)
        return before.segment < epoch ? floor : limit;
    if (before.offset < floor)
        return floor;
    return before.offset < limit ? before.offset : limit;
}

/* Rows written after this time are too young to prune. With no age given, none is. */
static inline int64_t prune_cutoff(int64_t now, int64_t min_age_ns)
{
    return min_age_ns == 0 ? INT64_MAX : now - min_age_ns;
}

#endif
