#include "familiarity.h"

#include <math.h>

#include "internal/vector.h"

PACE_VECTORISED
double pace_compute_subspace_residual(const float *features, const int32_t *columns, const float *signs,
                                      const float *mean, const float *basis, int block_count, int size) {
    double product = 1;
    for (int block = 0; block < block_count; block++) {
        float projections[PACE_COMPONENT_COUNT] = {0}, squared = 0;
        for (int i = block * size; i < (block + 1) * size; i++) {
            const float deviation = signs[i] * features[columns[i]] - mean[i];
            squared += deviation * deviation;
            for (int k = 0; k < PACE_COMPONENT_COUNT; k++)
                projections[k] += deviation * basis[i * PACE_COMPONENT_COUNT + k];
        }
        for (int k = 0; k < PACE_COMPONENT_COUNT; k++)
            squared -= projections[k] * projections[k];
        product *= fabs((double)squared); /* rounding may make it negative */
    }
    return pow(product, 0.5 / block_count);
}

double pace_compute_neighbour_distance(const float *features, const int32_t *columns, const float *scales,
                                       const float *points, int count, int size) {
    float nearest[PACE_NEIGHBOUR_COUNT + 1], sum = 0; /* squared distances, ascending */
    int nearest_count = 0;
    for (const float *point = points; count-- > 0; point += size) {
        const float bound = nearest_count < PACE_NEIGHBOUR_COUNT ? INFINITY : nearest[nearest_count - 1];
        float squared = 0;
        for (int i = 0; i < size && squared <= bound; i++) {
            const float difference = scales[i] * features[columns[i]] - point[i];
            squared += difference * difference;
        }
        int index = nearest_count;
        for (; index > 0 && nearest[index - 1] > squared; index--)
            nearest[index] = nearest[index - 1];
        nearest[index] = squared;
        nearest_count += nearest_count < PACE_NEIGHBOUR_COUNT;
    }
    for (int i = 0; i < nearest_count; i++)
        sum += nearest[i] / (float)nearest_count;
    return sqrt((double)sum);
}
