#ifndef PACE_STATIONARY_H
#define PACE_STATIONARY_H

#include <stdint.h>

/* The search for stationary periods in the 3 s before an event: Table 2 of Huang et al., "Building a
 * personalized, auto-calibrating eye tracker from user interactions" (CHI 2016), with optional changes. */
typedef struct pace_stationary pace_stationary;

#define PACE_STATIONARY_MAX_COLUMNS 4096
#define PACE_STATIONARY_MAX_FRAMES 16384
#define PACE_STATIONARY_MAX_PERIODS 150

#define PACE_STATIONARY_BAD_TIMES -1
#define PACE_STATIONARY_TOO_MANY_FRAMES -2

/* SearchSettings in pace_core/signals/stationary.py documents each field. */
typedef struct {
    double cutoff_hz, min_duration_s, recent_s, max_gap_s, epsilon_step, noise_floor;
    int32_t epsilon_steps, gaussian, mirrored, refine;
} pace_stationary_settings;

/* Allocates a workspace for up to `max_frames` frames of `columns` features. Returns NULL if a size or
 * `cutoff_hz` is out of range, or allocation fails. */
pace_stationary *pace_stationary_create(int32_t columns, int32_t max_frames,
                                        const pace_stationary_settings *settings);
void pace_stationary_destroy(pace_stationary *search);

/* Searches `count` frames. `times_s`, [count], must not decrease. `values` is [count][columns], in any units,
 * with a NaN in each row where the eyes were lost. Frames outside the 3 s up to `end_s` are ignored.
 *
 * Writes each period's start and end, in the caller's clock and oldest first, to `bounds_s`,
 * [MAX_PERIODS][2]. Unless it is NULL, `filtered`, [SAMPLES][columns], receives the low-passed window when
 * there is a period. Returns the number of periods, or a negative error code. It does not allocate, and a
 * workspace is not thread-safe. */
int32_t pace_stationary_find(pace_stationary *search, const double *times_s, const double *values,
                             int32_t count, double end_s, double *bounds_s, double *filtered);

#endif
