/*
 * A dot plot on a logarithmic axis. It paints its own background, so it reads on any page, and each
 * contender has a shape as well as a colour.
 */
#include "report/results.h"

#include <math.h>

enum {
    WIDTH = 900,
    PLOT_LEFT = 260,
    PLOT_RIGHT = 725,
    PLOT_TOP = 92,
    ROW_HEIGHT = 24,
    TIME_COLUMN = 805,
    RATIO_COLUMN = 880,
    MARGIN = 20,
    LEGEND_STEP = 100,
    MARKERS = 5
};

static const char style[] =
    "<style>\n"
    "text{font-family:Helvetica,Arial,sans-serif;font-size:13px;fill:#1f2328}\n"
    ".card{fill:#fff;stroke:#d0d7de}.band{fill:#f3f5f8}.grid{stroke:#d0d7de}.soft{fill:#59636e}\n"
    ".title{font-size:16px}.title,.bold{font-weight:bold}\n"
    "@media (prefers-color-scheme:dark){text{fill:#e6edf3}.card{fill:#0d1117;stroke:#3d444d}\n"
    ".band{fill:#181e26}.grid{stroke:#3d444d}.soft{fill:#9198a1}}\n"
    "</style>\n";

static const char *const markers[MARKERS] = {
    "<circle r='6.5' fill='#2b7de9'", "<path d='M-5-5h10v10h-10z' fill='#e8710a'",
    "<path d='M0-6.5 6.5 0 0 6.5-6.5 0z' fill='#1a9e77'", "<path d='M0-6 6 5H-6z' fill='#b565d9'",
    "<path d='M-4.5-4.5l9 9m0-9l-9 9' stroke='#848d97' stroke-width='2.5'"};

typedef struct axis {
    double low, high; /* powers of ten */
} axis;

static double x_of(axis scale, double value)
{
    return PLOT_LEFT +
           (log10(value) - scale.low) / (scale.high - scale.low) * (PLOT_RIGHT - PLOT_LEFT);
}

static void draw_text(double x, int y, const char *anchor, const char *classes, const char *text,
                      FILE *file)
{
    fprintf(file, "<text x='%.0f' y='%d' text-anchor='%s' class='%s'>", x, y, anchor, classes);
    for (; *text; text++)
        fprintf(file, *text == '<' || *text == '&' ? "&#%d;" : "%c", *text);
    fputs("</text>\n", file);
}

static void draw_marker(size_t contender, double x, int y, FILE *file)
{
    fprintf(file, "%s transform='translate(%.1f %d)'/>\n", markers[contender % MARKERS], x, y);
}

static axis fit_axis(const table *shown)
{
    axis scale = {0, 1};
    for (size_t r = 0; r < shown->row_count; r++) {
        for (size_t c = 0; c < shown->contender_count; c++) {
            double median = shown->rows[r].figures[c].median;
            if (median > 0)
                scale = (axis){fmin(scale.low, log10(median)), fmax(scale.high, log10(median))};
        }
    }
    return scale;
}

static void draw_row(const table *shown, const row *each, axis scale, int y, FILE *file)
{
    char text[64];
    draw_text(MARGIN, y + 4, "start", "", each->name, file);
    for (size_t c = shown->contender_count; c-- > 0;)
        if (each->figures[c].median > 0)
            draw_marker(c, x_of(scale, each->figures[c].median), y, file);
    if (each->figures[0].samples) {
        snprintf(text, sizeof text, "%s ns", format_number(each->figures[0].median).text);
        draw_text(TIME_COLUMN, y + 4, "end", "", text, file);
    }
    if (!isnan(row_ratio(each, 1))) {
        snprintf(text, sizeof text, "%.1f×", row_ratio(each, 1));
        draw_text(RATIO_COLUMN, y + 4, "end", "bold", text, file);
    }
}

void write_chart(const results *all, FILE *file)
{
    const table *shown = &all->tables[0];
    int rows = (int)shown->row_count, bottom = PLOT_TOP + rows * ROW_HEIGHT, height = bottom + 36;
    axis scale = fit_axis(shown);
    char text[2 * MAX_NAME];

    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "role='img'>\n<title>Time per operation of lowmark and its baselines</title>\n%s"
            "<rect class='card' x='.5' y='.5' width='%d' height='%d' rx='8'/>\n",
            WIDTH, height, WIDTH, height, style, WIDTH - 1, height - 1);
    draw_text(MARGIN, 32, "start", "title", "Time per operation", file);
    draw_text(PLOT_LEFT - 6, 32, "start", "soft",
              "Further left is faster. Each grid line is ten times the last.", file);
    for (int c = 0; c < (int)shown->contender_count; c++) {
        draw_marker((size_t)c, PLOT_LEFT + c * LEGEND_STEP, 68, file);
        draw_text(PLOT_LEFT + c * LEGEND_STEP + 12, 72, "start", c ? "" : "bold",
                  shown->contenders[c], file);
    }
    draw_text(TIME_COLUMN, 72, "end", "soft", shown->contenders[0], file);
    snprintf(text, sizeof text, "vs %s", shown->contenders[1]);
    draw_text(RATIO_COLUMN, 72, "end", "soft", text, file);

    for (int r = 0; r < rows; r += 2)
        fprintf(file, "<rect class='band' x='10' y='%d' width='%d' height='%d'/>\n",
                PLOT_TOP + r * ROW_HEIGHT, WIDTH - 20, ROW_HEIGHT);
    for (int power = (int)ceil(scale.low); power <= scale.high; power++) {
        double value = pow(10, power), x = x_of(scale, value);
        fprintf(file, "<path class='grid' d='M%.1f %dV%d'/>\n", x, PLOT_TOP, bottom + 4);
        snprintf(text, sizeof text, "%s ns", format_number(value).text);
        draw_text(x, bottom + 20, "middle", "soft", text, file);
    }
    for (int r = 0; r < rows; r++)
        draw_row(shown, &shown->rows[r], scale, PLOT_TOP + r * ROW_HEIGHT + ROW_HEIGHT / 2, file);
    fputs("</svg>\n", file);
}
