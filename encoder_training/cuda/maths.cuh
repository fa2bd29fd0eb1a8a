// Vectors, random sampling and noise. Compiles as CUDA and as C++. Helpers have their GLSL or NumPy names.
#pragma once
#ifdef __CUDACC__
#define DEVICE_INLINE __device__ inline
#else
#include <math.h>
#define DEVICE_INLINE inline
#endif

constexpr float DEGREE = 0.01745329f, PI = 3.14159265f;

struct Vec {
    float x, y, z;
};
DEVICE_INLINE Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
DEVICE_INLINE Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
DEVICE_INLINE Vec operator*(Vec a, float k) { return {a.x * k, a.y * k, a.z * k}; }
DEVICE_INLINE float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
DEVICE_INLINE Vec normalise(Vec a) { return a * (1 / sqrtf(dot(a, a) + 1e-12f)); }
DEVICE_INLINE Vec make_direction(float yaw, float pitch) {
    return {sinf(yaw) * cosf(pitch), sinf(pitch), cosf(yaw) * cosf(pitch)};
}

struct Rotation {
    Vec x, y, z;  // the columns of the matrix
    DEVICE_INLINE Vec apply(Vec v) const { return x * v.x + y * v.y + z * v.z; }
    DEVICE_INLINE Vec apply_inverse(Vec v) const { return {dot(x, v), dot(y, v), dot(z, v)}; }
};

DEVICE_INLINE Rotation make_rotation(float yaw, float pitch, float roll) {
    Rotation yaw_pitch = {make_direction(yaw + PI / 2, 0), make_direction(yaw, pitch + PI / 2),
                          make_direction(yaw, pitch)};
    Rotation roll_rotation = {{cosf(roll), sinf(roll), 0}, {-sinf(roll), cosf(roll), 0}, {0, 0, 1}};
    return {roll_rotation.apply(yaw_pitch.x), roll_rotation.apply(yaw_pitch.y),
            roll_rotation.apply(yaw_pitch.z)};
}

DEVICE_INLINE float square(float v) { return v * v; }
DEVICE_INLINE float clamp(float v, float low, float high) { return fminf(fmaxf(v, low), high); }
DEVICE_INLINE float mix(float a, float b, float t) { return a + (b - a) * t; }
DEVICE_INLINE float gaussian(float v) { return expf(-v * v); }
DEVICE_INLINE float length(float x, float y) { return sqrtf(x * x + y * y); }
DEVICE_INLINE float smooth_max(float a, float b, float width) {
    return 0.5f * (a + b + length(a - b, width));
}
DEVICE_INLINE float smoothstep(float edge0, float edge1, float v) {
    float t = clamp((v - edge0) / (edge1 - edge0), 0, 1);
    return t * t * (3 - 2 * t);
}

// Return the distance in the image plane from p to the segment a-b.
DEVICE_INLINE float compute_segment_distance(Vec p, Vec a, Vec b) {
    float x = p.x - a.x, y = p.y - a.y, dx = b.x - a.x, dy = b.y - a.y;
    float t = clamp((x * dx + y * dy) / (dx * dx + dy * dy + 1e-6f), 0, 1);
    return length(x - t * dx, y - t * dy);
}

DEVICE_INLINE unsigned hash_bits(unsigned v) {
    v = (v ^ (v >> 16)) * 0x7feb352du;
    v = (v ^ (v >> 15)) * 0x846ca68bu;
    return v ^ (v >> 16);
}
DEVICE_INLINE float to_unit_interval(unsigned bits) { return (bits >> 8) * (1.f / (1 << 24)); }

struct Random {
    unsigned state;
    DEVICE_INLINE unsigned next_bits() { return hash_bits(state += 0x9e3779b9u); }
    DEVICE_INLINE float uniform(float low, float high) {
        return mix(low, high, to_unit_interval(next_bits()));
    }
    DEVICE_INLINE float log_uniform(float low, float high) { return low * powf(high / low, uniform(0, 1)); }
    DEVICE_INLINE float normal(float mean, float sd) {
        float radius = sqrtf(-2 * logf(uniform(1e-3f, 0.9999f)));
        return mean + sd * radius * cosf(uniform(-PI, PI));
    }
    DEVICE_INLINE bool bernoulli(float p) { return uniform(0, 1) < p; }
    // Return a uniform sample with probability p, else 0.
    DEVICE_INLINE float zero_inflated_uniform(float p, float low, float high) {
        float value = uniform(low, high);
        return bernoulli(p) ? value : 0;
    }
};

// Return value noise in -1..1 on a lattice with unit spacing.
DEVICE_INLINE float sample_noise(float x, float y, unsigned seed) {
    float left = floorf(x), top = floorf(y), u = smoothstep(0, 1, x - left), v = smoothstep(0, 1, y - top);
    constexpr unsigned X_MULTIPLIER = 0x8da6b343u, Y_MULTIPLIER = 0xd8163841u;
    unsigned cell = seed + (unsigned)(int)left * X_MULTIPLIER + (unsigned)(int)top * Y_MULTIPLIER;
    float upper = mix(to_unit_interval(hash_bits(cell)), to_unit_interval(hash_bits(cell + X_MULTIPLIER)), u);
    float lower = mix(to_unit_interval(hash_bits(cell + Y_MULTIPLIER)),
                      to_unit_interval(hash_bits(cell + Y_MULTIPLIER + X_MULTIPLIER)), u);
    return 2 * mix(upper, lower, v) - 1;
}
