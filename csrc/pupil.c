#include "pupil.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "internal/vector.h"

#define TAU 6.283185307179586
#define RAY_COUNT 48
#define RAY_LENGTH 40               /* samples on a ray, which extends to twice the radius */
#define SAMPLES_PER_RADIUS 20       /* also the index of the sample on the current ellipse */
#define IRIS_SAMPLE 28              /* beyond the boundary's blur, but usually short of the lids */
#define EDGE_HALF_WIDTH 5           /* samples from an edge to the plateau on either side */
#define PASS_COUNT 3                /* the ellipse and the grey levels are estimated alternately */
#define MIN_EDGES 12                /* a quarter of the boundary */
#define MIN_CONTRAST 0.5            /* grey levels; less is quantisation noise, even after smoothing */
#define MAX_OVERSHOOT 0.7           /* contrasts above the iris level; more is glint, lid or sclera */
#define MIN_TOLERANCE 0.02          /* radii: a smaller residual is always an inlier */
#define MAX_TOLERANCE 0.15          /* radii: a larger residual is always an outlier */
#define TOLERANCE_PER_ROUGHNESS 3.0 /* roughness is the edges' median second difference */
#define CIRCLE_PENALTY 45.0         /* at MAX_TOLERANCE, the prior for a circle weighs as one edge */
#define TERM_COUNT 5

typedef struct {
    const float *pixels;
    int32_t width, height;
} image;

typedef struct {
    double x, y;
} point;

typedef float ray_profiles[RAY_COUNT][RAY_LENGTH];
typedef double edge_terms[TERM_COUNT + 1][RAY_COUNT]; /* a conic's terms, then its left side, by edge */

/* Samples `ray` bilinearly from `origin` in increments of `step`. The loops are separate so that the first
 * and the last are vectorised. */
PACE_VECTORISED
static void sample_ray(const image *source, point origin, point step, float *ray) {
    const float max_x = (float)(source->width - 1), max_y = (float)(source->height - 1);
    const int32_t width = source->width, last_column = width - 2, last_row = source->height - 2;
    int32_t columns[RAY_LENGTH], rows[RAY_LENGTH];
    float x_fractions[RAY_LENGTH], y_fractions[RAY_LENGTH], corners[4][RAY_LENGTH];
    for (int i = 0; i < RAY_LENGTH; i++) {
        const float x = clamp((float)origin.x + (float)step.x * (float)i, max_x);
        const float y = clamp((float)origin.y + (float)step.y * (float)i, max_y);
        columns[i] = (int32_t)x < last_column ? (int32_t)x : last_column;
        rows[i] = (int32_t)y < last_row ? (int32_t)y : last_row;
        x_fractions[i] = x - (float)columns[i], y_fractions[i] = y - (float)rows[i];
    }
    for (int i = 0; i < RAY_LENGTH; i++) {
        const float *top = source->pixels + (int64_t)rows[i] * width + columns[i], *bottom = top + width;
        corners[0][i] = top[0], corners[1][i] = top[1], corners[2][i] = bottom[0], corners[3][i] = bottom[1];
    }
    for (int i = 0; i < RAY_LENGTH; i++) {
        const float upper = corners[0][i] + x_fractions[i] * (corners[1][i] - corners[0][i]);
        const float lower = corners[2][i] + x_fractions[i] * (corners[3][i] - corners[2][i]);
        ray[i] = upper + y_fractions[i] * (lower - upper);
    }
}

/* Returns the order statistic `rank`: the largest value with at most `rank` smaller ones. Counting has no
 * branches, so it is faster than sorting. */
PACE_VECTORISED
static float select_rank(const float *values, int count, int rank) {
    float result = -INFINITY;
    for (int i = 0; i < count; i++) {
        int smaller_count = 0;
        for (int j = 0; j < count; j++) smaller_count += values[j] < values[i];
        result = smaller_count <= rank && values[i] > result ? values[i] : result;
    }
    return result;
}

/* Returns the order statistic `rank` of all rays' grey levels at index `sample`. */
static float select_ring_level(ray_profiles rays, int sample, int rank) {
    float ring[RAY_COUNT];
    for (int i = 0; i < RAY_COUNT; i++) ring[i] = rays[i][sample];
    return select_rank(ring, RAY_COUNT, rank);
}

/* Returns the fractional index of the rising crossing of `level` nearest to `start`, or -1 if there is none
 * within `max_offset` samples. */
static double find_crossing(const float *ray, double level, int start, int max_offset) {
    for (int attempt = 0; attempt <= 2 * max_offset; attempt++) {
        int i = start + (attempt % 2 ? -(attempt + 1) / 2 : attempt / 2);
        if (i >= EDGE_HALF_WIDTH && i + 1 + EDGE_HALF_WIDTH < RAY_LENGTH && ray[i] <= level &&
            ray[i + 1] > level)
            return i + (level - ray[i]) / (ray[i + 1] - ray[i]);
    }
    return -1;
}

/* Returns the distance in radii to the pupil-iris edge on one ray; negative if it is occluded. The edge is
 * at the midpoint of the levels on its two sides, so that uneven illumination does not bias it. */
static double find_edge(const float *ray, double pupil_level, double iris_level) {
    double contrast = iris_level - pupil_level;
    double coarse = find_crossing(ray, pupil_level + 0.4 * contrast, SAMPLES_PER_RADIUS, SAMPLES_PER_RADIUS);
    if (coarse < 0) return -1;
    int index = (int)coarse;
    for (int i = index - EDGE_HALF_WIDTH; i <= index + 1 + EDGE_HALF_WIDTH; i++)
        if (ray[i] > iris_level + MAX_OVERSHOOT * contrast) return -1;
    double inside = ray[index - EDGE_HALF_WIDTH], outside = ray[index + 1 + EDGE_HALF_WIDTH];
    if (inside > pupil_level + 0.4 * contrast || outside - inside < 0.5 * contrast) return -1;
    return find_crossing(ray, (inside + outside) / 2, index, EDGE_HALF_WIDTH) / SAMPLES_PER_RADIUS;
}

/* A conic is the five c of x² + y² = c0 + c1 x + c2 y + c3 (x² - y²) + c4 2xy, in radii from the rays'
 * origin. It is linear in c, and a circle when c3 and c4 are 0. Stores the terms of edge `e` at `p`. */
static void set_terms(edge_terms terms, int e, point p) {
    terms[0][e] = 1, terms[1][e] = p.x, terms[2][e] = p.y, terms[3][e] = p.x * p.x - p.y * p.y;
    terms[4][e] = 2 * p.x * p.y, terms[TERM_COUNT][e] = p.x * p.x + p.y * p.y;
}

/* Returns the approximate distance from edge `e` to `conic`, as a fraction of its radius. */
static inline double compute_residual(const double conic[TERM_COUNT], edge_terms terms, int e) {
    double residual = terms[TERM_COUNT][e];
    for (int i = 0; i < TERM_COUNT; i++) residual -= conic[i] * terms[i][e];
    double squared_radius = conic[0] + (conic[1] * conic[1] + conic[2] * conic[2]) / 4;
    return squared_radius > 0 ? fabs(residual) / (2 * squared_radius) : INFINITY;
}

/* Weighted least squares by Gauss-Jordan elimination. A ridge penalty on c3 and c4, which grows with
 * `tolerance`, shrinks the fit of noisy edges towards a circle. */
PACE_VECTORISED
static bool fit_conic(edge_terms terms, const double *weights, int count, double tolerance,
                      double conic[TERM_COUNT]) {
    double system[TERM_COUNT][TERM_COUNT + 1] = {{0}};
    system[3][3] = system[4][4] = CIRCLE_PENALTY * tolerance * tolerance;
    for (int i = 0; i < TERM_COUNT; i++)
        for (int j = i; j <= TERM_COUNT; j++) {
            double sum = system[i][j];
#pragma omp simd reduction(+ : sum)
            for (int e = 0; e < count; e++) sum += weights[e] * terms[i][e] * terms[j][e];
            system[i][j] = sum;
            if (j < TERM_COUNT) system[j][i] = sum;
        }
    for (int i = 0; i < TERM_COUNT; i++) {
        if (!(system[i][i] > 1e-9)) return false;
        for (int row = 0; row < TERM_COUNT; row++) {
            double factor = row == i ? 0 : system[row][i] / system[i][i];
            for (int j = i; j <= TERM_COUNT; j++) system[row][j] -= factor * system[i][j];
        }
    }
    for (int i = 0; i < TERM_COUNT; i++) conic[i] = system[i][TERM_COUNT] / system[i][i];
    return true;
}

/* Tukey's biweight: 1 on the conic, and 0 for a residual over `tolerance`. Returns the sum of the weights. */
PACE_VECTORISED
static double compute_tukey_weights(edge_terms terms, int count, const double conic[TERM_COUNT],
                                    double tolerance, double *weights) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int e = 0; e < count; e++) {
        double residual = compute_residual(conic, terms, e) / tolerance;
        total += weights[e] = residual < 1 ? (1 - residual * residual) * (1 - residual * residual) : 0;
    }
    return total;
}

/* Fits the conic with the largest consensus, and returns its number of inliers. A lid occludes one arc, so
 * each trial omits a different arc. The best trial is refined by iteratively reweighted least squares. */
static int fit_conic_robustly(edge_terms terms, int count, double tolerance, double conic[TERM_COUNT]) {
    double weights[RAY_COUNT], trial[TERM_COUNT], best_total = 0;
    for (int start = 0; start < count; start += 3) {
        for (int e = 0; e < count; e++) weights[e] = (e + count - start) % count < count * 3 / 5;
        if (!fit_conic(terms, weights, count, tolerance, trial)) continue;
        compute_tukey_weights(terms, count, trial, tolerance, weights);
        if (!fit_conic(terms, weights, count, tolerance, trial)) continue;
        double total = compute_tukey_weights(terms, count, trial, tolerance, weights);
        if (total > best_total) best_total = total, memcpy(conic, trial, sizeof trial);
    }
    if (best_total == 0) return 0;
    for (int iteration = 0; iteration < 3; iteration++) {
        compute_tukey_weights(terms, count, conic, tolerance, weights);
        if (!fit_conic(terms, weights, count, tolerance, conic)) return 0;
    }
    int inlier_count = 0;
    for (int e = 0; e < count; e++) inlier_count += compute_residual(conic, terms, e) < 0.7 * tolerance;
    return inlier_count;
}

/* Returns the inlier tolerance in radii, from the roughness of the edges' `distances`. A smooth boundary has
 * a small tolerance, so that the straight edge of a lid is rejected. */
static double estimate_tolerance(const double *distances, int count) {
    float second_differences[RAY_COUNT];
    for (int e = 2; e < count; e++)
        second_differences[e - 2] = (float)fabs(distances[e] - 2 * distances[e - 1] + distances[e - 2]);
    const float roughness = select_rank(second_differences, count - 2, count / 2);
    return fmin(MAX_TOLERANCE, MIN_TOLERANCE + TOLERANCE_PER_ROUGHNESS * roughness);
}

/* Sets the centre and axes of `pupil` from the conic `c`. Returns false unless it is a plausible ellipse. */
static bool convert_to_ellipse(const double c[TERM_COUNT], double radius, pace_pupil *pupil) {
    double anisotropy = hypot(c[3], c[4]), determinant = 1 - anisotropy * anisotropy;
    if (!(anisotropy < 0.9)) return false;
    double x = ((1 + c[3]) * c[1] + c[4] * c[2]) / (2 * determinant);
    double y = ((1 - c[3]) * c[2] + c[4] * c[1]) / (2 * determinant);
    double size = c[0] + (c[1] * x + c[2] * y) / 2;
    if (!(size > 0.1 && size < 10 && hypot(x, y) < 2)) return false;
    pupil->x += radius * x, pupil->y += radius * y;
    pupil->major = radius * sqrt(size / (1 - anisotropy));
    pupil->minor = radius * sqrt(size / (1 + anisotropy));
    return true;
}

static bool refine_ellipse(const image *source, const point *directions, pace_pupil *pupil) {
    double radius = sqrt(pupil->major * pupil->minor);
    ray_profiles rays;
    const double step = radius / SAMPLES_PER_RADIUS;
    for (int i = 0; i < RAY_COUNT; i++)
        sample_ray(source, (point){pupil->x, pupil->y},
                   (point){step * directions[i].x, step * directions[i].y}, rays[i]);
    pupil->pupil_level = select_ring_level(rays, SAMPLES_PER_RADIUS / 2, RAY_COUNT / 4);
    pupil->iris_level = select_ring_level(rays, IRIS_SAMPLE, RAY_COUNT * 2 / 5);
    if (!(pupil->iris_level - pupil->pupil_level >= MIN_CONTRAST)) return false;

    edge_terms terms;
    double distances[RAY_COUNT];
    int count = 0, dark_interior_count = 0, dark_exterior_count = 0;
    const int interior_length = SAMPLES_PER_RADIUS * 3 / 4;
    for (int i = 0; i < RAY_COUNT; i++) {
        double distance = find_edge(rays[i], pupil->pupil_level, pupil->iris_level);
        distances[count] = distance;
        if (distance > 0)
            set_terms(terms, count++, (point){distance * directions[i].x, distance * directions[i].y});
        dark_exterior_count += rays[i][IRIS_SAMPLE] < (pupil->pupil_level + pupil->iris_level) / 2;
        for (int sample = 0; sample < interior_length; sample++)
            dark_interior_count +=
                fabs(rays[i][sample] - pupil->pupil_level) < 0.3 * (pupil->iris_level - pupil->pupil_level);
    }
    if (count < MIN_EDGES) return false;
    double conic[TERM_COUNT];
    pupil->support =
        (double)fit_conic_robustly(terms, count, estimate_tolerance(distances, count), conic) / RAY_COUNT;
    pupil->dark_exterior = (double)dark_exterior_count / RAY_COUNT;
    pupil->dark_interior = (double)dark_interior_count / (RAY_COUNT * interior_length);
    return pupil->support > 0 && convert_to_ellipse(conic, radius, pupil);
}

int32_t pace_pupil_fit(const float *pixels, int32_t width, int32_t height, double x, double y, double radius,
                       pace_pupil *pupil) {
    if (!pixels || !pupil || width < 2 || height < 2) return 0;
    if (!(x >= 0 && x < width && y >= 0 && y < height && radius >= 1 && radius <= width)) return 0;
    image source = {pixels, width, height};
    point directions[RAY_COUNT];
    for (int i = 0; i < RAY_COUNT; i++)
        directions[i] = (point){cos(TAU * i / RAY_COUNT), sin(TAU * i / RAY_COUNT)};
    *pupil = (pace_pupil){.x = x, .y = y, .major = radius, .minor = radius};
    for (int pass = 0; pass < PASS_COUNT; pass++)
        if (!refine_ellipse(&source, directions, pupil)) return 0;
    return 1;
}
