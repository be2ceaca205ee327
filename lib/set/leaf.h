/*
 * A leaf of the index: the unsorted positions of the cursors in one range. A move within the range
 * is one store, and a count is one vector scan.
 *
 * Keys are narrow where they can be: 32 bits, shared between the distances from a base segment and
 * a base offset as the leaf's positions need. Otherwise they are wide, the full 128 bits. Both are
 * exact, and both fit the same memory, so a change of form cannot fail.
 *
 * A cursor keeps its place while it stays, so that removing one touches no other. An empty place
 * holds the highest key, and scans read all places: a fixed length is never mispredicted.
 */
#ifndef LOWMARK_SET_LEAF_H
#define LOWMARK_SET_LEAF_H

#include "set/cursor.h"
#include "set/heap.h"
#include "set/scan.h"
#include "set/sort.h"

/* Fuzzers set a smaller power of two, from 8 up, to reach splits and merges sooner. */
#ifndef LEAF_CAPACITY
#define LEAF_CAPACITY 128
#endif

enum {
    LEAF_CAPACITY_MIN = 2,
    NARROW_BITS = 32
};

/* What leaves and branches share. */
typedef struct index_node {
    struct index_branch *parent;
    uint16_t place; /* in the parent */
    uint16_t count; /* of cursors, or of children */
    uint16_t capacity;
    uint8_t height;      /* 0 for a leaf */
    uint8_t offset_bits; /* of a leaf's narrow keys; 0 if they are wide */
} index_node;

/* A bit for each place. */
__extension__ typedef unsigned __int128 place_set;

typedef struct index_leaf {
    index_node node;
    union {
        lmk_pos base;              /* of narrow keys */
        uint32_t wide_stores_left; /* until it tries narrow keys again */
    };
    uint64_t reach; /* how many offsets from the base are both narrow keys and in range; may be 0 */
    bool in_order;  /* its places are, so the first is the lowest; the reach is then 0 */
    union {
        place_set taken;
        uint64_t taken_words[2];
    };

    /* Seldom needed. */
    lmk_pos low, high; /* both included: ties may span leaves */
    struct index_leaf *previous, *next;
    /* capacity segments, offsets and cursors; narrow keys lie over the first two. */
    alignas(CACHE_LINE) uint64_t storage[];
} index_leaf;

static inline bool leaf_is_narrow(const index_leaf *leaf)
{
    return leaf->node.offset_bits != 0;
}

static inline int32_t *leaf_keys(index_leaf *leaf)
{
    return (int32_t *)leaf->storage;
}

static inline uint64_t *leaf_segments(index_leaf *leaf)
{
    return leaf->storage;
}

static inline uint64_t *leaf_offsets(index_leaf *leaf)
{
    return leaf->storage + leaf->node.capacity;
}

static inline lmk_cursor **leaf_cursors(index_leaf *leaf)
{
    return (lmk_cursor **)(leaf_offsets(leaf) + leaf->node.capacity);
}

/* The header and the narrow keys together, rather than one miss after another. */
static ALWAYS_INLINE void leaf_prefetch(const index_leaf *leaf)
{
    for (size_t at = 0; at < sizeof *leaf + LEAF_CAPACITY * sizeof(int32_t); at += CACHE_LINE)
        __builtin_prefetch((const char *)leaf + at, 1);
}

static inline bool leaf_covers(const index_leaf *leaf, lmk_pos pos)
{
    return !pos_before(leaf->high, pos) && !pos_before(pos, leaf->low);
}

static inline bool leaf_is_full(const index_leaf *leaf)
{
    return leaf->node.count == leaf->node.capacity;
}

/* Signed, because that is what AVX2 compares. */
static inline int32_t narrow_key(const index_leaf *leaf, uint64_t segments, uint64_t offset)
{
    return (int32_t)((int64_t)(segments << leaf->node.offset_bits | offset) + INT32_MIN);
}

static ALWAYS_INLINE lmk_pos leaf_widen(const index_leaf *leaf, int32_t narrow)
{
    const uint32_t bits = leaf->node.offset_bits;
    const uint64_t key = (uint64_t)((int64_t)narrow - INT32_MIN);
    return (lmk_pos){leaf->base.segment + (key >> bits),
                     leaf->base.offset + (key & ((UINT64_C(1) << bits) - 1))};
}

static ALWAYS_INLINE lmk_pos leaf_position(index_leaf *leaf, uint32_t place)
{
    if (LIKELY(leaf_is_narrow(leaf)))
        return leaf_widen(leaf, leaf_keys(leaf)[place]);
    return (lmk_pos){leaf_segments(leaf)[place], leaf_offsets(leaf)[place]};
}

/* There is at least one. */
static ALWAYS_INLINE uint32_t first_place(place_set places)
{
    const uint64_t low = (uint64_t)places, high = (uint64_t)(places >> 64);
    return (low ? 0 : 64) + (uint32_t)__builtin_ctzll(low ? low : high);
}

/* The usual case, in few instructions: a leaf within one segment. pos is not below its range. */
static ALWAYS_INLINE bool leaf_try_store(index_leaf *leaf, uint32_t place, lmk_pos pos)
{
    const uint64_t offset = pos.offset - leaf->base.offset;
    if (UNLIKELY(offset >= leaf->reach) || UNLIKELY(pos.segment != leaf->base.segment))
        return false;
    leaf_keys(leaf)[place] = narrow_key(leaf, 0, offset);
    return true;
}

/* Any case. */
void lmki_leaf_store(index_leaf *leaf, uint32_t place, lmk_pos pos);

static ALWAYS_INLINE void leaf_store(index_leaf *leaf, uint32_t place, lmk_pos pos)
{
    if (!leaf_try_store(leaf, place, pos))
        lmki_leaf_store(leaf, place, pos);
}

void lmki_leaf_set_high(index_leaf *leaf, lmk_pos high);

/*
 * For a leaf that has become the first. Cursors often leave in the order that they came, and then
 * need no scan. The next store ends that: with no reach, it goes through lmki_leaf_store.
 */
void lmki_leaf_note_order(index_leaf *leaf);

/* The leaf is not full. */
static ALWAYS_INLINE void leaf_insert(index_leaf *leaf, lmk_cursor *cursor, lmk_pos pos)
{
    const size_t half = leaf->taken_words[0] == UINT64_MAX;
    const uint64_t taken = leaf->taken_words[half];
    const uint8_t place = (uint8_t)(64 * half + (uint32_t)__builtin_ctzll(~taken));
    leaf->taken_words[half] = taken | (taken + 1);
    leaf->node.count++;
    leaf_cursors(leaf)[place] = cursor;
    cursor->leaf = leaf;
    cursor->leaf_place = place;
    leaf_store(leaf, place, pos);
}

static ALWAYS_INLINE void leaf_remove(index_leaf *leaf, uint32_t place)
{
    leaf->taken_words[place / 64] ^= UINT64_C(1) << place % 64;
    leaf->node.count--;
    if (LIKELY(leaf_is_narrow(leaf)))
        leaf_keys(leaf)[place] = NARROW_PADDING;
    else
        leaf_segments(leaf)[place] = leaf_offsets(leaf)[place] = UINT64_MAX;
}

static inline uint32_t leaf_count_keys(index_leaf *leaf, const leaf_scans *scans, int32_t bound)
{
    if (UNLIKELY(bound == NARROW_PADDING))
        return leaf->node.count;
    return scans->count_narrow(leaf_keys(leaf), leaf->node.capacity, bound);
}

/* One of the lowest. The leaf is not empty. */
cursor_entry lmki_leaf_lowest(index_leaf *leaf, const leaf_scans *scans);

/* Its position alone, which is quicker. */
static ALWAYS_INLINE lmk_pos leaf_least(index_leaf *leaf, const leaf_scans *scans)
{
    if (leaf->in_order)
        return leaf_position(leaf, first_place(leaf->taken));
    if (LIKELY(leaf_is_narrow(leaf)))
        return leaf_widen(leaf, scans->least_narrow(leaf_keys(leaf), leaf->node.capacity));
    return lmki_leaf_lowest(leaf, scans).pos;
}

/* An empty leaf that covers every position, and is ready for those near one. NULL without memory.
 */
index_leaf *lmki_leaf_create(set_heap *heap, uint16_t capacity, lmk_pos near);
void lmki_leaf_free(set_heap *heap, index_leaf *leaf);

/* How many are at or before pos. */
uint32_t lmki_leaf_count(index_leaf *leaf, const leaf_scans *scans, lmk_pos pos);

/* Copies the leaf's entries out, in their places' order, and returns how many. */
uint16_t lmki_leaf_unpack(index_leaf *leaf, cursor_entry entries[static LEAF_CAPACITY]);

/* Makes these, of which there are some, the leaf's entries, in the best form for them. */
void lmki_leaf_pack(index_leaf *leaf, const cursor_entry *entries, uint16_t count);

#endif
