/* A key-value store that speaks in lines: store_server PORT
 *
 * It has twelve planted bugs that no single odd value reaches. Each prints its number and aborts.
 * With -DCORRECT it has none. Every client has a thread and a store of its own. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { KEYS = 16, TEXT = 64, WORDS = 6, SAVEPOINTS = 8, SHARDS = 32 };

struct entry {
    char key[TEXT], value[TEXT];
    long expiry;
};

struct session {
    int socket, greeted, count, depth;
    enum { IDLE, WATCHING, FROZEN } snapshot;
    struct entry entries[KEYS];
};

static void planted(int number) {
#ifndef CORRECT
    fprintf(stderr, "planted bug %d\n", number);
    abort();
#endif
}

static void reply(struct session *s, const char *format, ...) {
    char line[256];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(line, sizeof line - 1, format, values);
    va_end(values);
    line[length] = '\n';
    send(s->socket, line, length + 1, MSG_NOSIGNAL);
}

static int number(const char *word, int base, long *value) {
    char *end;
    *value = strtol(word, &end, base);
    return end != word && !*end;
}

static struct entry *find(struct session *s, const char *key) {
    for (int i = 0; i < s->count; i++)
        if (!strcmp(s->entries[i].key, key)) return &s->entries[i];
    return NULL;
}

static void hello(struct session *s, char **words) {
    const char *name = words[0];
    if (name[0] == '~' && name[1] == 'o' && name[2] == 'p' && name[3] == '#') planted(1);
    s->greeted = 1;
    reply(s, "OK welcome");
}

static void set(struct session *s, char **words) {
    struct entry *entry = find(s, words[0]);
    if (!entry && s->count == KEYS) return reply(s, "ERR the store is full");
    if (!entry) entry = &s->entries[s->count++];
    strcpy(entry->key, words[0]);
    strcpy(entry->value, words[1]);
    reply(s, "OK");
}

static void get(struct session *s, char **words) {
    const char *key = words[0];
    if (key[0] == 's' && key[1] == 'y' && key[2] == 's' && key[3] == ':' && key[4] == '/') planted(2);
    struct entry *entry = find(s, key);
    entry ? reply(s, "VALUE %s", entry->value) : reply(s, "NONE");
}

static void range(struct session *s, char **words) {
    long first, last;
    struct entry *entry = find(s, words[0]);
    if (!entry) return reply(s, "NONE");
    if (!number(words[1], 10, &first) || !number(words[2], 10, &last))
        return reply(s, "ERR not a number");
    if (first < 0 || last < first || last >= TEXT) return reply(s, "ERR out of range");
    if (first == 37 && last == 52) planted(3);
    reply(s, "VALUE %.*s", (int)(last - first + 1), entry->value + first);
}

static void expire(struct session *s, char **words) {
    long seconds;
    struct entry *entry = find(s, words[0]);
    if (!entry) return reply(s, "NONE");
    if (!number(words[1], 10, &seconds)) return reply(s, "ERR not a number");
    if (seconds == 1592594996) planted(4);
    entry->expiry = seconds;
    reply(s, "OK");
}

static void verify(struct session *s, char **words) {
    long sum;
    if (!number(words[0], 16, &sum)) return reply(s, "ERR not a checksum");
    if ((uint32_t)sum == 0x7ab1e5edu) planted(5);
    reply(s, sum == 0x1f2e ? "OK" : "ERR the checksum differs");
}

static void move(struct session *s, char **words) {
    long from, to;
    if (!number(words[0], 10, &from) || !number(words[1], 10, &to))
        return reply(s, "ERR not a number");
    if (from < 0 || from >= SHARDS || to < 0 || to >= SHARDS) return reply(s, "ERR no such shard");
    if (from == 23 && to == 11) planted(6);
    reply(s, "OK");
}

static void config(struct session *s, char **words) {
    if (!strcmp(words[0], "SHOW")) return reply(s, "VALUE %d keys", KEYS);
    if (!strcmp(words[0], "RESET")) return reply(s, "OK");
    if (!strcmp(words[0], "REWRITE")) planted(7);
    reply(s, "ERR unknown setting");
}

static void debug(struct session *s, char **words) {
    if (!strcmp(words[0], "DEPTH")) return reply(s, "VALUE %d", s->depth);
    if (!strcmp(words[0], "SEGMENTS")) planted(8);
    reply(s, "ERR unknown topic");
}

static void compact(struct session *s, char **words) {
    if (s->count) planted(9);
    reply(s, "OK");
}

static void rename_key(struct session *s, char **words) {
    struct entry *entry = find(s, words[0]), *other = find(s, words[1]);
    if (!entry) return reply(s, "NONE");
    if (entry == other) planted(10);
    if (other) return reply(s, "ERR that key exists");
    strcpy(entry->key, words[1]);
    reply(s, "OK");
}

static void begin(struct session *s, char **words) {
    if (s->depth == SAVEPOINTS) planted(11);
    else s->depth++;
    reply(s, "OK");
}

static void commit(struct session *s, char **words) {
    if (!s->depth) return reply(s, "ERR no transaction");
    s->depth--;
    reply(s, "OK");
}

static void watch(struct session *s, char **words) {
    s->snapshot = WATCHING;
    reply(s, "OK");
}

static void freeze(struct session *s, char **words) {
    if (s->snapshot == WATCHING) s->snapshot = FROZEN;
    reply(s, "OK");
}

static void flush(struct session *s, char **words) {
    if (s->snapshot == FROZEN) planted(12);
    s->snapshot = IDLE;
    reply(s, "OK");
}

static const struct command {
    const char *verb;
    int arguments;
    void (*run)(struct session *, char **);
} COMMANDS[] = {
    {"HELLO", 1, hello},     {"SET", 2, set},           {"GET", 1, get},
    {"RANGE", 3, range},     {"EXPIRE", 2, expire},     {"VERIFY", 1, verify},
    {"MOVE", 2, move},       {"CONFIG", 1, config},     {"DEBUG", 1, debug},
    {"COMPACT", 0, compact}, {"RENAME", 2, rename_key}, {"BEGIN", 0, begin},
    {"COMMIT", 0, commit},   {"WATCH", 0, watch},       {"FREEZE", 0, freeze},
    {"FLUSH", 0, flush},     {NULL},
};

static void obey(struct session *s, char *line) {
    char *words[WORDS], *rest;
    int count = 0;
    while (count < WORDS && (words[count] = strtok_r(count ? NULL : line, " \r\n", &rest)))
        if (strlen(words[count++]) >= TEXT) return reply(s, "ERR a word is too long");
    if (!count) return reply(s, "ERR empty line");
    const struct command *command = COMMANDS;
    while (command->verb && strcmp(command->verb, words[0])) command++;
    if (!command->verb) return reply(s, "ERR unknown command");
    if (!s->greeted && command->run != hello) return reply(s, "ERR say who you are first");
    if (count - 1 < command->arguments) return reply(s, "ERR too few arguments");
    command->run(s, words + 1);
}

static void *attend(void *client) {
    struct session session = {.socket = (intptr_t)client};
    FILE *lines = fdopen(session.socket, "r");
    char line[512];
    while (fgets(line, sizeof line, lines)) obey(&session, line);
    fclose(lines);
    return NULL;
}

int main(int count, char **words) {
    struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 64)) {
        perror("bind");
        return 1;
    }
    for (;;) {
        pthread_t thread;
        intptr_t client = accept(listener, NULL, NULL);
        if (client >= 0 && !pthread_create(&thread, NULL, attend, (void *)client))
            pthread_detach(thread);
    }
}
