#include <math.h>

#include "check.h"
#include "familiarity.h"

enum { BLOCK_COUNT = 2, SIZE = PACE_COMPONENT_COUNT + 1, TOTAL_SIZE = BLOCK_COUNT * SIZE };

/* Each basis spans the leading axes, so only a block's last element is outside its subspace. */
static void test_subspace_residual(void) {
    float features[TOTAL_SIZE], signs[TOTAL_SIZE], mean[TOTAL_SIZE];
    float basis[TOTAL_SIZE * PACE_COMPONENT_COUNT] = {0};
    int32_t columns[TOTAL_SIZE];
    for (int i = 0; i < TOTAL_SIZE; i++) {
        features[i] = (float)i;
        columns[i] = TOTAL_SIZE - 1 - i;
        signs[i] = -1;
        mean[i] = 3;
        if (i % SIZE < PACE_COMPONENT_COUNT)
            basis[i * PACE_COMPONENT_COUNT + i % SIZE] = 1;
    }
    const double residual =
        pace_compute_subspace_residual(features, columns, signs, mean, basis, BLOCK_COUNT, SIZE);
    CHECK(fabs(residual - sqrt((SIZE + 3) * 3)) < 1e-4);
}

static void test_neighbour_distance(void) {
    const float features[] = {1, 99, 5}, scales[] = {2, 3};
    const int32_t columns[] = {2, 0};
    /* The query is (10, 3). The squared distances are 49, 1, 25, 4, 16, 9, 0 and 81. */
    const float points[] = {17, 3, 10, 4, 13, 7, 8, 3, 10, -1, 7, 3, 10, 3, 1, 3};
    const double mean_squares[] = {0, 49, 25, 25, 79 / 4.0, 19, 11, 6, 6};
    for (int count = 0; count <= 8; count++) {
        const double distance = pace_compute_neighbour_distance(features, columns, scales, points, count, 2);
        CHECK(fabs(distance - sqrt(mean_squares[count])) < 1e-5);
    }
}

int main(void) {
    test_subspace_residual();
    test_neighbour_distance();
    return 0;
}
