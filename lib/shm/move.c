/* A reader's own moves, which take no lock and make no system call. See the top of floor.c. */
#include "shm/floor.h"
#include "shm/slot.h"
#include "shm/table.h"

/* The status of a call that changes nothing. An eviction comes before any other. */
static NOINLINE lmk_status shm_unless_evicted(const lmk_shm_reader *reader, lmk_status status)
{
    return shm_load(&reader->slot->word) == reader->word ? status : LMK_EVICTED;
}

/* Fills the slot's spare position and selects it. Only an eviction makes the swap fail. */
static ALWAYS_INLINE lmk_status shm_move(lmk_shm_reader *reader, lmk_pos to, uint64_t flags)
{
    shm_slot *slot = reader->slot;
    const uint64_t word = reader->word, moved = shm_word_moved(word, flags);
    shm_store_pos(shm_slot_pos(slot, moved), to);
    if (UNLIKELY(!shm_try_swap(&slot->word, word, moved)))
        return LMK_EVICTED;
    reader->word = moved;
    reader->pos = to;
    return LMK_OK;
}

lmk_status lmk_shm_advance(lmk_shm_reader *reader, lmk_pos to)
{
    if (UNLIKELY(!reader))
        return LMK_INVALID;
    if (UNLIKELY(!(reader->word & SHM_TRACKED)))
        return shm_unless_evicted(reader, LMK_UNTRACKED);
    if (UNLIKELY(pos_before(to, reader->pos)))
        return shm_unless_evicted(reader, LMK_BACKWARD);
    return shm_move(reader, to, SHM_TRACKED);
}

/* Steps S2 and S3, for a seek that has met a raise. */
static NOINLINE lmk_status shm_settle_seek(lmk_shm_reader *reader, lmk_pos from)
{
    if (lmki_shm_floor_admits(reader->header, reader->index, reader->pos))
        return LMK_OK;
    const uint64_t word = reader->word, undone = shm_word_undone(word);
    /* If it was evicted at its new position, the seek took effect before the floor passed. */
    if (shm_swap(&reader->slot->word, word, undone) == shm_word_with(word, SHM_EVICTED))
        return LMK_OK;
    reader->word = undone;
    reader->pos = from;
    return LMK_BELOW_FLOOR;
}

lmk_status lmk_shm_seek(lmk_shm_reader *reader, lmk_pos to)
{
    if (UNLIKELY(!reader))
        return LMK_INVALID;
    const bool tracked = reader->word & SHM_TRACKED;
    const lmk_pos from = reader->pos;
    if (tracked && !pos_before(to, from))
        return shm_move(reader, to, SHM_TRACKED);

    /* Checking first keeps a position that was never available from getting the reader evicted. */
    const shm_header *header = reader->header;
    uint64_t state;
    if (UNLIKELY(pos_before(to, shm_floor_read(header, &state))))
        return shm_unless_evicted(reader, LMK_BELOW_FLOOR);
    if (UNLIKELY(shm_move(reader, to, tracked ? SHM_TRACKED | SHM_REWOUND : SHM_TRACKED) != LMK_OK))
        return LMK_EVICTED;
    if (LIKELY(!(state & SHM_RAISING) && shm_load(&header->state) == state))
        return LMK_OK;
    return shm_settle_seek(reader, from);
}

lmk_status lmk_shm_untrack(lmk_shm_reader *reader)
{
    if (UNLIKELY(!reader))
        return LMK_INVALID;
    const uint64_t untracked = shm_word_with(reader->word, 0);
    if (UNLIKELY(!shm_try_swap(&reader->slot->word, reader->word, untracked)))
        return LMK_EVICTED;
    reader->word = untracked;
    return LMK_OK;
}
