#include <math.h>

#include "check.h"
#include "shape.h"

enum { PAIR_COUNT = PACE_SHAPE_PAIR_COUNT, POINT_COUNT = 2 * PAIR_COUNT };

/* The face is asymmetric. With `is_mirrored`, each point swaps with its pair. */
static void describe_face(float scale, int is_mirrored, float *out) {
    float landmarks[POINT_COUNT * 3];
    int32_t indices[POINT_COUNT];
    for (int i = 0; i < POINT_COUNT * 3; i++)
        landmarks[i] = scale * sinf((float)(i * i));
    for (int i = 0; i < POINT_COUNT; i++)
        indices[i] = (i + is_mirrored * PAIR_COUNT) % POINT_COUNT;
    pace_shape_compute_descriptor(landmarks, indices, out);
}

int main(void) {
    float reference[PACE_SHAPE_SIZE], mirrored[PACE_SHAPE_SIZE], degenerate[PACE_SHAPE_SIZE], sum = 0;
    describe_face(1, 0, reference);
    describe_face(-30, 1, mirrored);
    describe_face(0, 0, degenerate);
    for (int i = 0; i < PACE_SHAPE_SIZE; i++) {
        CHECK((reference[i] == 0) == (i / POINT_COUNT == i % POINT_COUNT));
        CHECK(fabsf(reference[i] - mirrored[i]) < 1e-6f);
        CHECK(degenerate[i] == 0);
        sum += reference[i];
    }
    CHECK(fabsf(sum - 1) < 1e-5f);
    return 0;
}
