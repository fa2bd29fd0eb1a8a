/* Change-point detection by binary segmentation. The low-pass filter spreads a saccade over about 200 ms,
 * which shortens the fixations beside it and hides small saccades, so the bounds come from the raw frames.
 * A model's gain is the reduction in squared error, in units of the noise variance, from fitting a step or a
 * line in place of the mean. It is significant above a chi-squared threshold. */
#include "internal/refine.h"

#include <math.h>

/* A fraction of the range. Without this floor, a noiseless signal would be split at every tremor. */
static const double MIN_NOISE_STD = 0.01;
/* The significance, as -log p, of a step within a run, between two runs, and at a span's end frame. */
static const double WITHIN_RUN_SIGNIFICANCE = 2.5, BETWEEN_RUNS_SIGNIFICANCE = 2.0;
static const double END_FRAME_SIGNIFICANCE = 1.5;
/* Longer pursuits are split, so that a period's mean stays near all of its frames. */
static const double MAX_PURSUIT_S = 0.4;

typedef struct {
    const pace_frames *frames;
    const pace_span *runs;
    int32_t run_count, feature_count, span_count;
    double *prefix_sums; /* [feature_count][count + 1]: of the non-constant features, in units of noise_std */
    double *gains;       /* [count] */
    pace_span *spans;
} refiner;

typedef struct {
    int32_t index;
    double gain;
} change_point;

static const double *get_prefix_sums(const refiner *self, int32_t feature) {
    return self->prefix_sums + (size_t)feature * (self->frames->count + 1);
}

/* Laurent and Massart's bound on a chi-squared variable, with one degree of freedom for each feature. */
static double compute_gain_threshold(const refiner *self, double significance) {
    return self->feature_count + 2 * sqrt(self->feature_count * significance) + 2 * significance;
}

/* Returns the step in `span` with the highest gain. `index`, the first frame after it, is in `candidates`. */
static change_point find_change_point(const refiner *self, pace_span span, pace_span candidates) {
    const double length = span.stop - span.first;
    double *restrict gains = self->gains;
    for (int32_t index = candidates.first; index < candidates.stop; index++) gains[index] = 0;
    for (int32_t j = 0; j < self->feature_count; j++) {
        const double *prefix_sums = get_prefix_sums(self, j);
        const double base = prefix_sums[span.first], mean = (prefix_sums[span.stop] - base) / length;
        for (int32_t index = candidates.first; index < candidates.stop; index++) {
            const double cusum = prefix_sums[index] - base - (index - span.first) * mean;
            gains[index] += cusum * cusum;
        }
    }
    change_point best = {candidates.first, 0};
    for (int32_t index = candidates.first; index < candidates.stop; index++) {
        const double gain = gains[index] * length / ((double)(index - span.first) * (span.stop - index));
        if (gain > best.gain) best = (change_point){index, gain};
    }
    return best;
}

static double compute_line_gain(const refiner *self, pace_span span) {
    const double length = span.stop - span.first;
    double gain = 0;
    for (int32_t j = 0; j < self->feature_count; j++) {
        const double *prefix_sums = get_prefix_sums(self, j);
        double moment = (prefix_sums[span.first] + prefix_sums[span.stop]) * (length - 1) / 2;
        for (int32_t i = span.first + 1; i < span.stop; i++) moment -= prefix_sums[i];
        gain += moment * moment;
    }
    return gain * 12 / (length * (length * length - 1));
}

static int is_stationary(const refiner *self, double t) {
    for (int32_t i = 0; i < self->run_count; i++)
        if (get_sample_time_s(self->runs[i].first - 1) < t && t < get_sample_time_s(self->runs[i].stop))
            return 1;
    return 0;
}

/* Removes an end frame that was captured in mid-saccade, and so belongs to neither fixation. */
static pace_span trim_outlier_ends(const refiner *self, pace_span span) {
    const double threshold = compute_gain_threshold(self, END_FRAME_SIGNIFICANCE);
    if (span.stop - span.first > 2 &&
        find_change_point(self, span, (pace_span){span.first + 1, span.first + 2}).gain > threshold)
        span.first++;
    if (span.stop - span.first > 2 &&
        find_change_point(self, span, (pace_span){span.stop - 1, span.stop}).gain > threshold)
        span.stop--;
    return span;
}

/* Splits `root` at its significant steps. The unused end of `spans` is the stack of pending spans. */
static void segment_span(refiner *self, pace_span root) {
    const double *times_s = self->frames->times_s;
    const double threshold = compute_gain_threshold(self, WITHIN_RUN_SIGNIFICANCE);
    pace_span *const bottom = self->spans + self->frames->count, *top = bottom;
    for (*--top = root; top < bottom;) {
        const pace_span span = *top++;
        if (span.stop - span.first < 2) continue;
        const change_point best = find_change_point(self, span, (pace_span){span.first + 1, span.stop});
        const double start_s = times_s[span.first], end_s = times_s[span.stop - 1];
        if (best.gain <= threshold) {
            self->spans[self->span_count++] = trim_outlier_ends(self, span);
        } else if (span.stop - span.first > 3 && end_s - start_s < MAX_PURSUIT_S &&
                   is_stationary(self, (start_s + end_s) / 2) && compute_line_gain(self, span) > best.gain) {
            self->spans[self->span_count++] = span;
        } else {
            *--top = (pace_span){best.index, span.stop};
            *--top = (pace_span){span.first, best.index};
        }
    }
}

static int32_t find_first_frame(const refiner *self, pace_span span, double t) {
    while (span.first < span.stop && self->frames->times_s[span.first] < t) span.first++;
    return span.first;
}

/* Splits gap-free frames at most once between consecutive runs, and then at each remaining step. */
static void refine_contiguous_frames(refiner *self, pace_span remaining) {
    const double threshold = compute_gain_threshold(self, BETWEEN_RUNS_SIGNIFICANCE);
    for (int32_t i = 1; i < self->run_count; i++) {
        const int32_t previous_run_stop =
            find_first_frame(self, remaining, get_sample_time_s(self->runs[i - 1].stop));
        const int32_t run_first = find_first_frame(self, (pace_span){previous_run_stop, remaining.stop},
                                                   get_sample_time_s(self->runs[i].first));
        if (previous_run_stop == remaining.first || run_first == remaining.stop) continue;
        const int32_t run_stop = find_first_frame(self, (pace_span){run_first + 1, remaining.stop},
                                                  get_sample_time_s(self->runs[i].stop));
        const change_point best = find_change_point(self, (pace_span){remaining.first, run_stop},
                                                    (pace_span){previous_run_stop, run_first + 1});
        if (best.gain <= threshold) continue;
        segment_span(self, (pace_span){remaining.first, best.index});
        remaining.first = best.index;
    }
    segment_span(self, remaining);
}

int32_t pace_refine_runs(const pace_frames *frames, const pace_span *runs, int32_t run_count,
                         double max_gap_s, double *workspace, pace_span *spans) {
    refiner self = {.frames = frames,
                    .runs = runs,
                    .run_count = run_count,
                    .gains = workspace,
                    .prefix_sums = workspace + frames->count,
                    .spans = spans};
    for (int32_t j = 0; j < frames->columns; j++) {
        if (frames->range[j] == 0) continue;
        const float *column = pace_frames_get_column(frames, j);
        const double scale = 1 / fmax(frames->noise_std[j], MIN_NOISE_STD);
        double *prefix_sums = self.prefix_sums + (size_t)self.feature_count++ * (frames->count + 1);
        double sum = prefix_sums[0] = 0;
        for (int32_t i = 0; i < frames->count; i++) prefix_sums[i + 1] = sum += column[i * LANES] * scale;
    }
    for (int32_t first = 0, stop = 1; stop <= frames->count; stop++) {
        if (stop < frames->count && frames->times_s[stop] - frames->times_s[stop - 1] <= max_gap_s) continue;
        refine_contiguous_frames(&self, (pace_span){first, stop});
        first = stop;
    }
    return self.span_count;
}
