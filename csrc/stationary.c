#include "stationary.h"

#include <math.h>
#include <stdlib.h>

#include "internal/refine.h"
#include "internal/vector.h"
#include "lowpass.h"

_Static_assert(2 * PACE_STATIONARY_MAX_PERIODS >= SAMPLES, "every other sample may start a run");

struct pace_stationary {
    _Alignas(LANES * sizeof(float)) float block[SAMPLES * LANES];
    float slopes[SAMPLES]; /* the maximum over features above their noise floor, in ranges per sample */
    uint8_t covered[SAMPLES];
    pace_span runs[PACE_STATIONARY_MAX_PERIODS];
    pace_stationary_settings settings;
    pace_frames frames;
    pace_lowpass *filter;
    double *workspace;
    pace_span *spans;
};

pace_stationary *pace_stationary_create(int32_t columns, int32_t max_frames,
                                        const pace_stationary_settings *settings) {
    if (columns < 1 || columns > PACE_STATIONARY_MAX_COLUMNS) return NULL;
    if (max_frames < 1 || max_frames > PACE_STATIONARY_MAX_FRAMES) return NULL;
    pace_stationary *search = aligned_alloc(_Alignof(pace_stationary), sizeof *search);
    if (!search) return NULL;
    const int allocated = pace_frames_allocate(&search->frames, columns, max_frames);
    search->settings = *settings;
    search->filter = pace_lowpass_create(settings->cutoff_hz, settings->gaussian, settings->mirrored);
    search->workspace = calloc(pace_refine_get_workspace_length(&search->frames), sizeof(double));
    search->spans = calloc(max_frames, sizeof(pace_span));
    if (allocated && search->filter && search->workspace && search->spans) return search;
    pace_stationary_destroy(search);
    return NULL;
}

void pace_stationary_destroy(pace_stationary *search) {
    if (!search) return;
    pace_frames_free(&search->frames);
    pace_lowpass_destroy(search->filter);
    free(search->workspace), free(search->spans), free(search);
}

/* Equation 1 holds at a sample for every epsilon above its slope, so one pass serves all epsilons. */
PACE_VECTORISED static void accumulate_max_slopes(const float *block, const float *noise_std,
                                                  float floor_per_noise, float *slopes) {
    float floors[LANES];
    for (int j = 0; j < LANES; j++) floors[j] = floor_per_noise * noise_std[j];
    for (int i = 0; i < SAMPLES; i++) {
        const int before = i > 0 ? i - 1 : i, after = i < SAMPLES - 1 ? i + 1 : i;
        const float scale = after - before == 2 ? 0.5f : 1;
        float max_slope = slopes[i];
#pragma omp simd reduction(max : max_slope)
        for (int j = 0; j < LANES; j++) {
            const float slope = scale * fabsf(block[after * LANES + j] - block[before * LANES + j]);
            const float significant_slope = slope > floors[j] ? slope : 0;
            max_slope = significant_slope > max_slope ? significant_slope : max_slope;
        }
        slopes[i] = max_slope;
    }
}

static void compute_slopes(pace_stationary *search, double *filtered) {
    const pace_frames *frames = &search->frames;
    const double floor_per_noise = search->settings.noise_floor * pace_lowpass_slope_noise(search->filter) *
                                   sqrt(frames->interval_s * RATE_HZ);
    for (int i = 0; i < SAMPLES; i++) search->slopes[i] = 0;
    for (int32_t first = 0; first < frames->columns; first += LANES) {
        pace_resample(frames->times_s, pace_frames_get_column(frames, first), frames->count,
                      search->settings.max_gap_s, search->block, search->covered);
        pace_lowpass_apply(search->filter, search->block, search->block);
        accumulate_max_slopes(search->block, frames->noise_std + first, (float)floor_per_noise,
                              search->slopes);
        const int32_t lanes = frames->columns - first < LANES ? frames->columns - first : LANES;
        for (int i = 0; filtered && i < SAMPLES; i++)
            for (int32_t j = 0; j < lanes; j++)
                filtered[i * frames->columns + first + j] =
                    frames->minimum[first + j] + frames->range[first + j] * search->block[i * LANES + j];
    }
    for (int i = 0; i < SAMPLES; i++) search->slopes[i] = search->covered[i] ? search->slopes[i] : INFINITY;
}

static int exceeds_min_duration(const pace_stationary *search, int32_t samples) {
    return (double)samples / RATE_HZ > search->settings.min_duration_s;
}

/* Steps 3c and 3d: returns whether a run longer than `min_duration_s` ends in the last `recent_s`. */
static int has_recent_run(const pace_stationary *search, float epsilon) {
    for (int i = SAMPLES - 1, length = 0; i >= 0; i--) {
        length = search->slopes[i] < epsilon ? length + 1 : 0;
        if (-get_sample_time_s(i + length - 1) > search->settings.recent_s) return 0;
        if (length && exceeds_min_duration(search, length)) return 1;
    }
    return 0;
}

static int32_t find_runs(pace_stationary *search) {
    float epsilon = 0;
    for (int32_t step = 0; step < search->settings.epsilon_steps; step++) {
        epsilon = (float)((step + 1) * search->settings.epsilon_step);
        if (has_recent_run(search, epsilon)) break;
    }
    int32_t count = 0;
    for (int first = 0, stop = 0; stop <= SAMPLES; stop++) {
        if (stop < SAMPLES && search->slopes[stop] < epsilon) continue;
        if (stop > first) search->runs[count++] = (pace_span){first, stop};
        first = stop + 1;
    }
    return count;
}

static int32_t write_run_bounds(const pace_stationary *search, int32_t run_count, const double *times_s,
                                double end_s, double *bounds_s) {
    const pace_frames *frames = &search->frames;
    int32_t period_count = 0, frame = 0;
    for (int32_t i = 0; i < run_count; i++) {
        const pace_span run = search->runs[i];
        const double start = end_s + get_sample_time_s(run.first);
        const double end = end_s + get_sample_time_s(run.stop - 1);
        while (frame < frames->count && times_s[frames->rows[frame]] < start) frame++;
        const int contains_frame = frame < frames->count && times_s[frames->rows[frame]] <= end;
        if (!contains_frame || !exceeds_min_duration(search, run.stop - run.first)) continue;
        bounds_s[2 * period_count] = start, bounds_s[2 * period_count++ + 1] = end;
    }
    return period_count;
}

/* Bounds lie this far outside a period's frames, so that rounding neither drops nor adds a frame. */
static const double MARGIN_INTERVALS = 0.2;

static double compute_margin_s(const pace_frames *frames, double gap_s) {
    return MARGIN_INTERVALS * fmin(gap_s, frames->interval_s);
}

static int32_t write_span_bounds(const pace_stationary *search, int32_t span_count, const double *times_s,
                                 int32_t count, double end_s, double *bounds_s) {
    const pace_frames *frames = &search->frames;
    int32_t period_count = 0;
    for (int32_t i = 0; i < span_count && period_count < PACE_STATIONARY_MAX_PERIODS; i++) {
        int32_t first = frames->rows[search->spans[i].first], last = frames->rows[search->spans[i].stop - 1];
        /* A time bound cannot separate frames with equal timestamps, so those are excluded. */
        while (first < last && first > 0 && times_s[first] == times_s[first - 1]) first++;
        while (first < last && last + 1 < count && times_s[last] == times_s[last + 1]) last--;
        const double duration_s = times_s[last] - times_s[first];
        if (duration_s == 0 || !(duration_s + frames->interval_s > search->settings.min_duration_s)) continue;
        const double before_s = first > 0 ? compute_margin_s(frames, times_s[first] - times_s[first - 1]) : 0;
        const double after_s = last + 1 < count ? compute_margin_s(frames, times_s[last + 1] - times_s[last])
                                                : frames->interval_s;
        bounds_s[2 * period_count] = times_s[first] - before_s;
        bounds_s[2 * period_count++ + 1] = fmin(times_s[last] + after_s, end_s);
    }
    return period_count;
}

int32_t pace_stationary_find(pace_stationary *search, const double *times_s, const double *values,
                             int32_t count, double end_s, double *bounds_s, double *filtered) {
    const pace_stationary_settings *settings = &search->settings;
    pace_frames *frames = &search->frames;
    if (count > frames->capacity) return PACE_STATIONARY_TOO_MANY_FRAMES;
    int times_are_valid = isfinite(end_s);
    for (int32_t i = 0; i < count; i++)
        times_are_valid &= isfinite(times_s[i]) && (!i || times_s[i] >= times_s[i - 1]);
    if (!times_are_valid) return PACE_STATIONARY_BAD_TIMES;

    pace_frames_gather(frames, times_s, values, count, end_s, settings->max_gap_s);
    if (frames->count < 2) return 0;
    if (settings->noise_floor > 0 || settings->refine) pace_frames_estimate_noise(frames);
    compute_slopes(search, filtered);
    const int32_t run_count = find_runs(search);
    if (!settings->refine) return write_run_bounds(search, run_count, times_s, end_s, bounds_s);
    const int32_t span_count = pace_refine_runs(frames, search->runs, run_count, settings->max_gap_s,
                                                search->workspace, search->spans);
    return write_span_bounds(search, span_count, times_s, count, end_s, bounds_s);
}
