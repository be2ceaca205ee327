/* Threads that are ready before the clock starts, spread evenly over the cores. */
#ifndef LOWMARK_BENCH_CREW_H
#define LOWMARK_BENCH_CREW_H

#include <stdint.h>

typedef struct crew crew;

/* The caller is thread 0, so a crew of one starts no thread. */
crew *crew_assemble(uint32_t threads, void (*work)(void *context, uint32_t thread), void *context);

/* Returns when every thread has done its work. A crew runs only once. */
void crew_run(crew *self);

void crew_dismiss(crew *self);

#endif
