/* Reaches libpq through the installed back end: it refuses this string before any connection. */
#include <lowmark/postgres.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    const lmk_postgres_options options = {.size = sizeof options, .conninfo = "no_such_option=1"};
    lmk_postgres *postgres;
    lmk_error error = {""};
    const lmk_status status = lmk_postgres_open(&options, &postgres, &error);
    printf("%s: %s\n", lmk_status_text(status), error.message);
    return status == LMK_OK || !strstr(error.message, "no_such_option");
}
