#include "warp.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "internal/vector.h"

enum {
    BATCH_SIZE = 64, /* pixels per batch, which bounds stack use */
    MAX_SAMPLES = 3  /* per axis and patch pixel: enough for a face that fills a 1080p frame */
};

/* For each point of a batch: its four neighbours as packed pixels, and its fractional position. */
typedef struct {
    uint32_t corner[4][BATCH_SIZE];
    float fraction_x[BATCH_SIZE], fraction_y[BATCH_SIZE];
} neighbour_batch;

static inline void gather_neighbours(const pace_image *image, const double *transform, float column,
                                     float row, int count, neighbour_batch *batch) {
    const float x0 = (float)(transform[0] * column + transform[1] * row + transform[2]);
    const float y0 = (float)(transform[3] * column + transform[4] * row + transform[5]);
    const float dx = (float)transform[0], dy = (float)transform[3];
    const int32_t last_x = image->width - 2, last_y = image->height - 2;
    int32_t left[BATCH_SIZE], top[BATCH_SIZE];
    for (int i = 0; i < count; i++) {
        const float x = clamp(x0 + dx * (float)i, (float)(last_x + 1));
        const float y = clamp(y0 + dy * (float)i, (float)(last_y + 1));
        left[i] = (int32_t)x < last_x ? (int32_t)x : last_x;
        top[i] = (int32_t)y < last_y ? (int32_t)y : last_y;
        batch->fraction_x[i] = x - (float)left[i];
        batch->fraction_y[i] = y - (float)top[i];
    }
    const int64_t stride = image->stride;
    for (int i = 0; i < count; i++) {
        const uint8_t *pixel = image->pixels + top[i] * stride + (int64_t)left[i] * image->channel_count;
        for (int line = 0; line < 2; line++, pixel += stride) {
            uint32_t first, second;
            if (image->channel_count == 1) {
                first = pixel[0] * 0x010101u, second = pixel[1] * 0x010101u;
            } else { /* two little-endian loads within the six bytes of the two pixels */
                memcpy(&first, pixel, 4), memcpy(&second, pixel + 2, 4);
                second >>= 8;
            }
            batch->corner[2 * line][i] = first, batch->corner[2 * line + 1][i] = second;
        }
    }
}

static inline float interpolate_channel(const neighbour_batch *batch, int i, int channel) {
    float level[4];
    for (int corner = 0; corner < 4; corner++)
        level[corner] = (float)(int32_t)(batch->corner[corner][i] >> 8 * channel & 255);
    const float upper = level[0] + batch->fraction_x[i] * (level[1] - level[0]);
    const float lower = level[2] + batch->fraction_x[i] * (level[3] - level[2]);
    return upper + batch->fraction_y[i] * (lower - upper);
}

PACE_VECTORISED
void pace_warp_grey(const pace_image *image, const double *transform, int32_t width, int32_t height,
                    float *out) {
    /* One more sample per axis for each 1.5 source pixels that a patch pixel spans. */
    const int samples = 1 + (int)clamp((float)hypot(transform[0], transform[3]) / 1.5f, MAX_SAMPLES - 1);
    const float sample_weight = 1.0f / (float)(samples * samples);
    const int red_index = image->red_index;
    neighbour_batch batch;
    memset(out, 0, sizeof *out * (size_t)width * (size_t)height);
    for (int row = 0; row < height; row++)
        for (int column = 0; column < width; column += BATCH_SIZE)
            for (int sample = 0; sample < samples * samples; sample++) {
                const int count = width - column < BATCH_SIZE ? width - column : BATCH_SIZE;
                gather_neighbours(image, transform,
                                  (float)column + ((float)(sample % samples) + 0.5f) / (float)samples - 0.5f,
                                  (float)row + ((float)(sample / samples) + 0.5f) / (float)samples - 0.5f,
                                  count, &batch);
                float *grey = out + (size_t)row * (size_t)width + column;
                for (int i = 0; i < count; i++)
                    grey[i] += sample_weight * (0.299f * interpolate_channel(&batch, i, red_index) +
                                                0.587f * interpolate_channel(&batch, i, 1) +
                                                0.114f * interpolate_channel(&batch, i, 2 - red_index));
            }
}

PACE_VECTORISED
void pace_warp_rgb(const pace_image *image, const double *transform, int32_t width, int32_t height,
                   float *out) {
    const int red_index = image->red_index;
    neighbour_batch batch;
    for (int row = 0; row < height; row++)
        for (int column = 0; column < width; column += BATCH_SIZE) {
            const int count = width - column < BATCH_SIZE ? width - column : BATCH_SIZE;
            gather_neighbours(image, transform, (float)column, (float)row, count, &batch);
            float *rgb = out + 3 * ((size_t)row * (size_t)width + (size_t)column);
            for (int i = 0; i < count; i++) {
                rgb[3 * i] = interpolate_channel(&batch, i, red_index) * (1.0f / 255);
                rgb[3 * i + 1] = interpolate_channel(&batch, i, 1) * (1.0f / 255);
                rgb[3 * i + 2] = interpolate_channel(&batch, i, 2 - red_index) * (1.0f / 255);
            }
        }
}

PACE_VECTORISED
void pace_warp_tensor(const float *source, int32_t size, int32_t depth, const double *transform,
                      int32_t out_size, float *out) {
    for (int row = 0; row < out_size; row++)
        for (int column = 0; column < out_size; column++, out += depth) {
            const float x =
                clamp((float)(transform[0] * column + transform[1] * row + transform[2]), (float)(size - 1));
            const float y =
                clamp((float)(transform[3] * column + transform[4] * row + transform[5]), (float)(size - 1));
            const int left = (int)clamp(x, (float)(size - 2)), top = (int)clamp(y, (float)(size - 2));
            const float fraction_x = x - (float)left, fraction_y = y - (float)top;
            const float *upper = source + (ptrdiff_t)(top * size + left) * depth;
            const float *lower = upper + (ptrdiff_t)size * depth;
            for (int i = 0; i < depth; i++)
                out[i] = (1 - fraction_y) * (upper[i] + fraction_x * (upper[depth + i] - upper[i])) +
                         fraction_y * (lower[i] + fraction_x * (lower[depth + i] - lower[i]));
        }
}
