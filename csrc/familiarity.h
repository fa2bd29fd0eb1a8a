/* Distances of one frame's features from a training set. */
#ifndef PACE_FAMILIARITY_H
#define PACE_FAMILIARITY_H

#include <stdint.h>

#define PACE_COMPONENT_COUNT 8 /* per subspace; they absorb the variation with gaze and pose */
#define PACE_NEIGHBOUR_COUNT 5 /* one example does not teach a pose */

/* Returns the geometric mean, over the blocks, of the distance of `signs * features[columns]` from an affine
 * subspace. `columns`, `signs` and `mean` have shape (block_count, size), and `basis`, which is orthonormal,
 * has shape (block_count, size, PACE_COMPONENT_COUNT). */
double pace_compute_subspace_residual(const float *features, const int32_t *columns, const float *signs,
                                      const float *mean, const float *basis, int block_count, int size);

/* Returns the root mean square distance of `scales * features[columns]`, shape (size,), from the nearest
 * PACE_NEIGHBOUR_COUNT of `points`, shape (count, size); from all if there are fewer, and 0 for none. */
double pace_compute_neighbour_distance(const float *features, const int32_t *columns, const float *scales,
                                       const float *points, int count, int size);

#endif
