#ifndef PACE_CHECK_H
#define PACE_CHECK_H

#include <stdio.h>
#include <stdlib.h>

/* Like assert, but NDEBUG does not disable it. */
#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                          \
            exit(1);                                                                                         \
        }                                                                                                    \
    } while (0)

#endif
