# Prints an lcov file's totals for each source, and fails if their sum is under lines_min or
# branches_min percent.
function percent(hit, found) { return found ? 100 * hit / found : 100 }

function row(name, of) {
    printf "%-18s %5d/%-5d %5.1f%% %5d/%-5d %5.1f%%\n", name, of["LH"], of["LF"],
        percent(of["LH"], of["LF"]), of["BRH"], of["BRF"], percent(of["BRH"], of["BRF"])
}

BEGIN { FS = ":"; printf "%-18s %18s %18s\n", "", "lines", "branches" }
$1 == "SF" { source = $0; sub(/.*\//, "", source); split("", file) }
$1 ~ /^(LF|LH|BRF|BRH)$/ { file[$1] = $2; total[$1] += $2 }
$1 == "end_of_record" { row(source, file) }

END {
    row("total", total)
    if (!total["LF"] || !total["BRF"] || percent(total["LH"], total["LF"]) < lines_min ||
        percent(total["BRH"], total["BRF"]) < branches_min) {
        printf "coverage: under %d%% of lines or %d%% of branches\n", lines_min, branches_min
        exit 1
    }
}
