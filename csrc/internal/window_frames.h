#ifndef PACE_INTERNAL_WINDOW_FRAMES_H
#define PACE_INTERNAL_WINDOW_FRAMES_H

#include <stddef.h>

#include "window.h"

/* The valid frames of one window, with each feature normalised to [0, 1]. */
typedef struct {
    int32_t columns, block_count, capacity, count;
    int32_t *rows;         /* [count]: each frame's index in the caller's arrays */
    double *times_s;       /* [count], relative to the window's end */
    double interval_s;     /* the mean frame interval, excluding gaps */
    float *values;         /* [block_count][capacity][LANES] */
    double *minimum;       /* [columns], in the caller's units */
    double *range;         /* [columns], in the caller's units; 0 for a constant feature */
    float *noise_std;      /* [block_count * LANES]: of one frame, as a fraction of the range */
    float *scratch;        /* [capacity] */
    uint8_t *is_duplicate; /* [count]: set where the camera repeated the previous image */
} pace_frames;

/* Returns 0 if allocation fails. Call pace_frames_free in either case. */
int pace_frames_allocate(pace_frames *frames, int32_t columns, int32_t capacity);
void pace_frames_free(pace_frames *frames);

/* Takes the arguments of pace_stationary_find, and fills all fields except `noise_std` and `is_duplicate`. */
void pace_frames_gather(pace_frames *frames, const double *times_s, const double *values, int32_t count,
                        double end_s, double max_gap_s);
/* Fills `noise_std` and `is_duplicate`. Requires frames->count >= 2. */
void pace_frames_estimate_noise(pace_frames *frames);

/* Returns a feature's values, with a stride of LANES. */
static inline float *pace_frames_get_column(const pace_frames *frames, int32_t column) {
    return frames->values + (size_t)(column / LANES) * frames->capacity * LANES + column % LANES;
}

#endif
