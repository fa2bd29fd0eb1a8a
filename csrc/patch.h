/* Lucas-Kanade tracking of a small patch: translation only, invariant to gain and offset. */
#ifndef PACE_PATCH_H
#define PACE_PATCH_H

#include "warp.h"

#define PACE_PATCH_WIDTH 32
#define PACE_PATCH_HEIGHT 24
#define PACE_PATCH_PIXELS 768

typedef struct {
    double transform[6]; /* as in warp.h; tracking updates its last column */
    /* Set by pace_patch_track: */
    float residual;    /* the fraction of the patch's variance that the template does not explain */
    float mask_motion; /* the apparent motion inside the mask, in patch pixels */
    /* Private. Each set of weights sums to 1: outside the mask, and inside it. */
    float weights[PACE_PATCH_PIXELS], mask_weights[PACE_PATCH_PIXELS];
    float template_levels[PACE_PATCH_PIXELS], gradient_x[PACE_PATCH_PIXELS], gradient_y[PACE_PATCH_PIXELS];
    float template_variance, mask_gradient_energy, inverse_hessian[3]; /* xx, xy, yy */
} pace_patch;

/* Excludes a central ellipse with these radii, in patch pixels, from tracking. It masks an eye opening.
 * Both are 0 for no mask. */
void pace_patch_init(pace_patch *patch, float mask_radius_x, float mask_radius_y);

/* Samples the template from `image` at `transform`. */
void pace_patch_set_template(pace_patch *patch, const pace_image *image, const double *transform);

/* Translates the patch to the template's position in `image`. Returns 1 on convergence, else 0. */
int pace_patch_track(pace_patch *patch, const pace_image *image);

#endif
