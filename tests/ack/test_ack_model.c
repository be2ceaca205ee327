#include "ack/ack_model.h"
#include "support/harness.h"
#include "support/random.h"

#include <stdio.h>

static uint32_t choose_at_random(void *state, uint32_t bound)
{
    return random_below(state, bound);
}

static void run_seeds(uint64_t seeds, ack_script script)
{
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        uint64_t state = seed;
        script.choose = choose_at_random;
        script.source = &state;
        script.fails_allocations = seed % 2 == 0;
        const char *broken = ack_model_run(script);
        if (!CHECK_TEXT(broken ? broken : "none", "none")) {
            printf("With seed %llu\n", (unsigned long long)seed);
            return;
        }
    }
}

TEST(ack_model, short_logs_with_every_kind_of_call)
{
    run_seeds(40, (ack_script){.entries = 60, .steps = 500, .calm = 2});
}

TEST(ack_model, trees_of_two_levels)
{
    run_seeds(10, (ack_script){.entries = 1000, .steps = 5000, .calm = 40});
}

TEST(ack_model, trees_of_three_levels)
{
    run_seeds(4, (ack_script){.entries = 12000, .steps = 50000, .calm = 2000});
}
