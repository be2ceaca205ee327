#include "report/results.h"

#include <math.h>

static void write_string(const char *key, const char *value, FILE *file)
{
    fprintf(file, "\"%s\": \"", key);
    for (const unsigned char *at = (const unsigned char *)value; *at; at++)
        fprintf(file, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    fputs("\", ", file);
}

static void write_number(const char *key, double value, FILE *file)
{
    if (isfinite(value))
        fprintf(file, "\"%s\": %.6g, ", key, value);
    else
        fprintf(file, "\"%s\": null, ", key);
}

static void write_figure(const table *in, const row *of, size_t contender, FILE *file)
{
    const figure *shown = &of->figures[contender];
    write_string("table", in->id, file);
    write_string("row", of->name, file);
    write_string("contender", in->contenders[contender], file);
    write_string("unit", of->unit, file);
    write_number("median", shown->median, file);
    write_number("least", shown->least, file);
    write_number("most", shown->most, file);
    write_number("ratio", row_ratio(of, contender), file);
    fprintf(file, "\"samples\": %zu}", shown->samples);
}

void write_json(const results *all, FILE *file)
{
    fputc('{', file);
    write_string("machine", all->machine, file);
    fprintf(file, "\"partial\": %s,\n \"figures\": [", all->partial ? "true" : "false");
    size_t written = 0;
    for (const table *in = all->tables; in < all->tables + all->table_count; in++) {
        for (const row *of = in->rows; of < in->rows + in->row_count; of++) {
            for (size_t c = 0; c < in->contender_count; c++) {
                if (of->figures[c].samples) {
                    fputs(written++ ? ",\n  {" : "\n  {", file);
                    write_figure(in, of, c, file);
                }
            }
        }
    }
    fputs("],\n \"bars\": [", file);
    for (size_t i = 0; i < all->bar_count; i++) {
        const bar *each = &all->bars[i];
        fputs(i ? ",\n  {" : "\n  {", file);
        write_string("name", each->name, file);
        write_string("unit", each->unit, file);
        write_number(each->at_least ? "at_least" : "at_most", each->limit, file);
        write_number("value", each->value, file);
        fprintf(file, "\"met\": %s}", each->met ? "true" : "false");
    }
    fputs("]}\n", file);
}
