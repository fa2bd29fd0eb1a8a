/* The host's signals, streams, locale, environment and floating-point mode are unchanged. */
#define _GNU_SOURCE
#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host.h"

typedef struct {
    void (*handlers[NSIG])(int);
    int flags[NSIG], blocked[NSIG];
    ino_t streams[3];
    int line_buffered, rounding, traps;
    char locale[512], variables[1024];
} process_state;

static void capture_state(process_state *state) {
    sigset_t mask;
    memset(state, 0, sizeof *state);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        state->handlers[number] = action.sa_handler;
        state->flags[number] = action.sa_flags & (SA_RESTART | SA_SIGINFO | SA_ONSTACK);
        state->blocked[number] = sigismember(&mask, number);
    }
    for (int stream = 0; stream < 3; stream++) {
        struct stat file;
        CHECK(fstat(stream, &file) == 0);
        state->streams[stream] = file.st_ino;
    }
    state->line_buffered = __flbf(stdout);
    state->rounding = fegetround();
    state->traps = fegetexcept();
    strcpy(state->locale, setlocale(LC_ALL, NULL));
    for (char **variable = environ; *variable; variable++) strcat(state->variables, *variable);
}

static void ignore_signal(int number) { (void)number; }

/* If a thread of the library did not block SIGTERM, this would terminate the process. */
static void check_signal_delivery(void) {
    sigset_t expected;
    int received;
    sigemptyset(&expected);
    sigaddset(&expected, SIGTERM);
    sigprocmask(SIG_BLOCK, &expected, NULL);
    kill(getpid(), SIGTERM);
    CHECK(sigwait(&expected, &received) == 0 && received == SIGTERM);
}

int main(int argc, char **argv) {
    pace_frame face = read_face();
    if (argc > 1) CHECK(setlocale(LC_ALL, argv[1]));
    signal(SIGUSR1, ignore_signal);
    setvbuf(stdout, NULL, _IOLBF, 0);
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    process_state before, after;
    capture_state(&before);

    pace_config config = CONFIG;
    config.profile = "./kept.pace";
    pace_engine *engine;
    OK(pace_create(&config, &engine));
    push_clicks(engine, &face, 55);
    OK(pace_wait(engine));
    CHECK(push_clicks(engine, &face, 1).valid && !*get_status(engine).fault);
    capture_state(&after);
    CHECK(!memcmp(before.handlers, after.handlers, sizeof before.handlers));
    CHECK(!strcmp(before.variables, after.variables));
    CHECK(!strcmp(before.locale, after.locale));
    CHECK(!memcmp(&before, &after, sizeof before) && !ferror(stderr));
    check_signal_delivery();

    /* Exit without destroying the engine, with training examples in its queue. */
    for (int i = 0; i < 4; i++) OK(pace_push_event(engine, PACE_EVENT_TARGET, 400 * i, 200 * i, face.t));
    return 0;
}
