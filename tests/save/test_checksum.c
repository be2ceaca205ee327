#include "save/checksum.h"
#include "support/harness.h"
#include "support/random.h"

#include <string.h>

static void check_both(const void *bytes, size_t size, uint32_t want)
{
    CHECK_EQUAL(lmki_crc32c(0, bytes, size), want);
    CHECK_EQUAL(lmki_crc32c_portable(0, bytes, size), want);
}

/* The usual check value of CRC-32C, and those of RFC 3720, appendix B.4. */
TEST(checksum, gives_the_published_values)
{
    uint8_t bytes[32] = {0};
    check_both("123456789", 9, 0xe3069283);
    check_both(bytes, 0, 0);
    check_both(bytes, sizeof bytes, 0x8a9136aa);
    memset(bytes, 0xff, sizeof bytes);
    check_both(bytes, sizeof bytes, 0x62a8ab43);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)i;
    check_both(bytes, sizeof bytes, 0x46dd794e);
}

TEST(checksum, is_the_same_however_the_bytes_are_split)
{
    uint8_t bytes[100];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)random_next(&seed);
    const uint32_t whole = lmki_crc32c_portable(0, bytes, sizeof bytes);
    for (size_t cut = 0; cut <= sizeof bytes; cut++)
        CHECK_EQUAL(lmki_crc32c(lmki_crc32c(0, bytes, cut), bytes + cut, sizeof bytes - cut),
                    whole);
}
