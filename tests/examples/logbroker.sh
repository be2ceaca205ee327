#!/bin/bash
# Usage: logbroker.sh COMMAND...
# Runs the log broker on awkward input and on damaged segments. No check depends on timing.
set -u
broker=("$@")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export TMPDIR=$work/logs LC_ALL=C
passed=0 failed=0

# run ARGUMENT...: the output goes to $work/output.
run() {
    timeout 120 "${broker[@]}" "$@" >"$work/output" 2>&1 && return
    local status=$?
    echo "(it ended with status $status)" >>"$work/output"
    return "$status"
}

# expect NAME STATUS PATTERN...: judges the command just before it.
expect() {
    local status=$? name=$1 wanted=$2 fault=
    shift 2
    [ "$status" = "$wanted" ] || fault="exit status $status, not $wanted"
    for pattern; do
        grep -Eq "$pattern" "$work/output" || fault="no line matches '$pattern'"
    done
    [ "$wanted" != 0 ] || [ -z "$(ls "$TMPDIR")" ] || fault="files were left behind"
    if [ -z "$fault" ]; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAILED $name: $fault"
        cat "$work/output"
    fi
    rm -rf "$TMPDIR" && mkdir "$TMPDIR"
}

# lines COUNT BYTES: each has that many bytes, with its newline.
lines() {
    yes "$(printf "%0$(($2 - 1))d" 0)" | head -n "$1"
}

# damaged COMMAND: runs it on segment 3, which "stuck" reads only once the input ends. Entries of
# 4 KiB are not cached, and five segments of them are within the quota.
damaged() {
    rm -f "$work/output"
    {
        lines 320 4088
        # Any output means that the broker has ended early.
        until compgen -G "$TMPDIR/*/00000004.log" >/dev/null || [ -s "$work/output" ]; do
            sleep 0.05
        done
        "$1" "$TMPDIR"/*/00000003.log
    } | run /dev/stdin
}

overwrite() {
    printf '\377' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
change_text() { overwrite "$1" 5000; }
change_length() { overwrite "$1" 6; }
cut_short() { truncate -s 100000 "$1"; }
swap_in_another() { cp "${1%3.log}2.log" "$1.new" && mv "$1.new" "$1"; }

mkdir "$TMPDIR"
input="$work/an input"

run
expect "no argument" 2 '^Usage'
run "$input" soon
expect "bad seconds" 2 '^Usage'
run "$input"
expect "missing input" 1 'cannot read .*an input: No such file'
run "$work"
expect "a directory as input" 1 'cannot read .*: Is a directory'
: >"$input"
run "$input"
expect "empty input" 1 'an input is empty'

printf 'one\n\nthree' >"$input"
run "$input" 0
expect "no final newline" 0 '^entries +3 in' '^fast +3 ' '^stuck +3 ' '^evictions +0$' \
    '; 3 entries dropped'
TMPDIR=$work/absent run "$input" 0
expect "no place for segments" 1 'cannot make a directory in .*absent'
printf '\0\377\n\377\0\n\0' >"$input"
run "$input" 0
expect "binary input" 0 '^entries +3 in' '^fast +3 '
head -c $((160 * 65536 + 1)) /dev/zero >"$input"
run "$input" 0
expect "a line larger than the quota" 0 '^entries +161 in' '^peak disk use +2.0 MiB'
lines 512 1016 >"$input"
run "$input" 0
expect "input that ends with a segment" 0 '^entries +512 in' '^stuck +512 '
lines 40000 248 >"$input"
run "$input" 0
expect "retention" 0 '^entries +40000 in' '^segments deleted +3[2-9]$' '^peak disk use +2.0 MiB' \
    '^evictions +[1-9]' '^writer held back +[1-9]'
(
    trap '' XFSZ
    ulimit -f 100
    run "$input" 0
)
expect "a write that fails" 1 '00000000.log: File too large'

damaged true
expect "no damage" 0 '^entries +320 in' '^stuck +320 '
damaged change_text
expect "changed text" 1 'checksum mismatch in segment 3 at offset 4096'
damaged swap_in_another
expect "another segment's entries" 1 'checksum mismatch in segment 3 at offset 0'
damaged change_length
expect "changed length" 1 '00000003.log: .*length is damaged'
damaged cut_short
expect "a short segment" 1 '00000003.log: .*cut short'
damaged rm
expect "a missing segment" 1 'segment 3 is missing'

echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
