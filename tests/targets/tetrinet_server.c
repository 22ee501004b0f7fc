/* A threaded TetriNET server with one shared game and ten planted bugs.
 *
 *   cc -pthread [-g -fsanitize=address] -o server tetrinet_server.c && ./server PORT [--correct]
 *
 * Without the sanitizer every crash is the same silent SIGSEGV. $PLANTED_LOG names a file that gets
 * the name of each bug that is met.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct player { int socket, slot; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct player *slots[7];
static int correct, playing, paused;

static int planted(const char *bug) {
    const char *path = getenv("PLANTED_LOG");
    FILE *log = path && !correct ? fopen(path, "a") : NULL;
    if (log) { fprintf(log, "%s\n", bug); fclose(log); }
    return !correct;
}

/* Under the sanitizer a heap overflow, and without it a null pointer. */
#ifdef __SANITIZE_ADDRESS__
#define FAULT() (((volatile char *)malloc(8))[8] = 1)
#else
#define FAULT() (*(volatile char *)NULL = 1)
#endif
#define BUG(name) do { if (planted(name)) FAULT(); return 1; } while (0)

static void say(struct player *to, const char *text) {
    char line[400];
    send(to->socket, line, snprintf(line, sizeof line, "%s\xff", text), MSG_NOSIGNAL);
}

static void announce(const char *text) {
    for (int slot = 1; slot <= 6; slot++) if (slots[slot]) say(slots[slot], text);
}

static void *die_later(void *unused) { usleep(500000); FAULT(); return unused; }

static int reveal(const char *line, char *text) {
    unsigned before, after;
    size_t size = strlen(line), n = 0;
    if (size < 24 || size > 2000 || strspn(line, "0123456789ABCDEF") != size) return 0;
    for (sscanf(line, "%2x", &before); 2 * n + 4 <= size; before = after, n++) {
        sscanf(line + 2 * n + 2, "%2x", &after);
        text[n] = ((after ^ "6875"[n % 4]) + 255 - before) % 255;
    }
    text[n] = 0;
    return !strncmp(text, "tetrisstart ", 12);
}

static int login(struct player *me, const char *text) {
    char answer[16];
    if (me->slot) BUG("second login");
    if (strstr(text, "%s") || strstr(text, "%n")) BUG("format in the login");
    for (int slot = 6; slot; slot--) if (!slots[slot]) me->slot = slot;
    if (!me->slot) { say(me, "noconnecting full"); return 0; }
    slots[me->slot] = me;
    sprintf(answer, "playernum %d", me->slot);
    say(me, answer);
    say(me, "winlist");
    return 1;
}

/* Returns whether the connection stays. */
static int hear(struct player *me, char *line) {
    char text[1024], rules[300] = "newgame 0 1 2 1 1 1 18 ";
    long first, second;
    if (reveal(line, text)) return login(me, text);
    if (!me->slot) return 0;
    if (!*line) BUG("empty message");
    if (!strncmp(line, "team ", 5) && strlen(line) > 100) BUG("long team");
    if (sscanf(line, "pline %ld", &first) == 1 && (first < 0 || first > 6)) BUG("slot");
    if (!strncmp(line, "gmsg ", 5) && playing) {
        pthread_t thread;
        for (char *c = line; *c; c++)
            if (*c & 0x80) return !planted("late high byte") || !pthread_create(&thread, NULL, die_later, NULL);
    }
    if (!strncmp(line, "lvl", 3) && playing && sscanf(line, "lvl %ld %ld", &first, &second) < 2) BUG("no level");
    if (sscanf(line, "sb %ld cs%ld", &first, &second) == 2 && playing && second > 1000000 && planted("hang"))
        while (second--) usleep(1000);
    if (!strncmp(line, "f 1 ", 4) && playing && paused) BUG("field while paused");
    if (sscanf(line, "pause %ld", &first) == 1 && playing) announce((paused = first == 1) ? "pause 1" : "pause 0");
    if (!strncmp(line, "startgame 1 ", 12)) {
        if (playing) BUG("second startgame");
        memset(rules + 23, '1', 201);
        rules[123] = ' ';
        playing = 1;
        announce(strcat(rules, " 1 1"));
    }
    if (playing && (!strncmp(line, "playerlost ", 11) || !strncmp(line, "startgame 0 ", 12))) {
        playing = paused = 0;
        announce("endgame");
    }
    return 1;
}

static void *attend(void *socket) {
    struct player me = {(int)(long)socket, 0};
    char input[4096], line[4096];
    size_t used = 0;
    int stays = 1;
    for (ssize_t size; stays && (size = recv(me.socket, input, sizeof input, 0)) > 0;) {
        for (ssize_t n = 0; stays && n < size; n++) {
            if (input[n] != '\xff') { if (used < sizeof line - 1) line[used++] = input[n]; continue; }
            line[used] = 0;
            used = 0;
            pthread_mutex_lock(&lock);
            stays = hear(&me, line);
            pthread_mutex_unlock(&lock);
        }
    }
    pthread_mutex_lock(&lock);
    if (me.slot) { slots[me.slot] = NULL; playing = paused = 0; }
    pthread_mutex_unlock(&lock);
    close(me.socket);
    return NULL;
}

int main(int count, char **words) {
    struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    correct = count > 2;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 64)) return 2;
    for (pthread_t thread;;) {
        long client = accept(listener, NULL, NULL);
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        if (!pthread_create(&thread, NULL, attend, (void *)client)) pthread_detach(thread);
    }
}
