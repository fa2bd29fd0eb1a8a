#ifndef PACE_PUPIL_H
#define PACE_PUPIL_H

#include <stdint.h>

/* An ellipse in pixels, with (0, 0) at the centre of the top left pixel, and measures of its fit. */
typedef struct {
    double x;
    double y;
    double major;         /* the semi-major axis */
    double minor;         /* the semi-minor axis */
    double support;       /* the fraction of rays with an inlier edge */
    double pupil_level;   /* the grey level inside */
    double iris_level;    /* the grey level just outside */
    double dark_interior; /* the fraction of the interior that is near `pupil_level` */
    double dark_exterior; /* the fraction of rays that are still dark outside the ellipse */
} pace_pupil;

/* Fits an ellipse to the boundary of the dark disc near (x, y), whose radius is within about a third of
 * `radius`. `pixels` is [height][width] smoothed grey levels. Lids, lashes and glints may occlude part of the
 * boundary. Returns 1 and fills `pupil`, or 0 if there is no such disc or an argument is out of range. */
int32_t pace_pupil_fit(const float *pixels, int32_t width, int32_t height, double x, double y, double radius,
                       pace_pupil *pupil);

#endif
