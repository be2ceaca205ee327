/* Acks, moves, restarts and allocation failures, against a model with a flag for each entry. */
#include "ack/ack_model.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_input input = {data, size};
    const bool fails_allocations = input_choose(&input, 2);
    fuzz_verdict(ack_model_run((ack_script){.choose = input_choose,
                                            .source = &input,
                                            .entries = 255,
                                            .steps = (uint32_t)(size / 3),
                                            .calm = 16,
                                            .fails_allocations = fails_allocations}));
    return 0;
}
