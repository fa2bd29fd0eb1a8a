#include "check.h"
#include "forest.h"

int main(void) {
    const pace_node nodes[] = {{0.5, 1, 1, 2, 0}, {-1, -1, 0, 0, 0}, {4, -1, 0, 0, 0}, {10, -1, 0, 0, 0}};
    const int32_t roots[] = {0, 3};
    const float rows[] = {9, 0.5f, -9, 0.6f};
    double out[2];
    pace_forest_predict(nodes, roots, 2, rows, 2, 2, out);
    CHECK(out[0] == 9 && out[1] == 14);
    return 0;
}
