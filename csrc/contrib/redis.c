/* csrc/contrib/redis.c: commands to a Redis server, by hiredis, which is opened on first use.
 *
 * An address is a list of a host or a socket's path, and a port or 0. A command is a list of
 * strings. lua/tvm/fleet/redis.lua is the one caller. */
#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"
#include "process/broken_pipe.h"
#include "runtime/memory.h"
#include "runtime/platform.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/time.h>
#include <unistd.h>

/* ---- The library ---- */

/* From hiredis.h, so that building needs no header. Version 1 added fields to both structures. */
enum { REPLY_STRING = 1, REPLY_ARRAY, REPLY_INTEGER, REPLY_NIL, REPLY_STATUS, REPLY_ERROR };

typedef struct ContextState {
    int error;
    char message[128];
    int descriptor;
} ContextState;

typedef struct Reply {
    int type;
    long long integer;
    size_t length;
    char *text;
    size_t count;
    void **items;
} Reply;

typedef struct NewerReply {
    int type;
    long long integer;
    double real;
    size_t length;
    char *text, format[4];
    size_t count;
    void **items;
} NewerReply;

static struct {
    void *(*redisConnectWithTimeout)(const char *host, int port, struct timeval limit);
    void *(*redisConnectUnixWithTimeout)(const char *path, struct timeval limit);
    int (*redisSetTimeout)(void *context, struct timeval limit);
    void *(*redisCommandArgv)(void *context, int count, const char **words, const size_t *sizes);
    void (*freeReplyObject)(void *reply);
    void (*redisFree)(void *context);
    bool is_open, is_newer;
} hiredis;

static void open_library(void) {
    static const char *const names[] = {"libhiredis.so.0.14", "libhiredis.so.1.1.0",
                                        "libhiredis.so.1.0.0", "libhiredis.so.1"};
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof names / sizeof *names; i++) {
        library = tvm_platform_open_library(names[i]);
        hiredis.is_newer = i > 0;
    }
#define FIND(name) (hiredis.name = tvm_platform_find_symbol(library, #name))
    hiredis.is_open = library && FIND(redisConnectWithTimeout) &&
                      FIND(redisConnectUnixWithTimeout) && FIND(redisSetTimeout) &&
                      FIND(redisCommandArgv) && FIND(freeReplyObject) && FIND(redisFree);
#undef FIND
}

static ContextState *state_of(void *context) {
    return (ContextState *)((char *)context + (hiredis.is_newer ? sizeof(void *) : 0));
}

static Reply fields_of(const void *reply) {
    const NewerReply *newer = reply;
    if (!hiredis.is_newer) return *(const Reply *)reply;
    return (Reply){newer->type, newer->integer, newer->length,
                   newer->text, newer->count,   newer->items};
}

/* ---- What any thread may do ---- */

/* A server that is silent for this long is taken for gone. No command here blocks as long. */
static const struct timeval patience = {.tv_sec = 5};

static const char *text_of(TvmValue string) {
    return ((const TvmString *)string.as_object)->data;
}

/* NULL, with an error, if it cannot. */
static void *connect_to(const TvmArray *address) {
    const char *place = text_of(address->items[0]);
    int port = (int)address->items[1].as_int;
    void *context = port ? hiredis.redisConnectWithTimeout(place, port, patience)
                         : hiredis.redisConnectUnixWithTimeout(place, patience);
    if (context && !state_of(context)->error && hiredis.redisSetTimeout(context, patience) == 0) {
        fcntl(state_of(context)->descriptor, F_SETFD, FD_CLOEXEC);
        return context;
    }
    tvm_fail("%s", context ? state_of(context)->message : "out of memory");
    hiredis.redisFree(context);
    return NULL;
}

/* NULL, with an error, if the connection has failed. */
static void *send_command(void *context, const TvmArray *command) {
    size_t *sizes = tvm_memory_allocate((size_t)command->count, sizeof(size_t) + sizeof(char *));
    if (!sizes) return NULL;
    const char **words = (const char **)(sizes + command->count);
    for (int64_t i = 0; i < command->count; i++) {
        words[i] = text_of(command->items[i]);
        sizes[i] = ((const TvmString *)command->items[i].as_object)->size;
    }
    sigset_t before = tvm_broken_pipe_hold();
    void *reply = hiredis.redisCommandArgv(context, (int)command->count, words, sizes);
    tvm_broken_pipe_discard(&before);
    tvm_free(sizes);
    if (!reply) tvm_fail("%s", errno == EAGAIN ? "it does not answer" : state_of(context)->message);
    return reply;
}

/* ---- Connections and pulses ---- */

/* A pulse is a connection with a thread, which sends its commands again and again. */
typedef struct Connection {
    TvmObject object;
    void *context; /* NULL while there is none */
    TvmArray *address, *login, *commands;
    int milliseconds, stop_event;
    TvmThread *thread;
} Connection;

static int32_t connection_type;

__attribute__((constructor)) static void register_connection_type(void) {
    static const TvmTypeInfo info = {.name = "RedisConnection"};
    connection_type = tvm_type_register(-1, &info);
}

static void disconnect(Connection *connection) {
    if (connection->context) hiredis.redisFree(connection->context);
    connection->context = NULL;
}

static void stop(Connection *connection) {
    if (connection->thread) {
        eventfd_write(connection->stop_event, 1);
        tvm_platform_join_thread(connection->thread);
        connection->thread = NULL;
    }
    disconnect(connection);
}

static void delete_connection(void *self, __attribute__((unused)) int flags) {
    Connection *connection = self;
    stop(connection);
    if (connection->stop_event >= 0) close(connection->stop_event);
    tvm_object_release(connection->address);
    tvm_object_release(connection->login);
    tvm_object_release(connection->commands);
    tvm_free(self);
}

static const TvmArray *command_argument(TvmArgs args, int index) {
    TvmArgs words = tvm_arg_items(args, index);
    for (int i = 0; i < words.count || i == 0; i++)
        tvm_arg_object(words, i, TVM_TYPE_STRING);
    return tvm_arg(args, index).as_pointer;
}

static TvmArray *retained_commands(TvmArgs args, int index) {
    TvmArgs commands = tvm_arg_items(args, index);
    for (int i = 0; i < commands.count; i++)
        command_argument(commands, i);
    return tvm_object_retain(tvm_arg(args, index).as_object);
}

/* The pool owns it. Its address is the first argument. */
static Connection *new_connection(TvmArgs args) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    if (!hiredis.is_open)
        tvm_raise("a fleet needs hiredis 0.14 or 1; install the package libhiredis-dev");
    tvm_arg_string(tvm_arg_items(args, 0), 0);
    tvm_arg_int(tvm_arg_items(args, 0), 1);
    Connection *connection =
        tvm_pool_adopt(tvm_object_new(sizeof(Connection), connection_type, delete_connection));
    connection->stop_event = -1;
    connection->address = tvm_object_retain(tvm_arg(args, 0).as_object);
    return connection;
}

/* (address): one that is not connected yet. */
TVM_REGISTER(new_connection, "redis.new_connection") {
    return tvm_value_object(new_connection(args));
}

/* (connection): drops what it had. Gives why it could not connect, or none. */
TVM_REGISTER(connect, "redis.connect") {
    Connection *connection = tvm_arg_object(args, 0, connection_type);
    stop(connection);
    connection->context = connect_to(connection->address);
    return tvm_value_object(connection->context ? NULL : tvm_string(tvm_error_message()));
}

/* (connection or pulse) */
TVM_REGISTER(close, "redis.close") {
    stop(tvm_arg_object(args, 0, connection_type));
    return tvm_value_none();
}

static TvmValue map_of(const char *key, const char *text) {
    TvmString *name = tvm_string(key);
    TvmValue value = tvm_value_object(tvm_string(text));
    return tvm_value_object(tvm_map_of(&name, &value, 1));
}

/* The pool owns the result. Redis's nil is false, so that lists have no holes. */
static TvmValue value_of(const void *given) {
    tvm_check_depth();
    Reply reply = fields_of(given);
    if (reply.type == REPLY_INTEGER) return tvm_value_int(reply.integer);
    if (reply.type == REPLY_ERROR) return map_of("refusal", reply.text);
    if (reply.type == REPLY_STRING || reply.type == REPLY_STATUS)
        return tvm_value_object(tvm_string_of(reply.text, reply.length));
    if (reply.type != REPLY_ARRAY) return tvm_value_bool(false);
    TvmArray *list = tvm_array_of(NULL, (int64_t)reply.count);
    for (size_t i = 0; i < reply.count; i++)
        list->items[i] = tvm_value_retain(value_of(reply.items[i]));
    return tvm_value_object(list);
}

/* (connection, command): the reply; or a map with the server's `refusal`, or why it is `lost`. */
TVM_REGISTER(command, "redis.command") {
    Connection *connection = tvm_arg_object(args, 0, connection_type);
    if (connection->thread || !connection->context) return map_of("lost", "it is not connected");
    void *reply = send_command(connection->context, command_argument(args, 1));
    if (!reply) {
        disconnect(connection);
        return map_of("lost", tvm_error_message());
    }
    tvm_pool_defer(hiredis.freeReplyObject, reply);
    return value_of(reply);
}

static void send_all(Connection *pulse, const TvmArray *commands) {
    for (int64_t i = 0; pulse->context && i < commands->count; i++) {
        void *reply = send_command(pulse->context, commands->items[i].as_pointer);
        if (!reply || fields_of(reply).type == REPLY_ERROR) disconnect(pulse);
        if (reply) hiredis.freeReplyObject(reply);
    }
}

static void beat(void *data) {
    Connection *pulse = data;
    while (poll(&(struct pollfd){pulse->stop_event, POLLIN, 0}, 1, pulse->milliseconds) <= 0) {
        send_all(pulse, pulse->commands);
        if (pulse->context) continue;
        pulse->context = connect_to(pulse->address);
        send_all(pulse, pulse->login);
        send_all(pulse, pulse->commands);
    }
}

/* (address, the commands that log in, commands, milliseconds): it goes on, whatever the caller is
 * busy with, until it is closed. */
TVM_REGISTER(start_pulse, "redis.start_pulse") {
    Connection *pulse = new_connection(args);
    pulse->login = retained_commands(args, 1);
    pulse->commands = retained_commands(args, 2);
    pulse->milliseconds = (int)tvm_arg_int(args, 3);
    pulse->stop_event = eventfd(0, EFD_CLOEXEC);
    if (pulse->stop_event < 0) tvm_raise("cannot start a heartbeat: %s", strerror(errno));
    pulse->thread = tvm_platform_start_thread(beat, pulse);
    if (!pulse->thread) tvm_check(TVM_FAILED);
    return tvm_value_object(pulse);
}
