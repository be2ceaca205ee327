#include "save/image.h"

#include "save/checksum.h"

#include <stdlib.h>
#include <string.h>

bool image_append(void *context, const void *bytes, size_t size)
{
    image *self = context;
    if (size == 0)
        return true;
    uint8_t *grown = realloc(self->bytes, self->size + size);
    if (!grown)
        return false;
    memcpy(grown + self->size, bytes, size);
    *self = (image){grown, self->size + size};
    return true;
}

void image_seal(image *changed)
{
    const uint64_t size = changed->size;
    uint32_t checksum;
    if (size < sizeof size + sizeof checksum)
        return;
    uint8_t *checksum_at = changed->bytes + size - sizeof checksum;
    memcpy(checksum_at - sizeof size, &size, sizeof size);
    checksum = lmki_crc32c(0, changed->bytes, size - sizeof checksum);
    memcpy(checksum_at, &checksum, sizeof checksum);
}

bool image_equal(image a, image b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}
