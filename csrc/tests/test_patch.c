#include <math.h>

#include "check.h"
#include "patch.h"

enum { SIZE = 96 };
static uint8_t pixels[SIZE][SIZE];
static const pace_image IMAGE = {&pixels[0][0], SIZE, SIZE, 1, 0, SIZE};
static const double TRANSFORM[6] = {1, 0, 32, 0, 1, 36};
static pace_patch patch;

/* Sinusoids shifted by (dx, dy), a dark spot shifted by a further `spot_dx`, and a checkerboard of amplitude
 * `noise`. `shear` correlates the x and y gradients, and `dimming` is 1 minus the gain. */
typedef struct {
    double dx, dy, spot_dx, noise, shear, dimming;
} scene;

static void draw_image(scene s) {
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++) {
            const double u = x - s.dx, v = y - s.dy, radius = hypot(u - 47.5 - s.spot_dx, v - 47.5);
            const double level = 160 + 30 * sin((u + s.shear * v) / 3) + 30 * cos(v / 4) -
                                 80 * exp(-radius * radius / 6) + ((x + y) % 2 ? s.noise : -s.noise);
            pixels[y][x] = (uint8_t)lround((1 - s.dimming) * level);
        }
}

static void set_reference(scene reference) {
    pace_patch_init(&patch, 8, 6);
    draw_image(reference);
    pace_patch_set_template(&patch, &IMAGE, TRANSFORM);
}

static int track_scene(scene current) {
    draw_image(current);
    return pace_patch_track(&patch, &IMAGE);
}

static int has_shift(double dx, double dy) {
    return hypot(patch.transform[2] - TRANSFORM[2] - dx, patch.transform[5] - TRANSFORM[5] - dy) < 0.05;
}

static void test_shift_is_recovered_and_ignores_the_mask(void) {
    set_reference((scene){0});
    CHECK(track_scene((scene){.dx = 1.7, .dy = -0.6, .dimming = 0.3}) && has_shift(1.7, -0.6));
    CHECK(patch.residual < 0.01f && patch.mask_motion < 0.2f);
    CHECK(track_scene((scene){.dx = 1.7, .dy = -0.6, .spot_dx = 2, .dimming = 0.3}) && has_shift(1.7, -0.6));
    CHECK(patch.mask_motion > 0.8f);
}

static void test_subpixel_shift_is_iterated_to_convergence(void) {
    set_reference((scene){0});
    CHECK(track_scene((scene){.dx = 0.35}) && has_shift(0.35, 0) && patch.residual < 0.002f);
}

static void test_shift_is_recovered_with_correlated_gradients_and_a_high_gain(void) {
    set_reference((scene){.shear = 1.5, .dimming = 0.6});
    CHECK(track_scene((scene){.dx = 1, .dy = -1, .shear = 1.5}) && has_shift(1, -1));
    CHECK(track_scene((scene){.dx = 1, .dy = 0, .shear = 1.5}) && has_shift(1, 0));
}

static void test_residual_and_mask_motion_are_invariant_to_gain(void) {
    set_reference((scene){0});
    CHECK(track_scene((scene){.spot_dx = 2, .noise = 8}));
    const float residual = patch.residual, mask_motion = patch.mask_motion;
    CHECK(track_scene((scene){.spot_dx = 2, .noise = 8, .dimming = 0.4}));
    CHECK(fabsf(patch.residual / residual - 1) < 0.05f && fabsf(patch.mask_motion / mask_motion - 1) < 0.05f);
}

static void test_uniform_noise_is_not_mask_motion(void) {
    set_reference((scene){0});
    CHECK(track_scene((scene){.noise = 8}) && patch.mask_motion < 0.2f);
}

static void test_new_template_replaces_the_old_one(void) {
    set_reference((scene){.dx = 3});
    draw_image((scene){0});
    pace_patch_set_template(&patch, &IMAGE, TRANSFORM);
    CHECK(track_scene((scene){.dx = 1}) && has_shift(1, 0) && patch.residual < 0.001f);
}

static void test_tracking_fails_without_convergence(void) {
    set_reference((scene){0});
    for (int i = 0; i < 3; i++)
        patch.inverse_hessian[i] *= 2.1f; /* each step overshoots by more than the error */
    CHECK(!track_scene((scene){.dx = 0.3, .dy = 0.3}));
}

static void test_tracking_fails_on_a_black_image_or_template(void) {
    set_reference((scene){0});
    CHECK(!track_scene((scene){.dimming = 1}));
    set_reference((scene){.dimming = 1});
    CHECK(!track_scene((scene){.dimming = 1}));
}

int main(void) {
    test_shift_is_recovered_and_ignores_the_mask();
    test_subpixel_shift_is_iterated_to_convergence();
    test_shift_is_recovered_with_correlated_gradients_and_a_high_gain();
    test_residual_and_mask_motion_are_invariant_to_gain();
    test_uniform_noise_is_not_mask_motion();
    test_new_template_replaces_the_old_one();
    test_tracking_fails_without_convergence();
    test_tracking_fails_on_a_black_image_or_template();
    return 0;
}
