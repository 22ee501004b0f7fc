/* It forks for each client, and says nothing of how a child ends: bank_server PORT BUG
 * A negative amount meets BUG: null, abort, overflow, signed, leak or none. */
#include <arpa/inet.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void go_wrong(const char *bug) {
    volatile int largest = INT_MAX, size = 8;
    volatile char *volatile block = malloc(size);
    if (!strcmp(bug, "null")) *(volatile int *)0 = 1;
    if (!strcmp(bug, "abort")) abort();
    if (!strcmp(bug, "overflow")) block[size] = 1;
    if (!strcmp(bug, "signed")) largest += 1;
    if (strcmp(bug, "leak")) free((void *)block);
    block = NULL;
}

static void attend(int client, const char *bug) {
    FILE *lines = fdopen(client, "r");
    char line[256];
    while (fgets(line, sizeof line, lines)) {
        if (strstr(line, "\"n\":-")) go_wrong(bug);
        dprintf(client, "{\"type\":\"ok\",\"gold\":5}\n");
    }
    fclose(lines);
}

int main(int count, char **words) {
    struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 64)) return 1;
    for (;;) {
        int client = accept(listener, NULL, NULL);
        if (!fork()) {
            attend(client, words[2]);
            exit(0);
        }
        close(client);
        while (waitpid(-1, NULL, WNOHANG) > 0) {}
    }
}
