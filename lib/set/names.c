#include "set/names.h"

#include "base/position.h"

#include <stdalign.h>
#include <string.h>
#include <time.h>

enum {
    LONE_BUCKET_NAMES = 4
};

/* Both halves of the product, so that every bit of a factor reaches every bit of the result. */
static uint64_t fold(uint64_t a, uint64_t b)
{
    const wide_pos product = (wide_pos)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t word_at(const char *text)
{
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return word;
}

static uint32_t hash_text(uint64_t seed, const char *text, size_t length)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t state = seed + length, last = 0;
    for (size_t at = 0; at + sizeof last < length; at += sizeof last)
        state = fold(state ^ word_at(text + at), seed ^ golden_ratio);
    if (length >= sizeof last)
        last = word_at(text + length - sizeof last);
    else
        for (size_t at = 0; at < length; at++)
            last = last << 8 | (unsigned char)text[at];
    return (uint32_t)fold(fold(state ^ last, seed ^ golden_ratio), golden_ratio);
}

void lmki_names_init(name_table *table)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    const uint64_t seed =
        fold((uintptr_t)table, ~((uint64_t)now.tv_sec << 32 ^ (uint64_t)now.tv_nsec));
    *table = (name_table){.buckets = &table->lone_bucket, .bucket_count = 1, .seed = seed};
}

lmk_status lmki_name_key(const name_table *table, const char *text, name_key *key)
{
    if (!text || !*text)
        return LMK_INVALID;
    const size_t length = strnlen(text, LMK_NAME_MAX + 1);
    if (length > LMK_NAME_MAX)
        return LMK_LIMIT;
    *key = (name_key){text, hash_text(table->seed, text, length), (uint32_t)length};
    return LMK_OK;
}

static cursor_name **bucket_of(const name_table *table, uint32_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

lmk_cursor *lmki_names_find(const name_table *table, name_key key)
{
    for (const cursor_name *name = *bucket_of(table, key.hash); name; name = name->next)
        if (name->hash == key.hash && name->length == key.length &&
            memcmp(name->text, key.text, key.length) == 0)
            return name->cursor;
    return NULL;
}

static size_t name_bytes(uint32_t length)
{
    return sizeof(cursor_name) + length + 1;
}

cursor_name *lmki_name_create(set_heap *heap, name_key key)
{
    cursor_name *name = heap_allocate(heap, name_bytes(key.length), alignof(cursor_name));
    if (name) {
        *name = (cursor_name){.hash = key.hash, .length = key.length};
        memcpy(name->text, key.text, key.length + 1);
    }
    return name;
}

void lmki_name_free(set_heap *heap, cursor_name *name)
{
    heap_free(heap, name, name_bytes(name->length), alignof(cursor_name));
}

static void link_name(name_table *table, cursor_name *name)
{
    cursor_name **bucket = bucket_of(table, name->hash);
    name->next = *bucket;
    *bucket = name;
}

/* To between two and four buckets for each name. */
static void resize(name_table *table, set_heap *heap)
{
    uint32_t count = 1;
    while (table->size > LONE_BUCKET_NAMES && count < 2 * table->size)
        count *= 2;
    cursor_name **buckets =
        count == 1 ? &table->lone_bucket
                   : heap_allocate(heap, count * sizeof(cursor_name *), alignof(cursor_name *));
    if (!buckets)
        return;
    memset(buckets, 0, count * sizeof(cursor_name *));

    cursor_name **old_buckets = table->buckets;
    const uint32_t old_count = table->bucket_count;
    table->buckets = buckets;
    table->bucket_count = count;
    for (uint32_t i = 0; i < old_count; i++)
        for (cursor_name *name = old_buckets[i], *next; name; name = next) {
            next = name->next;
            link_name(table, name);
        }
    if (old_count > 1)
        heap_free(heap, old_buckets, old_count * sizeof(cursor_name *), alignof(cursor_name *));
}

void lmki_names_insert(name_table *table, set_heap *heap, cursor_name *name)
{
    link_name(table, name);
    if (++table->size > LONE_BUCKET_NAMES && 2 * table->size > table->bucket_count)
        resize(table, heap);
}

void lmki_names_remove(name_table *table, cursor_name *name)
{
    cursor_name **link = bucket_of(table, name->hash);
    while (*link != name)
        link = &(*link)->next;
    *link = name->next;
    table->size--;
}

void lmki_names_shrink(name_table *table, set_heap *heap)
{
    if (table->bucket_count > 1 && table->size <= table->bucket_count / 8)
        resize(table, heap);
}
