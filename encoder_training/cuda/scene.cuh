// One frame's parameters: a person, a session's lighting and posture, and the frame's gaze and lids.
#pragma once
#include "person.cuh"

constexpr int LID_POINT_COUNT = 48, LASH_COUNT = 28, LIGHT_COUNT = 4, GLARE_COUNT = 3;
constexpr float CROP_WIDTH = 64, CROP_HEIGHT = 48, EYE_WIDTH_PX = 32;

struct Light {
    Vec direction;
    float power, softness, glint_sharpness;
};

// A reflection on a spectacle lens.
struct Glare {
    float x, y, half_width, half_height, slant, edge_softness, power, noise_amplitude;
};
struct LidPoint {
    float upper, lower, crease;
};

// Three points in camera coordinates.
struct Lash {
    Vec root, bend, tip;
};

struct Scene {
    Anatomy anatomy;
    Colouring colouring;
    Glasses glasses;
    Rotation head;
    Vec gaze, centre;  // gaze in head coordinates; the crop's centre in camera coordinates
    float mm_per_px, pupil_radius, closure;
    LidPoint lids[LID_POINT_COUNT];
    Lash lashes[LASH_COUNT];
    Light lights[LIGHT_COUNT];
    Glare glares[GLARE_COUNT];
    float ambient, occlusion, illumination_noise, cornea_reflectance, background, fringe_y, fringe_slant,
        fringe_roughness, side_hair_x;
    unsigned seed;
};

// Return x normalised to 0 at the outer corner and 1 at the inner corner.
DEVICE_INLINE float compute_eye_fraction(const Anatomy &a, float x) {
    return clamp((x - a.outer.x) / (a.inner.x - a.outer.x), 0, 1);
}

DEVICE_INLINE LidPoint interpolate_lids(const Scene &s, float eye_fraction) {
    float position = eye_fraction * (LID_POINT_COUNT - 1.001f), t = position - floorf(position);
    LidPoint a = s.lids[(int)position], b = s.lids[(int)position + 1];
    return {mix(a.upper, b.upper, t), mix(a.lower, b.lower, t), mix(a.crease, b.crease, t)};
}

DEVICE_INLINE void sample_pose(Scene &s, Random &session, Random &frame) {
    float head_motion_sd = session.uniform(2, 11);
    float yaw = clamp(session.normal(0, 12) + frame.normal(0, head_motion_sd), -42, 42);
    float pitch = clamp(session.normal(2, 12) + frame.normal(0, 0.7f * head_motion_sd), -32, 40);
    s.head = make_rotation(yaw * DEGREE, pitch * DEGREE, frame.normal(0, 3) * DEGREE);
    float gaze_yaw = session.normal(0, 5) + 0.25f * yaw + frame.uniform(-27, 27);
    float gaze_pitch = session.normal(7, 7) + 0.35f * pitch + frame.uniform(-17, 17);
    Vec gaze_in_head = s.head.apply_inverse(make_direction(gaze_yaw * DEGREE, gaze_pitch * DEGREE));
    float yaw_in_head = atan2f(gaze_in_head.x, gaze_in_head.z), pitch_in_head = asinf(gaze_in_head.y);
    s.gaze = make_direction(clamp(yaw_in_head, -45 * DEGREE, 45 * DEGREE),
                            clamp(pitch_in_head, -28 * DEGREE, 42 * DEGREE));
    s.pupil_radius = session.uniform(1.2f, 3.2f);
}

DEVICE_INLINE float compute_lid_profile(const Lid &lid, float eye_fraction, float shift) {
    float t = powf(clamp(eye_fraction, 1e-5f, 1 - 1e-5f), lid.skew * expf(shift));
    return powf(4 * t * (1 - t), lid.exponent) *
           (1 + lid.ripple_amplitude * sinf(3 * PI * eye_fraction - PI));
}

// The lids move with vertical gaze. `closure`, 0..1, then interpolates the upper lid towards the lower.
DEVICE_INLINE void sample_lids(Scene &s, Random &session, Random &frame) {
    constexpr float LID_RADIUS = 13, MIN_APERTURE = 2.4f;
    Anatomy &a = s.anatomy;
    float gaze_displacement = LID_RADIUS * s.gaze.y,
          squint = session.normal(0, 0.25f) + frame.zero_inflated_uniform(0.07f, 0, 1.8f);
    float lower = a.lower.rest_y + a.lower.gaze_gain * gaze_displacement - squint + frame.normal(0, 0.12f);
    float upper = a.upper.rest_y +
                  a.upper.gaze_gain * gaze_displacement * (gaze_displacement < 0 ? 0.8f : 1) + 0.3f * squint +
                  session.normal(0, 0.6f * a.lid_noise_sd) + frame.normal(0, a.lid_noise_sd);
    upper = -smooth_max(-upper, MIN_APERTURE - lower, 1);
    float rest_middle_y = (a.outer.y + a.inner.y) / 2;
    s.closure = fminf(frame.zero_inflated_uniform(0.06f, 0.2f, 1.7f), 1);
    lower -= s.closure * frame.uniform(0, 1.2f);
    upper = mix(upper, lower, s.closure);
    a.outer.y += a.corner_gaze_gain * (s.gaze.y + 0.5f * s.closure);
    a.inner.y += 0.4f * a.corner_gaze_gain * s.gaze.y;
    a.outer.x += 0.4f * a.corner_gaze_gain * s.gaze.x;
    a.inner.x += 0.3f * a.corner_gaze_gain * s.gaze.x;
    float middle = (a.outer.y + a.inner.y) / 2, shift = a.apex_gaze_gain * s.gaze.x;
    float fold = mix(a.upper.rest_y, upper, 0.4f) - rest_middle_y;
    for (int i = 0; i < LID_POINT_COUNT; i++) {
        float eye_fraction = i / (LID_POINT_COUNT - 1.f), line = mix(a.outer.y, a.inner.y, eye_fraction);
        float notch = 1 - a.notch * gaussian((eye_fraction - 0.87f) / 0.1f);
        float arch = compute_lid_profile(a.upper, eye_fraction, shift),
              sag = compute_lid_profile(a.lower, eye_fraction, 0.4f * shift) * notch;
        // The aperture has the upper lid's profile, so that it closes at all points simultaneously.
        float bottom = line + (lower - middle) * sag;
        float top = bottom -
                    (lower - upper) * mix(sag, arch, clamp((middle - upper + 3) / (lower - upper + 3), 0, 1));
        float crease = line + fold * arch -
                       a.crease_height * (0.7f + 0.3f * arch + a.crease_tilt * (eye_fraction - 0.5f));
        s.lids[i] = {top, bottom, fminf(crease, top - 0.3f)};
    }
}

DEVICE_INLINE void sample_lights(Scene &s, Random &session, Random &frame) {
    Vec directions[LIGHT_COUNT] = {
        make_direction(session.normal(0, 18) * DEGREE, session.normal(8, 12) * DEGREE),         // the screen
        make_direction(session.normal(0, 35) * DEGREE, -session.uniform(30, 80) * DEGREE),      // the ceiling
        make_direction(session.uniform(-105, 105) * DEGREE, session.normal(-10, 20) * DEGREE),  // a window
        make_direction(session.uniform(-80, 80) * DEGREE,
                       session.uniform(-60, 45) * DEGREE),  // a lamp or a wall
    };
    s.ambient = session.log_uniform(0.08f, 1);
    float sunlight = 1 + session.zero_inflated_uniform(0.12f, 2, 12);
    float total = s.ambient;
    for (int i = 0; i < LIGHT_COUNT; i++) {
        float power = session.log_uniform(0.03f, i == 1 || i == 2 ? 3 : 1) * (i == 2 ? sunlight : 1);
        power *= frame.uniform(0.85f, 1.15f);
        s.lights[i] = {s.head.apply_inverse(directions[i]), power, session.uniform(0.15f, 0.7f),
                       session.log_uniform(8, 500)};
        total += power * (0.25f + 0.75f * fmaxf(directions[i].z, 0));
    }
    s.ambient /= total;
    for (int i = 0; i < LIGHT_COUNT; i++) s.lights[i].power /= total;
    s.occlusion = session.uniform(0.15f, 0.8f);
    s.illumination_noise = session.uniform(0, 0.35f);
    s.cornea_reflectance = session.log_uniform(0.004f, 0.07f);
    s.background = session.log_uniform(0.01f, 2);
    s.seed = session.next_bits();
}

DEVICE_INLINE void sample_occluders(Scene &s, Random &session, Random &frame) {
    s.fringe_y = session.bernoulli(0.3f) ? -session.uniform(8, 28) : -90;
    s.fringe_slant = session.normal(0, 0.35f);
    s.fringe_roughness = session.uniform(2, 9);
    s.side_hair_x = -session.uniform(21, 45);
    s.glasses.centre.y += session.normal(0, 1.3f);
    for (Glare &g : s.glares) {  // reflections move across the lens as the head rotates
        float size = session.log_uniform(1, 14);
        g = {session.normal(0, 12) - 70 * s.head.z.x + frame.normal(0, 2),
             session.normal(0, 9) - 50 * s.head.z.y + frame.normal(0, 2),
             size,
             size * session.uniform(0.4f, 1.2f),
             session.normal(0, 0.25f),
             session.uniform(0.1f, 0.8f),
             session.bernoulli(0.4f) ? session.log_uniform(0.03f, size < 4 ? 2 : 0.45f) : 0,
             session.uniform(0, 1)};
    }
}

// Transform a point from head to camera coordinates, including the spectacle lens's magnification.
DEVICE_INLINE Vec project_point(const Scene &s, Vec point) {
    Vec image_point = s.head.apply(point), lens = s.head.apply(s.glasses.centre);
    return s.glasses.is_worn ? lens + (image_point - lens) * s.glasses.magnification : image_point;
}

// Simulate a face tracker's crop, whose scale and centre have a bias per person and noise per frame.
DEVICE_INLINE void sample_crop(Scene &s, Random &person, Random &frame) {
    const Anatomy &a = s.anatomy;
    float lens_scale = s.glasses.is_worn ? sqrtf(s.glasses.magnification) : 1;
    s.mm_per_px = lens_scale * (a.inner.x - a.outer.x) / EYE_WIDTH_PX *
                  expf(person.normal(0, 0.07f) + frame.normal(0, 0.03f));
    Vec offset_px = {person.normal(0, 0.7f) + frame.normal(0, 0.8f),
                     person.normal(0, 0.7f) + frame.normal(0, 0.8f), 0};
    s.centre = project_point(s, (a.outer + a.inner) * 0.5f) + offset_px * s.mm_per_px;
}
