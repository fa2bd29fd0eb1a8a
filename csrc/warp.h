/* Affine warps that sample rotated and scaled patches from an image or a tensor. */
#ifndef PACE_WARP_H
#define PACE_WARP_H

#include <stdint.h>

/* 8-bit pixels, borrowed from the caller. `channel_count` is 1 or 3, and `red_index` is 0 (RGB) or 2 (BGR).
 */
typedef struct {
    const uint8_t *pixels;
    int32_t width, height, channel_count, red_index;
    int64_t stride; /* bytes from one row to the next */
} pace_image;

/* In each function, `transform` is a row-major 2x3 matrix from output pixel centres to source pixel centres.
 * Interpolation is bilinear, and the source's border is replicated. */

/* Writes (height, width) grey levels from 0 to 255. A downscaled patch is supersampled against aliasing. */
void pace_warp_grey(const pace_image *image, const double *transform, int32_t width, int32_t height,
                    float *out);

/* Writes (height, width, 3) RGB levels from 0 to 1. */
void pace_warp_rgb(const pace_image *image, const double *transform, int32_t width, int32_t height,
                   float *out);

/* Warps `source`, shape (size, size, depth), to `out`, shape (out_size, out_size, depth). */
void pace_warp_tensor(const float *source, int32_t size, int32_t depth, const double *transform,
                      int32_t out_size, float *out);

#endif
