/* The filter is real and symmetric, so 16 real features pass through it as 8 complex signals, without being
 * separated. The 300-point FFT is Good's prime-factor algorithm on a 3 x 4 x 25 array, in place.
 * A mirrored window's transform is a cosine transform, which the same FFT yields from the even samples
 * followed by the odd ones reversed (Makhoul's ordering). */
#include "lowpass.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "internal/vector.h"
#include "internal/window.h"

_Static_assert(SAMPLES == 3 * 4 * 25, "the FFT is written for this size");

/* A function has its caller's vector width only if it is inlined. */
#ifdef __GNUC__
#define PACE_INLINED static inline __attribute__((always_inline))
#else
#define PACE_INLINED static inline
#endif

#define PI 3.14159265358979323846
enum { PAIRS = LANES / 2, ROW_BYTES = LANES * sizeof(float) };

typedef struct {
    float re, im;
} complex_t;

/* Bins k and SAMPLES - k, at rows `low` and `high`: each becomes direct * itself + cross * the other. */
typedef struct {
    int32_t low, high;
    float direct;
    complex_t cross;
} bin_pair;

struct pace_lowpass {
    _Alignas(ROW_BYTES) float rows[SAMPLES * LANES];
    int32_t sample_rows[SAMPLES];
    bin_pair pairs[SAMPLES / 2 + 1];
    complex_t twiddles[5][5];
    double slope_noise_std;
};

/* Each pass takes the real and the imaginary halves of the rows; exchanging them gives the inverse transform.
 * The inner loops use scalar floats, not complex_t, so that compilers vectorise them. */
#define RE(row) re[(row) * LANES + j]
#define IM(row) im[(row) * LANES + j]

PACE_VECTORISED static void apply_radix_3(float *re, float *im) {
    const float sine = 0.86602540378f;
    for (int row = 0; row < 100; row++, re += LANES, im += LANES) {
#pragma omp simd
        for (int j = 0; j < PAIRS; j++) {
            const float sum_r = RE(100) + RE(200), sum_i = IM(100) + IM(200);
            const float odd_r = sine * (IM(100) - IM(200)), odd_i = sine * (RE(200) - RE(100));
            const float even_r = RE(0) - 0.5f * sum_r, even_i = IM(0) - 0.5f * sum_i;
            RE(0) += sum_r, IM(0) += sum_i;
            RE(100) = even_r + odd_r, IM(100) = even_i + odd_i;
            RE(200) = even_r - odd_r, IM(200) = even_i - odd_i;
        }
    }
}

PACE_VECTORISED static void apply_radix_4(float *re, float *im) {
    for (int plane = 0; plane < 3; plane++) {
        for (int row = 100 * plane; row < 100 * plane + 25; row++) {
#pragma omp simd
            for (int j = 0; j < PAIRS; j++) {
                const float a_r = RE(row) + RE(row + 50), a_i = IM(row) + IM(row + 50);
                const float b_r = RE(row) - RE(row + 50), b_i = IM(row) - IM(row + 50);
                const float c_r = RE(row + 25) + RE(row + 75), c_i = IM(row + 25) + IM(row + 75);
                const float d_r = IM(row + 25) - IM(row + 75), d_i = RE(row + 75) - RE(row + 25);
                RE(row) = a_r + c_r, IM(row) = a_i + c_i;
                RE(row + 25) = b_r + d_r, IM(row + 25) = b_i + d_i;
                RE(row + 50) = a_r - c_r, IM(row + 50) = a_i - c_i;
                RE(row + 75) = b_r - d_r, IM(row + 75) = b_i - d_i;
            }
        }
    }
}

#define STORE_TWIDDLED(k, real, imaginary)                                                                   \
    do {                                                                                                     \
        RE((k) * stride) = twiddles ? (real) * twiddles[k].re - (imaginary) * twiddles[k].im : (real);       \
        IM((k) * stride) = twiddles ? (real) * twiddles[k].im + (imaginary) * twiddles[k].re : (imaginary);  \
    } while (0)

/* Transforms five rows, `stride` apart, and multiplies them by `twiddles` unless that is NULL. */
PACE_INLINED void apply_butterfly_5(float *re, float *im, int stride, const complex_t *twiddles) {
    const float cos1 = 0.30901699437f, cos2 = -0.80901699437f, sin1 = 0.95105651630f, sin2 = 0.58778525229f;
#pragma omp simd
    for (int j = 0; j < PAIRS; j++) {
        const float a_r = RE(stride) + RE(4 * stride), a_i = IM(stride) + IM(4 * stride);
        const float b_r = RE(2 * stride) + RE(3 * stride), b_i = IM(2 * stride) + IM(3 * stride);
        const float c_r = IM(stride) - IM(4 * stride), c_i = RE(4 * stride) - RE(stride);
        const float d_r = IM(2 * stride) - IM(3 * stride), d_i = RE(3 * stride) - RE(2 * stride);
        const float even1_r = RE(0) + cos1 * a_r + cos2 * b_r, even1_i = IM(0) + cos1 * a_i + cos2 * b_i;
        const float even2_r = RE(0) + cos2 * a_r + cos1 * b_r, even2_i = IM(0) + cos2 * a_i + cos1 * b_i;
        const float odd1_r = sin1 * c_r + sin2 * d_r, odd1_i = sin1 * c_i + sin2 * d_i;
        const float odd2_r = sin2 * c_r - sin1 * d_r, odd2_i = sin2 * c_i - sin1 * d_i;
        RE(0) += a_r + b_r, IM(0) += a_i + b_i;
        STORE_TWIDDLED(1, even1_r + odd1_r, even1_i + odd1_i);
        STORE_TWIDDLED(2, even2_r + odd2_r, even2_i + odd2_i);
        STORE_TWIDDLED(3, even2_r - odd2_r, even2_i - odd2_i);
        STORE_TWIDDLED(4, even1_r - odd1_r, even1_i - odd1_i);
    }
}

/* 25 = 5 x 5. The forward pass starts with stride 5, and leaves bin 5a + b at row 5b + a. The inverse pass
 * starts with stride 1, which restores the natural order. */
PACE_INLINED void apply_radix_25(float *re, float *im, int first_stride, int second_stride,
                                 const pace_lowpass *filter) {
    for (int group = 0; group < SAMPLES / 25; group++, re += 25 * LANES, im += 25 * LANES) {
        apply_butterfly_5(re, im, first_stride, NULL);
        for (int k = 1; k < 5; k++) {
            complex_t twiddles[5];
            memcpy(twiddles, filter->twiddles[k], sizeof twiddles);
            apply_butterfly_5(re + k * second_stride * LANES, im + k * second_stride * LANES, first_stride,
                              twiddles);
        }
        for (int k = 0; k < 5; k++)
            apply_butterfly_5(re + k * first_stride * LANES, im + k * first_stride * LANES, second_stride,
                              NULL);
    }
}

PACE_VECTORISED static void apply_forward_radix_25(pace_lowpass *filter) {
    apply_radix_25(filter->rows, filter->rows + PAIRS, 5, 1, filter);
}

PACE_VECTORISED static void apply_inverse_radix_25(pace_lowpass *filter) {
    apply_radix_25(filter->rows + PAIRS, filter->rows, 1, 5, filter);
}

PACE_VECTORISED static void apply_gains(pace_lowpass *filter) {
    float *re = filter->rows, *im = filter->rows + PAIRS;
    for (int k = 0; k <= SAMPLES / 2; k++) {
        const ptrdiff_t low = filter->pairs[k].low, high = filter->pairs[k].high;
        const float direct = filter->pairs[k].direct;
        const float c = filter->pairs[k].cross.re, s = filter->pairs[k].cross.im;
#pragma omp simd
        for (int j = 0; j < PAIRS; j++) {
            const float low_r = RE(low), low_i = IM(low), high_r = RE(high), high_i = IM(high);
            RE(high) = direct * high_r + c * low_r + s * low_i;
            IM(high) = direct * high_i + c * low_i - s * low_r;
            RE(low) = direct * low_r + c * high_r - s * high_i;
            IM(low) = direct * low_i + c * high_i + s * high_r;
        }
    }
}

PACE_VECTORISED void pace_lowpass_apply(pace_lowpass *filter, const float *block, float *filtered) {
    float *re = filter->rows, *im = filter->rows + PAIRS;
    for (int i = 0; i < SAMPLES; i++)
        memcpy(re + filter->sample_rows[i] * LANES, block + i * LANES, ROW_BYTES);
    apply_radix_3(re, im);
    apply_radix_4(re, im);
    apply_forward_radix_25(filter);
    apply_gains(filter);
    apply_inverse_radix_25(filter);
    apply_radix_4(im, re);
    apply_radix_3(im, re);
    for (int i = 0; i < SAMPLES; i++)
        memcpy(filtered + i * LANES, re + filter->sample_rows[i] * LANES, ROW_BYTES);
}

static double compute_gain(double frequency_hz, double cutoff_hz, int gaussian) {
    const double ratio = frequency_hz / cutoff_hz;
    return gaussian ? exp2(-0.5 * ratio * ratio) : ratio <= 1;
}

static int32_t get_bin_row(int bin) { return bin % 3 * 100 + bin % 4 * 25 + bin % 5 * 5 + bin % 25 / 5; }

static void plan_permutation(pace_lowpass *filter, int mirrored) {
    for (int row = 0; row < SAMPLES; row++) {
        const int n = (row / 100 * 100 + row / 25 % 4 * 75 + row % 25 * 12) % SAMPLES;
        filter->sample_rows[!mirrored ? n : n < SAMPLES / 2 ? 2 * n : 2 * (SAMPLES - n) - 1] = row;
    }
    for (int a = 0; a < 5; a++)
        for (int b = 0; b < 5; b++)
            filter->twiddles[a][b] =
                (complex_t){(float)cos(2 * PI * a * b / 25), (float)-sin(2 * PI * a * b / 25)};
}

/* Gains under 1e-14 are below float precision, and would fill the rows with slow subnormal numbers. */
static float flush_to_zero(double value) { return fabs(value) < 1e-14 ? 0 : (float)value; }

static void plan_gains(pace_lowpass *filter, double cutoff_hz, int gaussian, int mirrored) {
    const double bin_hz = (double)RATE_HZ / (mirrored ? 2 * SAMPLES : SAMPLES);
    for (int k = 0; k <= SAMPLES / 2; k++) {
        /* With mirroring, bins k and SAMPLES - k together hold the cosine terms of those two indices. */
        const double low = compute_gain(k * bin_hz, cutoff_hz, gaussian) / SAMPLES;
        const double high =
            mirrored && k ? compute_gain((SAMPLES - k) * bin_hz, cutoff_hz, gaussian) / SAMPLES : low;
        const double cross = (low - high) / 2, angle = PI * k / SAMPLES;
        filter->pairs[k] = (bin_pair){get_bin_row(k),
                                      get_bin_row((SAMPLES - k) % SAMPLES),
                                      flush_to_zero((low + high) / 2),
                                      {flush_to_zero(cross * cos(angle)), flush_to_zero(cross * sin(angle))}};
    }
    double power = 0;
    for (int k = 0; k < SAMPLES; k++)
        power +=
            pow(compute_gain(k * (0.5 * RATE_HZ / SAMPLES), cutoff_hz, gaussian) * sin(PI * k / SAMPLES), 2);
    filter->slope_noise_std = sqrt(power / SAMPLES);
}

pace_lowpass *pace_lowpass_create(double cutoff_hz, int32_t gaussian, int32_t mirrored) {
    pace_lowpass *filter = cutoff_hz > 0 ? aligned_alloc(ROW_BYTES, sizeof *filter) : NULL;
    if (!filter) return NULL;
    plan_permutation(filter, mirrored);
    plan_gains(filter, cutoff_hz, gaussian, mirrored);
    return filter;
}

void pace_lowpass_destroy(pace_lowpass *filter) { free(filter); }

double pace_lowpass_slope_noise(const pace_lowpass *filter) { return filter->slope_noise_std; }
