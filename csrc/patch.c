#include "patch.h"

#include <math.h>
#include <string.h>

#include "internal/vector.h"

enum { WIDTH = PACE_PATCH_WIDTH, HEIGHT = PACE_PATCH_HEIGHT, PIXELS = PACE_PATCH_PIXELS, MAX_ITERATIONS = 6 };

static const float TOLERANCE_PX = 0.04f; /* a smaller step is noise */
static const float MIN_GAIN = 0.5f;      /* below this contrast ratio the patch shows other content */
static const float EPSILON = 1e-6f;

static inline float weighted_dot(const float *weights, const float *a, const float *b) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < PIXELS; i++)
        sum += weights[i] * a[i] * b[i];
    return sum;
}

/* Subtracts from `values` their weighted mean and their least-squares multiple of the template. Returns that
 * multiple, the gain. */
static inline float remove_illumination(const pace_patch *patch, float *values) {
    float mean = 0;
#pragma omp simd reduction(+ : mean)
    for (int i = 0; i < PIXELS; i++)
        mean += patch->weights[i] * values[i];
    const float gain =
        weighted_dot(patch->weights, values, patch->template_levels) / patch->template_variance;
    for (int i = 0; i < PIXELS; i++)
        values[i] -= mean + gain * patch->template_levels[i];
    return gain;
}

void pace_patch_init(pace_patch *patch, float mask_radius_x, float mask_radius_y) {
    memset(patch, 0, sizeof *patch);
    float outside_count = 0, inside_count = EPSILON;
    for (int y = 1; y < HEIGHT - 1; y++)
        for (int x = 1; x < WIDTH - 1; x++) {
            const float radius = hypotf(((float)x - (WIDTH - 1) / 2.0f) / (mask_radius_x + EPSILON),
                                        ((float)y - (HEIGHT - 1) / 2.0f) / (mask_radius_y + EPSILON));
            outside_count += patch->weights[y * WIDTH + x] = radius >= 1;
            inside_count += patch->mask_weights[y * WIDTH + x] = radius < 1;
        }
    for (int i = 0; i < PIXELS; i++)
        patch->weights[i] /= outside_count + EPSILON, patch->mask_weights[i] /= inside_count;
}

PACE_VECTORISED
void pace_patch_set_template(pace_patch *patch, const pace_image *image, const double *transform) {
    float levels[PIXELS];
    memcpy(patch->transform, transform, sizeof patch->transform);
    pace_warp_grey(image, transform, WIDTH, HEIGHT, levels);
    memset(patch->template_levels, 0, sizeof patch->template_levels);
    patch->template_variance = 1; /* with a zero template, only the mean is removed */
    remove_illumination(patch, levels);
    memcpy(patch->template_levels, levels, sizeof levels);
    patch->template_variance = weighted_dot(patch->weights, levels, levels) + EPSILON;

    float *gradient_x = patch->gradient_x, *gradient_y = patch->gradient_y;
    for (int i = WIDTH; i < PIXELS - WIDTH; i++) {
        gradient_x[i] = (levels[i + 1] - levels[i - 1]) / 2;
        gradient_y[i] = (levels[i + WIDTH] - levels[i - WIDTH]) / 2;
    }
    for (int i = 0; i < WIDTH; i++)
        gradient_x[i] = gradient_y[i] = gradient_x[PIXELS - 1 - i] = gradient_y[PIXELS - 1 - i] = 0;
    const float mask_xx = weighted_dot(patch->mask_weights, gradient_x, gradient_x);
    const float mask_yy = weighted_dot(patch->mask_weights, gradient_y, gradient_y);
    patch->mask_gradient_energy = (mask_xx + mask_yy) / 2 + EPSILON;
    remove_illumination(patch, gradient_x);
    remove_illumination(patch, gradient_y);
    const float xx = weighted_dot(patch->weights, gradient_x, gradient_x) + EPSILON;
    const float yy = weighted_dot(patch->weights, gradient_y, gradient_y) + EPSILON;
    const float xy = weighted_dot(patch->weights, gradient_x, gradient_y), determinant = xx * yy - xy * xy;
    patch->inverse_hessian[0] = yy / determinant, patch->inverse_hessian[1] = -xy / determinant;
    patch->inverse_hessian[2] = xx / determinant;
}

PACE_VECTORISED
int pace_patch_track(pace_patch *patch, const pace_image *image) {
    float residuals[PIXELS];
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        pace_warp_grey(image, patch->transform, WIDTH, HEIGHT, residuals);
        const float gain = remove_illumination(patch, residuals);
        if (!(gain > MIN_GAIN))
            return 0;
        const float x = weighted_dot(patch->weights, residuals, patch->gradient_x);
        const float y = weighted_dot(patch->weights, residuals, patch->gradient_y);
        const float dx = -(patch->inverse_hessian[0] * x + patch->inverse_hessian[1] * y) / gain;
        const float dy = -(patch->inverse_hessian[1] * x + patch->inverse_hessian[2] * y) / gain;
        patch->transform[2] += patch->transform[0] * dx + patch->transform[1] * dy;
        patch->transform[5] += patch->transform[3] * dx + patch->transform[4] * dy;
        if (dx * dx + dy * dy < TOLERANCE_PX * TOLERANCE_PX) {
            const float outside_error = weighted_dot(patch->weights, residuals, residuals);
            const float inside_error = weighted_dot(patch->mask_weights, residuals, residuals);
            patch->residual = outside_error / (outside_error + gain * gain * patch->template_variance);
            patch->mask_motion =
                sqrtf(fmaxf(inside_error - outside_error, 0) / patch->mask_gradient_energy) / gain;
            return 1;
        }
    }
    return 0;
}
