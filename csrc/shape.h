/* A descriptor of a face's shape that does not depend on its pose or size. */
#ifndef PACE_SHAPE_H
#define PACE_SHAPE_H

#include <stdint.h>

#define PACE_SHAPE_PAIR_COUNT 8
#define PACE_SHAPE_SIZE 128 /* shape (PACE_SHAPE_PAIR_COUNT, 2 * PACE_SHAPE_PAIR_COUNT) */

/* `indices`, shape (2, PACE_SHAPE_PAIR_COUNT), selects points and their mirror images from `landmarks`, shape
 * (n, 3). Writes the distance from each of the former to every selected point, scaled to a sum of 1. Each is
 * added to its mirror image's, because a landmarker's bias exceeds a face's asymmetry. */
void pace_shape_compute_descriptor(const float *landmarks, const int32_t *indices, float *out);

#endif
