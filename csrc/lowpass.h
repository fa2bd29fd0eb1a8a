#ifndef PACE_LOWPASS_H
#define PACE_LOWPASS_H

#include <stdint.h>

/* A frequency-domain low-pass filter for one block of a window (see resample.h). */
typedef struct pace_lowpass pace_lowpass;

/* With `gaussian`, the gain falls smoothly to -3 dB at `cutoff_hz`; otherwise it is 1 up to there and 0
 * above. `mirrored` filters the window followed by its reflection, so that its start does not wrap into its
 * end. Returns NULL if `cutoff_hz` is not positive or allocation fails. */
pace_lowpass *pace_lowpass_create(double cutoff_hz, int32_t gaussian, int32_t mirrored);
void pace_lowpass_destroy(pace_lowpass *filter);

/* Filters `block`, [SAMPLES][LANES], into `filtered`, which may alias it. Rounding errors couple the lanes,
 * so their values must be finite and of similar magnitude. A filter is not thread-safe. */
void pace_lowpass_apply(pace_lowpass *filter, const float *block, float *filtered);

/* Returns the standard deviation of the filtered signal's slope per sample, for unit white noise. */
double pace_lowpass_slope_noise(const pace_lowpass *filter);

#endif
