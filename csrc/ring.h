/* Passes frames from one producer thread to one consumer thread, without locks or copies.
 *
 * Of the three slots, the producer owns one, the consumer owns one, and the third holds the newest frame.
 * Neither side blocks the other: a frame that was not taken in time is replaced and counted. */
#ifndef PACE_RING_H
#define PACE_RING_H

#include <stddef.h>
#include <stdint.h>

typedef struct pace_ring pace_ring;

/* `pixels` belongs to the ring and holds `slot_bytes`. The producer sets the other fields. */
typedef struct {
    uint8_t *pixels;
    double t;
    int32_t width, height, channels;
} pace_ring_slot;

/* Allocates all slots. NULL if `slot_bytes` is 0, or the system is out of memory or descriptors. */
pace_ring *pace_ring_create(size_t slot_bytes);

/* Neither thread may still be using the ring. NULL is allowed. */
void pace_ring_destroy(pace_ring *ring);

/* Producer: returns the slot to fill, which is the same until `pace_ring_publish`. */
pace_ring_slot *pace_ring_get_write_slot(pace_ring *ring);

/* Producer: makes the write slot the newest frame, and wakes the consumer. Never blocks. */
void pace_ring_publish(pace_ring *ring);

/* Consumer: returns the newest untaken frame, which stays valid until another is taken. Waits for up to
 * `timeout_ms`, then returns NULL. A signal may end the wait early. */
const pace_ring_slot *pace_ring_take(pace_ring *ring, int32_t timeout_ms);

/* Any thread: returns the number of frames that were replaced before they were taken. */
uint64_t pace_ring_get_dropped_count(const pace_ring *ring);

#endif
