#include "shape.h"

#include <math.h>

enum { PAIR_COUNT = PACE_SHAPE_PAIR_COUNT, POINT_COUNT = 2 * PAIR_COUNT };

static float compute_distance(const float *landmarks, int32_t first, int32_t second) {
    const float *a = landmarks + 3 * first, *b = landmarks + 3 * second;
    const float dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2];
    return sqrtf(dx * dx + dy * dy + dz * dz);
}

void pace_shape_compute_descriptor(const float *landmarks, const int32_t *indices, float *out) {
    float sum = 1e-30f;
    for (int i = 0; i < PACE_SHAPE_SIZE; i++) {
        const int from = i / POINT_COUNT, to = i % POINT_COUNT, mirrored_to = (to + PAIR_COUNT) % POINT_COUNT;
        out[i] = compute_distance(landmarks, indices[from], indices[to]) +
                 compute_distance(landmarks, indices[from + PAIR_COUNT], indices[mirrored_to]);
        sum += out[i];
    }
    for (int i = 0; i < PACE_SHAPE_SIZE; i++)
        out[i] /= sum;
}
