/* The queue in which the writers of one database, in any process, wait for its write lock. */
#ifndef LOWMARK_BACKEND_SQLITE_QUEUE_H
#define LOWMARK_BACKEND_SQLITE_QUEUE_H

#include <stdbool.h>
#include <stdint.h>

/* One handle's view of the queue. Times are nanoseconds on CLOCK_MONOTONIC. */
struct writer_queue {
    int directory;   /* a descriptor; or -1, and then the queue always looks empty */
    int64_t base;    /* where this database's range of lock offsets starts */
    int64_t arrival; /* when this writer joined the queue; 0 while it is not in it */
    bool has_ticket; /* it had to wait, so other writers can see it */
};

/* Opens the queue of the database at this absolute path. */
void lmki_queue_open(struct writer_queue *queue, const char *path, uint64_t inode);

/* Safe in the child of a fork, where it leaves the parent's ticket alone. */
void lmki_queue_close(struct writer_queue *queue);

/* Joins the queue, and waits behind earlier writers. Call before trying for the write lock. */
void lmki_queue_join(struct writer_queue *queue, int64_t deadline);

/*
 * Sleeps until a lock is worth trying for again: briefly, and then behind any earlier writers if
 * this one has joined the queue. Returns false, without sleeping, once the deadline has passed.
 */
bool lmki_queue_wait(struct writer_queue *queue, int64_t deadline);

/* Call when the transaction has ended, or could not begin. */
void lmki_queue_leave(struct writer_queue *queue);

#endif
