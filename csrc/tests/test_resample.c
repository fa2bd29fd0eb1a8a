#include <math.h>

#include "check.h"
#include "internal/window.h"

static float block[SAMPLES * LANES];
static uint8_t covered[SAMPLES];

static void test_resample_preserves_a_line_and_marks_gaps(void) {
    const double times_s[] = {-2.505, -2.4, -2.4, -2.305, -0.095, 0};
    float frames[6 * LANES];
    for (int i = 0; i < 6 * LANES; i++) frames[i] = (float)times_s[i / LANES] * (i % LANES);
    pace_resample(times_s, frames, 6, 0.2, block, covered);
    for (int i = 0; i < SAMPLES; i++) {
        const double t = get_sample_time_s(i);
        CHECK(covered[i] == ((t > -2.505 && t < -2.305) || t > -0.095));
        for (int j = 0; j < LANES; j++) CHECK(fabs(block[i * LANES + j] - fmax(t, -2.505) * j) < 1e-4);
    }
}

static void test_resample_repeats_a_single_frame(void) {
    const float frame[LANES] = {7};
    pace_resample(&(double){-1.005}, frame, 1, 0.2, block, covered);
    for (int i = 0; i < SAMPLES; i++) CHECK(block[i * LANES] == 7 && !covered[i]);
}

int main(void) {
    test_resample_preserves_a_line_and_marks_gaps();
    test_resample_repeats_a_single_frame();
}
