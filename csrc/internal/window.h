#ifndef PACE_INTERNAL_WINDOW_H
#define PACE_INTERNAL_WINDOW_H

#include "../resample.h"

enum { SAMPLES = PACE_WINDOW_SAMPLES, LANES = PACE_WINDOW_LANES, RATE_HZ = PACE_WINDOW_RATE_HZ };

static inline double get_sample_time_s(int sample) { return (sample - (SAMPLES - 1)) * (1.0 / RATE_HZ); }

#endif
