#include <math.h>

#include "check.h"
#include "texture.h"

enum {
    PIXELS = PACE_CROP_WIDTH * PACE_CROP_HEIGHT,
    DESCRIPTOR_SIZE = PACE_HISTOGRAM_SIZE + PACE_CONTRAST_SIZE + PACE_THUMBNAIL_SIZE
};

static void describe_eye(float iris_x, float gain, float *out) {
    float crop[PIXELS];
    for (int i = 0; i < PIXELS; i++) {
        const float radius = hypotf((float)(i % PACE_CROP_WIDTH) - iris_x, (float)(i / PACE_CROP_WIDTH) - 24);
        crop[i] = gain * (radius < 7 ? 70 : 220);
    }
    pace_texture_compute_descriptors(crop, out, out + PACE_HISTOGRAM_SIZE,
                                     out + PACE_HISTOGRAM_SIZE + PACE_CONTRAST_SIZE);
}

static float compute_distance(const float *a, const float *b) {
    float sum = 0;
    for (int i = 0; i < DESCRIPTOR_SIZE; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sqrtf(sum);
}

int main(void) {
    static float reference[DESCRIPTOR_SIZE], dim[DESCRIPTOR_SIZE], shifted[DESCRIPTOR_SIZE],
        black[DESCRIPTOR_SIZE], zero[DESCRIPTOR_SIZE];
    describe_eye(32, 1, reference);
    describe_eye(32, 0.4f, dim);
    describe_eye(35, 1, shifted);
    describe_eye(32, 0, black);
    CHECK(compute_distance(reference, dim) < 0.01f);
    CHECK(compute_distance(reference, shifted) > 0.5f);
    CHECK(compute_distance(black, zero) < 0.1f);
    return 0;
}
