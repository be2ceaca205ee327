/*
 * A fixed table with a cache line for each cursor, and a scan of them all to find the slowest. Only
 * a cursor's owner may move it, so a move is a plain store.
 */
#include "baselines/baselines.h"
#include "baselines/lock.h"
#include "baselines/seqlock.h"
#include "harness/bench.h"

#include <stdalign.h>
#include <stdlib.h>

typedef struct slot {
    alignas(64) shared_pos pos;
    struct slot *next_free;
} slot;

typedef struct slot_table {
    slot *slots;
    size_t capacity;
    _Atomic size_t used;
    spin_lock lock; /* for add and remove */
    slot *first_free;
} slot_table;

static const lmk_pos vacant = {UINT64_MAX, UINT64_MAX};

void *slots_create(size_t capacity)
{
    slot_table *self = bench_allocate(1, sizeof *self);
    self->slots = bench_allocate(capacity, sizeof *self->slots);
    self->capacity = capacity;
    return self;
}

void slots_destroy(void *set)
{
    free(((slot_table *)set)->slots);
    free(set);
}

void *slots_add(void *set, const char *name, lmk_pos at)
{
    (void)name;
    slot_table *self = set;
    lock(&self->lock);
    slot *taken = self->first_free;
    size_t used = atomic_load_explicit(&self->used, memory_order_relaxed);
    if (taken) {
        self->first_free = taken->next_free;
        shared_pos_write(&taken->pos, at);
    } else if (used < self->capacity) {
        taken = &self->slots[used];
        shared_pos_write(&taken->pos, at);
        /* Pairs with the load in slots_slowest. */
        atomic_store_explicit(&self->used, used + 1, memory_order_release);
    }
    unlock(&self->lock);
    return taken;
}

void slots_remove(void *set, void *cursor)
{
    slot_table *self = set;
    slot *freed = cursor;
    shared_pos_write(&freed->pos, vacant);
    lock(&self->lock);
    freed->next_free = self->first_free;
    self->first_free = freed;
    unlock(&self->lock);
}

lmk_status slots_advance(void *set, void *cursor, lmk_pos to)
{
    (void)set;
    shared_pos *own = &((slot *)cursor)->pos;
    lmk_pos from = {atomic_load_explicit(&own->segment, memory_order_relaxed),
                    atomic_load_explicit(&own->offset, memory_order_relaxed)};
    if (key_of(to) < key_of(from))
        return LMK_BACKWARD;
    /* The store pairs with the load in shared_pos_read. One word needs no sequence. */
    if (to.segment == from.segment)
        atomic_store_explicit(&own->offset, to.offset, memory_order_release);
    else
        shared_pos_write(own, to);
    return LMK_OK;
}

lmk_pos slots_position(void *set, void *cursor)
{
    (void)set;
    return shared_pos_read(&((slot *)cursor)->pos);
}

lmk_pos slots_slowest(void *set)
{
    const slot_table *self = set;
    const slot *end = self->slots + atomic_load_explicit(&self->used, memory_order_acquire);
    pos_key least = key_of(vacant);
    for (const slot *at = self->slots; at < end; at++) {
        pos_key key = key_of(shared_pos_read(&at->pos));
        least = key < least ? key : least;
    }
    return pos_of(least);
}
