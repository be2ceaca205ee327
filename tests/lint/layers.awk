# Usage: awk -f layers.awk FILE...
# Fails if a file of lib/ includes a private header that its folder may not use.
BEGIN {
    uses["base"] = ""
    uses["set/storage"] = ""
    uses["set/index"] = "set/storage"
    uses["set/core"] = "set/storage set/index"
    uses["set"] = "set/storage set/index set/core"
    uses["ack"] = "set " uses["set"]
    uses["save"] = "ack " uses["ack"]
    uses["shm"] = uses["store"] = uses["driver"] = ""
    uses["store/conformance"] = uses["backend"] = "store"
    uses["poller"] = uses["session"] = uses["optimistic"] = "store driver"
    uses["backend/memory"] = uses["backend/sqlite"] = uses["backend/postgres"] = "store backend"
}

function folder_of(path) {
    return sub(/\/[^\/]*$/, "", path) ? path : "."
}

/^# *include/ {
    header = $0
    gsub(/^[^<"]*[<"]|[>"].*/, "", header)
    from = folder_of(substr(FILENAME, length("lib/") + 1))
    to = folder_of(header)
    if (!/"/ && !(to in uses))
        next
    if (!(from in uses) || !index(" base " from " " uses[from] " ", " " to " ") ||
        FILENAME ~ /\/flush\.[ch]$/ && header ~ /\/(leaf|branch)\.h$/) {
        printf "%s:%d: may not include %s\n", FILENAME, FNR, header
        failed = 1
    }
}

END { exit failed }
