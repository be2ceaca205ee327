#include "baselines/names.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct name_entry {
    name_entry *next;
    void *cursor;
    uint64_t hash;
    char name[];
};

static uint64_t mix(uint64_t hash, const char *bytes, size_t count)
{
    uint64_t word = 0;
    memcpy(&word, bytes, count);
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t hash_name(const char *name, size_t length)
{
    uint64_t hash = length;
    if (length < 8)
        return mix(mix(hash, name, length), name, 0);
    for (size_t at = 0; at + 8 < length; at += 8)
        hash = mix(hash, name + at, 8);
    return mix(mix(hash, name + length - 8, 8), name, 0);
}

static name_entry **bucket_of(const name_table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void link_entry(name_table *table, name_entry *entry)
{
    name_entry **bucket = bucket_of(table, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
}

static bool grow(name_table *table)
{
    name_table grown = {NULL, table->bucket_count ? 2 * table->bucket_count : 8, table->count};
    if (!(grown.buckets = calloc(grown.bucket_count, sizeof(name_entry *))))
        return false;
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (name_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(&grown, entry);
        }
    }
    free(table->buckets);
    *table = grown;
    return true;
}

name_entry *names_add(name_table *table, const char *name, void *cursor)
{
    if (2 * table->count >= table->bucket_count && !grow(table))
        return NULL;
    size_t length = strlen(name);
    uint64_t hash = hash_name(name, length);
    for (const name_entry *other = *bucket_of(table, hash); other; other = other->next)
        if (other->hash == hash && strcmp(other->name, name) == 0)
            return NULL;

    name_entry *entry = malloc(sizeof *entry + length + 1);
    if (!entry)
        return NULL;
    entry->cursor = cursor;
    entry->hash = hash;
    memcpy(entry->name, name, length + 1);
    link_entry(table, entry);
    table->count++;
    return entry;
}

void names_remove(name_table *table, name_entry *entry)
{
    name_entry **link = bucket_of(table, entry->hash);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    table->count--;
    free(entry);
}

void names_destroy(name_table *table)
{
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (name_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    }
    free(table->buckets);
}
