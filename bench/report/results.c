#include "report/results.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FIELDS 9
#define COPY(to, from) snprintf(to, sizeof(to), "%s", from)

static bool read_figure(results *all, char *const *fields)
{
    table *in = all->tables;
    while (in < all->tables + all->table_count && strcmp(in->id, fields[1]) != 0)
        in++;
    if (in == all->tables + all->table_count)
        return false;

    size_t r = 0, c = 0;
    while (r < in->row_count && strcmp(in->rows[r].name, fields[2]) != 0)
        r++;
    while (c < in->contender_count && strcmp(in->contenders[c], fields[3]) != 0)
        c++;
    if (r == MAX_ROWS || c == MAX_CONTENDERS)
        return false;
    in->row_count += r == in->row_count;
    in->contender_count += c == in->contender_count;
    COPY(in->rows[r].name, fields[2]);
    COPY(in->contenders[c], fields[3]);
    COPY(in->rows[r].unit, fields[4]);
    in->rows[r].figures[c] = (figure){strtod(fields[5], NULL), strtod(fields[6], NULL),
                                      strtod(fields[7], NULL), strtoul(fields[8], NULL, 10)};
    return true;
}

static bool read_line(results *all, char *line)
{
    char *fields[MAX_FIELDS];
    size_t count = 0;
    line[strcspn(line, "\n")] = '\0';
    do
        fields[count++] = strsep(&line, "\t");
    while (line && count < MAX_FIELDS);

    if (count == 4 && strcmp(fields[0], "run") == 0) {
        all->partial |= strcmp(fields[1], "whole") != 0;
        all->trials += strtoul(fields[2], NULL, 10);
        COPY(all->machine, fields[3]);
        return true;
    }
    if (count == 3 && strcmp(fields[0], "table") == 0 && all->table_count < MAX_TABLES) {
        table *added = &all->tables[all->table_count++];
        COPY(added->id, fields[1]);
        COPY(added->title, fields[2]);
        return true;
    }
    if (count == 6 && strcmp(fields[0], "bar") == 0 && all->bar_count < MAX_BARS) {
        bar *added = &all->bars[all->bar_count++];
        COPY(added->name, fields[1]);
        COPY(added->unit, fields[2]);
        added->at_least = strcmp(fields[3], "least") == 0;
        added->limit = strtod(fields[4], NULL);
        added->value = strtod(fields[5], NULL);
        added->met = added->at_least ? added->value >= added->limit : added->value <= added->limit;
        return true;
    }
    return count == 9 && strcmp(fields[0], "figure") == 0 && read_figure(all, fields);
}

bool results_read(results *all, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file) {
        fprintf(stderr, "report: %s: %s\n", path, strerror(errno));
        return false;
    }
    char line[1024];
    bool understood = true;
    for (int number = 1; understood && fgets(line, sizeof line, file); number++)
        if (!(understood = read_line(all, line)))
            fprintf(stderr, "report: %s:%d: malformed, in no table, or one too many\n", path,
                    number);
    fclose(file);
    return understood;
}

number_text format_number(double value)
{
    number_text result;
    long long whole = llround(value);
    if (whole >= 1000000)
        snprintf(result.text, sizeof result.text, "%lld,%03d,%03d", whole / 1000000,
                 (int)(whole / 1000 % 1000), (int)(whole % 1000));
    else if (whole >= 1000)
        snprintf(result.text, sizeof result.text, "%lld,%03d", whole / 1000, (int)(whole % 1000));
    else if (value >= 100 || value == (double)whole)
        snprintf(result.text, sizeof result.text, "%lld", whole);
    else
        snprintf(result.text, sizeof result.text, "%.*f", value >= 10 ? 1 : 2, value);
    return result;
}

double row_ratio(const row *of, size_t contender)
{
    const figure *first = &of->figures[0], *other = &of->figures[contender];
    return contender && other->samples && first->median > 0 ? other->median / first->median : NAN;
}
