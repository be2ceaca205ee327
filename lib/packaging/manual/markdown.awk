# For parse.awk: the body of docs/reference.md.
function page(module, summary) { printf "\n## %s.h\n", module }
function heading(title) { printf "\n**%s**\n", title }
function item(kind, name, code) { printf "\n### %s\n\n```c\n%s\n```\n", name, code }
function preformatted(text) { printf "\n```text\n%s\n```\n", text }

function escaped(text) {
    gsub(/</, "\\&lt;", text)
    gsub(/\*/, "\\&ast;", text)
    return text
}

# Words that can only be C are set as code.
function paragraph(text,    done) {
    while (match(text, /\*?[A-Za-z][A-Za-z0-9]*((_|->)[A-Za-z0-9*]+)+|\*[a-z]+/)) {
        done = done escaped(substr(text, 1, RSTART - 1)) "`" substr(text, RSTART, RLENGTH) "`"
        text = substr(text, RSTART + RLENGTH)
    }
    printf "\n%s%s\n", done, escaped(text)
}
