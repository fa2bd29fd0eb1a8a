/* Private to libpace. */
#ifndef PACE_INTERPRETER_H
#define PACE_INTERPRETER_H

#include <stdbool.h>
#include <stddef.h>

/* Start this environment's Python, unless the process runs one already, and import the engine. Call it
 * once, without the GIL. On failure it returns false and writes the cause to `error`. */
bool start_interpreter(char *error, size_t capacity);

#endif
