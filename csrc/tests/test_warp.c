#include <math.h>
#include <string.h>

#include "check.h"
#include "warp.h"

enum { WIDTH = 37, HEIGHT = 21, OUT_WIDTH = 70 };

static double draw_coefficient(void) {
    static const double EXTREME_VALUES[] = {NAN, INFINITY, -INFINITY, 1e300, -1e30, 0};
    return rand() % 4 ? (rand() % 2001 - 1000) / 20.0 : EXTREME_VALUES[rand() % 6];
}

int main(void) {
    static float out[OUT_WIDTH * OUT_WIDTH * 3], tensor[4 * 4 * 2];
    for (int channel_count = 1; channel_count <= 3; channel_count += 2) {
        /* Exactly the image's size, so that the sanitizer detects an out-of-bounds read. */
        uint8_t *pixels = malloc((size_t)(WIDTH * HEIGHT * channel_count));
        for (int i = 0; i < WIDTH * HEIGHT * channel_count; i++)
            pixels[i] = (uint8_t)(2 * (i / channel_count % WIDTH) + 5 * (i / channel_count / WIDTH) +
                                  30 * (i % channel_count));
        const pace_image image = {pixels, WIDTH, HEIGHT, channel_count, 2, WIDTH * channel_count};

        const double shifted[6] = {1, 0, 3.5, 0, 1, 2.25};
        const float ramp = 2 * 4.5f + 5 * 2.25f, channel_step = channel_count == 3 ? 30 : 0;
        pace_warp_rgb(&image, shifted, 2, 1, out);
        CHECK(fabsf(255 * out[3] - (ramp + 2 * channel_step)) < 1e-3f && fabsf(255 * out[5] - ramp) < 1e-3f);
        pace_warp_grey(&image, shifted, 2, 1, out);
        CHECK(fabsf(out[1] - (ramp + (2 * 0.299f + 0.587f) * channel_step)) < 1e-3f);

        for (int trial = 0; trial < 200; trial++) {
            const double transform[6] = {draw_coefficient(), draw_coefficient(), draw_coefficient(),
                                         draw_coefficient(), draw_coefficient(), draw_coefficient()};
            pace_warp_grey(&image, transform, OUT_WIDTH, 3, out);
            for (int i = 0; i < OUT_WIDTH * 3; i++)
                CHECK(out[i] >= 0 && out[i] <= 255);
            pace_warp_rgb(&image, transform, OUT_WIDTH, 3, out);
            pace_warp_tensor(tensor, 4, 2, transform, 5, out);
        }
        free(pixels);
    }
    for (int i = 0; i < 4 * 4 * 2; i++)
        tensor[i] = (float)i;
    pace_warp_tensor(tensor, 4, 2, (double[6]){1, 0, 0.5, 0, 1, 1.5}, 1, out);
    CHECK(out[0] == 13 && out[1] == 14);
    pace_warp_tensor(tensor, 4, 2, (double[6]){1, 0, 9, 0, 1, 9}, 1, out); /* beyond the last corner */
    CHECK(out[0] == 30 && out[1] == 31);
    return 0;
}
