/*
 * A grant is a record with a time to live, put on condition; its version is the token. Whoever
 * looks at a lease first judges its grant, under the session's lock, and a grant judged broken
 * stays so even if a renewal in flight succeeds. Only the stepping thread calls the store and the
 * callbacks, and every loss passes through settle().
 */
#include "base/allocator.h"
#include "base/sized.h"
#include "session/session.h"
#include "store/bytes.h"

#include <errno.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/random.h>

struct grant {
    uint64_t token; /* 0 when there is none */
    int64_t deadline;
    struct mishaps before; /* lost sessions as of the grant; disconnections, the last renewal */
    bool unconfirmed, broken;
    lmk_status why;
};

struct lmk_lease {
    lmk_session *session;
    lmk_lease *next;
    lmk_lease_options options;
    lmk_bytes key, record; /* both in bytes[] */
    char subject[64];

    /* Under the session's lock. */
    struct grant grant;
    lmk_lease_state ungranted_state;
    bool resigned, closed;

    /* The stepping thread's. */
    lmk_lease_state told;
    uint64_t rival_version;
    bool may_own_record;
    int64_t record_expires_at, retry_at, backoff; /* backoff is 0 unless the last call failed */

    unsigned char bytes[];
};

static void lock(const lmk_lease *lease)
{
    pthread_mutex_lock(&lease->session->driver.lock);
}

static void unlock(const lmk_lease *lease)
{
    pthread_mutex_unlock(&lease->session->driver.lock);
}

/* Calls to the store take time, which only a run can see: a step has just the time it was given. */
static int64_t latest_time(const lmk_session *session)
{
    return session->driver.running ? lmk_now() : session->now;
}

/* With the lock held. The first cause stands. */
static void break_grant(lmk_lease *lease, lmk_status why)
{
    if (lease->grant.token && !lease->grant.broken) {
        lease->grant.broken = true;
        lease->grant.why = why;
    }
}

/* With the lock held. */
static lmk_lease_state judge(lmk_lease *lease, int64_t now)
{
    const struct grant *grant = &lease->grant;
    const struct mishaps *mishaps = &lease->session->mishaps;
    if (!grant->token)
        return lease->ungranted_state;
    if (now >= grant->deadline)
        break_grant(lease, LMK_TIMEOUT);
    if (grant->before.lost_sessions != mishaps->lost_sessions)
        break_grant(lease, LMK_INTERRUPTED);
    if (lease->resigned)
        break_grant(lease, LMK_OK);
    if (grant->broken)
        return LMK_LEASE_LOST;
    return grant->unconfirmed || grant->before.disconnections != mishaps->disconnections
               ? LMK_LEASE_SUSPECT
               : LMK_LEASE_HELD;
}

static void tell(lmk_lease *lease, lmk_lease_notice notice)
{
    notice.size = sizeof notice;
    lease->told = notice.state;
    if (lease->options.on_change)
        lease->options.on_change(lease->options.context, lease, &notice);
}

static void tell_ungranted(lmk_lease *lease, lmk_lease_notice notice)
{
    lock(lease);
    lease->ungranted_state = notice.state;
    unlock(lease);
    tell(lease, notice);
}

static bool is_granted(const lmk_lease *lease)
{
    return lease->told == LMK_LEASE_HELD || lease->told == LMK_LEASE_SUSPECT;
}

static bool has_resigned(const lmk_lease *lease)
{
    lock(lease);
    const bool resigned = lease->resigned;
    unlock(lease);
    return resigned;
}

/* Tells what has become of the grant. For a loss: forget it, then notify. */
static void settle(lmk_lease *lease)
{
    if (!is_granted(lease))
        return;
    lock(lease);
    const lmk_lease_notice notice = {.state = judge(lease, latest_time(lease->session)),
                                     .token = lease->grant.token};
    const lmk_status why = lease->grant.why;
    if (notice.state == LMK_LEASE_LOST) {
        lease->grant = (struct grant){0};
        lease->ungranted_state = LMK_LEASE_LOST;
        lease->resigned |= lease->options.once;
    }
    unlock(lease);
    if (notice.state != lease->told)
        tell(lease, (lmk_lease_notice){.state = notice.state, .why = why, .token = notice.token});
}

/* Commits op, and gives the grant that its success would make. */
static lmk_status write_record(lmk_lease *lease, lmk_op op, struct grant *grant, lmk_error *error)
{
    const lmk_session *session = lease->session;
    const int64_t sent_at = latest_time(session);
    op.key = lease->key;
    op.ttl_ns = session->timeout;
    lock(lease);
    *grant =
        (struct grant){.deadline = time_after(sent_at, session->grace), .before = session->mishaps};
    unlock(lease);

    lmk_commit_result result;
    const lmk_status status = lmk_store_commit(session->store, &op, 1, &result, error);
    grant->token = result.version;
    if (status == LMK_OK || status == LMK_UNKNOWN) {
        lease->may_own_record = true;
        lease->record_expires_at = time_after(sent_at, session->timeout);
    }
    return status;
}

static lmk_status renew(lmk_lease *lease, lmk_error *error)
{
    struct grant renewed;
    const lmk_op op = {.kind = LMK_OP_RENEW, .expected = lease->grant.token};
    const lmk_status status = write_record(lease, op, &renewed, error);
    lock(lease);
    lease->grant.unconfirmed = status != LMK_OK;
    if (status == LMK_OK) {
        lease->grant.deadline = renewed.deadline;
        lease->grant.before.disconnections = renewed.before.disconnections;
    } else if (status == LMK_CHANGED) {
        break_grant(lease, LMK_CHANGED);
    }
    unlock(lease);
    return status;
}

static bool is_ours(const lmk_lease *lease, const lmk_record *record)
{
    return record->value.length >= LMK_LEASE_ID_BYTES &&
           memcmp(record->value.data, lease->record.data, LMK_LEASE_ID_BYTES) == 0;
}

static void follow(lmk_lease *lease, const lmk_record *rival)
{
    if (lease->told == LMK_LEASE_BUSY && lease->rival_version == rival->version)
        return;
    lease->rival_version = rival->version;
    lmk_lease_notice notice = {.state = LMK_LEASE_BUSY};
    if (rival->value.length > LMK_LEASE_ID_BYTES)
        notice.holder = (lmk_bytes){(const char *)rival->value.data + LMK_LEASE_ID_BYTES,
                                    rival->value.length - LMK_LEASE_ID_BYTES};
    tell_ungranted(lease, notice);
}

/* A record left by our own earlier grant is replaced, so that the old token stops working. */
static lmk_status claim(lmk_lease *lease, uint64_t version, lmk_error *error)
{
    struct grant grant;
    const lmk_op op = {.kind = LMK_OP_PUT, .expected = version, .value = lease->record};
    const lmk_status status = write_record(lease, op, &grant, error);
    if (status != LMK_OK)
        return status;
    lock(lease);
    lease->grant = grant;
    const bool stands = judge(lease, latest_time(lease->session)) != LMK_LEASE_LOST;
    if (!stands)
        lease->grant = (struct grant){0};
    unlock(lease);
    if (stands)
        tell(lease, (lmk_lease_notice){.state = LMK_LEASE_HELD, .token = grant.token});
    return LMK_OK;
}

static lmk_status contend(lmk_lease *lease, lmk_error *error)
{
    lmk_record record;
    lmk_status status = lmk_store_get(lease->session->store, lease->key, &record, error);
    if (status == LMK_NOT_FOUND || (status == LMK_OK && is_ours(lease, &record)))
        status = claim(lease, record.version, error);
    else if (status == LMK_OK)
        follow(lease, &record);
    lmk_record_release(&record);
    return status;
}

/* It reads first, since a claim whose outcome was unknown has a version that we never saw. */
static lmk_status delete_record(const lmk_lease *lease, lmk_error *error)
{
    lmk_record record;
    lmk_status status = lmk_store_get(lease->session->store, lease->key, &record, error);
    if (status == LMK_OK && is_ours(lease, &record)) {
        const lmk_op op = {.kind = LMK_OP_DELETE, .key = lease->key, .expected = record.version};
        status = lmk_store_commit(lease->session->store, &op, 1, NULL, error);
    }
    lmk_record_release(&record);
    return status == LMK_NOT_FOUND || status == LMK_CHANGED ? LMK_OK : status;
}

/* Notes how a call to the store went, and when to make the next. */
static void account(lmk_lease *lease, lmk_status status, const char *action, const lmk_error *error,
                    struct tally *tally)
{
    const lmk_session *session = lease->session;
    if (status == LMK_OK || status == LMK_CHANGED) {
        tally->any_answered = tally->any_in_touch = true;
        lease->backoff = 0;
        /* After a race that we lost, soon find out who won. */
        lease->retry_at = status == LMK_OK
                              ? LMK_NEVER
                              : time_after(session->now, next_backoff(0, session->period));
        return;
    }
    tally->any_failed = true;
    lease->backoff = next_backoff(lease->backoff, session->period);
    lease->retry_at = time_after(session->now, lease->backoff);
    lmki_driver_report(&session->driver, status, lease->subject, action, error);
}

static void wind_up(lmk_lease *lease, struct tally *tally)
{
    lmk_status status = LMK_OK;
    if (lease->may_own_record) {
        lmk_error error;
        status = delete_record(lease, &error);
        account(lease, status, "release", &error, tally);
    }
    if (status == LMK_OK || lease->session->closing ||
        lease->session->now >= lease->record_expires_at)
        tell_ungranted(lease, (lmk_lease_notice){.state = LMK_LEASE_ENDED, .why = status});
}

static void ask_if_wanted(lmk_lease *lease)
{
    if (!lease->options.is_wanted || has_resigned(lease) ||
        lease->options.is_wanted(lease->options.context))
        return;
    lock(lease);
    break_grant(lease, LMK_REFUSED);
    lease->resigned = true;
    unlock(lease);
}

static void serve(lmk_lease *lease, bool is_due, struct tally *tally)
{
    lmk_error error;
    if (is_due)
        ask_if_wanted(lease);
    settle(lease);
    if (is_due && is_granted(lease)) {
        const lmk_status status = renew(lease, &error);
        account(lease, status, "renew", &error, tally);
        settle(lease);
        is_due = status == LMK_CHANGED;
    }
    if (is_due && !is_granted(lease) && !has_resigned(lease)) {
        account(lease, contend(lease, &error), "acquire", &error, tally);
        settle(lease);
    }
    /* A release is tried at once, unless the store has been failing: then with the retries. */
    if (!is_granted(lease) && has_resigned(lease) && (is_due || !lease->backoff))
        wind_up(lease, tally);
}

static void free_lease(lmk_lease *lease)
{
    lmki_deallocate(lease, sizeof *lease + lease->key.length + lease->record.length,
                    alignof(lmk_lease));
}

static void free_the_dead(lmk_session *session)
{
    pthread_mutex_lock(&session->driver.lock);
    for (lmk_lease **link = &session->leases, *lease; (lease = *link) != NULL;) {
        if (lease->told == LMK_LEASE_ENDED && (lease->closed || session->closing)) {
            *link = lease->next;
            free_lease(lease);
        } else {
            link = &lease->next;
        }
    }
    pthread_mutex_unlock(&session->driver.lock);
}

/* The leases need settling again at this time, or once another session loss is posted. */
struct watch {
    int64_t deadline;
    uint64_t lost_sessions;
};

static int64_t deadline_of(const lmk_lease *lease)
{
    return is_granted(lease) ? lease->grant.deadline : LMK_NEVER;
}

static void settle_all_if_due(lmk_lease *first, struct watch *watch)
{
    lock(first);
    const uint64_t lost_sessions = first->session->mishaps.lost_sessions;
    unlock(first);
    if (latest_time(first->session) < watch->deadline && lost_sessions == watch->lost_sessions)
        return;
    *watch = (struct watch){LMK_NEVER, lost_sessions};
    for (lmk_lease *lease = first; lease; lease = lease->next) {
        settle(lease);
        watch->deadline = earliest(watch->deadline, deadline_of(lease));
    }
}

struct tally lmki_leases_serve(lmk_session *session, bool all)
{
    pthread_mutex_lock(&session->driver.lock);
    lmk_lease *const first = session->leases;
    pthread_mutex_unlock(&session->driver.lock);

    struct watch watch = {0};
    struct tally tally = {.next = LMK_NEVER};
    for (lmk_lease *lease = first; lease; lease = lease->next) {
        /* Every loss is told before any lease's calls to the store, which may each hang. */
        settle_all_if_due(first, &watch);
        if (lease->told != LMK_LEASE_ENDED)
            serve(lease, all || session->now >= lease->retry_at, &tally);
        if (lease->told == LMK_LEASE_ENDED)
            continue;
        tally.any_in_touch |= !lease->backoff;
        tally.next = earliest(tally.next, earliest(lease->retry_at, session->round_at));
        tally.next = earliest(tally.next, deadline_of(lease));
        watch.deadline = earliest(watch.deadline, deadline_of(lease));
    }
    free_the_dead(session);
    return tally;
}

void lmki_leases_close(lmk_session *session)
{
    for (lmk_lease *lease = session->leases; lease; lease = lease->next)
        lease->resigned = true;
    lmki_leases_serve(session, true);
}

static bool draw_id(unsigned char *id)
{
    ssize_t drawn;
    do
        drawn = getrandom(id, LMK_LEASE_ID_BYTES, 0);
    while (drawn < 0 && errno == EINTR);
    return drawn == LMK_LEASE_ID_BYTES;
}

/* Keys are any bytes, and reports are text. */
static void name_for_reports(lmk_lease *lease)
{
    size_t used = (size_t)snprintf(lease->subject, sizeof lease->subject, "lease ");
    const char *key = lease->key.data;
    for (size_t i = 0; i < lease->key.length && used < sizeof lease->subject - 1; i++)
        lease->subject[used++] = (char)(key[i] >= ' ' && key[i] <= '~' ? key[i] : '?');
    lease->subject[used] = '\0';
}

lmk_status lmk_lease_open(lmk_session *session, lmk_bytes key, const lmk_lease_options *options,
                          lmk_lease **lease)
{
    lmk_lease_options ours = {0};
    if (!session || session->closing || !lease || !key.data || !key.length ||
        (options &&
         !sized_read(&ours, sizeof ours, options, SIZE_THROUGH(lmk_lease_options, is_wanted))) ||
        (ours.value.length && !ours.value.data))
        return LMK_INVALID;
    if (key.length > LMK_KEY_MAX || ours.value.length > LMK_VALUE_MAX - LMK_LEASE_ID_BYTES)
        return LMK_LIMIT;
    unsigned char id[LMK_LEASE_ID_BYTES];
    if (!draw_id(id))
        return LMK_UNAVAILABLE;

    const size_t record_length = sizeof id + ours.value.length;
    lmk_lease *made = lmki_allocate(sizeof *made + key.length + record_length, alignof(lmk_lease));
    if (!made)
        return LMK_NO_MEMORY;
    *made = (lmk_lease){.session = session,
                        .options = ours,
                        .ungranted_state = LMK_LEASE_WAITING,
                        .told = LMK_LEASE_WAITING};
    unsigned char *space = made->bytes;
    made->key = bytes_append(&space, key);
    made->record = (lmk_bytes){space, record_length};
    bytes_append(&space, (lmk_bytes){id, sizeof id});
    made->options.value = bytes_append(&space, ours.value);
    name_for_reports(made);

    lock(made);
    made->next = session->leases;
    session->leases = made;
    *lease = made;
    lmki_driver_unlock_and_wake(&session->driver);
    return LMK_OK;
}

lmk_lease_state lmk_lease_get_state(lmk_lease *lease, int64_t now)
{
    if (!lease)
        return LMK_LEASE_ENDED;
    lock(lease);
    const lmk_lease_state state = judge(lease, now);
    unlock(lease);
    return state;
}

lmk_status lmk_lease_fence(lmk_lease *lease, int64_t now, lmk_op *fence)
{
    if (!lease || !fence)
        return LMK_INVALID;
    lock(lease);
    const lmk_lease_state state = judge(lease, now);
    const uint64_t token = lease->grant.token;
    unlock(lease);
    /* No kind: a commit that ignores the status and includes it anyway is refused. */
    *fence = (lmk_op){0};
    if (state != LMK_LEASE_HELD && state != LMK_LEASE_SUSPECT)
        return LMK_NOT_HELD;
    *fence = (lmk_op){.kind = LMK_OP_CHECK, .key = lease->key, .expected = token};
    return LMK_OK;
}

static void give_up(lmk_lease *lease, bool close)
{
    if (!lease)
        return;
    lock(lease);
    lease->resigned = true;
    lease->closed |= close;
    lmki_driver_unlock_and_wake(&lease->session->driver);
}

void lmk_lease_resign(lmk_lease *lease)
{
    give_up(lease, false);
}

void lmk_lease_close(lmk_lease *lease)
{
    give_up(lease, true);
}
