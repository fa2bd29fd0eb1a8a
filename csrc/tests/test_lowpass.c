#include "lowpass.h"

#include <math.h>

#include "check.h"
#include "internal/window.h"

static float block[SAMPLES * LANES];

static double compute_cosine(int term, int sample) { return cos(acos(-1) * term * (sample + 0.5) / SAMPLES); }

/* Cosine term k, at k / 6 Hz, is an eigenvector of the filter. Without mirroring, only for even k. */
static void test_filter_scales_each_cosine_by_its_gain(int gaussian, int mirrored) {
    const double cutoff_hz = gaussian ? 20 : 3.1;
    const int stride = mirrored ? 1 : 2;
    pace_lowpass *filter = pace_lowpass_create(cutoff_hz, gaussian, mirrored);
    CHECK(filter);
    for (int first = 0; first < SAMPLES; first += LANES * stride) {
        for (int i = 0; i < SAMPLES * LANES; i++)
            block[i] = (float)compute_cosine((first + i % LANES * stride) % SAMPLES, i / LANES);
        pace_lowpass_apply(filter, block, block);
        for (int i = 0; i < SAMPLES * LANES; i++) {
            const int term = (first + i % LANES * stride) % SAMPLES;
            const double ratio = term / 6.0 / cutoff_hz,
                         gain = gaussian ? pow(0.5, ratio * ratio / 2) : ratio < 1;
            CHECK(fabs(block[i] - gain * compute_cosine(term, i / LANES)) < 1e-5);
        }
    }
    pace_lowpass_destroy(filter);
}

static void test_create_rejects_invalid_cutoff(void) {
    CHECK(!pace_lowpass_create(0, 1, 1) && !pace_lowpass_create(NAN, 1, 1));
}

/* By Parseval's theorem, it is the norm of the central difference of the impulse response. */
static void test_slope_noise_matches_impulse_response(double cutoff_hz) {
    pace_lowpass *filter = pace_lowpass_create(cutoff_hz, 1, 1);
    for (int i = 0; i < SAMPLES * LANES; i++) block[i] = i / LANES == SAMPLES / 2;
    pace_lowpass_apply(filter, block, block);
    double sum_of_squares = 0;
    for (int i = 1; i < SAMPLES - 1; i++)
        sum_of_squares += pow((block[(i + 1) * LANES] - block[(i - 1) * LANES]) / 2, 2);
    CHECK(fabs(pace_lowpass_slope_noise(filter) / sqrt(sum_of_squares) - 1) < 1e-4);
    pace_lowpass_destroy(filter);
}

int main(void) {
    for (int flags = 0; flags < 4; flags++) test_filter_scales_each_cosine_by_its_gain(flags & 1, flags >> 1);
    test_create_rejects_invalid_cutoff();
    test_slope_noise_matches_impulse_response(3);
    test_slope_noise_matches_impulse_response(1000);
}
