#include "backend/postgres/link.h"

#include <errno.h>
#include <poll.h>

enum {
    BINARY = 1
};

struct statement_name {
    char text[16];
};

static struct statement_name name_of(enum statement which)
{
    struct statement_name name = {"lowmark_?"};
    name.text[sizeof "lowmark_" - 1] = (char)('a' + which);
    return name;
}

/* ---- Errors ---- */

static lmk_status status_of(const char *sqlstate)
{
    static const struct {
        const char *sqlstate;
        lmk_status status;
    } known[] = {
        {"40001", LMK_BUSY},   /* serialization_failure */
        {"40P01", LMK_BUSY},   /* deadlock_detected */
        {"55P03", LMK_BUSY},   /* lock_not_available */
        {"57014", LMK_BUSY},   /* query_canceled, as by statement_timeout */
        {"53100", LMK_FULL},   /* disk_full */
        {"23505", LMK_FORMAT}, /* unique_violation: the log has rows past its head */
        {"42703", LMK_FORMAT}, /* undefined_column */
        {"42P01", LMK_FORMAT}, /* undefined_table */
        {"XX001", LMK_FORMAT}, /* data_corrupted */
        {"XX002", LMK_FORMAT}, /* index_corrupted */
    };
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++)
        if (strcmp(sqlstate, known[i].sqlstate) == 0)
            return known[i].status;
    return LMK_UNAVAILABLE;
}

/* libpq's own messages can go on for several lines of advice. */
static lmk_status fail_in_libpq(const char *message, lmk_error *error)
{
    return FAIL(error, LMK_UNAVAILABLE, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

static lmk_status first_failure(const struct link *link, lmk_error *error)
{
    for (size_t i = 0; i < link->result_count; i++) {
        const PGresult *result = link->results[i];
        if (PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK)
            continue;
        const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
        const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        if (!sqlstate || !message)
            return fail_in_libpq(PQresultErrorMessage(result), error);
        return FAIL(error, status_of(sqlstate), "PostgreSQL: %s (SQLSTATE %s)", message, sqlstate);
    }
    if (link->silent)
        return FAIL(error, LMK_UNAVAILABLE, "PostgreSQL: the server does not answer");
    if (link->lost || link->unqueued)
        return fail_in_libpq(PQerrorMessage(link->connection), error);
    return LMK_OK;
}

/* ---- Exchanges ---- */

static void clear_results(struct link *link)
{
    while (link->result_count)
        PQclear(link->results[--link->result_count]);
}

void lmki_link_queue(struct link *link, enum statement which, const struct parameter *parameters)
{
    static const int formats[PARAMETERS_MAX] = {BINARY, BINARY, BINARY, BINARY, BINARY, BINARY};
    const char *values[PARAMETERS_MAX] = {0};
    int lengths[PARAMETERS_MAX] = {0}, count = 0;
    uint64_t numbers[PARAMETERS_MAX];
    if (link->unqueued)
        return;
    for (; parameters[count].type != PARAMETER_END; count++) {
        if (parameters[count].type == PARAMETER_NUMBER) {
            numbers[count] = htobe64((uint64_t)parameters[count].number);
            values[count] = (const char *)&numbers[count];
            lengths[count] = sizeof numbers[count];
        } else if (parameters[count].type == PARAMETER_BYTES) {
            values[count] = parameters[count].bytes.data;
            lengths[count] = (int)parameters[count].bytes.length;
        }
    }
    if (link->prepared && which < PREPARED_COUNT)
        link->unqueued = !PQsendQueryPrepared(link->connection, name_of(which).text, count, values,
                                              lengths, formats, BINARY);
    else
        link->unqueued = !PQsendQueryParams(link->connection, STATEMENT_TEXT[which], count, NULL,
                                            values, lengths, formats, BINARY);
}

/* A borrowed connection is not ours to give up on, so there the wait has no end. */
static bool await_socket(struct link *link, bool has_output)
{
    struct pollfd socket = {.fd = PQsocket(link->connection),
                            .events = has_output ? POLLIN | POLLOUT : POLLIN};
    const int64_t start = clock_ns(CLOCK_MONOTONIC);
    for (int left_ms = 2 * link->timeout_ms;;) {
        const int ready = poll(&socket, 1, link->conninfo ? left_ms : -1);
        if (ready >= 0 || errno != EINTR) {
            link->silent = ready <= 0;
            return ready > 0;
        }
        const int64_t waited_ms = (clock_ns(CLOCK_MONOTONIC) - start) / 1000000;
        left_ms = waited_ms < 2L * link->timeout_ms ? 2 * link->timeout_ms - (int)waited_ms : 0;
    }
}

/* An error without a SQLSTATE is libpq's own, as when it had no memory for the server's answer. */
static bool hides_an_answer(const PGresult *result)
{
    return PQresultStatus(result) == PGRES_FATAL_ERROR &&
           !PQresultErrorField(result, PG_DIAG_SQLSTATE);
}

/* False unless the server's answer to the whole pipeline was heard. */
static bool collect_results(struct link *link)
{
    PGconn *connection = link->connection;
    bool heard = true;
    /* One NULL ends each statement's results; a second means that libpq expects no more. */
    for (int nulls = 0; nulls < 2;) {
        const int unsent = PQflush(connection);
        if (PQstatus(connection) != CONNECTION_OK || unsent < 0)
            return false;
        if (PQisBusy(connection)) {
            if (!await_socket(link, unsent) || !PQconsumeInput(connection))
                return false;
            continue;
        }
        PGresult *result = PQgetResult(connection);
        nulls = result ? 0 : nulls + 1;
        if (result && PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            link->finished = true;
            return heard;
        }
        heard = heard && !(result && hides_an_answer(result));
        if (result && link->result_count < QUEUE_MAX)
            link->results[link->result_count++] = result;
        else
            PQclear(result);
    }
    return false;
}

lmk_status lmki_link_exchange(struct link *link, lmk_error *error)
{
    clear_results(link);
    link->silent = link->finished = false;
    link->lost = !PQpipelineSync(link->connection) || !collect_results(link);
    const lmk_status status = first_failure(link, error);
    link->unqueued = false;
    if (link->lost)
        lmki_link_disconnect(link);
    return status;
}

/* ---- The connection ---- */

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/* Without non-blocking writes, a long pipeline can deadlock with the server's replies. */
static bool enter_pipeline(PGconn *connection)
{
    return PQstatus(connection) == CONNECTION_OK && PQsetnonblocking(connection, 1) == 0 &&
           PQenterPipelineMode(connection);
}

lmk_status lmki_link_connect(struct link *link, lmk_error *error)
{
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%d", (link->timeout_ms + 999) / 1000);
    /* dbname is last, so that what the caller's string sets wins. */
    const char *const keywords[] = {"connect_timeout", "fallback_application_name", "dbname", NULL};
    const char *const values[] = {seconds, "lowmark", link->conninfo, NULL};
    link->connection = PQconnectdbParams(keywords, values, true);
    if (!link->connection)
        return error_no_memory(error);

    lmk_status status;
    if (enter_pipeline(link->connection)) {
        /* By default libpq prints notices. */
        PQsetNoticeProcessor(link->connection, ignore_notice, NULL);
        lmki_link_queue(link, CONFIGURE, PARAMETERS(NUMBER(link->timeout_ms)));
        status = lmki_link_exchange(link, error);
    } else {
        status = fail_in_libpq(PQerrorMessage(link->connection), error);
    }
    if (status != LMK_OK)
        lmki_link_disconnect(link);
    return status;
}

lmk_status lmki_link_prepare(struct link *link, lmk_error *error)
{
    for (enum statement which = 0; which < PREPARED_COUNT && !link->unqueued; which++)
        link->unqueued =
            !PQsendPrepare(link->connection, name_of(which).text, STATEMENT_TEXT[which], 0, NULL);
    const lmk_status status = lmki_link_exchange(link, error);
    link->prepared = status == LMK_OK;
    if (status != LMK_OK)
        lmki_link_disconnect(link);
    return status;
}

void lmki_link_disconnect(struct link *link)
{
    clear_results(link);
    if (!link->conninfo)
        return;
    PQfinish(link->connection);
    link->connection = NULL;
    link->prepared = false;
}

lmk_status lmki_link_acquire(struct link *link, lmk_error *error)
{
    PGconn *connection = link->connection;
    link->lost = link->silent = false;
    if (link->conninfo)
        return LMK_OK;
    if (PQstatus(connection) != CONNECTION_OK)
        return FAIL(error, LMK_UNAVAILABLE, "PostgreSQL: the borrowed connection is down");
    if (PQpipelineStatus(connection) != PQ_PIPELINE_OFF ||
        PQtransactionStatus(connection) == PQTRANS_ACTIVE)
        return FAIL(error, LMK_INVALID, "the borrowed connection is in the middle of a command");
    if (PQtransactionStatus(connection) == PQTRANS_INERROR)
        return FAIL(error, LMK_INVALID, "the borrowed connection's transaction has failed");
    link->was_blocking = !PQisnonblocking(connection);
    if (enter_pipeline(connection))
        return LMK_OK;
    PQsetnonblocking(connection, !link->was_blocking);
    return fail_in_libpq(PQerrorMessage(connection), error);
}

void lmki_link_release(struct link *link)
{
    clear_results(link);
    if (link->conninfo)
        return;
    PQexitPipelineMode(link->connection);
    PQsetnonblocking(link->connection, !link->was_blocking);
}
