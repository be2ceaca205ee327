# For parse.awk: one header's man page. The environment gives VERSION, PAGE, LIBRARY, NAMES and
# SEE_ALSO.
function escaped(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/\n/, "\n\\\\\\&", text)
    return "\\&" text
}

function page(module, summary) {
    printf ".TH %s 3 \"\" \"lowmark %s\" \"lowmark\"\n", toupper(ENVIRON["PAGE"]), ENVIRON["VERSION"]
    printf ".nh\n.ad l\n.SH NAME\n%s%s \\- %s\n", ENVIRON["PAGE"], ENVIRON["NAMES"], summary
    printf ".SH SYNOPSIS\n.B #include <lowmark/%s.h>\n.PP\n", module
    print escaped("cc ... $(pkg-config --cflags --libs " ENVIRON["LIBRARY"] ")")
    print ".SH DESCRIPTION"
}

function heading(title) { printf ".SH %s\n", toupper(title) }
function item(kind, name, code) { printf ".SS %s\n.EX\n%s\n.EE\n", name, escaped(code) }
function paragraph(text) { printf ".PP\n%s\n", escaped(text) }
function preformatted(text) { printf ".PP\n.RS 4\n.EX\n%s\n.EE\n.RE\n", escaped(text) }

END { printf ".SH SEE ALSO\n%s\n", escaped(ENVIRON["SEE_ALSO"]) }
