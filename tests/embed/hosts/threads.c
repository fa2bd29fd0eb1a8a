/* Threads race to start the library, use one engine each, then share one while it is destroyed. */
#include <pthread.h>
#include <stdatomic.h>

#include "host.h"

enum { THREAD_COUNT = 4 };

static pace_frame face;
static pace_sample samples[THREAD_COUNT];
static pace_engine *shared;
static atomic_int push_count;

static void *use_own_engine(void *sample) {
    int index = (int)((pace_sample *)sample - samples);
    pace_config config = CONFIG;
    config.retrain_inline = 1;
    pace_frame frame = face;
    pace_engine *engine;
    OK(pace_create(&config, &engine));
    char expected_message[16];
    snprintf(expected_message, sizeof expected_message, "not %d", 100 + index);
    FAILS(pace_push_event(engine, 100 + index, 0, 0, 0), ARGUMENT, expected_message);
    samples[index] = push_clicks(engine, &frame, 12);
    CHECK(get_status(engine).events_seen == 12 && strstr(pace_last_error(), expected_message));
    OK(pace_destroy(engine));
    return NULL;
}

static void *use_shared_engine(void *sample) {
    int32_t result;
    while ((result = pace_push_frame(shared, &face, sample)) == PACE_OK) {
        CHECK(((pace_sample *)sample)->has_head);
        push_count++;
    }
    FAILS(result, HANDLE, "destroyed");
    return NULL;
}

int main(void) {
    pthread_t threads[THREAD_COUNT];
    face = read_face();
    for (int i = 0; i < THREAD_COUNT; i++) pthread_create(&threads[i], NULL, use_own_engine, &samples[i]);
    for (int i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREAD_COUNT; i++) CHECK(samples[i].valid && !memcmp(&samples[i], samples, sizeof *samples));
    CHECK(!*pace_last_error());

    /* The thread that started Python has exited. */
    OK(pace_create(&CONFIG, &shared));
    for (int i = 0; i < THREAD_COUNT; i++) pthread_create(&threads[i], NULL, use_shared_engine, &samples[i]);
    while (push_count < 40) OK(pace_wait(shared));
    OK(pace_destroy(shared));
    for (int i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], NULL);
    return 0;
}
