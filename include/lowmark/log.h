/*
 * A log of changes, in commit order. Each back end has one, which its store's commits append to;
 * or fill in an lmk_log over your own write-ahead log.
 *
 * Positions: a row is at {epoch, id}. Ids rise in commit order: once a reader has seen a row, none
 * with a lower id ever appears. They may have gaps, though the back ends here leave none. The epoch
 * changes when history does, as when a backup is restored; positions of another epoch mean nothing.
 *
 * The log holds the rows from its floor up to, but not including, its head. As with a cursor, a
 * reader at P still needs P, and one at the head has read everything.
 *
 * Failure and threads are as in store.h.
 */
#ifndef LOWMARK_LOG_H
#define LOWMARK_LOG_H

#include <lowmark/position.h>
#include <lowmark/store.h>

LMK_BEGIN_DECLS

/* The most rows that one call may read or prune. */
#define LMK_ROWS_MAX 65536

/* What happened to a row's key. */
typedef enum lmk_row_kind {
    LMK_ROW_UNREADABLE = 0, /* only the id is known: anything may have changed */
    LMK_ROW_PUT = 1,
    LMK_ROW_DELETE = 2
} lmk_row_kind;

/* One logged change. */
typedef struct lmk_row {
    uint64_t id;
    uint64_t version; /* of its commit, whose rows are adjacent but may span batches */
    lmk_row_kind kind;
    lmk_bytes key, payload;
} lmk_row;

/* Rows and the log's bounds, all from one snapshot. Give it to lmk_batch_release. */
typedef struct lmk_batch {
    const lmk_row *rows;
    size_t count;
    lmk_pos floor, head; /* the segment of both is the epoch */
    lmk_pos next;        /* where to read on; set by lmk_log_read, not by the back end */
    /* Set by the back end to free the rows; release may be NULL. */
    void (*release)(void *owner);
    void *owner;
} lmk_batch;

/*
 * What a back end implements. Callers use the functions below, which check every argument first:
 * so these get no NULL, nothing past a limit, and outputs that are zeroed.
 */
typedef struct lmk_log {
    size_t size; /* sizeof(lmk_log) */
    void *context;
    /*
     * Gives the floor and the head. If from_id lies between them, also gives the first rows whose
     * ids are from_id or more: up to max_rows, and at least one if there is one and max_rows
     * allows. After a failure, the batch is not released.
     */
    lmk_status (*read)(void *context, uint64_t from_id, size_t max_rows, lmk_batch *batch,
                       lmk_error *error);
    /* As lmk_log_prune. NULL if the log is never pruned this way. */
    lmk_status (*prune)(void *context, lmk_pos before, int64_t min_age_ns, size_t max_rows,
                        size_t *pruned, lmk_error *error);
} lmk_log;

/*
 * Reads up to max_rows committed rows, starting at from. More are waiting if batch->next is before
 * batch->head. With max_rows 0 it ignores from, and gives only the bounds, with next at the head.
 *
 * LMK_BELOW_FLOOR if the reader has lost its place: from is before the floor, past the head or of
 * another epoch. The batch then has no rows but has the bounds, and next is the head. Other
 * failures leave it zeroed. LMK_FORMAT if the back end's rows are out of order; LMK_LIMIT.
 */
LMK_API lmk_status lmk_log_read(const lmk_log *log, lmk_pos from, size_t max_rows, lmk_batch *batch,
                                lmk_error *error);

/* Frees what a batch holds, and zeroes it. It may be NULL or zeroed already. */
LMK_API void lmk_batch_release(lmk_batch *batch);

/*
 * Deletes the oldest rows and raises the floor past them, atomically. It stops at the first row
 * that is not before `before`, or is younger than min_age_ns on the store's clock, or after
 * max_rows: call it again while *pruned is max_rows. For age alone, before is {UINT64_MAX, 0}; for
 * position alone, min_age_ns is 0. It also frees up to max_rows expired records. pruned may be
 * NULL.
 *
 * A row stamped in the future, by a clock that has since been put back, is as old as the first row
 * after it that is not.
 *
 * To clear a backlog of expired records, pass {0, 0} and INT64_MAX, which no row can satisfy. The
 * back ends here then count the records that they freed in *pruned, so the same loop serves.
 *
 * LMK_INVALID for a negative age, max_rows 0, or a log without prune; LMK_LIMIT; LMK_UNKNOWN.
 */
LMK_API lmk_status lmk_log_prune(const lmk_log *log, lmk_pos before, int64_t min_age_ns,
                                 size_t max_rows, size_t *pruned, lmk_error *error);

LMK_END_DECLS
#endif
