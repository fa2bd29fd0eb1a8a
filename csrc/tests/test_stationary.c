#include "stationary.h"

#include <math.h>

#include "check.h"
#include "internal/window.h"

static const pace_stationary_settings DEFAULT_SETTINGS = {3, 0.08, 0.5, 0.21, 0.001, 3, 10, 1, 1, 1};
static double bounds_s[2 * PACE_STATIONARY_MAX_PERIODS];

static double draw_uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (double)(state >> 11) / 9007199254740992.0;
}

static int draw_integer(int limit) { return (int)(draw_uniform() * limit); }

static double maybe_corrupt(double value, double probability) {
    static const double extremes[] = {NAN, INFINITY, -INFINITY, 1e308, -1e308, 1e149, 5e-324, 0, -1};
    return draw_uniform() < probability ? extremes[draw_integer(9)] : value;
}

static void test_find_splits_at_a_step_and_rejects_invalid_input(void) {
    double times_s[60], values[60];
    for (int i = 0; i < 60; i++) times_s[i] = i / 30.0, values[i] = i >= 40;
    pace_stationary *search = pace_stationary_create(1, 60, &DEFAULT_SETTINGS);
    CHECK(pace_stationary_find(search, times_s, values, 60, times_s[59], bounds_s, NULL) == 2);
    CHECK(bounds_s[0] == 0 && bounds_s[1] >= times_s[39] && bounds_s[1] < bounds_s[2]);
    CHECK(bounds_s[2] <= times_s[40] && bounds_s[3] == times_s[59]);

    CHECK(pace_stationary_find(search, times_s, values, 61, 2, bounds_s, NULL) ==
          PACE_STATIONARY_TOO_MANY_FRAMES);
    CHECK(pace_stationary_find(search, times_s, values, 60, NAN, bounds_s, NULL) ==
          PACE_STATIONARY_BAD_TIMES);
    times_s[30] = 0;
    CHECK(pace_stationary_find(search, times_s, values, 60, 2, bounds_s, NULL) == PACE_STATIONARY_BAD_TIMES);
    pace_stationary_destroy(search);
    CHECK(!pace_stationary_create(0, 60, &DEFAULT_SETTINGS));
    CHECK(!pace_stationary_create(1, PACE_STATIONARY_MAX_FRAMES + 1, &DEFAULT_SETTINGS));
}

static void test_find_omits_a_period_of_zero_duration(void) {
    double times_s[24], values[24]; /* at 10 fps; frames 11 and 12 have one timestamp and one value */
    for (int i = 0; i < 24; i++) times_s[i] = (i - (i > 11)) / 10.0, values[i] = (i > 10) + (i > 12);
    pace_stationary *search = pace_stationary_create(1, 24, &DEFAULT_SETTINGS);
    CHECK(pace_stationary_find(search, times_s, values, 24, times_s[23], bounds_s, NULL) == 2);
    CHECK(bounds_s[1] < times_s[11] && bounds_s[2] > times_s[12]);
    pace_stationary_destroy(search);
}

/* Returns the duration of the last period, where a ramp of `length` frames follows a gap, at 10 fps. */
static double measure_final_ramp_s(int length) {
    const int count = 20 + length;
    double times_s[24], values[24];
    for (int i = 0; i < count; i++) {
        times_s[i] = (i < 20 ? i : i + 3) / 10.0;
        values[i] = i < 5 ? 100 : i < 20 ? 0 : 3 * (i - 20);
    }
    pace_stationary *search = pace_stationary_create(1, count, &DEFAULT_SETTINGS);
    const int period_count =
        pace_stationary_find(search, times_s, values, count, times_s[count - 1], bounds_s, NULL);
    pace_stationary_destroy(search);
    CHECK(period_count > 0);
    return bounds_s[2 * period_count - 1] - bounds_s[2 * period_count - 2];
}

static void test_pursuit_needs_four_frames(void) {
    CHECK(measure_final_ramp_s(3) < 0.2);
    CHECK(measure_final_ramp_s(4) > 0.3);
}

/* The arrays have exactly the documented sizes, so that the sanitizer detects any overrun. */
static int run_fuzz_case(void) {
    const int columns = 1 + draw_integer(draw_integer(4) ? 4 : 40),
              count = 1 + draw_integer(draw_integer(8) ? 100 : 1500);
    const double corruption_rate = draw_integer(3) ? 0 : 0.1 * draw_uniform(),
                 noise = draw_integer(2) * draw_uniform(), step_rate = pow(draw_uniform(), 2);
    const pace_stationary_settings settings = {maybe_corrupt(50 * draw_uniform(), corruption_rate),
                                               maybe_corrupt(0.1 * pow(draw_uniform(), 4), corruption_rate),
                                               maybe_corrupt(0.5, corruption_rate),
                                               maybe_corrupt(0.21, corruption_rate),
                                               maybe_corrupt(0.01 * draw_uniform(), corruption_rate),
                                               maybe_corrupt(draw_integer(4), corruption_rate),
                                               draw_integer(12),
                                               draw_integer(2),
                                               draw_integer(2),
                                               draw_integer(2)};
    pace_stationary *search = pace_stationary_create(columns, count, &settings);
    if (!search) return 0;
    double *times_s = malloc(count * sizeof(double)), *values = malloc(count * columns * sizeof(double));
    double *filtered = malloc(SAMPLES * columns * sizeof(double)), t = draw_integer(2) * 1.8e9, level = 0;
    for (int i = 0; i < count; i++) {
        times_s[i] =
            maybe_corrupt(t += draw_integer(6) ? (draw_integer(50) ? 6 * draw_uniform() / count : 0.3) : 0,
                          corruption_rate / 50);
        if (draw_uniform() < step_rate) level = 10 * draw_uniform();
        for (int j = 0; j < columns; j++)
            values[i * columns + j] = maybe_corrupt(level + noise * draw_uniform(), corruption_rate);
    }
    const double end_s = t + draw_integer(2) * (draw_uniform() - 0.5);
    const int period_count = pace_stationary_find(search, times_s, values, count, end_s, bounds_s, filtered);
    CHECK(period_count == PACE_STATIONARY_BAD_TIMES ||
          (period_count >= 0 && period_count <= PACE_STATIONARY_MAX_PERIODS));
    for (int i = 0; i < period_count; i++) {
        CHECK(bounds_s[2 * i] <= bounds_s[2 * i + 1] && bounds_s[2 * i + 1] <= end_s);
        CHECK(i == 0 || bounds_s[2 * i - 1] < bounds_s[2 * i]);
    }
    free(times_s), free(values), free(filtered);
    pace_stationary_destroy(search);
    return period_count > 0;
}

int main(void) {
    test_find_splits_at_a_step_and_rejects_invalid_input();
    test_find_omits_a_period_of_zero_duration();
    test_pursuit_needs_four_frames();
    int nonempty_count = 0;
    for (int i = 0; i < 1500; i++) nonempty_count += run_fuzz_case();
    CHECK(nonempty_count > 500);
}
