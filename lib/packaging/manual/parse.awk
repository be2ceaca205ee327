# Reads public headers, and fails on a declaration that has no comment directly above it. A second
# file supplies the format, as these functions:
#   page(module, summary)    a header begins
#   heading(title)           a /* ---- title ---- */ line
#   item(kind, name, code)   a function, type or macro
#   paragraph(text)          the comment of the last page or item, piece by piece
#   preformatted(text)

function reject(why) {
    printf "%s:%d: %s\n", FILENAME, FNR, why >"/dev/stderr"
    rejected = 1
}

function emit_comment(    count, lines, i, prose, table) {
    count = split(comment "\n", lines, "\n")
    for (i = 1; i <= count; i++) {
        if (lines[i] ~ /^    /) {
            table = table (table == "" ? "" : "\n") substr(lines[i], 5)
        } else if (table != "") {
            preformatted(table)
            table = ""
        }
        if (lines[i] ~ /^[^ ]/) {
            prose = prose (prose == "" ? "" : " ") lines[i]
        } else if (prose != "") {
            paragraph(prose)
            prose = ""
        }
    }
    comment = ""
}

function end_comment(    module, summary) {
    if (!introduced) {
        introduced = 1
        module = FILENAME
        gsub(/.*\/|\.h$/, "", module)
        summary = comment
        gsub(/\n/, " ", summary)
        sub(/^ +/, "", summary)
        sub(/[.:]( .*)?$/, "", summary)
        page(module, summary)
        emit_comment()
    } else if (comment ~ /^\n---- .* ----$/) {
        heading(substr(comment, 7, length(comment) - 11))
        comment = ""
    }
}

function end_declaration(    kind, name) {
    name = code
    if (code ~ /^#define /) {
        kind = "macro"
        sub(/^#define /, "", name)
        sub(/[^A-Za-z0-9_].*/, "", name)
    } else {
        kind = code ~ /^typedef / ? "type" : "function"
        sub(kind == "type" ? ";$" : "\\(.*", "", name)
        sub(/.*[^A-Za-z0-9_]/, "", name)
    }
    if (name !~ /^(lmk|LMK)_/)
        reject("\"" name "\" lacks the prefix lmk_ or LMK_")
    if (comment !~ /[a-z]/)
        reject(name " is undocumented")
    if (sub(/^LMK_API /, "", code))
        gsub(/\n        /, "\n", code)
    item(kind, name, code)
    emit_comment()
    code = ""
}

FNR == 1 {
    introduced = 0
    if ($0 !~ /^\/\*/)
        reject("the header does not begin with a comment")
}

code == "" && (in_comment || /^\/\*/) {
    in_comment = !sub(/ *\*\/$/, "")
    sub(/^(\/\*| \*) ?/, "")
    comment = comment "\n" $0
    if (!in_comment)
        end_comment()
    next
}

code != "" || /^(LMK_API|typedef) / || (/^#define / && !/^#define LOWMARK_[A-Z_]+_H$/) {
    code = code (code == "" ? "" : "\n") $0
    depth += gsub(/[{]/, "{") - gsub(/[}]/, "}")
    if (code ~ /^#/ ? !/\\$/ : depth == 0 && /;$/)
        end_declaration()
    next
}

{
    if (comment != "")
        reject("the comment above belongs to no declaration")
    else if (!/^(#(ifndef|define|include|endif)|LMK_(BEGIN|END)_DECLS$|struct [a-z0-9_]+;$|$)/)
        reject("not a declaration that the reference can show")
    comment = ""
}

END {
    if (code != "")
        reject("a declaration does not end")
    if (rejected)
        exit 1
}
