/* A word board for someone who cannot click: follow the dot, then rest your gaze on a word to choose it.
 *
 *   ffmpeg -nostdin -v error -f v4l2 -i /dev/video0 -s 640x480 -r 30 -pix_fmt bgr24 -f rawvideo - | ./dwell
 *
 * Run it in a full-screen terminal with a large font. It reads raw frames on standard input, draws on
 * standard error, and prints each chosen word on standard output. The argument names the profile that keeps
 * the calibration, "dwell" by default. dwell.py is the same program in Python.
 */
#include <pace.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum { WIDTH = 640, HEIGHT = 480, FPS = 30 };
enum { SCREEN_WIDTH = 1920, SCREEN_HEIGHT = 1080 }; /* the terminal's area, regardless of its true size */
enum { INTRO_FRAMES = 3 * FPS, TARGET_FRAMES = 3 * FPS / 2, DWELL_FRAMES = FPS, GRACE_FRAMES = FPS / 4 };
enum { RECALIBRATION_FRAMES = 5 * FPS }; /* consecutive samples that need calibration start it again */
enum { CLOSED_FRAMES = 2 * FPS };
enum { TARGET_COUNT = 13, TILE_COLUMNS = 3, TILE_ROWS = 2, REST_TILE = 1, CALIBRATE_TILE = 5, NO_TILE = -1 };

/* Gaze this far off the screen, in fractions of it, may be the tracker's error. */
static const double EDGE_MARGIN = 0.04;
/* In fractions of the screen. */
static const double TARGETS[TARGET_COUNT][2] = {
    {0.5, 0.5},  {0.05, 0.1}, {0.95, 0.9}, {0.95, 0.1}, {0.05, 0.9}, {0.5, 0.1}, {0.95, 0.5},
    {0.5, 0.9},  {0.05, 0.5}, {0.7, 0.3},  {0.3, 0.7},  {0.3, 0.3},  {0.7, 0.7},
};
static const char *const WORDS[TILE_COLUMNS * TILE_ROWS] = {"Yes", "(rest)", "No", "Help", "Water", "Calibrate"};

typedef struct {
    bool calibrating;
    int targets_shown, target_frames;
    int tile, tile_frames; /* the fixated tile, and its dwell time */
    int off_tile_frames;   /* the time that the gaze has been off that tile */
    int selected, unusable_frames, closed_frames;
    /* Calibration does not repeat until the user looks at another tile or closes their eyes, so that a user who
     * ignores the dot adds a bounded number of wrong targets. */
    bool may_calibrate;
} board;

static struct winsize terminal;

static void check_result(int32_t result) {
    if (result == PACE_OK) return;
    fprintf(stderr, "dwell: %s\n", pace_last_error());
    exit(1);
}

static bool is_usable(pace_engine *engine) {
    pace_status status = {.size = sizeof status};
    check_result(pace_get_status(engine, &status));
    return status.usable;
}

/* Centres `length` characters of `text` on a point, given in fractions of the screen. */
static void draw_prefix(double x, double y, int row_offset, int length, const char *text) {
    int row = (int)(y * terminal.ws_row) + 1 + row_offset, column = (int)(x * terminal.ws_col) + 1 - length / 2;
    fprintf(stderr, "\033[%d;%dH%.*s", row, column, length, text);
}

static void draw_text(double x, double y, int row_offset, const char *text) {
    draw_prefix(x, y, row_offset, (int)strlen(text), text);
}

/* Draws the cause above the remedy. `advice` is "cause: remedy", or empty. */
static void draw_advice(const char *advice) {
    const char *separator = strstr(advice, ": ");
    if (!separator) return;
    draw_prefix(0.5, 0.5, -3, (int)(separator - advice), advice);
    draw_text(0.5, 0.5, -2, separator + 2);
}

/* Cycles through the targets twice, or up to three times until the model is usable. The engine keeps the stored
 * calibration, and weighs each target against it. */
static void update_calibration(board *self, pace_engine *engine, const pace_sample *sample) {
    const double *target = TARGETS[self->targets_shown % TARGET_COUNT];
    /* The dot is drawn at the centre of its character cell. */
    double x = ((int)(target[0] * terminal.ws_col) + 0.5) / terminal.ws_col;
    double y = ((int)(target[1] * terminal.ws_row) + 0.5) / terminal.ws_row;
    draw_text(x, y, 0, "@");
    if (self->target_frames < 0) draw_text(0.5, 0.5, 2, "Follow the dot with your eyes");
    if (!sample->has_head || sample->blink || ++self->target_frames < TARGET_FRAMES) return;

    check_result(pace_push_event(engine, PACE_EVENT_TARGET, x * SCREEN_WIDTH, y * SCREEN_HEIGHT, sample->t));
    self->target_frames = 0;
    self->calibrating = ++self->targets_shown < (is_usable(engine) ? 2 : 3) * TARGET_COUNT;
}

static int to_index(double fraction, int size) {
    return fraction < 0 ? 0 : fraction >= 1 ? size - 1 : (int)(fraction * size);
}

static bool is_on_screen(double fraction) { return fraction >= -EDGE_MARGIN && fraction <= 1 + EDGE_MARGIN; }

static int find_tile(double x, double y) {
    if (!is_on_screen(x) || !is_on_screen(y)) return NO_TILE;
    return to_index(y, TILE_ROWS) * TILE_COLUMNS + to_index(x, TILE_COLUMNS);
}

static board create_board(bool calibrating) {
    return (board){.calibrating = calibrating, .may_calibrate = !calibrating, .target_frames = -INTRO_FRAMES,
                   .tile = NO_TILE, .selected = NO_TILE};
}

static void start_calibration(board *self) {
    if (self->may_calibrate) *self = create_board(true);
}

/* Calibration interrupts the board for about 40 s, so its dwell time is three times as long. */
static int get_dwell_frames(int tile) { return DWELL_FRAMES * (tile == CALIBRATE_TILE ? 3 : 1); }

/* Gaze off the tile for less than GRACE_FRAMES only pauses the dwell. */
static void update_dwell(board *self, int tile) {
    if (tile != self->tile && ++self->off_tile_frames < GRACE_FRAMES) return;
    self->off_tile_frames = 0;
    self->tile_frames = tile == self->tile && tile != NO_TILE && tile != REST_TILE ? self->tile_frames + 1 : 0;
    self->tile = tile;
    if (self->tile_frames != get_dwell_frames(tile)) return;
    if (tile == CALIBRATE_TILE) {
        start_calibration(self);
    } else {
        self->selected = tile;
        puts(WORDS[tile]);
        fflush(stdout);
    }
}

static bool needs_calibration(int64_t reason) {
    return reason == PACE_REASON_LEARNING || reason == PACE_REASON_UNFAMILIAR_APPEARANCE ||
           reason == PACE_REASON_UNFAMILIAR_POSE || reason == PACE_REASON_CONTRADICTED;
}

/* A blink pauses the dwell. A word is chosen once, however long the gaze stays on it. */
static void update_selection(board *self, const pace_sample *sample) {
    if (sample->usable)
        update_dwell(self, find_tile(sample->x / SCREEN_WIDTH, sample->y / SCREEN_HEIGHT));
    else if (!sample->blink)
        update_dwell(self, NO_TILE);
    for (int tile = 0; tile < TILE_COLUMNS * TILE_ROWS; tile++) {
        double x = (tile % TILE_COLUMNS + 0.5) / TILE_COLUMNS, y = (tile / TILE_COLUMNS + 0.5) / TILE_ROWS;
        draw_text(x, y, 0, WORDS[tile]);
        int progress = 9 * self->tile_frames / get_dwell_frames(tile);
        if (tile == self->tile) draw_prefix(x, y, 1, progress < 9 ? progress : 9, "#########");
    }
    if (self->selected != NO_TILE) draw_text(0.5, 0.5, 0, WORDS[self->selected]);
    if (!sample->has_head || sample->blink) {
        self->closed_frames++;
    } else {
        int64_t reason = sample->valid ? sample->unusable_reason : sample->reason;
        self->unusable_frames = needs_calibration(reason) ? self->unusable_frames + 1 : 0;
        self->closed_frames = 0;
    }
    if (self->closed_frames == CLOSED_FRAMES || (self->tile != NO_TILE && self->tile != CALIBRATE_TILE))
        self->may_calibrate = true;
    if (self->unusable_frames >= RECALIBRATION_FRAMES) {
        draw_text(0.5, 0.5, 2, "To calibrate, close your eyes for 3 seconds");
        start_calibration(self);
    }
}

int main(int argc, char **argv) {
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ); /* one write a frame, so that it does not flicker */
    pace_config config = {.size = sizeof config, .screen_width = SCREEN_WIDTH, .screen_height = SCREEN_HEIGHT,
                          .retrain_inline = 1, .profile = argc > 1 ? argv[1] : "dwell"};
    pace_engine *engine;
    check_result(pace_create(&config, &engine));
    board state = create_board(!is_usable(engine));

    static uint8_t pixels[HEIGHT][WIDTH][3];
    pace_frame frame = {.size = sizeof frame, .format = PACE_FORMAT_BGR, .width = WIDTH, .height = HEIGHT,
                        .pixels = &pixels[0][0][0], .length = sizeof pixels};
    pace_sample sample = {.size = sizeof sample};
    for (long frame_index = 0; fread(pixels, sizeof pixels, 1, stdin) == 1; frame_index++) {
        frame.t = (double)frame_index / FPS;
        check_result(pace_push_frame(engine, &frame, &sample));
        if (ioctl(2, TIOCGWINSZ, &terminal) != 0 || !terminal.ws_col)
            terminal = (struct winsize){.ws_row = 24, .ws_col = 80};
        fputs("\033[H\033[J", stderr);
        if (state.calibrating)
            update_calibration(&state, engine, &sample);
        else
            update_selection(&state, &sample);
        if (sample.reason == PACE_REASON_NO_FACE || !(state.calibrating || sample.blink))
            draw_advice(pace_get_advice(sample.valid ? sample.unusable_reason : sample.reason));
        fputs("\033[H\n", stderr);
    }
    check_result(pace_destroy(engine));
    return 0;
}
