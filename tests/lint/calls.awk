# Usage: awk -f calls.awk FILE.ci... | tsort
# Reads gcc's -fcallgraph-info, and prints "caller callee" for each call between two files. A source
# and its header count as one file.
BEGIN { FS = "\"" }

function file_of(label) {
    match(label, /(lib|bench|docs)\/[^:]*:[0-9]/)
    label = substr(label, RSTART, RLENGTH)
    sub(/\.[a-z]*:.$/, "", label)
    return label
}

/^node/ && !/shape/ { defined_in[$2] = defined_in[$2] " " file_of($4) }
/^edge/ { calls[file_of($6), $4] }

END {
    for (call in calls) {
        split(call, ends, SUBSEP)
        for (n = split(defined_in[ends[2]], files, " "); n > 0 && ends[1] != ""; n--)
            print ends[1], files[n]
    }
}
