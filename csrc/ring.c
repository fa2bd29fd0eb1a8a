#include "ring.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

/* The consumer waits on an event. Unlike a condition variable, it is signalled without a lock. */
#ifdef _WIN32
#include <windows.h>

typedef HANDLE wake_event;

static bool open_event(wake_event *event) {
    return (*event = CreateEventW(NULL, FALSE, FALSE, NULL)) != NULL;
}
static void close_event(wake_event *event) { CloseHandle(*event); }
static void signal_event(wake_event *event) { SetEvent(*event); }
static bool wait_for_event(wake_event *event, int32_t timeout_ms) {
    return WaitForSingleObject(*event, (DWORD)timeout_ms) == WAIT_OBJECT_0;
}
#else
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

typedef struct {
    int pipe_fds[2];
} wake_event;

static bool open_event(wake_event *event) {
    if (pipe(event->pipe_fds) != 0) return false;
    for (int i = 0; i < 2; i++) {
        fcntl(event->pipe_fds[i], F_SETFL, O_NONBLOCK);
        fcntl(event->pipe_fds[i], F_SETFD, FD_CLOEXEC);
    }
    return true;
}

static void close_event(wake_event *event) {
    close(event->pipe_fds[0]);
    close(event->pipe_fds[1]);
}

static void signal_event(wake_event *event) {
    if (write(event->pipe_fds[1], "", 1) < 0) return; /* a full pipe is already signalled */
}

static bool wait_for_event(wake_event *event, int32_t timeout_ms) {
    struct pollfd request = {.fd = event->pipe_fds[0], .events = POLLIN};
    char signals[256];
    return poll(&request, 1, timeout_ms) > 0 && read(event->pipe_fds[0], signals, sizeof signals) > 0;
}
#endif

enum { SLOT_COUNT = 3, INDEX_MASK = 3, UNTAKEN_FLAG = 4 };

struct pace_ring {
    pace_ring_slot slots[SLOT_COUNT];
    unsigned write_index; /* the producer's slot */
    unsigned read_index;  /* the consumer's slot */
    atomic_uint newest;   /* the third slot, with UNTAKEN_FLAG set while it holds a frame for the consumer */
    _Atomic uint64_t dropped_count;
    wake_event frame_ready;
};

pace_ring *pace_ring_create(size_t slot_bytes) {
    if (slot_bytes == 0 || slot_bytes > PTRDIFF_MAX / SLOT_COUNT) return NULL;
    pace_ring *ring = calloc(1, sizeof *ring);
    uint8_t *pixels = calloc(SLOT_COUNT, slot_bytes); /* pages are committed only when written */
    if (!ring || !pixels || !open_event(&ring->frame_ready)) {
        free(pixels);
        free(ring);
        return NULL;
    }
    for (size_t i = 0; i < SLOT_COUNT; i++) ring->slots[i].pixels = pixels + i * slot_bytes;
    ring->write_index = 0;
    ring->read_index = 1;
    atomic_init(&ring->newest, 2);
    atomic_init(&ring->dropped_count, 0);
    return ring;
}

void pace_ring_destroy(pace_ring *ring) {
    if (!ring) return;
    close_event(&ring->frame_ready);
    free(ring->slots[0].pixels);
    free(ring);
}

pace_ring_slot *pace_ring_get_write_slot(pace_ring *ring) { return &ring->slots[ring->write_index]; }

/* Each side's exchange releases its old slot and acquires its new one. */
void pace_ring_publish(pace_ring *ring) {
    unsigned previous =
        atomic_exchange_explicit(&ring->newest, ring->write_index | UNTAKEN_FLAG, memory_order_acq_rel);
    ring->write_index = previous & INDEX_MASK;
    if (previous & UNTAKEN_FLAG)
        atomic_fetch_add_explicit(&ring->dropped_count, 1, memory_order_relaxed);
    else
        signal_event(&ring->frame_ready);
}

const pace_ring_slot *pace_ring_take(pace_ring *ring, int32_t timeout_ms) {
    /* The event may still be signalled for a frame that was taken without waiting; if so, wait again. */
    while (!(atomic_load_explicit(&ring->newest, memory_order_acquire) & UNTAKEN_FLAG))
        if (timeout_ms <= 0 || !wait_for_event(&ring->frame_ready, timeout_ms)) return NULL;
    ring->read_index =
        atomic_exchange_explicit(&ring->newest, ring->read_index, memory_order_acq_rel) & INDEX_MASK;
    return &ring->slots[ring->read_index];
}

uint64_t pace_ring_get_dropped_count(const pace_ring *ring) {
    return atomic_load_explicit(&ring->dropped_count, memory_order_relaxed);
}
