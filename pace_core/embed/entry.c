/* The exported functions. Each saves the host's state, then calls into calls.py through a py_ function.
 * This file is included in the module that cffi generates, which defines the py_ functions. */
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "interpreter.h"
#include "pace.h"

enum { MESSAGE_BYTES = 1024 };

static _Thread_local char last_error[MESSAGE_BYTES];
static _Thread_local bool call_in_progress;
static char start_error[MESSAGE_BYTES];
static pthread_once_t start_once = PTHREAD_ONCE_INIT, exit_once = PTHREAD_ONCE_INIT;
static atomic_bool started, forked;

/* Sets the thread's error message and returns `code`. calls.py calls it too, by this name. */
static int32_t fail(int32_t code, const char *message) {
    snprintf(last_error, sizeof last_error, "%s", message);
    return code;
}

/* The engine computes with NaN and rounds to nearest, whatever traps and rounding the host has chosen. */
static void begin_call(fenv_t *host_fenv) {
    call_in_progress = true;
    fegetenv(host_fenv);
    fesetenv(FE_DFL_ENV);
}

static int32_t end_call(const fenv_t *host_fenv, int32_t result) {
    fesetenv(host_fenv);
    call_in_progress = false;
    return result;
}

/* Returns the reason why Python cannot be called now, or NULL. */
static const char *get_precondition_error(void) {
    if (forked) return "libpace cannot be used in the child of a fork: create the first engine after forking";
    if (call_in_progress) return "libpace cannot be called from a signal handler";
    if (started && !Py_IsInitialized()) return "the host has shut Python down";
    return NULL;
}

#define FORWARD(call)                                                                          \
    do {                                                                                       \
        if (get_precondition_error()) return fail(PACE_ERROR_START, get_precondition_error()); \
        if (!started) return fail(PACE_ERROR_HANDLE, "no engine has been created");            \
        fenv_t host_fenv;                                                                      \
        begin_call(&host_fenv);                                                                \
        return end_call(&host_fenv, call);                                                     \
    } while (0)

static int32_t destroy_all(void) { FORWARD(py_destroy_all()); }

/* A retrain must not be running while the libraries that it uses are destructed. */
static void handle_exit(void) { destroy_all(); }

/* Called after the first engine is created, so that the handler runs before those libraries' destructors. */
static void register_exit_handler(void) { atexit(handle_exit); }

static void mark_forked(void) { forked = true; }

static void start_library(void) {
    pthread_atfork(NULL, NULL, mark_forked);
    if (!start_interpreter(start_error, sizeof start_error)) return;
    if (cffi_start_python() != 0) {
        snprintf(start_error, sizeof start_error, "libpace does not match the installed PACE: run pace embed again");
        return;
    }
    started = true;
}

int32_t pace_create(const pace_config *config, pace_engine **engine) {
    if (engine) *engine = NULL;
    if (get_precondition_error()) return fail(PACE_ERROR_START, get_precondition_error());

    /* Threads that start here inherit this mask, so that the host's signals go to the host's threads. */
    static const int FAULT_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, host_mask;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof FAULT_SIGNALS / sizeof *FAULT_SIGNALS; i++) sigdelset(&blocked, FAULT_SIGNALS[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &host_mask);

    fenv_t host_fenv;
    begin_call(&host_fenv);
    pthread_once(&start_once, start_library);
    int32_t result = end_call(&host_fenv, started ? py_create(config, engine) : fail(PACE_ERROR_START, start_error));
    if (result == PACE_OK) pthread_once(&exit_once, register_exit_handler);
    pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
    return result;
}

int32_t pace_destroy(pace_engine *engine) { FORWARD(py_destroy(engine)); }

int32_t pace_push_frame(pace_engine *engine, const pace_frame *frame, pace_sample *sample) {
    FORWARD(py_push_frame(engine, frame, sample));
}

int32_t pace_push_event(pace_engine *engine, int32_t kind, double x, double y, double t) {
    FORWARD(py_push_event(engine, kind, x, y, t));
}

int32_t pace_get_status(pace_engine *engine, pace_status *status) { FORWARD(py_get_status(engine, status)); }

int32_t pace_set_learning(pace_engine *engine, int32_t on) { FORWARD(py_set_learning(engine, on)); }

int32_t pace_reset(pace_engine *engine) { FORWARD(py_reset(engine)); }

int32_t pace_rewind(pace_engine *engine) { FORWARD(py_rewind(engine)); }

int32_t pace_wait(pace_engine *engine) { FORWARD(py_wait(engine)); }

const char *pace_last_error(void) { return last_error; }

const char *pace_get_advice(int64_t reason) {
    static const char *const ADVICE[] = {PACE_ADVICE}; /* library.py defines it from samples.py */
    return (uint64_t)reason < sizeof ADVICE / sizeof *ADVICE ? ADVICE[reason] : "";
}

const char *pace_version(void) { return PACE_VERSION; }
