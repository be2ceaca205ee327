#!/bin/bash
# Usage: kills.sh PROGRAM COUNT SEED, with RUN, BUILD_BROKER and INPUTS as build.mk sets them.
# Runs the kill test on the log broker. Then plants faults in the broker, which the test must catch.
# shellcheck disable=SC2086 # the commands and lists are meant to split
set -u
sources=docs/examples/logbroker count=$2 seed=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
passed=0 failed=0

# kills PROGRAM COUNT: the output goes to $work/output.
kills() {
    local program
    program=$(realpath "$1")
    rm -rf "$work/run" && mkdir "$work/run"
    (cd "$work/run" && timeout 600 $RUN "$program" "$2" "$seed") >"$work/output" 2>&1
}

# verdict NAME: judges the command just before it.
verdict() {
    # shellcheck disable=SC2181
    if [ $? = 0 ]; then
        passed=$((passed + 1))
        echo "$1: $(grep -m 1 -E '^logbroker: | kills, ' "$work/output" | sed 's/^logbroker: //')"
    else
        failed=$((failed + 1))
        echo "FAILED $1"
        grep -v 'segments deleted' "$work/output"
    fi
}

# plant NAME FILE OLD NEW SIGN: with NEW in place of OLD, the test must fail and print SIGN.
# It stops at the first failure, so the large count costs nothing, and luck cannot hide the fault.
plant() {
    local text input inputs=
    text=$(<"$sources/$2")
    printf '%s\n' "${text/"$3"/"$4"}" >"$work/$2"
    for input in $INPUTS; do
        [[ $input == */$sources/${2%.c}.o ]] || inputs+=" $input"
    done
    echo "'$3' must be in $2 exactly once" >"$work/output"
    [[ $text == *"$3"* && $text != *"$3"*"$3"* ]] &&
        $BUILD_BROKER -O0 -I$sources "$work/$2" $inputs -o "$work/planted" >"$work/output" 2>&1 &&
        ! kills "$work/planted" 2000 && grep -Eq "$5" "$work/output"
    verdict "planted fault, $1"
}

# A count of 0 would mean that some kind of crash or recovery was never tried.
kills "$1" "$count" && ! grep -Eq '^[0-9]+ kills.*, 0 |moved back' "$work/output"
verdict "kill test"

gone='durable entry [0-9]+ is gone'
plant "deletes by the set's floor, not the image's" broker.c 'floor.segment);' \
    'lmk_set_raise_floor(self->cursors, self->log.durable_end).segment);' "$gone"
plant "deletes before the image is durable" broker.c \
    'lmk_set_raise_floor(self->cursors, self->log.durable_end);' \
    'log_delete_before(&self->log, lmk_set_raise_floor(self->cursors, self->log.durable_end).segment);' \
    "$gone"
plant "does not sync the image" image.c 'file_sync(file, draft.text);' '' \
    'the image does not load|cursors is damaged'
plant "does not sync the rename" image.c 'directory_sync(directory);' '' \
    "$gone|the image does not load|is forgotten|cursors is missing"
plant "delivers entries before it syncs them" log.c \
    $'file_sync(self->output, segment_path(self, self->end.segment).text);\n        publish' \
    'fflush(self->output); publish' "$gone"
plant "keeps a half-written tail" log.c 'ftruncate(fileno(self->output), (off_t)self->end.offset)' 0 \
    "$gone|damaged or cut short"
plant "acknowledges over a hole" broker.c 'done->generation, done->range' \
    'done->generation, (lmk_range){{0, 0}, done->range.to}' 'workers has skipped entry'
plant "ignores the saved holes" broker.c 'lmk_cursor_unacked(self->cursor, *unread, &gap, 1) == 0' \
    '(gap = *unread, false)' 'workers got entry [0-9]+ again'

echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
