/* Merges the results of the benchmark programs, and prints them in one form. */
#include "report/results.h"

#include <string.h>

static results all;

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*write)(const results *all, FILE *file);
        bool whole_run_only;
    } forms[] = {{"tables", write_tables, false},
                 {"json", write_json, false},
                 {"chart", write_chart, false},
                 {"docs", write_tables, true}};
    size_t form = 0, form_count = sizeof forms / sizeof *forms;
    while (argc > 2 && form < form_count && strcmp(argv[1], forms[form].name) != 0)
        form++;
    if (argc <= 2 || form == form_count) {
        fputs("Usage: report tables|json|chart|docs RESULTS...\n", stderr);
        return 2;
    }
    for (int i = 2; i < argc; i++)
        if (!results_read(&all, argv[i]))
            return 1;
    if (all.trials == 0) {
        fputs("report: no trial matches the filter; `make bench LIST=1` names them\n", stderr);
        return 1;
    }
    if (all.partial && forms[form].whole_run_only) {
        fputs("report: the last run was quick or filtered; run plain `make bench` first\n", stderr);
        return 1;
    }
    forms[form].write(&all, stdout);
    return fclose(stdout) != 0;
}
