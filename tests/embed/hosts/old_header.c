/* Built with version_1/pace.h. Input structs end at an unreadable page, so a read past `size` crashes, and
 * output structs are followed by guard bytes. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "host.h"

enum { GUARD_BYTES = 256, FILL_BYTE = 0xA5 };

static void *copy_before_unreadable_page(const void *source, size_t size) {
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *pages = mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page_size, page_size, PROT_NONE) == 0);
    return memcpy(pages + page_size - size, source, size);
}

/* The struct is filled like its guard, so a field that the library does not write fails its check. */
static void *allocate_with_guard(uint32_t size) {
    uint32_t *output = memset(malloc(size + GUARD_BYTES), FILL_BYTE, size + GUARD_BYTES);
    *output = size;
    return output;
}

static void check_guard(const void *output, uint32_t size) {
    CHECK(*(const uint32_t *)output == size);
    for (int i = 0; i < GUARD_BYTES; i++) CHECK(((const uint8_t *)output)[size + i] == FILL_BYTE);
}

int main(void) {
    pace_frame face = read_face();
    pace_frame *frame = copy_before_unreadable_page(&face, sizeof face);
    pace_config *config = copy_before_unreadable_page(&CONFIG, sizeof CONFIG);
    pace_sample *sample = allocate_with_guard(sizeof *sample);
    pace_status *status = allocate_with_guard(sizeof *status);
    pace_engine *engine;

    /* The last field of each version 1 struct is still read or written. */
    config->landmarks = "nonesuch";
    FAILS(pace_create(config, &engine), ARGUMENT, "nonesuch");
    config->landmarks = "mesh";
    config->retrain_inline = 1;
    OK(pace_create(config, &engine));
    push_clicks(engine, frame, 12);

    frame->t = 6.125;
    OK(pace_push_frame(engine, frame, sample));
    check_guard(sample, sizeof *sample);
    CHECK(sample->valid == 1 && sample->reason == PACE_REASON_OK && sample->t == 6.125);
    CHECK(sample->has_head == 1 && sample->head_size > 0.1 && sample->head_size < 0.3);

    OK(pace_get_status(engine, status));
    check_guard(status, sizeof *status);
    CHECK(status->learning == 1 && status->events_seen == 12 && !*status->fault);

    frame->size--;
    FAILS(pace_push_frame(engine, frame, sample), ARGUMENT, "at least");
    OK(pace_destroy(engine));
    return 0;
}
