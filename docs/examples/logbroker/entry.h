/* One entry of the log. Its position is {segment file's number, byte offset in that file}. */
#ifndef LOGBROKER_ENTRY_H
#define LOGBROKER_ENTRY_H

#include <lowmark/lowmark.h>

enum {
    ENTRY_TEXT_MAX = 64 * 1024,
    SEGMENT_BYTES = 256 * 1024 /* the entry that reaches this offset is its segment's last */
};

/* Only the first entry_size bytes are stored, in a file or in the cache. */
typedef struct log_entry {
    uint32_t checksum, length;
    unsigned char text[ENTRY_TEXT_MAX];
} log_entry;

#define ENTRY_HEADER_BYTES offsetof(log_entry, text)

static inline size_t entry_size(const log_entry *entry)
{
    return ENTRY_HEADER_BYTES + entry->length;
}

/*
 * The next entry's position. A segment's last entry ends at the start of the next segment, so
 * acknowledged ranges join up, and a cursor that has finished a segment does not keep it on disk.
 */
static inline lmk_pos entry_end(const log_entry *entry, lmk_pos at)
{
    uint64_t end = at.offset + entry_size(entry);
    return end < SEGMENT_BYTES ? (lmk_pos){at.segment, end} : (lmk_pos){at.segment + 1, 0};
}

static inline uint32_t fnv1a(uint32_t hash, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 16777619U;
    return hash;
}

/* The checksum covers the position, so an intact entry from the wrong place does not pass either.
 */
static inline uint32_t entry_checksum(const log_entry *entry, lmk_pos at)
{
    return fnv1a(fnv1a(2166136261U, &at, sizeof at), entry->text, entry->length);
}

#endif
