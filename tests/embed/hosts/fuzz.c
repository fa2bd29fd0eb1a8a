/* Seeded random calls, mostly valid, with some fields replaced by edge values. Pixels end at unreadable pages,
 * so a read past the stated length crashes. Arguments: the seed and the number of calls. */
#define _GNU_SOURCE
#include <float.h>
#include <sys/mman.h>

#include "host.h"

#define PICK(array) (array)[random_below(sizeof(array) / sizeof *(array))]

enum { ENGINE_COUNT = 3, FACE_BYTES = WIDTH * HEIGHT * 3, GUARD_BYTES = 1 << 16, READABLE_BYTES = 4 * GUARD_BYTES };

static const int64_t INTEGERS[] = {0,    1,    -1,   2,     3,         15,        16,        17,       239,  241,
                                   319,  321,  960,  8192,  8193,      65536,     65537,     INT32_MAX, INT32_MIN,
                                   INT64_MAX, INT64_MIN};
static const double REALS[] = {0, -0.0, -1, 1920, 1e-320, 1e9, 1e18, -1e18, 1e300, DBL_MAX, -DBL_MAX, INFINITY, NAN};
static const char *const TEXTS[] = {NULL, "", " ", "default", "mesh", "%s%n", "\xff\xfe", "caf\xc3\xa9", "a\nb", "'\";--"};
static const char *const PROFILES[] = {NULL, "", ".", "./a.pace", "./b.pace", "./\xff.pace", "./fuzz/under-a-file"};

static uint64_t seed;
static uint8_t *pixels_end;
static pace_engine *engines[ENGINE_COUNT];
static double clocks[ENGINE_COUNT];

static uint32_t random_below(uint32_t bound) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 33) % bound;
}

static int64_t fuzz_integer(int64_t valid) { return random_below(25) ? valid : PICK(INTEGERS); }
static double fuzz_real(double valid) { return random_below(25) ? valid : PICK(REALS); }
static const char *random_text(void) { return random_below(10) ? NULL : PICK(TEXTS); }
static void *fuzz_pointer(void *pointer) { return random_below(40) ? pointer : NULL; }

static int32_t create_engine(int index) {
    pace_config config = {
        fuzz_integer(sizeof config), fuzz_integer(1920), fuzz_integer(1080), fuzz_integer(0), fuzz_integer(0),
        fuzz_integer(1), fuzz_real(500), fuzz_real(300), fuzz_real(600), random_below(3) ? NULL : PICK(PROFILES),
        random_text(), random_text(), random_text(),
    };
    pace_destroy(engines[index]);
    clocks[index] = 0;
    return pace_create(fuzz_pointer(&config), fuzz_pointer(&engines[index]));
}

static int32_t push_frame(int index) {
    pace_frame frame = {
        fuzz_integer(sizeof frame), fuzz_integer(0), fuzz_integer(WIDTH), fuzz_integer(HEIGHT), NULL,
        random_below(20) ? FACE_BYTES : random_below(READABLE_BYTES), fuzz_integer(0),
        fuzz_real(clocks[index] += 0.1),
    };
    frame.pixels = fuzz_pointer(pixels_end - frame.length);
    struct {
        pace_sample sample;
        char canary;
    } out = {{.size = fuzz_integer(sizeof out.sample)}, 'c'};
    int32_t result = pace_push_frame(engines[index], fuzz_pointer(&frame), fuzz_pointer(&out.sample));
    CHECK(out.canary == 'c');
    if (result != PACE_OK) return result;
    CHECK(out.sample.t == frame.t && out.sample.valid == (out.sample.reason == PACE_REASON_OK));
    CHECK(out.sample.valid == (isfinite(out.sample.x) && isfinite(out.sample.y)));
    if (frame.t > clocks[index]) { /* occasionally continue from the time jump */
        if (random_below(4)) OK(pace_rewind(engines[index]));
        else clocks[index] = frame.t;
    }
    return result;
}

static int32_t make_random_call(int index) {
    pace_engine *engine = random_below(50) ? engines[index] : (pace_engine *)(intptr_t)PICK(INTEGERS);
    pace_status status = {.size = fuzz_integer(sizeof status)};
    uint32_t choice = random_below(400);
    if (choice < 2 || (!engines[index] && choice < 200)) return create_engine(index);
    if (choice < 3) return pace_destroy(engine);
    if (choice < 4) return pace_reset(engine);
    if (choice < 8) return pace_rewind(engine);
    if (choice < 12) return pace_wait(engine);
    if (choice < 20) return pace_set_learning(engine, random_below(5) ? PICK(INTEGERS) : 0);
    if (choice < 40) return pace_get_status(engine, fuzz_pointer(&status));
    if (choice < 130)
        return pace_push_event(engine, fuzz_integer(random_below(5)), fuzz_real(random_below(2000)),
                               fuzz_real(random_below(1100)), fuzz_real(clocks[index]));
    return push_frame(index);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    seed = strtoull(argv[1], NULL, 10);
    uint8_t *pages =
        mmap(NULL, READABLE_BYTES + GUARD_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pixels_end = pages + READABLE_BYTES;
    memcpy(pixels_end - FACE_BYTES, read_face().pixels, FACE_BYTES);
    CHECK(mprotect(pages, READABLE_BYTES, PROT_READ) == 0 && mprotect(pixels_end, GUARD_BYTES, PROT_NONE) == 0);

    int calls = atoi(argv[2]), succeeded = 0;
    for (int i = 0; i < calls; i++) {
        int32_t result = make_random_call(random_below(ENGINE_COUNT));
        succeeded += result == PACE_OK;
        CHECK(result == PACE_OK || (result < 0 && result >= PACE_ERROR_PROFILE && *pace_last_error()));
    }
    CHECK(succeeded > calls / 4 && succeeded < calls);
    return 0;
}
