#include "ring.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#include "check.h"

enum { SLOT_BYTES = 512, FRAME_COUNT = 20000 };

static void publish_frame(pace_ring *ring, int number) {
    pace_ring_slot *slot = pace_ring_get_write_slot(ring);
    memset(slot->pixels, number & 255, SLOT_BYTES);
    slot->t = number;
    pace_ring_publish(ring);
}

static void check_pixels(const pace_ring_slot *slot) {
    for (int i = 0; i < SLOT_BYTES; i++) CHECK(slot->pixels[i] == ((int)slot->t & 255));
}

static void test_create_rejects_invalid_sizes(void) {
    CHECK(pace_ring_create(0) == NULL);
    CHECK(pace_ring_create(SIZE_MAX) == NULL);
    pace_ring_destroy(NULL);
}

static void test_take_returns_newest_frame_and_keeps_it_valid(void) {
    pace_ring *ring = pace_ring_create(SLOT_BYTES);
    CHECK(pace_ring_take(ring, 0) == NULL);
    for (int number = 1; number <= 5; number++) publish_frame(ring, number);
    const pace_ring_slot *slot = pace_ring_take(ring, 0);
    CHECK(slot && slot->t == 5 && pace_ring_get_dropped_count(ring) == 4);
    CHECK(pace_ring_take(ring, -1) == NULL);
    for (int number = 6; number <= 20; number++) publish_frame(ring, number);
    CHECK(slot->t == 5);
    check_pixels(slot);
    pace_ring_destroy(ring);
}

/* Publishes more frames than a pipe holds bytes without waiting; the final wait must not spin. */
static void test_ring_neither_blocks_nor_spins(void) {
    pace_ring *ring = pace_ring_create(SLOT_BYTES);
    for (int number = 0; number < 70000; number++) {
        pace_ring_publish(ring);
        CHECK(pace_ring_take(ring, 0) != NULL);
    }
    clock_t before = clock();
    CHECK(pace_ring_take(ring, 200) == NULL);
    CHECK(clock() - before < CLOCKS_PER_SEC / 10);
    CHECK(pace_ring_get_dropped_count(ring) == 0);
    pace_ring_destroy(ring);
}

static void *produce_frames(void *ring) {
    for (int number = 1; number <= FRAME_COUNT; number++) {
        publish_frame(ring, number);
        if (number % 128 == 0) sched_yield();
    }
    return NULL;
}

/* With timeout_ms 0 only the atomics order the two threads, which ThreadSanitizer checks. With a positive
 * timeout, a lost wake-up returns NULL. */
static void test_concurrent_frames_are_ordered_and_intact(int32_t timeout_ms) {
    pace_ring *ring = pace_ring_create(SLOT_BYTES);
    pthread_t producer;
    CHECK(pthread_create(&producer, NULL, produce_frames, ring) == 0);
    uint64_t taken_count = 0;
    for (double last_time = 0; last_time < FRAME_COUNT;) {
        const pace_ring_slot *slot = pace_ring_take(ring, timeout_ms);
        if (!slot) {
            CHECK(timeout_ms == 0);
            sched_yield();
            continue;
        }
        CHECK(slot->t > last_time);
        check_pixels(slot);
        last_time = slot->t;
        taken_count++;
    }
    CHECK(pthread_join(producer, NULL) == 0);
    CHECK(taken_count + pace_ring_get_dropped_count(ring) == FRAME_COUNT);
    pace_ring_destroy(ring);
}

int main(void) {
    test_create_rejects_invalid_sizes();
    test_take_returns_newest_frame_and_keeps_it_valid();
    test_ring_neither_blocks_nor_spins();
    test_concurrent_frames_are_ordered_and_intact(0);
    test_concurrent_frames_are_ordered_and_intact(60000);
    return 0;
}
