# For parse.awk: a line "KIND NAME" for each page and each declaration.
function page(module, summary) { print "page", module, summary }
function heading(title) {}
function item(kind, name, code) { print kind, name }
function paragraph(text) {}
function preformatted(text) {}
