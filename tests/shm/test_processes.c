/* Readers in real processes, which pause, fork and die. */
#include "shm/fixture.h"
#include "shm/table.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(shm, a_paused_reader_holds_the_floor_and_a_dead_one_does_not)
{
    const shm_site site = shm_site_create();
    lmk_shm *writer = shm_site_open(&site, 0);
    const pid_t a = child_with_readers(&site, "a", 5, 1), b = child_with_readers(&site, "b", 40, 1);
    lmk_shm_info found[2];
    CHECK_POS(lmk_shm_raise_floor(writer, lsn(100)), lsn(5));
    CHECK_POS(lmk_shm_raise_floor(writer, lsn(100)), lsn(5));
    CHECK_EQUAL(lmk_shm_list(writer, found, 2), 2);

    child_kill(a);
    CHECK_POS(lmk_shm_raise_floor(writer, lsn(100)), lsn(40));
    CHECK_EQUAL(writer->file.slots[0].owner, 0);
    REQUIRE(lmk_shm_list(writer, found, 2) == 1);
    CHECK_TEXT(found[0].name, "b");
    CHECK_EQUAL(found[0].process, b);
    CHECK_POS(found[0].pos, lsn(40));

    child_kill(b);
    lmk_shm_close(writer);
    writer = shm_site_open(&site, 0);
    CHECK_POS(lmk_shm_floor(writer), lsn(40));
    lmk_shm_close(writer);
    shm_site_remove(&site);
}

/* A zombie still has its id, and the slot is made to name a living process too. */
TEST(shm, a_process_id_keeps_no_reader_alive)
{
    const shm_site site = shm_site_create();
    const pid_t child = child_with_readers(&site, NULL, 5, 1);
    lmk_shm *table = shm_site_open(&site, 0);
    siginfo_t ended;
    REQUIRE(kill(child, SIGKILL) == 0 &&
            waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT) == 0);
    table->file.slots[0].identity = (uint64_t)getpid();
    CHECK_POS(lmk_shm_raise_floor(table, lsn(100)), lsn(100));
    child_kill(child);
    lmk_shm_close(table);
    shm_site_remove(&site);
}

TEST(shm, dead_readers_are_not_listed_evicted_or_in_the_way_of_a_join)
{
    const shm_site site = shm_site_create();
    lmk_shm *table = shm_site_open(&site, 3);
    lmk_shm_info found[3];
    lmk_shm_reader *reader;
    const pid_t living = child_with_readers(&site, "living", 20, 1);
    child_kill(child_with_readers(&site, "dead", 5, 2));
    REQUIRE(lmk_shm_list(table, found, 1) == 1);
    CHECK_TEXT(found[0].name, "living");

    child_kill(child_with_readers(&site, "dead", 5, 2));
    CHECK_EQUAL(lmk_shm_evict_before(table, lsn(30)), 1);

    const pid_t last = child_with_readers(&site, NULL, 5, 2);
    CHECK_STATUS(lmk_shm_join(table, NULL, NULL, &reader), LMK_LIMIT);
    child_kill(last);
    CHECK_STATUS(lmk_shm_join(table, NULL, NULL, &reader), LMK_OK);
    CHECK_STATUS(lmk_shm_join(table, NULL, NULL, &reader), LMK_OK);
    CHECK_STATUS(lmk_shm_join(table, NULL, NULL, &reader), LMK_LIMIT);
    CHECK_POS(lmk_shm_raise_floor(table, lsn(100)), lsn(100));
    child_kill(living);
    lmk_shm_close(table);
    shm_site_remove(&site);
}

static size_t steps;

static void count_step(void)
{
    steps++;
}

TEST(shm, one_raise_clears_many_dead_readers_in_linear_time)
{
    enum {
        DEAD = 1000
    };
    const shm_site site = shm_site_create();
    child_kill(child_with_readers(&site, NULL, 1, DEAD));
    lmk_shm *table = shm_site_open(&site, 0);
    join_at(table, NULL, lsn(5000));
    steps = 0;
    lmki_shm_step_hook = count_step;
    CHECK_POS(lmk_shm_raise_floor(table, lsn(9000)), lsn(5000));
    lmki_shm_step_hook = NULL;
    CHECK(steps > DEAD && steps / DEAD < 20);
    lmk_shm_close(table);
    shm_site_remove(&site);
}

TEST(shm, a_child_that_closes_an_inherited_handle_ends_no_reader)
{
    const shm_site site = shm_site_create();
    lmk_shm *table = shm_site_open(&site, 0), *writer = shm_site_open(&site, 0);
    lmk_shm_reader *reader = join_at(table, NULL, lsn(5));
    const pid_t child = child_fork();
    if (child == 0) {
        lmk_shm_close(table);
        _exit(0);
    }
    CHECK(child_succeeds(child));
    CHECK_POS(lmk_shm_raise_floor(writer, lsn(100)), lsn(5));
    CHECK_STATUS(lmk_shm_advance(reader, lsn(6)), LMK_OK);
    lmk_shm_close(table);
    lmk_shm_close(writer);
    shm_site_remove(&site);
}

TEST(shm, closing_ends_the_readers_even_while_a_child_has_the_handle)
{
    const shm_site site = shm_site_create();
    lmk_shm *table = shm_site_open(&site, 0), *writer = shm_site_open(&site, 0);
    join_at(table, NULL, lsn(5));
    const pid_t child = child_with_readers(&site, NULL, 40, 1);
    lmk_shm_close(table);
    CHECK_POS(lmk_shm_raise_floor(writer, lsn(100)), lsn(40));
    child_kill(child);
    lmk_shm_close(writer);
    shm_site_remove(&site);
}

TEST(shm, exec_ends_the_readers)
{
    const shm_site site = shm_site_create();
    lmk_shm *writer = shm_site_open(&site, 0), *table;
    const pid_t child = child_fork();
    if (child == 0) {
        lmk_shm_reader *reader;
        if (lmk_shm_open(site.path, 0, &table, NULL) == LMK_OK &&
            lmk_shm_join(table, NULL, &(lmk_pos){0, 5}, &reader) == LMK_OK)
            execl("/bin/sh", "sh", "-c", "kill -STOP $$", (char *)NULL);
        _exit(1);
    }
    child_await_pause(child);
    CHECK_POS(lmk_shm_raise_floor(writer, lsn(100)), lsn(100));
    child_kill(child);
    lmk_shm_close(writer);
    shm_site_remove(&site);
}
