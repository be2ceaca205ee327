/* Acks, saves and loads, made both on a set and on a model that keeps a flag for each entry. */
#ifndef LOWMARK_TESTS_ACK_MODEL_H
#define LOWMARK_TESTS_ACK_MODEL_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ack_script {
    uint32_t (*choose)(void *source, uint32_t bound); /* a number below the bound */
    void *source;
    uint32_t entries; /* in the log */
    uint32_t steps;
    uint32_t calm; /* one step in this many is something other than a short ack */
    bool fails_allocations;
} ack_script;

/* Returns NULL, or the first rule that the set broke. */
const char *ack_model_run(ack_script script);

#endif
