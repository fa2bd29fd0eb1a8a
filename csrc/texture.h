/* Illumination-invariant texture descriptors of an eye crop. */
#ifndef PACE_TEXTURE_H
#define PACE_TEXTURE_H

#define PACE_CROP_WIDTH 64
#define PACE_CROP_HEIGHT 48
#define PACE_HISTOGRAM_SIZE 768 /* shape (8 directions, 8 rows, 12 columns) */
#define PACE_CONTRAST_SIZE 384  /* shape (16, 24) */
#define PACE_THUMBNAIL_SIZE 64  /* shape (8, 8) */

/* `crop` has shape (48, 64), in grey levels from 0 to 255. From the logarithm of its central 32 rows and 48
 * columns, writes locally normalised histograms of signed gradient directions, and a difference of Gaussians.
 * From the whole crop, writes a thumbnail with a mean of 0.
 * Each has a Euclidean norm of about 1. */
void pace_texture_compute_descriptors(const float *crop, float *histograms, float *contrasts,
                                      float *thumbnail);

#endif
