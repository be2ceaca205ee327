#include "backend/postgres/relay.h"

#include <libpq-fe.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LATE_BY_MS = 100
};

static bool pass(int to, const char *bytes, size_t length)
{
    return send(to, bytes, length, MSG_NOSIGNAL) == (ssize_t)length;
}

/* The server acts on what it was sent, finds the end of it, and hangs up. */
static void see_off(int server)
{
    char ignored[4096];
    shutdown(server, SHUT_WR);
    while (read(server, ignored, sizeof ignored) > 0)
        continue;
    close(server);
}

static void make_cut(struct relay *relay, int client, int server)
{
    const size_t length = relay->request_length;
    if (relay->cut == CUT_LATE) {
        relay->held_server = server;
    } else {
        const bool partly = relay->cut == CUT_REQUEST && relay->bytes_to_pass < length;
        pass(server, relay->request, partly ? relay->bytes_to_pass : length);
        see_off(server);
    }
    if (relay->after_cut)
        relay->after_cut(relay->context);
    if (relay->stays_down)
        unlink(relay->address.sun_path);
    if (relay->cut == CUT_SILENTLY)
        poll(&(struct pollfd){.fd = client, .events = POLLIN}, 1, -1);
}

static void serve(struct relay *relay, int client, int server)
{
    struct pollfd ends[] = {{.fd = client, .events = POLLIN}, {.fd = server, .events = POLLIN}};
    char bytes[sizeof relay->request];
    for (;;) {
        if (poll(ends, 2, LATE_BY_MS) <= 0) {
            if (relay->held_server >= 0) {
                pass(relay->held_server, relay->request, relay->request_length);
                see_off(relay->held_server);
                relay->held_server = -1;
            }
            continue;
        }
        const bool from_client = ends[0].revents != 0;
        const ssize_t length = read(from_client ? client : server, bytes, sizeof bytes);
        if (length > 0 && from_client && relay->request_length == 0 &&
            memmem(bytes, (size_t)length, RELAY_MARK, strlen(RELAY_MARK))) {
            relay->request_length = (size_t)length;
            memcpy(relay->request, bytes, relay->request_length);
            make_cut(relay, client, server);
            return;
        }
        if (length <= 0 || !pass(from_client ? server : client, bytes, (size_t)length)) {
            close(server);
            return;
        }
    }
}

static void *run_relay(void *argument)
{
    struct relay *relay = argument;
    for (int client; (client = accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        const int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connect(server, (const struct sockaddr *)&relay->server_address,
                    sizeof relay->server_address) == 0)
            serve(relay, client, server);
        else
            close(server);
        close(client);
    }
    return NULL;
}

static struct sockaddr_un socket_in(const char *folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/.s.PGSQL.5432", folder);
    return address;
}

static struct sockaddr_un socket_of_server(const struct fixture *fixture)
{
    struct sockaddr_un address = {0};
    PQconninfoOption *options = PQconninfoParse(fixture->place, NULL);
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (strcmp(option->keyword, "host") == 0 && option->val)
            address = socket_in(option->val);
    PQconninfoFree(options);
    REQUIRE(address.sun_path[0] == '/');
    return address;
}

void relay_start(struct relay *relay, const struct fixture *fixture)
{
    snprintf(relay->folder, sizeof relay->folder, "/tmp/lowmark-relay.XXXXXX");
    REQUIRE(mkdtemp(relay->folder));
    relay->server_address = socket_of_server(fixture);
    relay->address = socket_in(relay->folder);
    relay->through = (struct fixture){.backend = fixture->backend};
    REQUIRE(snprintf(relay->through.place, sizeof relay->through.place, "%s host=%s",
                     fixture->place, relay->folder) < (int)sizeof relay->through.place);
    relay->held_server = -1;
    relay->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(bind(relay->listener, (const struct sockaddr *)&relay->address,
                 sizeof relay->address) == 0);
    REQUIRE(listen(relay->listener, 8) == 0);
    REQUIRE(pthread_create(&relay->thread, NULL, run_relay, relay) == 0);
}

void relay_stop(struct relay *relay)
{
    shutdown(relay->listener, SHUT_RDWR);
    pthread_join(relay->thread, NULL);
    close(relay->listener);
    unlink(relay->address.sun_path);
    CHECK(rmdir(relay->folder) == 0);
    CHECK(relay->request_length > 0);
}

bool control_server(const char *action)
{
    char *program = getenv("LOWMARK_POSTGRES_CTL");
    char *const arguments[] = {program, (char *)action, NULL};
    pid_t child;
    int status;
    return program && posix_spawn(&child, program, NULL, NULL, arguments, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}
