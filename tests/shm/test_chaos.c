/*
 * Real processes read, raise and evict at full speed while they are stopped and killed. Half of the
 * signals come from outside, at any instruction. The rest come before a random access to the table.
 */
#include "shm/access.h"
#include "shm/fixture.h"
#include "support/random.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WORKERS = 3,
    ROUNDS = 1000,
    CALLS_BETWEEN_NAPS = 100
};

/* What the processes share outside the table. */
typedef struct board {
    _Atomic uint64_t end;        /* The log's. */
    _Atomic uint64_t released;   /* The highest floor that any raise has returned. */
    _Atomic uint64_t reads;      /* How often a reader has found its data still there. */
    _Atomic(const char *) broke; /* The rule that a worker saw broken. */
    _Atomic bool may_evict;
    _Atomic int signal;
    _Atomic uint32_t fuses[WORKERS]; /* Steps until the worker sends itself the signal, or 0. */
} board;

static board *shared;
static _Thread_local _Atomic uint32_t *own_fuse;

static void burn_fuse(void)
{
    if (atomic_load_explicit(own_fuse, memory_order_relaxed) > 0 && --*own_fuse == 0)
        raise(shared->signal);
}

static void insist(bool holds, const char *rule)
{
    if (!holds)
        shared->broke = rule;
}

static uint64_t release_data(lmk_shm *table, uint64_t limit)
{
    const lmk_pos floor = lmk_shm_raise_floor(table, checked(limit));
    insist(is_whole(floor), "the floor is whole");
    uint64_t known = shared->released;
    while (known < floor.segment &&
           !atomic_compare_exchange_weak(&shared->released, &known, floor.segment))
        continue;
    return floor.segment;
}

typedef struct worker {
    lmk_shm *table;
    lmk_shm_reader *reader;
    uint64_t seed, at;
    bool tracked;
} worker;

static void drop_reader(worker *self)
{
    lmk_shm_leave(self->reader);
    self->reader = NULL;
    self->tracked = false;
}

static void untrack(worker *self)
{
    lmk_shm_untrack(self->reader);
    self->tracked = false;
}

/* Aims at the floor itself, where a raise is most likely to be in the way. */
static void join_or_seek(worker *self)
{
    const uint64_t to = lmk_shm_floor(self->table).segment + random_below(&self->seed, 2);
    const lmk_pos pos = checked(to);
    const lmk_status status = self->reader ? lmk_shm_seek(self->reader, pos)
                                           : lmk_shm_join(self->table, "w", &pos, &self->reader);
    if (status == LMK_OK) {
        self->at = to;
        self->tracked = true;
    } else if (status == LMK_BELOW_FLOOR) {
        insist(lmk_shm_floor(self->table).segment > to, "a refusal needs a floor that has passed");
    } else {
        insist(status == LMK_EVICTED, "a living reader finds a place");
    }
}

/* The advance shows that the reader had not been evicted when it looked. */
static void read_and_advance(worker *self, uint64_t to)
{
    const uint64_t released = shared->released, floor = lmk_shm_floor(self->table).segment;
    insist(floor >= released, "the floor never falls");
    const lmk_status status = lmk_shm_advance(self->reader, checked(to));
    if (status == LMK_OK) {
        insist(floor <= self->at, "no living reader's data is released");
        shared->reads++;
        self->at = to;
    } else {
        insist(status == LMK_EVICTED && shared->may_evict, "only an eviction stops a reader");
        drop_reader(self);
    }
}

static void list(lmk_shm *table)
{
    lmk_shm_info found[WORKERS];
    for (size_t i = lmk_shm_list(table, found, WORKERS); i-- > 0;)
        insist(is_whole(found[i].pos) && found[i].name[0] == 'w', "a listed reader is whole");
}

static void work(worker *self)
{
    for (int call = 0; call < CALLS_BETWEEN_NAPS; call++) {
        const uint32_t choice = random_below(&self->seed, 100);
        if (self->tracked)
            read_and_advance(self, self->at + (choice % 2 && self->at < shared->end));
        if (choice < 35)
            join_or_seek(self);
        else if (choice < 70)
            release_data(self->table, ++shared->end);
        else if (choice < 85 && self->reader)
            untrack(self);
        else if (choice < 95)
            drop_reader(self);
        else if (choice < 98)
            list(self->table);
        else if (shared->may_evict)
            lmk_shm_evict_before(self->table, checked(shared->end));
    }
    usleep(20);
}

static pid_t start_worker(const shm_site *site, size_t index, uint64_t seed)
{
    const pid_t child = child_fork();
    if (child != 0)
        return child;
    worker self = {.seed = seed};
    if (lmk_shm_open(site->path, 0, &self.table, NULL) != LMK_OK)
        _exit(1);
    own_fuse = &shared->fuses[index];
    lmki_shm_step_hook = burn_fuse;
    for (;;)
        work(&self);
}

static void strike(pid_t victim, size_t index, int signal, uint64_t *seed)
{
    shared->signal = signal;
    if (random_below(seed, 2))
        shared->fuses[index] = 1 + random_below(seed, 500);
    else
        REQUIRE(kill(victim, signal) == 0);
    int status;
    REQUIRE(waitpid(victim, &status, WUNTRACED) == victim);
    REQUIRE(signal == SIGSTOP ? WIFSTOPPED(status)
                              : WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void open_board(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
}

static void close_board(void)
{
    CHECK_TEXT(shared->broke ? shared->broke : "", "");
    CHECK(shared->reads > 0);
    munmap(shared, sizeof *shared);
}

/* A floor that does not recover, or a call that blocks, runs into the test's time limit. */
TEST(shm, processes_are_killed_and_stopped_at_random)
{
    const shm_site site = shm_site_create();
    lmk_shm *table = shm_site_open(&site, 16);
    uint64_t seed = 9888;
    pid_t workers[WORKERS];
    open_board();
    for (size_t i = 0; i < WORKERS; i++)
        workers[i] = start_worker(&site, i, random_next(&seed));
    for (int round = 0; round < ROUNDS && !shared->broke; round++) {
        /* Evicting clears dead readers too, so most rounds leave that to the raise. */
        shared->may_evict = round >= ROUNDS * 3 / 4;
        const size_t index = random_below(&seed, WORKERS);
        const int signal = random_below(&seed, 2) ? SIGKILL : SIGSTOP;
        strike(workers[index], index, signal, &seed);
        if (signal == SIGSTOP) {
            worker bystander = {.table = shm_site_open(&site, 0), .seed = random_next(&seed)};
            work(&bystander);
            lmk_shm_close(bystander.table);
            REQUIRE(kill(workers[index], SIGCONT) == 0);
        }
        const uint64_t goal = atomic_fetch_add(&shared->end, 2) + 2;
        while (release_data(table, goal) < goal)
            usleep(20);
        if (signal == SIGKILL)
            workers[index] = start_worker(&site, index, random_next(&seed));
    }
    for (size_t i = 0; i < WORKERS; i++)
        child_kill(workers[i]);
    CHECK_POS(lmk_shm_raise_floor(table, checked(shared->end + 9)), checked(shared->end + 9));
    close_board();
    lmk_shm_close(table);
    shm_site_remove(&site);
}

static void *work_on_a_thread(void *self)
{
    for (int i = 0; i < 300; i++)
        work(self);
    return NULL;
}

/* One handle is one mapping, so ThreadSanitizer can follow these. */
TEST(shm, threads_share_one_handle)
{
    const shm_site site = shm_site_create();
    lmk_shm *table = shm_site_open(&site, 16);
    pthread_t threads[WORKERS];
    worker workers[WORKERS];
    open_board();
    shared->may_evict = true;
    for (size_t i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.table = table, .seed = i};
        REQUIRE(pthread_create(&threads[i], NULL, work_on_a_thread, &workers[i]) == 0);
    }
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    close_board();
    lmk_shm_close(table);
    shm_site_remove(&site);
}
