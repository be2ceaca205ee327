/* A fuzzer's bytes as a stream of choices, and how a target reports a broken rule. */
#ifndef LOWMARK_FUZZ_INPUT_H
#define LOWMARK_FUZZ_INPUT_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct fuzz_input {
    const uint8_t *next;
    size_t left;
} fuzz_input;

/* A number below the bound, from as few bytes as that takes. Zeros follow the last byte. */
static inline uint32_t input_choose(void *stream, uint32_t bound)
{
    fuzz_input *input = stream;
    uint32_t number = 0;
    for (uint32_t range = bound - 1; range > 0 && input->left > 0; range >>= 8, input->left--)
        number = number << 8 | *input->next++;
    return number % bound;
}

/* One byte gives a number close to 0, 2^31, 2^32, 2^63 or 2^64; nine give any number. */
static inline uint64_t input_number(fuzz_input *input)
{
    static const uint64_t edges[] = {0, UINT64_C(1) << 31, UINT64_C(1) << 32, UINT64_C(1) << 63};
    const uint32_t choice = input_choose(input, 256);
    if (choice < 224)
        return edges[choice % 4] + choice / 4 - 28;
    uint64_t number = 0;
    for (uint32_t i = 0; i < 8; i++)
        number = number << 8 | input_choose(input, 256);
    return number;
}

/* Aborts, which is what a fuzzer looks for, unless broken is NULL. */
static inline void fuzz_verdict(const char *broken)
{
    if (broken) {
        fprintf(stderr, "This input breaks the rule: %s\n", broken);
        abort();
    }
}

#define FUZZ_REQUIRE(condition) fuzz_verdict((condition) ? NULL : #condition)

#endif
