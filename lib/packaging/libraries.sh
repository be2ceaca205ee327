# shellcheck shell=sh
# What the packaging scripts know about each library. They run from the top of the tree.

# The name of the library that a header belongs to.
library_of() {
    case $1 in
    */sqlite.h) echo lowmark-sqlite ;;
    */postgres.h) echo lowmark-postgres ;;
    *) echo lowmark ;;
    esac
}

headers_of() {
    for candidate in include/lowmark/*.h; do
        [ "$(library_of "$candidate")" != "$1" ] || echo "$candidate"
    done
}

# export.h only frames the other headers, and has no page.
documented_headers_of() {
    headers_of "$1" | grep -v /export.h
}

summary_of() {
    case $1 in
    lowmark) echo "Tracks the readers of a log" ;;
    lowmark-sqlite) echo "The SQLite back end of lowmark" ;;
    lowmark-postgres) echo "The PostgreSQL back end of lowmark" ;;
    esac
}

# The name of a header's man page.
page_of() {
    case ${1##*/} in
    lowmark.h) echo lowmark ;;
    *) echo "lowmark-$(basename "$1" .h)" ;;
    esac
}

# render FORMAT HEADER...
render() {
    format=$1
    shift
    awk -f lib/packaging/manual/parse.awk -f "lib/packaging/manual/$format.awk" "$@"
}

# declared 'KIND|KIND' HEADER...: the names of their functions, types or macros.
declared() {
    kinds=$1
    shift
    declarations=$(render names "$@") || return
    printf '%s\n' "$declarations" | awk -v kinds="^($kinds)\$" '$1 ~ kinds { print $2 }'
}

man_page() (
    PAGE=$(page_of "$1")
    LIBRARY=$(library_of "$1")
    NAMES=$(declared 'function|type' "$1" | sed 's/^/, /' | tr -d '\n')
    SEE_ALSO="lowmark(3)"
    [ "$PAGE" != lowmark ] || SEE_ALSO=
    for included in $(sed -n '/export.h/d; s/^#include <\(lowmark.*\)>/\1/p' "$1"); do
        SEE_ALSO="${SEE_ALSO:+$SEE_ALSO, }$(page_of "$included")(3)"
    done
    export PAGE LIBRARY NAMES SEE_ALSO
    render man "$1"
)
