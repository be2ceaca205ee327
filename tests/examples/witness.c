#include "witness.h"

#include "logbroker/broker.h"
#include "logbroker/files.h"
#include "logbroker/log.h"
#include "logbroker/support.h"
#include "power.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PER_SEGMENT = SEGMENT_BYTES / WITNESS_ENTRY_BYTES,
    MOST_ENTRIES = 1 << 23,
    SUBSCRIBERS = 5
};

static const char *const NAMES[SUBSCRIBERS] = {"fast", "slow", "workers", "replayer", "stuck"};

/* Each append gets a new stamp, which tells it from an entry that a crash cut at that position. */
static struct {
    uint32_t last_stamp, stamps[MOST_ENTRIES];
    _Atomic uint32_t settled[SUBSCRIBERS][MOST_ENTRIES]; /* the stamp acknowledged or lost there */
    _Atomic uint64_t durable_entries, evictions;
} * record;

/* In the parent; a child inherits them as they were when it started. */
static lmk_set *saved;
static uint64_t judged_before[SUBSCRIBERS], restarts_with_holes;

/* In a child. */
static subscription *subscriptions[SUBSCRIBERS];
static uint64_t first_generations[SUBSCRIBERS], appended_entries;

static uint64_t number_at(lmk_pos pos)
{
    const uint64_t number = pos.segment * PER_SEGMENT + pos.offset / WITNESS_ENTRY_BYTES;
    if (number >= MOST_ENTRIES)
        fail("the log has outgrown the test's record");
    return number;
}

static lmk_pos position_of(uint64_t number)
{
    return (lmk_pos){number / PER_SEGMENT, number % PER_SEGMENT * WITNESS_ENTRY_BYTES};
}

static uint32_t stamp_of(const log_entry *entry)
{
    uint32_t stamp;
    memcpy(&stamp, entry->text, sizeof stamp);
    return stamp;
}

static size_t subscriber_named(const char *name)
{
    for (size_t who = 0; who < SUBSCRIBERS; who++)
        if (strcmp(name, NAMES[who]) == 0)
            return who;
    fail("unknown subscriber %s", name);
}

static size_t subscriber_of(const subscription *self)
{
    for (size_t who = 0; who < SUBSCRIBERS; who++)
        if (subscriptions[who] == self)
            return who;
    fail("unknown subscription");
}

/* An evicted cursor needs all from where it stopped: it has yet to be told of the loss. */
static bool needs(lmk_cursor *cursor, uint64_t number)
{
    lmk_range entry = {position_of(number), position_of(number + 1)}, gap;
    lmk_pos at;
    if (lmk_cursor_position(cursor, &at, NULL) == LMK_EVICTED)
        return number >= number_at(at);
    return lmk_cursor_unacked(cursor, entry, &gap, 1) == 1;
}

/* ---- In the broker's process ---- */

lmk_pos __real_log_append(segment_log *self, log_entry *entry);
void __real_broker_sync(log_broker *self);
subscription *__real_subscription_open(log_broker *broker, const char *name);
read_result __real_subscription_read(subscription *self, delivery *next);
void __real_subscription_ack(subscription *self, const delivery *done);
lmk_status __real_lmk_set_find(lmk_set *set, const char *name, lmk_cursor **cursor);
lmk_status __real_lmk_cursor_rejoin(lmk_cursor *cursor, lmk_pos to, lmk_pos *landed);

static void promise_durable(uint64_t entries)
{
    uint64_t seen = record->durable_entries;
    while (seen < entries &&
           !atomic_compare_exchange_weak(&record->durable_entries, &seen, entries))
        continue;
}

lmk_pos __wrap_log_append(segment_log *self, log_entry *entry)
{
    const uint64_t number = number_at(self->end);
    if (number < record->durable_entries)
        fail("durable entry %" PRIu64 " is being overwritten", number);
    record->stamps[number] = ++record->last_stamp;
    memcpy(entry->text, &record->last_stamp, sizeof record->last_stamp);
    appended_entries = number + 1;
    return __real_log_append(self, entry);
}

void __wrap_broker_sync(log_broker *self)
{
    __real_broker_sync(self);
    promise_durable(appended_entries);
}

lmk_status __wrap_lmk_set_find(lmk_set *set, const char *name, lmk_cursor **cursor)
{
    lmk_status status = __real_lmk_set_find(set, name, cursor);
    if (status == LMK_OK)
        lmk_cursor_position(*cursor, &(lmk_pos){0}, &first_generations[subscriber_named(name)]);
    return status;
}

subscription *__wrap_subscription_open(log_broker *broker, const char *name)
{
    return subscriptions[subscriber_named(name)] = __real_subscription_open(broker, name);
}

read_result __wrap_subscription_read(subscription *self, delivery *next)
{
    read_result result = __real_subscription_read(self, next);
    if (result != READ_ENTRY)
        return result;
    const size_t who = subscriber_of(self);
    const uint64_t number = number_at(next->range.from);
    if (stamp_of(&next->entry) != record->stamps[number])
        fail("%s got the wrong text for entry %" PRIu64, NAMES[who], number);
    promise_durable(number + 1);

    /* Until it rewinds or rejoins, it must get only what its saved cursor needed. */
    lmk_cursor *cursor;
    if (next->generation == first_generations[who] &&
        __real_lmk_set_find(saved, NAMES[who], &cursor) == LMK_OK) {
        if (!needs(cursor, number))
            fail("%s got entry %" PRIu64 " again, though its ack was saved", NAMES[who], number);
        lmk_cursor_release(cursor);
    }
    return result;
}

void __wrap_subscription_ack(subscription *self, const delivery *done)
{
    const size_t who = subscriber_of(self);
    const uint64_t number = number_at(done->range.from);
    /* Delay some of the workers' acks, so that most images have holes. */
    if (strcmp(NAMES[who], "workers") == 0 && number % 199 == 0)
        sleep_ms(8);
    record->settled[who][number] = stamp_of(&done->entry);
    __real_subscription_ack(self, done);
}

/* No image can become durable between the rejoin and the record of what it lost. */
lmk_status __wrap_lmk_cursor_rejoin(lmk_cursor *cursor, lmk_pos to, lmk_pos *landed)
{
    lmk_pos stopped;
    if (!lmk_cursor_name(cursor) || lmk_cursor_position(cursor, &stopped, NULL) != LMK_EVICTED)
        return __real_lmk_cursor_rejoin(cursor, to, landed);

    power_hold_syncs();
    lmk_status status = __real_lmk_cursor_rejoin(cursor, to, landed);
    _Atomic uint32_t *settled = record->settled[subscriber_named(lmk_cursor_name(cursor))];
    for (uint64_t number = number_at(stopped); number < number_at(*landed); number++)
        settled[number] = record->stamps[number];
    record->evictions++;
    power_release_syncs();
    return status;
}

/* ---- Between runs; none of this uses the broker's own recovery ---- */

void witness_setup(void)
{
    record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    check(record != MAP_FAILED, "mmap");
    must(lmk_set_create(NULL, &saved));
}

/* A missing file reads as empty. */
static size_t read_file(const char *directory, const char *name, void *bytes, size_t most)
{
    FILE *file = fopen(path_in(directory, name).text, "r");
    if (!file)
        return 0;
    size_t size = fread(bytes, 1, most, file);
    fclose(file);
    return size;
}

static void load_saved(const char *directory)
{
    static unsigned char image[1 << 20];
    size_t size = read_file(directory, "cursors", image, sizeof image);
    lmk_set_destroy(saved);
    if (size == 0 && record->durable_entries == 0)
        must(lmk_set_create(NULL, &saved));
    else if (lmk_set_load(NULL, image, size, NULL, &saved, NULL) != LMK_OK)
        fail("the image does not load");
}

static void judge_segments(const char *directory)
{
    static unsigned char segment[SEGMENT_BYTES];
    static log_entry entry;
    const uint64_t first = number_at(lmk_set_floor(saved));
    size_t size = 0;
    for (uint64_t number = first; number < record->durable_entries; number++) {
        const lmk_pos at = position_of(number);
        if (number == first || at.offset == 0) {
            char name[32];
            snprintf(name, sizeof name, "%08" PRIu64 ".log", at.segment);
            size = read_file(directory, name, segment, sizeof segment);
        }
        memcpy(&entry, segment + at.offset, WITNESS_ENTRY_BYTES);
        if (at.offset + WITNESS_ENTRY_BYTES > size || stamp_of(&entry) != record->stamps[number] ||
            entry.checksum != entry_checksum(&entry, at))
            fail("durable entry %" PRIu64 " is gone from segment %" PRIu64
                 ", and the saved floor is %" PRIu64,
                 number, at.segment, first);
    }
}

/* True if it has holes. */
static bool judge_subscriber(size_t who, bool caught_up)
{
    lmk_cursor *cursor;
    if (__real_lmk_set_find(saved, NAMES[who], &cursor) != LMK_OK) {
        if (record->durable_entries > 0)
            fail("the subscription of %s is forgotten", NAMES[who]);
        return false;
    }
    lmk_pos at;
    lmk_cursor_position(cursor, &at, NULL);

    bool has_holes = false;
    for (uint64_t number = judged_before[who]; number < record->durable_entries; number++) {
        if (!caught_up && needs(cursor, number))
            continue;
        if (record->settled[who][number] != record->stamps[number])
            fail("%s has skipped entry %" PRIu64, NAMES[who], number);
        has_holes |= number > number_at(at);
    }
    judged_before[who] = number_at(at);
    lmk_cursor_release(cursor);
    return has_holes;
}

witness_totals witness_judge(const char *directory, bool caught_up)
{
    load_saved(directory);
    judge_segments(directory);
    bool has_holes = false;
    for (size_t who = 0; who < SUBSCRIBERS; who++)
        has_holes |= judge_subscriber(who, caught_up);
    restarts_with_holes += has_holes;
    return (witness_totals){record->durable_entries, record->evictions, restarts_with_holes};
}
