#include "base/allocator.h"
#include "support/harness.h"

#include <lowmark/lowmark.h>
#include <string.h>

TEST(base, the_linked_allocator_is_active)
{
    CHECK_TEXT(lmk_allocator_name(), EXPECTED_ALLOCATOR);
}

TEST(base, the_library_has_the_headers_version)
{
    CHECK_EQUAL(lmk_version(), LMK_VERSION);
}

TEST(base, each_status_has_its_own_text)
{
    const char *unknown = lmk_status_text((lmk_status)1000);
    int known = 0;
    for (; strcmp(lmk_status_text((lmk_status)known), unknown) != 0; known++)
        for (int other = 0; other < known; other++)
            CHECK(strcmp(lmk_status_text((lmk_status)known), lmk_status_text((lmk_status)other)) !=
                  0);
    CHECK(known > LMK_LIMIT);
}

TEST(base, signed_positions_keep_their_order_and_come_back)
{
    static const int64_t rising[] = {INT64_MIN, -2, -1, 0, 1, INT64_MAX};
    const int values = sizeof rising / sizeof rising[0];
    for (int a = 0; a < values * values; a++) {
        const lmk_pos pos = lmk_pos_from_signed(rising[a / values], rising[a % values]);
        int64_t segment = 7, offset = 7;
        lmk_pos_to_signed(pos, &segment, NULL);
        lmk_pos_to_signed(pos, NULL, &offset);
        CHECK(segment == rising[a / values] && offset == rising[a % values]);
        for (int b = 0; b < values * values; b++) {
            const lmk_pos other = lmk_pos_from_signed(rising[b / values], rising[b % values]);
            CHECK_EQUAL(lmk_pos_compare(pos, other), (a > b) - (a < b));
        }
    }
}

TEST(base, the_default_allocator_aligns_every_block)
{
    for (size_t alignment = 1; alignment <= 128; alignment *= 2)
        for (size_t size = alignment; size <= 4096; size += 3 * alignment) {
            void *block = lmki_allocate(size, alignment);
            REQUIRE(block);
            CHECK_EQUAL((uintptr_t)memset(block, 1, size) % alignment, 0);
            lmki_deallocate(block, size, alignment);
        }
}
