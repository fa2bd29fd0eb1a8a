// Linear grey radiance along one ray: glasses, hair and lashes composited over the shaded eye and skin.
#pragma once
#include "surface.cuh"

struct Material {
    float albedo, gloss, shininess, cornea;
};

DEVICE_INLINE Vec intersect_plane(Vec p, Vec direction, float z) {
    return p + direction * ((z - p.z) / direction.z);
}

// Refract the view ray at the cornea (Snell's law, index 1.376), and return the albedo at the iris plane.
DEVICE_INLINE float compute_iris_albedo(const Scene &s, Vec p, Vec view) {
    constexpr float INDEX_RATIO = 1 / 1.376f, IRIS_DEPTH = 9.6f;
    const Colouring &c = s.colouring;
    Vec n = normalise(p - s.gaze * CORNEA_OFFSET);
    float cos_incidence = dot(n, view);
    Vec ray = n * (INDEX_RATIO * cos_incidence -
                   sqrtf(fmaxf(1 - INDEX_RATIO * INDEX_RATIO * (1 - cos_incidence * cos_incidence), 0))) -
              view * INDEX_RATIO;
    Vec q = p + ray * ((IRIS_DEPTH - dot(p, s.gaze)) / fminf(dot(ray, s.gaze), -0.2f)) - s.gaze * IRIS_DEPTH;
    float radius = sqrtf(dot(q, q));
    float fibres = 1 + 0.35f * sample_noise(4 * q.x / (radius + 1), 4 * q.y / (radius + 1), c.seed);
    float iris = c.iris * fibres * (1 - c.limbal_ring * smoothstep(0.65f, 0.95f, radius / c.iris_radius));
    return mix(0.004f, iris, smoothstep(-0.25f, 0.25f, radius - s.pupil_radius));
}

DEVICE_INLINE Material compute_eye_material(const Scene &s, Vec p, const EyeCoordinates &coords, Vec view) {
    const Colouring &c = s.colouring;
    p.x = coords.x;
    float depth = dot(p, s.gaze);
    Vec off_axis = p - s.gaze * depth;
    off_axis.y *= 1.05f;  // the visible iris is wider than it is high
    float iris =
        depth > 7 ? smoothstep(c.limbus_blur, -c.limbus_blur, sqrtf(dot(off_axis, off_axis)) - c.iris_radius)
                  : 0;
    float sclera = c.sclera * (1 - c.sclera_fade * square(2 * coords.eye_fraction - 1)) *
                   (1 + 0.12f * sample_noise(0.4f * off_axis.x, 0.6f * off_axis.y, c.seed));
    float albedo = mix(sclera, c.caruncle, smoothstep(10, 12, coords.x));
    if (iris > 0) albedo = mix(albedo, compute_iris_albedo(s, p, view), iris);
    float ambient_visibility = (1 - s.occlusion * expf(coords.above_upper_lid / 1.8f)) *
                               (1 - 0.4f * s.occlusion * expf(coords.below_lower_lid / 0.6f));
    return {albedo * ambient_visibility, 0.12f * (1 - iris), 70,
            iris * smoothstep(0, -2.5f, coords.above_upper_lid)};
}

DEVICE_INLINE float compute_brow_coverage(const Colouring &c, float x, float y) {
    float offset_y = y - c.brow_y - c.brow_arch * square(x + 3) - c.brow_tilt * x;
    float strands = sample_noise(0.35f * x, 1.1f * (y - 0.3f * x), c.seed + 1);
    float width = c.brow_width * (0.45f + 0.55f * smoothstep(-26, 4, x));
    float coverage = smoothstep(1.4f, 0.4f, fabsf(offset_y) / width + 0.25f * strands);
    return fminf(coverage * c.brow_density * smoothstep(4, -6, x - c.brow_end) * smoothstep(-30, -16, x), 1);
}

DEVICE_INLINE Material compute_skin_material(const Scene &s, Vec p, const EyeCoordinates &coords) {
    const Colouring &c = s.colouring;
    const Anatomy &a = s.anatomy;
    float corner_falloff = smoothstep(8, -2, coords.corner_distance),
          upper = smoothstep(-0.4f, 0.4f, coords.above_upper_lid - coords.below_lower_lid);
    float tone = 1 + c.mottle * (sample_noise(p.x / 7, p.y / 6, c.seed + 2) +
                                 0.6f * sample_noise(p.x / 2.2f, p.y / 2, c.seed + 3));
    tone *= 1 - c.freckles * smoothstep(0.65f, 0.95f, sample_noise(p.x / 1.5f, p.y / 1.5f, c.seed + 4));
    tone *= 1 - c.wrinkles * gaussian(coords.aperture_distance / 12) *
                    sample_noise(p.x / 8, (upper ? coords.above_upper_lid : coords.below_lower_lid) / 1.1f,
                                 c.seed + 5);
    tone *= 1 - mix(c.under_shade * gaussian((coords.aperture_distance - a.bag_offset + 1) / 4),
                    c.lid_shade * gaussian(coords.aperture_distance / 7), upper);
    tone *= 1 - c.corner_shade * (gaussian(length(coords.x - a.inner.x, p.y - a.inner.y + 1) / 5) +
                                  gaussian(length(coords.x - a.outer.x, p.y - a.outer.y) / 4));
    tone *= 1 - c.crease_shade * a.crease_depth * corner_falloff * gaussian(coords.above_crease / 0.7f);
    float waterline = (1 - upper) * smoothstep(1.2f, 0.6f, coords.aperture_distance) *
                      smoothstep(0.5f, 0, coords.corner_distance);
    tone *= mix(1, c.waterline, waterline);
    float lash_density = smoothstep(1.02f, 0.7f, coords.eye_fraction) *
                         smoothstep(c.eyeliner_extension, 0, coords.corner_distance);
    float line =
        upper * c.lash_line * smoothstep(1.5f, 0.6f, coords.above_upper_lid / c.lash_line_width) *
            mix(0.4f * corner_falloff * smoothstep(1.5f, 0, coords.corner_distance), 1, lash_density) +
        (1 - upper) * c.lower_line * lash_density *
            gaussian((coords.below_lower_lid - 1.4f) / c.lower_line_width);
    float brow = compute_brow_coverage(c, coords.x, p.y), skin_fraction = (1 - line) * (1 - brow);
    return {mix(c.skin * tone * (1 - line), c.hair, brow), c.gloss * skin_fraction * (1 + 2 * waterline),
            c.shininess, 0};
}

// Return the signed distance from the rim's centre line, for a point p in the lens plane.
DEVICE_INLINE float compute_rim_distance(const Scene &s, Vec p) {
    const Glasses &g = s.glasses;
    float x = s.anatomy.midline_x - fabsf(s.anatomy.midline_x - p.x) - g.centre.x, y = p.y - g.centre.y;
    float u = fabsf(x) / (g.half_width - 0.12f * y) + 1e-4f, v = fabsf(y) / g.half_height + 1e-4f;
    float norm = powf(powf(u, g.superellipse_exponent) + powf(v, g.superellipse_exponent),
                      1 / g.superellipse_exponent);
    return (length(x, y) + 1e-2f) * (1 - 1 / norm);
}

DEVICE_INLINE float compute_rim_coverage(const Scene &s, Vec p, float blur) {
    const Glasses &g = s.glasses;
    float half_width = g.rim_half_width * mix(1, g.lower_rim_scale, smoothstep(-8, 2, p.y - g.centre.y)),
          distance = compute_rim_distance(s, p);
    bool is_bridge = distance > 0 && p.x > g.centre.x + 15;
    if (is_bridge) distance = fminf(distance, fabsf(p.y - g.centre.y + 0.4f * g.half_height));
    return smoothstep(blur, -blur, fabsf(distance) - half_width) * fminf(1.5f * half_width / blur, 1);
}

DEVICE_INLINE float shade_surface(const Scene &s, Vec p, Vec view) {
    const Colouring &c = s.colouring;
    EyeCoordinates coords = compute_eye_coordinates(s, p.x, p.y);
    Material m = coords.aperture_distance < 0 ? compute_eye_material(s, p, coords, view)
                                              : compute_skin_material(s, p, coords);
    Vec n = compute_normal(s, p);
    p.z = compute_height(s, p.x, p.y);
    m.albedo *= 1 - c.socket_shade * gaussian(length((coords.x - 2) / 2, p.y) / c.socket_size);
    float concavity = (compute_height(s, p.x, p.y - 7) + compute_height(s, p.x + 6, p.y + 3) +
                       compute_height(s, p.x - 6, p.y + 3)) /
                          3 -
                      p.z;
    float diffuse =
        s.ambient * (0.65f + 0.35f * n.z - 0.15f * n.y) * (1 - s.occlusion * smoothstep(-2, 6, concavity));
    Vec reflection = n * (2 * dot(n, view)) - view;
    float specular = m.cornea * s.cornea_reflectance *
                     (1 + sample_noise(2.5f * reflection.x, 2.5f * reflection.y, s.seed));
    for (const Light &light : s.lights) {
        float power = light.power * compute_visibility(s, p, light);
        if (s.glasses.is_worn && light.direction.z > 0.2f)
            power *=
                1 - 0.8f * compute_rim_coverage(s, intersect_plane(p, light.direction, s.glasses.centre.z),
                                                7 * light.softness);
        float wrapped_lambert = fmaxf(dot(n, light.direction) + c.translucency, 0) / (1 + c.translucency);
        diffuse += power * wrapped_lambert + 0.06f * light.power;
        specular +=
            power * m.gloss * powf(fmaxf(dot(n, normalise(light.direction + view)), 1e-3f), m.shininess);
        specular += power * m.cornea * 0.006f * light.glint_sharpness *
                    expf(light.glint_sharpness * (dot(reflection, light.direction) - 1));
    }
    return (m.albedo * diffuse + specular) *
           expf(s.illumination_noise * sample_noise(p.x / 16, p.y / 16, s.seed + 1));
}

DEVICE_INLINE float compute_lash_coverage(const Scene &s, Vec image_point) {
    float transmittance = 1;
    for (const Lash &lash : s.lashes)
        transmittance *=
            1 -
            s.colouring.lash_opacity *
                fmaxf(gaussian(compute_segment_distance(image_point, lash.root, lash.bend) / 0.35f),
                      0.6f * gaussian(compute_segment_distance(image_point, lash.bend, lash.tip) / 0.25f));
    return 1 - transmittance;
}

DEVICE_INLINE float compute_fringe_coverage(const Scene &s, Vec p) {
    float strand = p.x + s.fringe_slant * p.y;
    float length_offset = s.fringe_roughness * (sample_noise(strand / 7, 0, s.seed + 2) +
                                                0.6f * sample_noise(strand / 1.4f, p.y / 20, s.seed + 3));
    return smoothstep(3, -3, p.y - s.fringe_y - length_offset + s.fringe_slant * p.x * 0.5f);
}

DEVICE_INLINE float compute_glare(const Scene &s, Vec p) {
    float total = 0;
    for (const Glare &g : s.glares) {
        float x = p.x - g.x + g.slant * (p.y - g.y), y = p.y - g.y - g.slant * (p.x - g.x);
        float patch = smoothstep(g.edge_softness, -g.edge_softness, fabsf(x) / g.half_width - 1) *
                      smoothstep(g.edge_softness, -g.edge_softness, fabsf(y) / g.half_height - 1);
        total += g.power * patch * (1 + g.noise_amplitude * sample_noise(x / 3, y / 3, s.seed + 4));
    }
    return total;
}

// Return the radiance of the head without glasses at a point of the image plane.
DEVICE_INLINE float compute_head_radiance(const Scene &s, Vec image_point, Vec view) {
    constexpr float NEAR_PLANE_Z = 42;
    const Colouring &c = s.colouring;
    Vec origin = s.head.apply_inverse(image_point),
        p = cast_ray(s, intersect_plane(origin, view, NEAR_PLANE_Z), view * -1);
    float hair =
        0.6f * c.hair * (1 + 0.5f * sample_noise(image_point.x / 1.5f, image_point.y / 9, s.seed + 5));
    float value =
        p.z < FAR_PLANE_Z / 2
            ? s.background * expf(sample_noise(image_point.x / 8, image_point.y / 14, s.seed + 6))
            : mix(shade_surface(s, p, view), hair, smoothstep(2, -2, p.x - s.side_hair_x + 0.15f * p.y));
    value = mix(value, 0.3f * fminf(c.hair, 0.15f), compute_lash_coverage(s, image_point));
    return mix(value, hair, compute_fringe_coverage(s, intersect_plane(origin, view, s.anatomy.brow_z + 2)));
}

DEVICE_INLINE float compute_radiance(const Scene &s, Vec image_point) {
    const Glasses &g = s.glasses;
    Vec view = s.head.apply_inverse({0, 0, 1});
    Vec on_lens = intersect_plane(s.head.apply_inverse(image_point), view, g.centre.z),
        lens = s.head.apply(g.centre);
    bool is_behind_lens = g.is_worn && compute_rim_distance(s, on_lens) < 0;
    float value = compute_head_radiance(
        s, is_behind_lens ? lens + (image_point - lens) * (1 / g.magnification) : image_point, view);
    if (!g.is_worn) return value;
    float frame_radiance =
        g.albedo +
        g.highlight * smoothstep(0.3f, 0.9f, sample_noise(on_lens.x / 5, on_lens.y / 2, s.seed + 7));
    Vec hinge = g.centre + Vec{-g.half_width - 2, -0.45f * g.half_height, 0};
    float temple_distance = compute_segment_distance(
        image_point, s.head.apply(hinge), s.head.apply(hinge + Vec{-6, 0, view.x < 0 ? -80.f : -18.f}));
    value = mix(value, frame_radiance, smoothstep(0.3f, -0.3f, temple_distance - 1.2f * g.rim_half_width));
    Vec pad_centre = s.head.apply({g.centre.x + g.half_width - 1, g.centre.y + 2, g.centre.z - 7});
    value = mix(value, frame_radiance,
                g.nose_pad_opacity * smoothstep(1.3f, 0.7f,
                                                length((image_point.x - pad_centre.x) / 1.5f,
                                                       (image_point.y - pad_centre.y) / 4.5f) /
                                                    g.nose_pad_size));
    if (is_behind_lens)
        value =
            value * g.transmittance + compute_glare(s, on_lens) + 0.12f * (1 - g.transmittance) * s.ambient;
    value += g.edge_highlight *
             gaussian((compute_rim_distance(s, on_lens) + g.rim_half_width + 0.7f) / 0.6f) *
             smoothstep(-0.4f, 0.6f, sample_noise(on_lens.x / 25, on_lens.y / 20, s.seed + 8));
    return mix(value, frame_radiance, compute_rim_coverage(s, on_lens, 0.35f));
}
