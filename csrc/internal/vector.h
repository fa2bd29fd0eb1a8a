#ifndef PACE_VECTOR_H
#define PACE_VECTOR_H

#include <stdlib.h> /* defines __GLIBC__ */

/* Compiles a hot function once for each vector width; the loader selects the widest that the CPU supports.
 * Arm needs no dispatch, as NEON is in its baseline. Sanitized builds omit it, because the loader calls the
 * resolver before the sanitizer runtime is initialised. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(PACE_SANITIZED)
#define PACE_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define PACE_VECTORISED
#endif

/* Clamps to [0, maximum]. NaN becomes 0, so no transform can cause a read outside the source. */
static inline float clamp(float value, float maximum) {
    value = value > 0 ? value : 0;
    return value < maximum ? value : maximum;
}

#endif
