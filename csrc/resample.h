#ifndef PACE_RESAMPLE_H
#define PACE_RESAMPLE_H

#include <stdint.h>

/* A window is 3 s at 100 Hz, and its last sample is at time 0. Features are processed in blocks of 16, so
 * that one sample of one block fills a vector register. */
#define PACE_WINDOW_RATE_HZ 100
#define PACE_WINDOW_SAMPLES 300
#define PACE_WINDOW_LANES 16

/* Interpolates `count` >= 1 frames, [count][LANES], linearly to `block`, [SAMPLES][LANES]. `times_s`,
 * [count], must not decrease. Samples outside the frames repeat the nearest one. `covered`, [SAMPLES], is set
 * where a sample coincides with a frame, or lies between two that are at most `max_gap_s` apart. */
void pace_resample(const double *times_s, const float *frames, int32_t count, double max_gap_s, float *block,
                   uint8_t *covered);

#endif
