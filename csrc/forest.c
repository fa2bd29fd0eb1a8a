#include "forest.h"

void pace_forest_predict(const pace_node *nodes, const int32_t *roots, int32_t tree_count, const float *rows,
                         int64_t row_count, int32_t column_count, double *out) {
    for (int64_t row = 0; row < row_count; row++, rows += column_count) {
        out[row] = 0;
        for (int32_t tree = 0; tree < tree_count; tree++) {
            const pace_node *node = nodes + roots[tree];
            while (node->column >= 0)
                node = nodes + (rows[node->column] <= node->value ? node->left : node->right);
            out[row] += node->value;
        }
    }
}
