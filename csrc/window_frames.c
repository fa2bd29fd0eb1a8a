#include "internal/window_frames.h"

#include <math.h>
#include <stdlib.h>

/* Within these limits, a range and its reciprocal are both finite. */
static const double MAX_MAGNITUDE = 1e150, MIN_RANGE = 1e-150;
/* The slowest camera gives a new image every 0.1 s, so features constant for longer are noiseless. */
static const double MAX_DUPLICATE_S = 0.11;
/* Differences over 3 standard deviations are saccades; the median absolute difference is 0.6745 of one. */
static const float MAX_INLIER_MEDIANS = 3 / 0.6745f;

int pace_frames_allocate(pace_frames *frames, int32_t columns, int32_t capacity) {
    const int32_t block_count = (columns + LANES - 1) / LANES;
    *frames = (pace_frames){
        .columns = columns,
        .block_count = block_count,
        .capacity = capacity,
        .rows = calloc(capacity, sizeof(int32_t)),
        .times_s = calloc(capacity, sizeof(double)),
        .values = calloc((size_t)block_count * capacity * LANES, sizeof(float)),
        .minimum = calloc(columns, sizeof(double)),
        .range = calloc(columns, sizeof(double)),
        .noise_std = calloc(block_count * LANES, sizeof(float)),
        .scratch = calloc(capacity, sizeof(float)),
        .is_duplicate = calloc(capacity, 1),
    };
    return frames->rows && frames->times_s && frames->values && frames->minimum && frames->range &&
           frames->noise_std && frames->scratch && frames->is_duplicate;
}

void pace_frames_free(pace_frames *frames) {
    free(frames->rows), free(frames->times_s), free(frames->values), free(frames->minimum);
    free(frames->range), free(frames->noise_std), free(frames->scratch), free(frames->is_duplicate);
}

static void normalise_column(pace_frames *frames, const double *values, int32_t column) {
    const size_t columns = frames->columns;
    double minimum = INFINITY, maximum = -INFINITY;
    for (int32_t i = 0; i < frames->count; i++) {
        const double value = values[frames->rows[i] * columns + column];
        minimum = value < minimum ? value : minimum;
        maximum = value > maximum ? value : maximum;
    }
    frames->minimum[column] = minimum;
    frames->range[column] = maximum - minimum > MIN_RANGE ? maximum - minimum : 0;
    const double scale = frames->range[column] > 0 ? 1 / frames->range[column] : 0;
    float *normalised = pace_frames_get_column(frames, column);
    for (int32_t i = 0; i < frames->count; i++)
        normalised[i * LANES] = (float)((values[frames->rows[i] * columns + column] - minimum) * scale);
}

void pace_frames_gather(pace_frames *frames, const double *times_s, const double *values, int32_t count,
                        double end_s, double max_gap_s) {
    int32_t valid_count = 0, interval_count = 0;
    double covered_s = 0;
    for (int32_t row = 0; row < count; row++) {
        const double t = times_s[row] - end_s;
        int is_valid = t <= 0 && t >= -(double)SAMPLES / RATE_HZ;
        for (int32_t j = 0; j < frames->columns; j++)
            is_valid &= fabs(values[(size_t)row * frames->columns + j]) < MAX_MAGNITUDE;
        if (!is_valid) continue;
        if (valid_count && t - frames->times_s[valid_count - 1] <= max_gap_s)
            covered_s += t - frames->times_s[valid_count - 1], interval_count++;
        frames->rows[valid_count] = row;
        frames->times_s[valid_count++] = t;
    }
    frames->count = valid_count;
    frames->interval_s = interval_count ? covered_s / interval_count : 0;
    for (int32_t j = 0; j < frames->columns; j++) normalise_column(frames, values, j);
}

/* Quickselect: returns the order statistic `rank`. The partition is branchless, as noise is unpredictable. */
static float select_rank(float *values, int32_t count, int32_t rank) {
    for (;;) {
        const float pivot = values[count / 2];
        int32_t less_count = 0, equal_count = 0;
        for (int32_t i = 0; i < count; i++) {
            const float value = values[i];
            values[i] = values[less_count], values[less_count] = value;
            less_count += value < pivot, equal_count += value == pivot;
        }
        if (rank < less_count) {
            count = less_count;
            continue;
        }
        if (rank < less_count + equal_count) return pivot;
        int32_t greater_count = 0;
        for (int32_t i = less_count; i < count; i++) {
            const float value = values[i];
            values[greater_count] = value;
            greater_count += value > pivot;
        }
        rank -= less_count + equal_count, count = greater_count;
    }
}

static int are_frames_equal(const pace_frames *frames, int32_t a, int32_t b) {
    for (int32_t j = 0; j < frames->columns; j++) {
        const float *column = pace_frames_get_column(frames, j);
        if (column[a * LANES] != column[b * LANES]) return 0;
    }
    return 1;
}

static void mark_duplicates(pace_frames *frames) {
    for (int32_t first = 0, stop; first < frames->count; first = stop) {
        for (stop = first + 1; stop < frames->count && are_frames_equal(frames, first, stop);) stop++;
        const double duration_s = frames->times_s[stop - 1] - frames->times_s[first] + frames->interval_s;
        for (int32_t i = first; i < stop; i++)
            frames->is_duplicate[i] = i > first && duration_s < MAX_DUPLICATE_S;
    }
}

void pace_frames_estimate_noise(pace_frames *frames) {
    mark_duplicates(frames);
    for (int32_t j = 0; j < frames->columns; j++) {
        const float *column = pace_frames_get_column(frames, j);
        int32_t difference_count = 0, inlier_count = 0;
        for (int32_t i = 1; i < frames->count; i++) {
            frames->scratch[difference_count] = fabsf(column[i * LANES] - column[(i - 1) * LANES]);
            difference_count += !frames->is_duplicate[i];
        }
        const float median =
            difference_count ? select_rank(frames->scratch, difference_count, (difference_count - 1) / 2) : 0;
        const float threshold = MAX_INLIER_MEDIANS * median;
        float sum_of_squares = 0;
        for (int32_t i = 1; i < frames->count; i++) {
            const float difference = fabsf(column[i * LANES] - column[(i - 1) * LANES]);
            const int is_inlier = !frames->is_duplicate[i] & (difference <= threshold);
            sum_of_squares += is_inlier ? difference * difference : 0, inlier_count += is_inlier;
        }
        /* A difference has twice one frame's variance. Duplicates add no independent sample, so the variance
         * is scaled by the ratio of all differences to distinct ones. */
        frames->noise_std[j] =
            inlier_count ? sqrtf(sum_of_squares / (2 * inlier_count) * (frames->count - 1) / difference_count)
                         : 0;
    }
}
