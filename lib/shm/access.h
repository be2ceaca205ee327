/*
 * Every access to the mapped words goes through these functions. They use only three memory orders,
 * on which the argument at the top of floor.c rests, and tests can stop a process before each.
 */
#ifndef LOWMARK_SHM_ACCESS_H
#define LOWMARK_SHM_ACCESS_H

#include <lowmark/position.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef _Atomic uint64_t shm_word;

/* Two words, so a load can be torn: check the word that guards it afterwards. */
typedef struct shm_pos {
    shm_word segment, offset;
} shm_pos;

#ifdef LMK_TESTING
/* Unless NULL, it is called before each of this thread's accesses. */
extern _Thread_local void (*lmki_shm_step_hook)(void);
#define SHM_STEP() (lmki_shm_step_hook ? lmki_shm_step_hook() : (void)0)
#else
#define SHM_STEP() ((void)0)
#endif

/* Acquires from shm_store and shm_swap, and never passes an earlier shm_swap or shm_announce. */
static inline uint64_t shm_load(const shm_word *word)
{
    SHM_STEP();
    return atomic_load(word);
}

/* Releases to shm_load. */
static inline void shm_store(shm_word *word, uint64_t value)
{
    SHM_STEP();
    atomic_store_explicit(word, value, memory_order_release);
}

/* A store that every process can see before this thread's next shm_load. */
static inline void shm_announce(shm_word *word, uint64_t value)
{
    SHM_STEP();
    atomic_store(word, value);
}

/* Compare-and-swap, ordered as both shm_load and shm_announce. Returns the value that it found. */
static inline uint64_t shm_swap(shm_word *word, uint64_t expected, uint64_t value)
{
    SHM_STEP();
    atomic_compare_exchange_strong(word, &expected, value);
    return expected;
}

static inline bool shm_try_swap(shm_word *word, uint64_t expected, uint64_t value)
{
    SHM_STEP();
    return atomic_compare_exchange_strong(word, &expected, value);
}

static inline lmk_pos shm_load_pos(const shm_pos *pos)
{
    const uint64_t segment = shm_load(&pos->segment);
    return (lmk_pos){segment, shm_load(&pos->offset)};
}

static inline void shm_store_pos(shm_pos *pos, lmk_pos value)
{
    shm_store(&pos->segment, value.segment);
    shm_store(&pos->offset, value.offset);
}

#endif
