/* libpace: a webcam eye tracker that calibrates itself from clicks and typing.
 *
 * Results  Calls return PACE_OK, which is 1, or a code of 0 or less; pace_last_error() has the cause.
 * Structs  Zero each one, then set its `size` to its sizeof.
 * Growth   Later versions only append fields, and leave no padding after the last, so a program built with
 *          this header runs with every later libpace.so.1. The library accesses no byte past `size`, and
 *          takes input fields beyond it as 0. A `size` below version 1's, or above the library's own (a
 *          newer header), is PACE_ERROR_ARGUMENT.
 * Memory   No pointer is kept after a call returns. Text is UTF-8.
 * Threads  Any thread may make any call. Calls on one engine are serialised.
 * Units    Points are desktop pixels from the top left. Times are seconds on one monotonic clock of the
 *          caller's choice.
 */
#ifndef PACE_H
#define PACE_H

#include <stdint.h>

#if defined(__GNUC__)
#define PACE_API __attribute__((visibility("default")))
#else
#define PACE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum pace_result {
    PACE_OK = 1,
    PACE_ERROR_START = 0,     /* the engine cannot run in this process */
    PACE_ERROR_ARGUMENT = -1, /* a NULL, a wrong size, or an invalid value */
    PACE_ERROR_HANDLE = -2,   /* the engine is NULL, destroyed, or was never created */
    PACE_ERROR_LIMIT = -3,    /* a documented limit is exceeded */
    PACE_ERROR_PROFILE = -4,  /* the profile is damaged, too new, in use, or cannot be written */
    PACE_ERROR_MEMORY = -5,
    PACE_ERROR_INTERNAL = -6 /* any other exception */
};

/* One byte per channel. */
enum pace_format { PACE_FORMAT_BGR = 0, PACE_FORMAT_RGB = 1, PACE_FORMAT_GREY = 2 };

enum pace_event_kind {
    PACE_EVENT_CLICK = 0,
    PACE_EVENT_DOUBLE_CLICK = 1,
    PACE_EVENT_DRAG_END = 2,
    PACE_EVENT_KEY = 3,   /* the point is the caret's */
    PACE_EVENT_TARGET = 4 /* a point that the user was asked to look at; push it while it is still shown */
};

/* Why a sample is not valid (1 to 3), or is valid but not usable (3 and above). Later versions may append values. */
enum pace_reason {
    PACE_REASON_OK = 0,
    PACE_REASON_NO_FACE = 1,
    PACE_REASON_BLINK = 2,
    PACE_REASON_LEARNING = 3, /* there is no model yet or, in a valid sample, it is not validated yet */
    PACE_REASON_UNFAMILIAR_APPEARANCE = 4, /* the face or the camera's image differs from the training set */
    PACE_REASON_UNFAMILIAR_POSE = 5,       /* the head pose is far from those of the training set */
    PACE_REASON_EYES_HIDDEN = 6,           /* the eyes are occluded */
    PACE_REASON_TOO_DARK = 7,              /* the eyes are underexposed */
    PACE_REASON_TOO_BRIGHT = 8,            /* the eyes are overexposed */
    PACE_REASON_OUTSIDE_REGION = 9,        /* the gaze is outside the region of the training points */
    PACE_REASON_CONTRADICTED = 10,         /* recent events disagree with the predicted gaze */
    PACE_REASON_PAUSED = 11                /* only in the samples of a daemon */
};

typedef struct pace_engine pace_engine;

/* Only the screen's width and height are required; 0 or NULL gives every other field its default. */
typedef struct pace_config {
    uint32_t size;
    int32_t screen_width, screen_height;
    int32_t screen_x, screen_y; /* its top left corner on the desktop */
    int32_t retrain_inline;     /* 1: retrain within the push, deterministically. 0: on a thread */
    double screen_width_mm, screen_height_mm, distance_mm; /* with all three, errors are also in degrees */
    const char *profile;   /* the name or path of the profile that stores the calibration. NULL: none */
    const char *setup;     /* identifies the camera and monitor; each setup has its own training set */
    const char *preset;    /* "default"; or "paper", the paper's method with a gentler filter */
    const char *landmarks; /* "mesh", "dlib", or "dlib:FILE" */
} pace_config;

/* The pixels are read in place, top row first. Width and height are 16 to 8192 px. */
typedef struct pace_frame {
    uint32_t size;
    int32_t format; /* a pace_format */
    int32_t width, height;
    const uint8_t *pixels;
    uint64_t length; /* the bytes that may be read at `pixels` */
    int64_t stride;  /* the bytes from one row to the next. 0: rows have no padding */
    double t;        /* the capture time; never less than that of the previous frame */
} pace_frame;

typedef struct pace_sample {
    uint32_t size;
    int32_t valid;  /* 1: the eyes are detected and a model exists */
    int32_t usable; /* 1: valid, and the model has been validated on held-out events like this frame */
    int32_t reason; /* a pace_reason: why the sample is not valid, else PACE_REASON_OK */
    int32_t blink;
    int32_t has_head;
    int64_t fixation; /* the id of the fixation or pursuit; -1 between them */
    int64_t model_version;
    double t;
    double x, y;                                  /* NaN unless valid */
    double expected_error_px, expected_error_deg; /* NaN unless valid; degrees need the geometry */
    /* The head pose in the image; NaN unless has_head. */
    double head_yaw, head_pitch, head_roll; /* degrees: to the right, upwards, clockwise */
    double head_x, head_y;                  /* between the eyes, in fractions of the frame's size */
    double head_size;                       /* between the outer eye corners, in frame widths */
    /* Appended after version 1. */
    int64_t unusable_reason; /* a pace_reason: why a valid sample is not usable, else PACE_REASON_OK */
} pace_sample;

typedef struct pace_status {
    uint32_t size;
    int32_t learning;
    int32_t usable; /* of the model: a sample may still not be usable */
    int64_t model_version;
    double expected_error_px;    /* NaN without a model */
    int64_t events_seen;         /* since the start or the last reset */
    int64_t events_used;         /* the size of the training set, earlier runs included */
    int64_t events_off_screen;   /* ignored */
    int64_t events_without_gaze; /* ignored: no stationary period preceded them */
    char fault[256];             /* why the last retrain or save failed; empty if it did not */
    /* Appended after version 1. */
    int64_t events_skipped; /* stored events that were unreadable */
} pace_status;

/* The first call in a process also starts the interpreter. On failure *engine is NULL. */
PACE_API int32_t pace_create(const pace_config *config, pace_engine **engine);

/* Saves the profile and frees the engine, even if the save fails. */
PACE_API int32_t pace_destroy(pace_engine *engine);

/* Processes one frame. On failure the sample is unchanged. */
PACE_API int32_t pace_push_frame(pace_engine *engine, const pace_frame *frame, pace_sample *sample);

/* `kind` is a pace_event_kind. An event may be pushed up to 2 s after its frames. */
PACE_API int32_t pace_push_event(pace_engine *engine, int32_t kind, double x, double y, double t);

PACE_API int32_t pace_get_status(pace_engine *engine, pace_status *status);

/* 0 freezes the model and ignores events, until learning is switched on again. */
PACE_API int32_t pace_set_learning(pace_engine *engine, int32_t on);

/* Deletes the model and the training set of this setup, in the profile too. */
PACE_API int32_t pace_reset(pace_engine *engine);

/* Clears the frame history and its time, and keeps the model: for a clock that has jumped back. */
PACE_API int32_t pace_rewind(pace_engine *engine);

/* Blocks until the retraining thread has processed every queued event. */
PACE_API int32_t pace_wait(pace_engine *engine);

/* The cause of this thread's last failure, or "". The library owns it; valid until the thread's next call. */
PACE_API const char *pace_last_error(void);

/* "cause: remedy" for a pace_reason, to show to the user; "" for PACE_REASON_OK or an unknown value. The string
 * is static. Added after version 1. */
PACE_API const char *pace_get_advice(int64_t reason);

/* Such as "0.1.0". */
PACE_API const char *pace_version(void);

#ifdef __cplusplus
}
#endif
#endif
