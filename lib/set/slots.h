/*
 * Where cursors live: a tree of groups, with pages of cursors at the bottom and directories above.
 * The set holds eight roots: four pages of growing size, so that a small set is small, then four
 * directories of growing height. Nothing ever moves, since an advance may be marking it.
 *
 * All but a walk needs the set's lock.
 */
#ifndef LOWMARK_SET_SLOTS_H
#define LOWMARK_SET_SLOTS_H

#include "set/cursor.h"
#include "set/heap.h"

#include <string.h>

enum {
    GROUP_SIZE = 64,
    MARKS_PER_WORD = 8,
    SLOT_ROOTS = MARKS_PER_WORD,
    PATH_LENGTH = 3
};

typedef union mark_word {
    _Atomic uint64_t all;
    _Atomic uint8_t each[MARKS_PER_WORD];
} mark_word;

typedef struct slot_group {
    alignas(CACHE_LINE) mark_word marks[GROUP_SIZE / MARKS_PER_WORD];

    /* Fixed for the group's life. */
    lmk_set *set;
    struct slot_group *parent; /* NULL for a root */
    /*
     * The group's own mark and the next ones up, ending in repeats of the root's. A fixed length
     * spares an advance a loop that it would mispredict. `beyond` has the rest, in a huge set.
     */
    _Atomic uint8_t *path[PATH_LENGTH];
    struct slot_group *beyond;

    uint8_t place;  /* in the parent, or among the roots */
    uint8_t height; /* 0 for a page */
    uint8_t capacity;

    uint8_t used;  /* slots, or children that exist */
    uint64_t full; /* bit k: slot k is taken, or child k has no room */
} slot_group;

typedef _Atomic(slot_group *) group_link;

typedef struct slot_directory {
    slot_group group;
    group_link children[GROUP_SIZE];
} slot_directory;

/* What advance and flush do not need. A page keeps these after its cursors. */
typedef struct cursor_record {
    _Atomic uint64_t references; /* handles, and one for a name in the table; 0: no cursor */
    struct cursor_name *name;
    union {
        void *data;
        lmk_cursor *next_dead;
    };
} cursor_record;

typedef struct slot_page {
    slot_group group;
    lmk_cursor cursors[];
} slot_page;

typedef struct slot_tree {
    group_link roots[SLOT_ROOTS];
    _Atomic uint32_t walks; /* no group is freed while there is one */
    uint8_t full_roots;
    _Atomic bool trim_owed; /* an empty group was kept for a walk; a hint outside the lock */
} slot_tree;

static inline slot_page *cursor_page(const lmk_cursor *cursor)
{
    const char *start = (const char *)(cursor - cursor->place) - offsetof(slot_page, cursors);
    /* The page is not part of what the const protects. */
    void *page;
    memcpy(&page, &start, sizeof page);
    return page;
}

static inline lmk_set *cursor_set(const lmk_cursor *cursor)
{
    return cursor_page(cursor)->group.set;
}

static inline cursor_record *record_of(const lmk_cursor *cursor)
{
    slot_page *page = cursor_page(cursor);
    return (cursor_record *)(page->cursors + page->group.capacity) + cursor->place;
}

static inline group_link *group_children(slot_group *directory)
{
    return ((slot_directory *)directory)->children;
}

/* For the lock's holder, who is the only one to store links. */
static inline slot_group *link_target(const group_link *link)
{
    return atomic_load_explicit(link, memory_order_relaxed);
}

static inline uint32_t lowest_bit(uint64_t bits)
{
    return (uint32_t)__builtin_ctzll(bits);
}

/* Relaxed: a wrong answer only wastes a pass, or leaves the groups to the next compaction. */
static inline bool slots_want_trim(const slot_tree *slots)
{
    return atomic_load_explicit(&slots->trim_owed, memory_order_relaxed) &&
           atomic_load_explicit(&slots->walks, memory_order_relaxed) == 0;
}

/* The lowest free slot. NULL if that needs a new page, and may_grow is false or memory is out. */
lmk_cursor *lmki_slots_take(lmk_set *set, bool may_grow);

/* Frees the slot, and each group that this leaves empty but the first page. */
void lmki_slots_free(lmk_set *set, lmk_cursor *slot);

/* Frees the empty groups that walks had kept, unless a walk is still under way. */
void lmki_slots_trim(lmk_set *set);

/* Frees every group. Nothing may use the set any more. */
void lmki_slots_destroy(lmk_set *set);

/*
 * Shows visit each slot, free ones too, until it returns false. It needs no lock, and every page
 * that exists throughout is visited once.
 */
void lmki_slots_walk(lmk_set *set, bool (*visit)(void *context, lmk_cursor *slot), void *context);

#endif
