/* Helpers for the test programs. Each program reads one 320x240 BGR image of a face from standard input. */
#include <math.h>
#include <pace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                         \
    do {                                                                                         \
        if (!(condition)) {                                                                      \
            fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, pace_last_error());      \
            _Exit(1);                                                                            \
        }                                                                                        \
    } while (0)
#define OK(call) CHECK((call) == PACE_OK)
#define FAILS(call, code, message) CHECK((call) == PACE_ERROR_##code && strstr(pace_last_error(), message))

enum { WIDTH = 320, HEIGHT = 240 };

static const pace_config CONFIG = {.size = sizeof CONFIG, .screen_width = 1920, .screen_height = 1080};

static inline pace_frame read_face(void) {
    static uint8_t pixels[WIDTH * HEIGHT * 3];
    if (fread(pixels, sizeof pixels, 1, stdin) != 1) _Exit(2);
    return (pace_frame){
        .size = sizeof(pace_frame), .width = WIDTH, .height = HEIGHT, .pixels = pixels, .length = sizeof pixels};
}

static inline pace_status get_status(pace_engine *engine) {
    pace_status status = {.size = sizeof status};
    OK(pace_get_status(engine, &status));
    return status;
}

/* For each click, pushes 0.5 s of `frame` and then the event. Returns the last sample. */
static inline pace_sample push_clicks(pace_engine *engine, pace_frame *frame, int click_count) {
    pace_sample sample = {.size = sizeof sample};
    for (int click = 0; click < click_count; click++) {
        for (int i = 0; i < 5; i++) {
            frame->t += 0.1;
            OK(pace_push_frame(engine, frame, &sample));
        }
        OK(pace_push_event(engine, PACE_EVENT_CLICK, 100 + click * 397 % 1700, 100 + click * 211 % 900, frame->t));
    }
    return sample;
}
