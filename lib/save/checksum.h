/* CRC-32C (Castagnoli), as in iSCSI and ext4. */
#ifndef LOWMARK_SAVE_CHECKSUM_H
#define LOWMARK_SAVE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Extends the checksum of the bytes so far, which is 0 at first, over `size` more. */
uint32_t lmki_crc32c(uint32_t so_far, const void *bytes, size_t size);

/* The same without the processor's CRC instructions. lmki_crc32c uses it where they are missing. */
uint32_t lmki_crc32c_portable(uint32_t so_far, const void *bytes, size_t size);

#endif
