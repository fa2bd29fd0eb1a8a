/* A C program that calls libpace on requests from c_host.py, over its standard streams. Each response is
 * the results, if any, and then one double: the CPU seconds of a FRAMES request, else 0. */
#include <pace.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CREATE, FRAMES, EVENT, STATUS, DESTROY };

typedef struct {
    int32_t action, argument; /* the argument is a profile path's length, a frame count, or an event's kind */
    double x, y, t;
} host_request;

static void check_result(int32_t result) {
    if (result == PACE_OK) return;
    fprintf(stderr, "%d: %s\n", result, pace_last_error());
    exit(1);
}

static void *read_bytes(size_t byte_count) {
    void *data = calloc(byte_count + 1, 1);
    if (!data || fread(data, 1, byte_count, stdin) != byte_count) exit(2);
    return data;
}

static double get_cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The frames are all read first, so that only the pushes are timed. */
static double push_frames(pace_engine *engine, int count) {
    pace_frame *frames = read_bytes(count * sizeof *frames);
    pace_sample *samples = read_bytes(count * sizeof *samples);
    for (int i = 0; i < count; i++) frames[i].pixels = read_bytes(frames[i].length);
    double start = get_cpu_seconds();
    for (int i = 0; i < count; i++) check_result(pace_push_frame(engine, &frames[i], &samples[i]));
    double seconds = get_cpu_seconds() - start;
    fwrite(samples, sizeof *samples, count, stdout);
    for (int i = 0; i < count; i++) free((void *)frames[i].pixels);
    free(frames);
    free(samples);
    return seconds;
}

int main(void) {
    pace_engine *engine = NULL;
    for (host_request request; fread(&request, sizeof request, 1, stdin) == 1;) {
        double seconds = 0;
        if (request.action == CREATE) {
            pace_config *config = read_bytes(sizeof *config);
            char *profile = read_bytes(request.argument);
            config->profile = request.argument ? profile : NULL;
            check_result(pace_create(config, &engine));
            free(config);
            free(profile);
        } else if (request.action == FRAMES) {
            seconds = push_frames(engine, request.argument);
        } else if (request.action == EVENT) {
            check_result(pace_push_event(engine, request.argument, request.x, request.y, request.t));
        } else if (request.action == STATUS) {
            pace_status status = {.size = sizeof status};
            check_result(pace_wait(engine));
            check_result(pace_get_status(engine, &status));
            fwrite(&status, sizeof status, 1, stdout);
        } else {
            check_result(pace_destroy(engine));
        }
        fwrite(&seconds, sizeof seconds, 1, stdout);
        fflush(stdout);
    }
    return 0;
}
