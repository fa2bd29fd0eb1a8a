// The eye and the surrounding face as one height field z(x, y) in millimetres, and ray intersection with it.
#pragma once
#include "scene.cuh"

constexpr float FAR_PLANE_Z = -50;  // a ray that reaches this depth has missed the head

struct EyeCoordinates {
    float x, eye_fraction;                   // x is mirrored about the nose
    float above_upper_lid, below_lower_lid;  // distances from the lid margins
    float corner_distance;                   // horizontal distance outside the nearer corner, else 0
    float aperture_distance;                 // signed distance from the eye opening; negative inside it
    float above_crease;
};

DEVICE_INLINE EyeCoordinates compute_eye_coordinates(const Scene &s, float x, float y) {
    const Anatomy &a = s.anatomy;
    x = a.midline_x - fabsf(a.midline_x - x);
    float eye_fraction = compute_eye_fraction(a, x),
          corner_distance = fmaxf(fmaxf(a.outer.x - x, x - a.inner.x), 0);
    LidPoint lid = interpolate_lids(s, eye_fraction);
    float above_upper_lid = lid.upper - y, below_lower_lid = y - lid.lower,
          aperture_distance = fmaxf(above_upper_lid, below_lower_lid);
    return {x,
            eye_fraction,
            above_upper_lid,
            below_lower_lid,
            corner_distance,
            corner_distance > 0 ? length(aperture_distance, corner_distance) : aperture_distance,
            lid.crease + 0.35f * corner_distance - y};
}

DEVICE_INLINE float compute_sphere_height(float radius, float x, float y) {
    float z_squared = radius * radius - x * x - y * y;
    return z_squared > 0 ? sqrtf(z_squared) : FAR_PLANE_Z;
}

DEVICE_INLINE float compute_face_height(const Anatomy &a, float x, float y, float socket_floor) {
    float face_z = mix(a.brow_z, a.cheek_z, smoothstep(-14, 14, y)) -
                   a.face_curvature * square(fminf(x - 12, 0)) - 0.16f * square(fminf(x - a.face_edge_x, 0));
    float socket_x = (2 * x - a.outer.x - a.inner.x) / (a.inner.x - a.outer.x);
    float socket = smoothstep(0.7f, a.socket_outer_scale,
                              length(socket_x, y / (y < 0 ? a.socket_upper_radius : a.socket_lower_radius)));
    float nose =
        (a.nose_height + 0.35f * smooth_max(y + 2, 0, 6)) * gaussian((x - a.midline_x) / a.nose_width);
    float undulation =
        a.undulation * sinf(0.23f * x + a.undulation_phase) * sinf(0.29f * y + 3 * a.undulation_phase);
    return mix(socket_floor, face_z + undulation, socket) + nose;
}

DEVICE_INLINE float compute_height(const Scene &s, float x, float y) {
    const Anatomy &a = s.anatomy;
    EyeCoordinates p = compute_eye_coordinates(s, x, y);
    Vec cornea_centre = s.gaze * CORNEA_OFFSET;
    float socket_floor = mix(a.outer.z, a.inner.z, p.eye_fraction);
    float eyeball = fmaxf(
        compute_sphere_height(EYEBALL_RADIUS, p.x, y),
        cornea_centre.z + compute_sphere_height(CORNEA_RADIUS, p.x - cornea_centre.x, y - cornea_centre.y));
    float eye = fmaxf(eyeball, socket_floor);
    if (p.aperture_distance <= 0) return eye;
    float lid =
        EYEBALL_RADIUS + a.lid_thickness - a.lid_curvature * (p.x * p.x + y * y) * (y > 0 ? 1.15f : 1);
    float skin =
        fmaxf(smooth_max(lid, compute_face_height(a, p.x, y, socket_floor), a.blend_width), eyeball + 0.6f);
    float folds = a.hood_height * a.crease_depth * smoothstep(-0.5f, 1.5f, p.above_crease) *
                      smoothstep(14, 3, p.above_crease) +
                  a.lower_lid_bulge * gaussian((p.below_lower_lid - 2.5f) / 2) -
                  a.bag_depth * gaussian((p.below_lower_lid - a.bag_offset) / 1.8f);
    skin += folds * smoothstep(7, -2, p.corner_distance);
    return mix(eye, skin, 1 - square(1 - fminf(p.aperture_distance / a.margin_width, 1)));
}

DEVICE_INLINE Vec compute_normal(const Scene &s, Vec p) {
    constexpr float STEP = 0.12f;
    float z = compute_height(s, p.x, p.y);
    return normalise({z - compute_height(s, p.x + STEP, p.y), z - compute_height(s, p.x, p.y + STEP), STEP});
}

// Return the intersection: march from p until the ray is below the surface, then bisect.
DEVICE_INLINE Vec cast_ray(const Scene &s, Vec p, Vec direction) {
    float step = 0;
    for (int i = 0; i < 40 && p.z > FAR_PLANE_Z; i++) {
        float clearance = p.z - compute_height(s, p.x, p.y);
        if (clearance < 0) break;
        step = fmaxf(0.7f * clearance, 0.5f + 0.04f * i);
        p = p + direction * step;
    }
    for (int i = 0; i < 5; i++) {
        step /= 2;
        p = p + direction * (p.z < compute_height(s, p.x, p.y) ? -step : step);
    }
    return p;
}

// Return the unoccluded fraction of an area light at the surface point p.
DEVICE_INLINE float compute_visibility(const Scene &s, Vec p, const Light &light) {
    float clearance = 1, distance = 1.2f;
    for (int i = 0; i < 4; i++, distance *= 2.6f) {
        Vec q = p + light.direction * distance;
        clearance = fminf(clearance, (q.z + 0.15f - compute_height(s, q.x, q.y)) / distance);
    }
    return smoothstep(-light.softness, light.softness, clearance);
}

DEVICE_INLINE void sample_lashes(Scene &s) {
    const Anatomy &a = s.anatomy;
    const Colouring &c = s.colouring;
    Random r = {c.seed};
    float lid_angle =
        (interpolate_lids(s, 0.5f).upper - a.upper.rest_y) / 10;  // radians: lashes rotate with the lid
    for (int i = 0; i < LASH_COUNT; i++) {
        float eye_fraction = 0.86f * (i + r.uniform(0, 1)) / LASH_COUNT;
        float x = mix(a.outer.x, a.inner.x, eye_fraction), y = interpolate_lids(s, eye_fraction).upper - 0.7f;
        float half_length = 0.5f * c.lash_length * r.uniform(0.7f, 1.1f) *
                            (0.45f + 0.55f * sinf(PI * (0.15f + 0.9f * eye_fraction)));
        float lash_yaw = 1.3f * (eye_fraction - 0.6f) + r.normal(0, 0.12f),
              angle = c.lash_angle + lid_angle + r.normal(0, 0.12f);
        Vec root = {x, y, compute_height(s, x, y)},
            bend = root + make_direction(lash_yaw, angle) * half_length;
        Vec tip = bend + make_direction(lash_yaw, angle - c.lash_curl) * half_length;
        s.lashes[i] = {s.head.apply(root), s.head.apply(bend), s.head.apply(tip)};
    }
}
