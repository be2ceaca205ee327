/* Finds how much of a replicated log a majority of the voters has, and waits for a majority. */
#include "expect.h"

#include <lowmark/lowmark.h>
#include <pthread.h>

enum {
    MOST_VOTERS = 4
};

struct leader {
    /*
     * The set holds only the voters, the leader too, each at the first entry that it lacks. One
     * that is down stays tracked. The floor is never raised, as a voter may be moved back anywhere.
     */
    lmk_set *set;
    lmk_cursor *voters[MOST_VOTERS];
    size_t count;
    uint64_t committed; /* exclusive: the entries before this one are committed */
};

static void add_voter(struct leader *leader)
{
    EXPECT(lmk_set_add(leader->set, NULL, &(lmk_pos){0, 0}, NULL,
                       &leader->voters[leader->count++]) == LMK_OK);
}

/* Of n voters, n / 2 + 1 have all that precedes this. */
static uint64_t majority_has(const struct leader *leader)
{
    lmk_pos pos;
    EXPECT(lmk_set_nth_fastest(leader->set, leader->count / 2, &pos) == LMK_OK);
    return pos.offset;
}

static void on_stored(struct leader *leader, size_t voter, uint64_t last_entry)
{
    const lmk_status status =
        lmk_cursor_advance(leader->voters[voter], (lmk_pos){0, last_entry + 1});
    EXPECT(status == LMK_OK || status == LMK_BACKWARD); /* replies can arrive out of order */

    /* The answer can fall when a voter joins, but an entry never stops being committed. */
    const uint64_t end = majority_has(leader);
    if (end > leader->committed)
        leader->committed = end;
}

/* A client's request, which sleeps until a majority has its entry. */
struct request {
    lmk_watch *watch; /* its own, so that it can be cancelled alone */
    uint64_t entry;
    size_t majority;
    pthread_t thread;
    lmk_status outcome;
};

static void *wait_for_majority(void *context)
{
    struct request *request = context;
    request->outcome =
        lmk_watch_wait(request->watch, (lmk_pos){0, request->entry + 1}, request->majority, -1);
    return NULL;
}

static void start_request(struct leader *leader, struct request *request, uint64_t entry)
{
    *request = (struct request){.entry = entry, .majority = leader->count / 2 + 1};
    EXPECT(lmk_watch_create(leader->set, NULL, NULL, &request->watch) == LMK_OK);
    EXPECT(pthread_create(&request->thread, NULL, wait_for_majority, request) == 0);
}

static lmk_status finish_request(struct request *request)
{
    EXPECT(pthread_join(request->thread, NULL) == 0);
    lmk_watch_destroy(request->watch);
    return request->outcome;
}

int main(void)
{
    struct leader leader = {0};
    EXPECT(lmk_set_create(NULL, &leader.set) == LMK_OK);
    for (int i = 0; i < 3; i++)
        add_voter(&leader);

    on_stored(&leader, 0, 9);
    EXPECT(leader.committed == 0); /* one of three */
    on_stored(&leader, 1, 6);
    EXPECT(leader.committed == 7); /* entries 0 to 6 */
    on_stored(&leader, 1, 4);
    on_stored(&leader, 2, 2);
    EXPECT(leader.committed == 7);

    /* A fourth voter joins with nothing, and a majority is now three. */
    add_voter(&leader);
    on_stored(&leader, 3, 0);
    EXPECT(majority_has(&leader) == 3 && leader.committed == 7);

    /* Two requests wait for entry 8. One's client goes away, and the other waits on. */
    struct request patient, abandoned;
    start_request(&leader, &patient, 8);
    start_request(&leader, &abandoned, 8);
    lmk_watch_cancel(abandoned.watch);
    EXPECT(finish_request(&abandoned) == LMK_INTERRUPTED);

    on_stored(&leader, 3, 9);
    on_stored(&leader, 2, 8);
    EXPECT(finish_request(&patient) == LMK_OK && leader.committed == 9);

    for (size_t i = 0; i < leader.count; i++)
        lmk_cursor_release(leader.voters[i]);
    lmk_set_destroy(leader.set);
    puts("quorum: the commit point followed the majority, and never fell");
    return 0;
}
