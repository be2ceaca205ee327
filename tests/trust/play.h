/*
 * Runs a few scripts of calls on one set, as threads that take turns. At each of the library's
 * pause points a director says who goes on; the referee judges every step and result.
 */
#ifndef LOWMARK_TESTS_PLAY_H
#define LOWMARK_TESTS_PLAY_H

#include "base/probe.h"
#include "trust/referee.h"

enum {
    PLAYERS = 4,
    SCRIPT_LINES = 4,
    /* Cursors 0 to 2 are named, and start at ticks 4, 5 and 8. The floor starts at 0. */
    NAMED_CURSORS = 3,
    /* The cursor that the player has added. Calls on it are skipped while there is none. */
    OWN_CURSOR = NAMED_CURSORS
};

/* A conditional call expects what its player last had from CALL_POSITION, or else the start. */
typedef struct line {
    call_kind kind;
    uint32_t tick, cursor;
} line;

/* Ends at the first CALL_NONE. */
typedef struct script {
    line lines[SCRIPT_LINES];
} script;

typedef struct plot {
    /* The named cursors lie under a directory, and one more release frees pages in a sweep. */
    bool crowded;
    script opening; /* runs alone, first; it must not wait */
    script scripts[PLAYERS];
} plot;

/* Picks a player whose bit is set in `ready`. `running` ran last, or is PLAYERS at first. */
typedef uint32_t director(void *context, uint32_t ready, uint32_t running);

typedef struct stage stage;

/* Takes over the probe hook until stage_close. */
stage *stage_open(void);
void stage_close(stage *self);

/* NULL, or the first rule that was broken. After that the stage can only be closed. */
const char *stage_play(stage *self, const plot *story, director *pick, void *context);

/* How often a player has stood at this point while another ran. */
uint64_t stage_stalls(const stage *self, probe point);

/* Prints the last play: its plot, and who stopped where. */
void stage_print(const stage *self);

#endif
