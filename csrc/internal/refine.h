#ifndef PACE_INTERNAL_REFINE_H
#define PACE_INTERNAL_REFINE_H

#include "window_frames.h"

/* The half-open range [first, stop) of frame or sample indices. */
typedef struct {
    int32_t first, stop;
} pace_span;

/* Returns the number of doubles that pace_refine_runs needs as `workspace`. */
static inline size_t pace_refine_get_workspace_length(const pace_frames *frames) {
    return (size_t)(frames->columns + 1) * (frames->capacity + 1);
}

/* Converts `runs` of stationary samples, whose bounds the low-pass has blurred, to `spans` of frames with one
 * point of gaze each. Writes up to frames->count spans, oldest first, and returns their number. */
int32_t pace_refine_runs(const pace_frames *frames, const pace_span *runs, int32_t run_count,
                         double max_gap_s, double *workspace, pace_span *spans);

#endif
