#include "resample.h"

#include "internal/vector.h"
#include "internal/window.h"

PACE_VECTORISED void pace_resample(const double *times_s, const float *frames, int32_t count,
                                   double max_gap_s, float *block, uint8_t *covered) {
    int32_t next = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const double t = get_sample_time_s(i);
        while (next < count && times_s[next] <= t) next++;
        const int32_t before = next > 0 ? next - 1 : 0, after = next < count ? next : count - 1;
        const double gap_s = times_s[after] - times_s[before], elapsed_s = t - times_s[before];
        const float fraction = gap_s > 0 ? (float)(elapsed_s / gap_s) : 0;
        covered[i] = elapsed_s == 0 || (gap_s > 0 && gap_s <= max_gap_s);

        const float *from = frames + before * LANES, *to = frames + after * LANES;
#pragma omp simd
        for (int j = 0; j < LANES; j++) block[i * LANES + j] = from[j] + fraction * (to[j] - from[j]);
    }
}
