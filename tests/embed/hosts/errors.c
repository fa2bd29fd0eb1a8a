/* Each invalid call returns an error code and a message, and the engine works afterwards. */
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

#define BAD_CONFIG(change, code, message)                                 \
    do {                                                                  \
        pace_config config = CONFIG;                                      \
        pace_engine *handle = (pace_engine *)&config;                     \
        config.change;                                                    \
        FAILS(pace_create(&config, &handle), code, message);              \
        CHECK(handle == NULL);                                            \
    } while (0)
#define BAD_FRAME(change, code, message)                                  \
    do {                                                                  \
        pace_frame frame = face;                                          \
        frame.change;                                                     \
        FAILS(pace_push_frame(engine, &frame, &sample), code, message);   \
    } while (0)

static void check_invalid_handle(pace_engine *engine, const pace_frame *face, const char *message) {
    pace_sample sample = {.size = sizeof sample};
    pace_status status = {.size = sizeof status};
    FAILS(pace_push_frame(engine, face, &sample), HANDLE, message);
    FAILS(pace_push_event(engine, PACE_EVENT_CLICK, 1, 1, 0), HANDLE, message);
    FAILS(pace_get_status(engine, &status), HANDLE, message);
    FAILS(pace_set_learning(engine, 0), HANDLE, message);
    FAILS(pace_reset(engine), HANDLE, message);
    FAILS(pace_rewind(engine), HANDLE, message);
    FAILS(pace_wait(engine), HANDLE, message);
    FAILS(pace_destroy(engine), HANDLE, message);
}

static void check_invalid_configs(void) {
    static char long_text[5000];
    pace_engine *engine;
    memset(long_text, 'a', sizeof long_text - 1);
    FAILS(pace_create(NULL, &engine), ARGUMENT, "NULL");
    FAILS(pace_create(&CONFIG, NULL), ARGUMENT, "NULL");
    BAD_CONFIG(size = 0, ARGUMENT, "sizeof");
    BAD_CONFIG(size += 8, ARGUMENT, "newer header");
    BAD_CONFIG(screen_width = -1, ARGUMENT, "sides");
    BAD_CONFIG(screen_width_mm = 500, ARGUMENT, "size in mm");
    BAD_CONFIG(distance_mm = NAN, ARGUMENT, "distance");
    BAD_CONFIG(preset = "nonesuch", ARGUMENT, "nonesuch");
    BAD_CONFIG(landmarks = "nonesuch", ARGUMENT, "nonesuch");
    BAD_CONFIG(setup = "\xff", ARGUMENT, "UTF-8");
    BAD_CONFIG(setup = long_text, LIMIT, "4096");
    BAD_CONFIG(profile = "./errors", PROFILE, "errors"); /* this executable is not a profile */
}

static void check_invalid_frames(pace_engine *engine, pace_frame face) {
    pace_sample sample = {.size = sizeof sample, .x = 7}, unsized = {0};
    FAILS(pace_push_frame(engine, NULL, &sample), ARGUMENT, "NULL");
    pace_frame later = face;
    later.t += 100; /* if the engine received it, later frames would be rejected */
    FAILS(pace_push_frame(engine, &later, NULL), ARGUMENT, "NULL");
    FAILS(pace_push_frame(engine, &later, &unsized), ARGUMENT, "sizeof");
    BAD_FRAME(size = 4, ARGUMENT, "sizeof");
    BAD_FRAME(size += 1, ARGUMENT, "newer header");
    BAD_FRAME(pixels = NULL, ARGUMENT, "NULL");
    BAD_FRAME(format = 3, ARGUMENT, "format");
    BAD_FRAME(width = -5, ARGUMENT, "positive");
    BAD_FRAME(width = 4, ARGUMENT, "16 px");
    BAD_FRAME(height += 1, ARGUMENT, "length");
    BAD_FRAME(stride = WIDTH, ARGUMENT, "stride");
    BAD_FRAME(stride = INT64_MAX, ARGUMENT, "length");
    BAD_FRAME(t = NAN, ARGUMENT, "finite");
    BAD_FRAME(t = -1, ARGUMENT, "backwards");
    face.height = 16, face.format = PACE_FORMAT_GREY;
    BAD_FRAME(width = 8193, LIMIT, "8192");
    CHECK(sample.x == 7);
}

int main(void) {
    pace_frame face = read_face();
    pace_engine *engine, *other;
    CHECK(!*pace_last_error());
    check_invalid_handle(NULL, &face, "no engine");
    check_invalid_configs();

    pace_config config = CONFIG;
    config.profile = "./caf\xc3\xa9 one.pace";
    OK(pace_create(&config, &engine));
    CHECK(access(config.profile, F_OK) == 0);
    FAILS(pace_create(&config, &other), PROFILE, "caf\xc3\xa9 one.pace is in use");
    push_clicks(engine, &face, 2);
    check_invalid_frames(engine, face);
    FAILS(pace_push_event(engine, 5, 1, 1, face.t), ARGUMENT, "kind");
    FAILS(pace_push_event(engine, PACE_EVENT_KEY, INFINITY, 1, face.t), ARGUMENT, "finite");
    FAILS(pace_get_status(engine, NULL), ARGUMENT, "NULL");
    check_invalid_handle(NULL, &face, "NULL");
    check_invalid_handle((pace_engine *)&face, &face, "never created");

    pid_t child = fork();
    if (child == 0) {
        FAILS(pace_wait(engine), START, "fork");
        FAILS(pace_create(&CONFIG, &other), START, "fork");
        exit(0);
    }
    int exit_status;
    CHECK(waitpid(child, &exit_status, 0) == child && exit_status == 0);

    CHECK(push_clicks(engine, &face, 1).has_head);
    OK(pace_destroy(engine));
    OK(pace_create(&config, &other));
    check_invalid_handle(engine, &face, "destroyed");
    OK(pace_wait(other));
    CHECK(get_status(other).events_used == 3);

    OK(pace_set_learning(other, 0));
    push_clicks(other, &face, 1);
    OK(pace_wait(other));
    CHECK(!get_status(other).learning && get_status(other).events_used == 3);
    OK(pace_set_learning(other, 1));
    OK(pace_reset(other));
    CHECK(get_status(other).learning && get_status(other).events_used == 0);
    OK(pace_rewind(other));
    face.t = 0;
    push_clicks(other, &face, 1);

    int engine_count = 1;
    while (pace_create(&CONFIG, &engine) == PACE_OK) CHECK(++engine_count <= 64);
    FAILS(pace_create(&CONFIG, &engine), LIMIT, "64");
    return 0;
}
