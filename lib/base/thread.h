/* Tells threads apart. */
#ifndef LOWMARK_BASE_THREAD_H
#define LOWMARK_BASE_THREAD_H

#include "base/probe.h"

#include <stdint.h>

/* The thread pointer: never 0, and different for any two living threads. */
static inline uintptr_t current_thread(void)
{
#ifdef LMK_TESTING
    if (lmki_simulated_thread)
        return lmki_simulated_thread;
#endif
#ifdef __x86_64__
    /* Before version 11, gcc lacks the builtin on x86. */
    uintptr_t pointer;
    __asm__ volatile("movq %%fs:0, %0" : "=r"(pointer));
    return pointer;
#else
    return (uintptr_t)__builtin_thread_pointer();
#endif
}

#endif
