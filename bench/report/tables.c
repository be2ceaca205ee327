/* The ratio tables, the rows that a baseline wins, and the bars. */
#include "report/results.h"

#include <math.h>
#include <string.h>

#define MAX_CELL (3 * MAX_NAME)
#define SET_CELL(r, c, ...) snprintf(grid[r][c], sizeof grid[r][c], __VA_ARGS__)

static char grid[MAX_BARS + 1][MAX_CONTENDERS + 1][MAX_CELL];

/* Prints the grid, whose first row is the heading, and clears it. */
static void flush_grid(size_t rows, size_t columns, FILE *file)
{
    int widths[MAX_CONTENDERS + 1] = {0};
    for (size_t r = 0; r < rows; r++)
        for (size_t c = 0; c < columns; c++)
            if ((int)strlen(grid[r][c]) > widths[c])
                widths[c] = (int)strlen(grid[r][c]);

    for (size_t r = 0; r < rows; r++) {
        for (size_t c = 0; c < columns; c++)
            fprintf(file, "| %*s ", c ? widths[c] : -widths[c], grid[r][c]);
        fputs("|\n", file);
        if (r > 0)
            continue;
        for (size_t c = 0; c < columns; c++) {
            fputc('|', file);
            for (int i = 0; i <= widths[c]; i++)
                fputc('-', file);
            fputc(c ? ':' : '-', file);
        }
        fputs("|\n", file);
    }
    fputc('\n', file);
    memset(grid, 0, sizeof grid);
}

static void write_table(const table *shown, FILE *file)
{
    bool one_unit = true;
    for (size_t r = 0; r < shown->row_count; r++)
        one_unit &= strcmp(shown->rows[r].unit, shown->rows[0].unit) == 0;
    SET_CELL(0, 0, "%s", one_unit ? shown->rows[0].unit : "");
    for (size_t c = 0; c < shown->contender_count; c++)
        SET_CELL(0, c + 1, "%s", shown->contenders[c]);

    for (size_t r = 0; r < shown->row_count; r++) {
        const row *each = &shown->rows[r];
        SET_CELL(r + 1, 0, "%s%s%s", each->name, one_unit ? "" : ", ", one_unit ? "" : each->unit);
        for (size_t c = 0; c < shown->contender_count; c++) {
            number_text median = format_number(each->figures[c].median);
            double ratio = row_ratio(each, c);
            if (!isnan(ratio))
                SET_CELL(r + 1, c + 1, "%s (%sx)", median.text, format_number(ratio).text);
            else if (each->figures[c].samples)
                SET_CELL(r + 1, c + 1, "%s", median.text);
        }
    }
    fprintf(file, "### %s\n\n", shown->title);
    flush_grid(shown->row_count + 1, shown->contender_count + 1, file);
}

static void write_losses(const table *shown, FILE *file)
{
    bool any = false;
    for (size_t c = 1; c < shown->contender_count; c++) {
        size_t losses = 0;
        for (size_t r = 0; r < shown->row_count; r++) {
            if (!(row_ratio(&shown->rows[r], c) < 1))
                continue;
            if (losses++ == 0)
                fprintf(file, "- **%s** wins: ", shown->contenders[c]);
            fprintf(file, "%s%s", losses > 1 ? "; " : "", shown->rows[r].name);
        }
        fputs(losses ? ".\n" : "", file);
        any |= losses > 0;
    }
    fputs(any ? "\n" : "", file);
}

static void write_bars(const results *all, FILE *file)
{
    size_t met = 0;
    SET_CELL(0, 0, "Measure");
    SET_CELL(0, 1, "Bar");
    SET_CELL(0, 2, "Measured");
    SET_CELL(0, 3, "Result");
    for (size_t i = 0; i < all->bar_count; i++) {
        const bar *each = &all->bars[i];
        const char *space = strcmp(each->unit, "x") == 0 || !*each->unit ? "" : " ";
        SET_CELL(i + 1, 0, "%s", each->name);
        SET_CELL(i + 1, 1, "at %s %g%s%s", each->at_least ? "least" : "most", each->limit, space,
                 each->unit);
        SET_CELL(i + 1, 2, "%s%s%s", format_number(each->value).text, space, each->unit);
        SET_CELL(i + 1, 3, "%s", each->met ? "met" : "MISSED");
        met += each->met;
    }
    fputs("### Bars\n\n", file);
    flush_grid(all->bar_count + 1, 4, file);
    fprintf(file, "%zu of %zu bars are met.\n", met, all->bar_count);
}

void write_tables(const results *all, FILE *file)
{
    fprintf(file,
            "Measured on %s.\nFigures are medians, and less is better. In brackets: the figure "
            "divided by the first column's.\n\n",
            all->machine);
    for (size_t i = 0; i < all->table_count; i++) {
        if (all->tables[i].row_count) {
            write_table(&all->tables[i], file);
            write_losses(&all->tables[i], file);
        }
    }
    if (all->bar_count)
        write_bars(all, file);
}
