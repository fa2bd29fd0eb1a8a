#include "texture.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "internal/vector.h"

enum { WIDTH = PACE_CROP_WIDTH, HEIGHT = PACE_CROP_HEIGHT, MARGIN = 8 };
enum { INNER_WIDTH = WIDTH - 2 * MARGIN, INNER_HEIGHT = HEIGHT - 2 * MARGIN };
enum {
    CELL_SIZE = 4,
    COLUMN_COUNT = INNER_WIDTH / CELL_SIZE,
    ROW_COUNT = INNER_HEIGHT / CELL_SIZE,
    DIRECTION_COUNT = 8
};

static const float LOG_OFFSET = 8;     /* grey levels; keeps the logarithm from amplifying dark noise */
static const float ENERGY_FLOOR = 0.5; /* times the mean cell energy; limits the gain of low-contrast cells */

/* The error is under 0.005, which is less than one grey level. Unlike log2f, this vectorises. */
static inline float approximate_log2(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const float exponent = (float)((bits >> 23) - 127);
    bits = (bits & 0x7fffff) | 0x3f800000;
    memcpy(&value, &bits, sizeof bits);
    value -= 1;
    return exponent + value * (1.4229f + value * (-0.5821f + value * 0.1592f));
}

static inline float rectify(float value) { return value > 0 ? value : 0; }

static inline void compute_histograms(const float level[HEIGHT][WIDTH],
                                      float out[DIRECTION_COUNT][ROW_COUNT][COLUMN_COUNT]) {
    /* Each pixel votes bilinearly in its four nearest cells. This loop interpolates between cell rows. */
    float bands[ROW_COUNT + 2][DIRECTION_COUNT][WIDTH] = {0};
    for (int y = MARGIN; y < HEIGHT - MARGIN; y++) {
        const int band = (y - MARGIN + CELL_SIZE / 2) / CELL_SIZE;
        const float lower_weight = ((float)((y + CELL_SIZE / 2) % CELL_SIZE) + 0.5f) / CELL_SIZE;
        float votes[DIRECTION_COUNT][WIDTH];
        for (int x = MARGIN; x < WIDTH - MARGIN; x++) {
            /* Decomposes the gradient along the nearest axis and the nearest diagonal, which avoids atan2. */
            const float dx = level[y][x + 1] - level[y][x - 1], dy = level[y + 1][x] - level[y - 1][x];
            const float right = rectify(dx), left = rectify(-dx);
            const float below = rectify(dy), above = rectify(-dy);
            votes[0][x] = rectify(dx - fabsf(dy)), votes[1][x] = rectify(-dx - fabsf(dy));
            votes[2][x] = rectify(dy - fabsf(dx)), votes[3][x] = rectify(-dy - fabsf(dx));
            votes[4][x] = 1.414f * (right < below ? right : below);
            votes[5][x] = 1.414f * (right < above ? right : above);
            votes[6][x] = 1.414f * (left < below ? left : below);
            votes[7][x] = 1.414f * (left < above ? left : above);
        }
        for (int direction = 0; direction < DIRECTION_COUNT; direction++)
            for (int x = MARGIN; x < WIDTH - MARGIN; x++) {
                bands[band][direction][x] += (1 - lower_weight) * votes[direction][x];
                bands[band + 1][direction][x] += lower_weight * votes[direction][x];
            }
    }
    float energy[ROW_COUNT][COLUMN_COUNT] = {0}, total_energy = 0;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        for (int row = 0; row < ROW_COUNT; row++)
            for (int column = 0; column < COLUMN_COUNT; column++) {
                const float *window = &bands[row + 1][direction][MARGIN + CELL_SIZE * column - CELL_SIZE / 2];
                const float sum = window[0] + window[7] + 3 * (window[1] + window[6]) +
                                  5 * (window[2] + window[5]) + 7 * (window[3] + window[4]);
                out[direction][row][column] = sum, energy[row][column] += sum;
            }
    for (int row = 0; row < ROW_COUNT; row++)
        for (int column = 0; column < COLUMN_COUNT; column++)
            total_energy += energy[row][column];
    float gain[ROW_COUNT * COLUMN_COUNT];
    for (int row = 0; row < ROW_COUNT; row++)
        for (int column = 0; column < COLUMN_COUNT; column++) {
            const int rows[] = {row - (row > 0), row, row + (row < ROW_COUNT - 1)};
            const int left = column - (column > 0), right = column + (column < COLUMN_COUNT - 1);
            float local_energy = 0;
            for (int i = 0; i < 3; i++)
                local_energy += energy[rows[i]][left] + energy[rows[i]][column] + energy[rows[i]][right];
            gain[row * COLUMN_COUNT + column] =
                1 / (local_energy / 9 * ROW_COUNT * COLUMN_COUNT + ENERGY_FLOOR * total_energy + 1e-6f);
        }
    float *plane = (float *)out;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++, plane += ROW_COUNT * COLUMN_COUNT)
        for (int cell = 0; cell < ROW_COUNT * COLUMN_COUNT; cell++)
            plane[cell] = sqrtf(plane[cell] * gain[cell]);
}

static inline void compute_contrasts(const float level[HEIGHT][WIDTH], float *out) {
    /* 2x2 binning is the narrow Gaussian. The wide one has a sigma of 5 px and is truncated at MARGIN. */
    enum { RADIUS = MARGIN / 2, OUT_WIDTH = INNER_WIDTH / 2, OUT_HEIGHT = INNER_HEIGHT / 2 };
    static const float KERNEL[2 * RADIUS + 1] = {0.048f, 0.084f, 0.124f, 0.158f, 0.172f,
                                                 0.158f, 0.124f, 0.084f, 0.048f};
    float binned[HEIGHT / 2][WIDTH / 2], sum = 0, sum_of_squares = 1e-9f;
    for (int y = 0; y < HEIGHT / 2; y++)
        for (int x = 0; x < WIDTH / 2; x++)
            binned[y][x] = level[2 * y][2 * x] + level[2 * y][2 * x + 1] + level[2 * y + 1][2 * x] +
                           level[2 * y + 1][2 * x + 1];
    for (int y = 0; y < OUT_HEIGHT; y++) {
        float blurred[WIDTH / 2] = {0}, *row = out + y * OUT_WIDTH;
        for (int tap = 0; tap <= 2 * RADIUS; tap++)
            for (int x = 0; x < WIDTH / 2; x++)
                blurred[x] += KERNEL[tap] * binned[y + tap][x];
        memcpy(row, &binned[y + RADIUS][RADIUS], sizeof *row * OUT_WIDTH);
        for (int tap = 0; tap <= 2 * RADIUS; tap++)
            for (int x = 0; x < OUT_WIDTH; x++)
                row[x] -= KERNEL[tap] * blurred[x + tap];
    }
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < PACE_CONTRAST_SIZE; i++)
        sum += out[i];
#pragma omp simd reduction(+ : sum_of_squares)
    for (int i = 0; i < PACE_CONTRAST_SIZE; i++) {
        out[i] -= sum / PACE_CONTRAST_SIZE;
        sum_of_squares += out[i] * out[i];
    }
    for (int i = 0; i < PACE_CONTRAST_SIZE; i++)
        out[i] *= 1 / sqrtf(sum_of_squares);
}

static inline void compute_thumbnail(const float level[HEIGHT][WIDTH], float *out) {
    enum { SIDE = 8, CELL_HEIGHT = HEIGHT / SIDE, CELL_WIDTH = WIDTH / SIDE };
    float bands[SIDE][WIDTH] = {0}, sum = 0, sum_of_squares = 1e-3f;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            bands[y / CELL_HEIGHT][x] += level[y][x] - level[0][0];
    for (int i = 0; i < PACE_THUMBNAIL_SIZE; i++) {
        out[i] = 0;
        for (int x = 0; x < CELL_WIDTH; x++)
            out[i] += bands[i / SIDE][i % SIDE * CELL_WIDTH + x];
        sum += out[i];
    }
    for (int i = 0; i < PACE_THUMBNAIL_SIZE; i++) {
        out[i] -= sum / PACE_THUMBNAIL_SIZE;
        sum_of_squares += out[i] * out[i];
    }
    for (int i = 0; i < PACE_THUMBNAIL_SIZE; i++)
        out[i] *= 1 / sqrtf(sum_of_squares);
}

PACE_VECTORISED
void pace_texture_compute_descriptors(const float *crop, float *histograms, float *contrasts,
                                      float *thumbnail) {
    float level[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            level[y][x] = approximate_log2(crop[y * WIDTH + x] + LOG_OFFSET);
    compute_histograms(level, (float (*)[ROW_COUNT][COLUMN_COUNT])histograms);
    compute_contrasts(level, contrasts);
    compute_thumbnail(level, thumbnail);
}
