// The parameters that are constant for one person. Lengths are millimetres in head coordinates: the origin is
// the eyeball's centre, x points to the nose, y down and z forward. Ranges are wider than adult anatomy.
#pragma once
#include "maths.cuh"

constexpr float EYEBALL_RADIUS = 12, CORNEA_RADIUS = 7.8f, CORNEA_OFFSET = 5.4f, LIMBUS_DEPTH = 10.4f;

// `rest_y` is the margin's y for straight-ahead gaze.
struct Lid {
    float rest_y, gaze_gain, skew, exponent, ripple_amplitude;
};

struct Anatomy {
    Vec outer, inner;  // the eye corners
    Lid upper, lower;
    float notch, apex_gaze_gain, corner_gaze_gain, lid_noise_sd;
    float lid_thickness, lid_curvature, margin_width, crease_height, crease_depth, crease_tilt, hood_height,
        lower_lid_bulge, bag_depth, bag_offset;
    float brow_z, cheek_z, face_curvature, face_edge_x, socket_upper_radius, socket_lower_radius,
        socket_outer_scale, blend_width;
    float midline_x, nose_height, nose_width, undulation, undulation_phase;
};

struct Colouring {  // linear grey albedos, and strengths in 0..1
    float skin, sclera, iris, hair, caruncle, waterline, iris_radius, limbus_blur, limbal_ring, sclera_fade;
    float lash_line, lash_line_width, lower_line, lower_line_width, eyeliner_extension, lid_shade,
        under_shade, corner_shade;
    float socket_size, socket_shade, crease_shade, mottle, freckles, wrinkles, gloss, shininess, translucency;
    float brow_y, brow_arch, brow_tilt, brow_width, brow_density, brow_end;
    float lash_length, lash_angle, lash_curl, lash_opacity;
    unsigned seed;
};

DEVICE_INLINE Anatomy sample_anatomy(Random &r) {
    Anatomy a;
    bool has_fold = r.bernoulli(0.45f);  // epicanthic; implies a thicker lid and a flatter face
    a.outer = {-r.uniform(11.8f, 15), r.normal(1.1f, 1.1f), r.uniform(2, 6.5f)};
    a.inner = {has_fold ? r.uniform(11.5f, 15) : r.uniform(13, 16.5f), r.normal(has_fold ? 2.8f : 2.1f, 0.9f),
               r.uniform(4.5f, 8.5f)};
    a.upper = {-(has_fold ? r.uniform(0.8f, 4.2f) : r.uniform(1.8f, 5.2f)), r.uniform(0.7f, 1.15f),
               r.uniform(0.9f, 1.45f), r.uniform(0.6f, 1.1f), r.normal(0, 0.07f)};
    a.lower = {r.uniform(has_fold ? 3.4f : 4, 6.2f), r.uniform(0.1f, 0.45f), r.uniform(0.7f, 1.1f),
               r.uniform(0.7f, 1.3f), r.normal(0, 0.07f)};
    a.notch = r.uniform(0, has_fold ? 0.15f : 0.45f);
    a.apex_gaze_gain = r.uniform(0.1f, 0.6f);
    a.corner_gaze_gain = r.uniform(0, 2.2f);
    a.lid_noise_sd = r.log_uniform(0.15f, 0.6f);
    a.lid_thickness = r.uniform(1.6f, has_fold ? 3.8f : 3);
    a.lid_curvature = 1 / (2 * r.uniform(10.5f, has_fold ? 18 : 14));
    a.margin_width = r.uniform(0.7f, 1.8f);
    a.crease_height = has_fold ? r.uniform(0, 3) : r.uniform(1.5f, 7);
    a.crease_depth = r.zero_inflated_uniform(has_fold ? 0.6f : 0.95f, 0.2f, 1);
    a.crease_tilt = r.normal(has_fold ? -0.4f : 0, 0.4f);
    a.hood_height = r.uniform(0, 1.8f);
    a.lower_lid_bulge = r.uniform(0, 1.2f);
    a.bag_depth = r.uniform(0, 0.9f);
    a.bag_offset = r.uniform(4, 10);
    a.brow_z = has_fold ? r.uniform(13, 19) : r.uniform(15, 24);
    a.cheek_z = r.uniform(10, 17);
    a.face_curvature = r.uniform(0.006f, 0.014f);
    a.face_edge_x = -r.uniform(17, 26);
    a.socket_upper_radius = r.uniform(6.5f, 11);
    a.socket_lower_radius = r.uniform(7, 12);
    a.socket_outer_scale = r.uniform(1.5f, 2.2f);
    a.blend_width = r.uniform(1, 4);
    a.midline_x = r.uniform(28, 35);
    a.nose_height = has_fold ? r.uniform(1, 7) : r.uniform(4, 12);
    a.nose_width = r.uniform(6, 10);
    a.undulation = r.uniform(0, 0.7f);
    a.undulation_phase = r.uniform(-PI, PI);
    return a;
}

DEVICE_INLINE Colouring sample_colouring(Random &r) {
    Colouring c;
    c.skin = r.bernoulli(0.22f) ? r.log_uniform(0.06f, 0.25f) : r.uniform(0.25f, 0.55f);
    c.sclera = clamp(c.skin * r.log_uniform(0.65f, 2.2f), r.uniform(0.15f, 0.45f), 0.8f);
    c.iris = r.bernoulli(0.7f) ? r.log_uniform(0.008f, 0.06f) : c.sclera * r.uniform(0.12f, 0.45f);
    c.hair = r.bernoulli(0.85f) ? c.skin * r.log_uniform(0.03f, 0.35f) : r.uniform(0.15f, 0.5f);
    c.caruncle = c.sclera * r.uniform(0.25f, 0.8f);
    c.waterline = r.uniform(0.6f, 1.35f);
    c.iris_radius = r.uniform(5.3f, 6.5f);
    c.limbus_blur = r.uniform(0.25f, 0.8f);
    c.limbal_ring = r.uniform(0, 0.7f);
    c.sclera_fade = r.uniform(0, 0.65f);
    bool has_makeup = r.bernoulli(0.2f);
    c.lash_line = has_makeup ? r.uniform(0.85f, 0.98f) : r.uniform(0.35f, 0.95f);
    c.lash_line_width = has_makeup ? r.uniform(1.2f, 2.8f) : r.uniform(0.6f, 2.1f);
    c.lower_line = has_makeup ? r.uniform(0.1f, 0.9f) : r.uniform(0, 0.5f);
    c.lower_line_width = r.uniform(0.5f, 1.5f);
    c.eyeliner_extension = r.uniform(0.5f, has_makeup ? 6 : 4);
    c.lid_shade = has_makeup ? r.uniform(-0.4f, 0.7f) : r.uniform(-0.1f, 0.4f);
    c.under_shade = r.uniform(-0.05f, 0.35f);
    c.corner_shade = r.uniform(0, 0.5f);
    c.socket_shade = r.zero_inflated_uniform(0.7f, 0, 0.55f);
    c.socket_size = r.uniform(7, 15);
    c.crease_shade = r.uniform(0.1f, 0.7f);
    c.mottle = r.uniform(0.02f, 0.18f);
    c.freckles = r.zero_inflated_uniform(0.25f, 0.1f, 0.7f);
    c.wrinkles = r.zero_inflated_uniform(0.4f, 0.05f, 0.35f);
    c.gloss = r.log_uniform(0.01f, 0.22f);
    c.shininess = r.log_uniform(8, 60);
    c.translucency = r.uniform(0.05f, 0.6f);
    c.brow_y = -r.uniform(12, 24);
    c.brow_arch = r.uniform(0.002f, 0.014f);
    c.brow_tilt = r.normal(0.03f, 0.08f);
    c.brow_width = r.uniform(2, 5.5f);
    c.brow_density = r.uniform(0.3f, 1.2f);
    c.brow_end = r.uniform(14, 25);
    c.lash_length = has_makeup ? r.uniform(6, 11) : r.uniform(3, 8);
    c.lash_angle = r.normal(8, 18) * DEGREE;
    c.lash_curl = r.uniform(0, has_makeup ? 70 : 45) * DEGREE;
    c.lash_opacity = has_makeup ? r.uniform(0.5f, 1) : r.uniform(0.1f, 0.8f);
    c.seed = r.next_bits();
    return c;
}

struct Glasses {
    bool is_worn;
    Vec centre;
    float half_width, half_height, superellipse_exponent, rim_half_width, lower_rim_scale, albedo, highlight,
        magnification, transmittance, nose_pad_opacity, nose_pad_size, edge_highlight;
};

DEVICE_INLINE Glasses sample_glasses(Random &r) {
    Glasses g;
    g.is_worn = r.bernoulli(0.42f);
    g.centre = {r.normal(-2, 1.5f), r.normal(6, 3), r.uniform(22, 31)};
    g.half_width = r.uniform(22, 30);
    g.half_height = r.uniform(14, 25);
    g.superellipse_exponent = r.uniform(2, 4.5f);
    g.rim_half_width = r.log_uniform(0.45f, 2.6f);
    g.lower_rim_scale = r.bernoulli(0.2f) ? 0.25f : r.uniform(0.6f, 1);
    g.albedo = r.bernoulli(0.75f) ? r.log_uniform(0.008f, 0.08f) : r.uniform(0.08f, 0.7f);
    g.highlight = r.zero_inflated_uniform(0.4f, 0, 0.4f);
    g.magnification = r.bernoulli(0.8f) ? r.uniform(0.84f, 1) : r.uniform(1, 1.1f);
    g.transmittance = r.uniform(0.72f, 1);
    g.nose_pad_opacity = r.uniform(0, 1);
    g.nose_pad_size = r.uniform(0.8f, 2);
    g.edge_highlight = r.zero_inflated_uniform(0.4f, 0, 0.5f);
    return g;
}
