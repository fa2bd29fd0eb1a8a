/* Regression trees as arrays, for predicting one row without LightGBM's overhead. */
#ifndef PACE_FOREST_H
#define PACE_FOREST_H

#include <stdint.h>

/* A row goes to `left` if its `column` is at most `value`, else to `right`. A leaf has a negative column,
 * and `value` is its output. */
typedef struct {
    double value;
    int32_t column, left, right, padding;
} pace_node;

/* Writes to `out`, [row_count], the sum of the trees at `roots` for `rows`, [row_count][column_count]. */
void pace_forest_predict(const pace_node *nodes, const int32_t *roots, int32_t tree_count, const float *rows,
                         int64_t row_count, int32_t column_count, double *out);

#endif
