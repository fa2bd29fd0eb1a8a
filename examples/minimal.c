/* Prints the gaze for raw 640x480 BGR frames, 30 per second, on standard input.
 *
 *   ffmpeg -v error -f v4l2 -i /dev/video0 -s 640x480 -r 30 -pix_fmt bgr24 -f rawvideo - | ./minimal dwell
 *
 * The argument is a profile to start from, such as the one that the dwell example calibrates. A program with a
 * window trains the engine itself, by passing each click to pace_push_event.
 */
#include <pace.h>
#include <stdio.h>

enum { WIDTH = 640, HEIGHT = 480, FPS = 30 };

static int report_error(void) {
    fprintf(stderr, "minimal: %s\n", pace_last_error());
    return 1;
}

int main(int argc, char **argv) {
    pace_config config = {.size = sizeof config, .screen_width = 1920, .screen_height = 1080};
    config.profile = argc > 1 ? argv[1] : NULL;
    pace_engine *engine;
    if (pace_create(&config, &engine) != PACE_OK) return report_error();

    static uint8_t pixels[HEIGHT][WIDTH][3];
    pace_frame frame = {.size = sizeof frame, .format = PACE_FORMAT_BGR, .width = WIDTH, .height = HEIGHT,
                        .pixels = &pixels[0][0][0], .length = sizeof pixels};
    pace_sample sample = {.size = sizeof sample};
    for (long frame_index = 0; fread(pixels, sizeof pixels, 1, stdin) == 1; frame_index++) {
        frame.t = (double)frame_index / FPS;
        if (pace_push_frame(engine, &frame, &sample) != PACE_OK) return report_error();
        if (sample.valid)
            printf("%.3f gaze %.0f %.0f within %.0f px\n", sample.t, sample.x, sample.y, sample.expected_error_px);
        else
            printf("%.3f %s\n", sample.t, !sample.has_head ? "no face" : sample.blink ? "blink" : "learning");
        fflush(stdout);
    }
    return pace_destroy(engine) == PACE_OK ? 0 : report_error();
}
