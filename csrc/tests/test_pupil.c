#include "pupil.h"

#include <math.h>

#include "check.h"

#define SIDE 64

static float pixels[SIDE * SIDE];

/* A dark disc of radius 10 with a blurred boundary, occluded above `lid_row` by a bright lid. */
static void render_disc(double x, double y, int lid_row) {
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            double signed_distance = hypot(column - x, row - y) - 10;
            pixels[row * SIDE + column] = row < lid_row ? 150 : (float)(35 + 25 * tanh(signed_distance));
        }
}

static void test_fit_finds_centre_and_radius(int lid_row) {
    pace_pupil pupil;
    render_disc(30.3, 33.6, lid_row);
    CHECK(pace_pupil_fit(pixels, SIDE, SIDE, 32, 35, 8, &pupil) == 1);
    CHECK(hypot(pupil.x - 30.3, pupil.y - 33.6) < 0.1);
    CHECK(fabs(pupil.major - 10) < 0.2 && fabs(pupil.minor - 10) < 0.2);
    CHECK(lid_row ? pupil.support < 0.8 : pupil.support == 1);
    CHECK(fabs(pupil.pupil_level - 10) < 0.5 && fabs(pupil.iris_level - 60) < 0.5);
    CHECK(pupil.dark_exterior == 0 && (lid_row ? pupil.dark_interior < 1 : pupil.dark_interior == 1));
}

static void test_fit_finds_axes_of_rotated_ellipse(double angle) {
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            const double x = column - 30.3, y = row - 33.6;
            const double u = x * cos(angle) + y * sin(angle), v = y * cos(angle) - x * sin(angle);
            pixels[row * SIDE + column] = (float)(35 + 25 * tanh(10 * (hypot(u / 11, v / 9) - 1)));
        }
    pace_pupil pupil;
    CHECK(pace_pupil_fit(pixels, SIDE, SIDE, 32, 35, 9, &pupil) == 1);
    CHECK(hypot(pupil.x - 30.3, pupil.y - 33.6) < 0.05);
    CHECK(fabs(pupil.major - 11) < 0.1 && fabs(pupil.minor - 9) < 0.1);
}

static void test_fit_rejects_blank_image_and_invalid_arguments(void) {
    pace_pupil pupil;
    render_disc(30, 30, SIDE);
    CHECK(pace_pupil_fit(pixels, SIDE, SIDE, 30, 30, 10, &pupil) == 0);
    render_disc(30, 30, 0);
    CHECK(pace_pupil_fit(NULL, SIDE, SIDE, 30, 30, 10, &pupil) == 0);
    CHECK(pace_pupil_fit(pixels, SIDE, SIDE, 30, 30, 10, NULL) == 0);
    CHECK(pace_pupil_fit(pixels, SIDE, 1, 30, 0, 10, &pupil) == 0);
    CHECK(pace_pupil_fit(pixels, SIDE, SIDE, NAN, 30, 10, &pupil) == 0);
    CHECK(pace_pupil_fit(pixels, SIDE, SIDE, 30, 30, INFINITY, &pupil) == 0);
}

static uint32_t draw_integer(uint32_t bound) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33) % bound;
}

static void test_fit_is_finite_on_corrupt_images(void) {
    const float extremes[] = {0, 255, -1e38f, 1e38f, NAN, INFINITY};
    int fit_count = 0;
    for (int trial = 0; trial < 400; trial++) {
        int x = (int)draw_integer(SIDE), y = (int)draw_integer(SIDE),
            height = 2 + (int)draw_integer(SIDE - 1);
        render_disc(x, y, (int)draw_integer(20));
        for (uint32_t i = draw_integer(100); i > 0; i--)
            pixels[draw_integer(SIDE * SIDE)] = extremes[draw_integer(6)];
        pace_pupil pupil;
        if (!pace_pupil_fit(pixels + (SIDE - height) * SIDE, SIDE, height, x, y - (SIDE - height),
                            1 + draw_integer(20), &pupil))
            continue;
        fit_count++;
        CHECK(isfinite(pupil.x) && isfinite(pupil.y) && pupil.minor > 0 && pupil.minor <= pupil.major);
    }
    CHECK(fit_count > 0);
}

int main(void) {
    test_fit_finds_centre_and_radius(0);
    test_fit_finds_centre_and_radius(27);
    for (int i = 0; i < 4; i++) test_fit_finds_axes_of_rotated_ellipse(0.7 * i);
    test_fit_rejects_blank_image_and_invalid_arguments();
    test_fit_is_finite_on_corrupt_images();
    return 0;
}
