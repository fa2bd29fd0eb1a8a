// Entry points. WIDTH, HEIGHT, LABEL_COUNT, SCENE_BYTES and the frame counts are defined by renderer.py.
#include "shading.cuh"

static_assert(sizeof(Scene) <= SCENE_BYTES, "SCENE_BYTES in renderer.py is too small");

DEVICE_INLINE float *write_point(float *label, const Scene &s, Vec point) {
    Vec px = (project_point(s, point) - s.centre) * (1 / s.mm_per_px);
    label[0] = px.x;
    label[1] = px.y;
    return label + 2;
}

DEVICE_INLINE float *write_angles(float *label, Vec direction) {
    label[0] = atan2f(direction.x, direction.z);
    label[1] = asinf(clamp(direction.y, -1, 1));
    return label + 2;
}

// Write one row of LABEL_COUNT values. renderer.py names the columns.
DEVICE_INLINE void write_labels(float *label, const Scene &s) {
    const Anatomy &a = s.anatomy;
    label = write_angles(label, s.head.apply(s.gaze));
    label = write_angles(label, s.gaze);
    label = write_point(label, s, s.gaze * LIMBUS_DEPTH);
    label = write_point(label, s, a.outer);
    label = write_point(label, s, a.inner);
    float x = (a.outer.x + a.inner.x) / 2, middle = project_point(s, (a.outer + a.inner) * 0.5f).y;
    LidPoint lid = interpolate_lids(s, 0.5f);
    *label++ = (middle -
                project_point(s, {x, lid.upper, compute_sphere_height(EYEBALL_RADIUS + 1, x, lid.upper)}).y) /
               s.mm_per_px;
    *label++ = (project_point(s, {x, lid.lower, compute_sphere_height(EYEBALL_RADIUS + 1, x, lid.lower)}).y -
                middle) /
               s.mm_per_px;
    *label++ = s.closure;
    write_angles(label, s.head.z);
}

DEVICE_INLINE void sample_scene(Scene &s, float *labels, unsigned seed, int index) {
    Random person = {hash_bits(hash_bits(3 * seed) + index / FRAMES_PER_PERSON)};
    Random session = {hash_bits(hash_bits(3 * seed + 1) + index / FRAMES_PER_SESSION)};
    Random frame = {hash_bits(hash_bits(3 * seed + 2) + index)};
    s.anatomy = sample_anatomy(person);
    s.colouring = sample_colouring(person);
    s.glasses = sample_glasses(person);
    s.colouring.brow_y += frame.normal(0, 0.6f);
    sample_pose(s, session, frame);
    sample_lights(s, session, frame);
    sample_occluders(s, session, frame);
    sample_lids(s, session, frame);
    sample_crop(s, person, frame);
    sample_lashes(s);
    write_labels(labels + index * LABEL_COUNT, s);
}

DEVICE_INLINE float render_pixel(const Scene &s, int pixel) {
    Vec px = {((pixel % WIDTH + 0.5f) / WIDTH - 0.5f) * CROP_WIDTH,
              ((pixel / WIDTH + 0.5f) / HEIGHT - 0.5f) * CROP_HEIGHT, 0};
    return clamp(compute_radiance(s, s.centre + px * s.mm_per_px), 0, 20);
}

#ifdef __CUDACC__
extern "C" __global__ void sample_scenes(Scene *scenes, float *labels, unsigned seed) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    sample_scene(scenes[index], labels, seed, index);
}

// One thread block per image.
extern "C" __global__ void render_images(const Scene *scenes, float *images) {
    __shared__ Scene scene;
    for (int i = threadIdx.x; i < sizeof(Scene) / sizeof(int); i += blockDim.x)
        ((int *)&scene)[i] = ((const int *)(scenes + blockIdx.x))[i];
    __syncthreads();
    for (int pixel = threadIdx.x; pixel < WIDTH * HEIGHT; pixel += blockDim.x)
        images[blockIdx.x * WIDTH * HEIGHT + pixel] = render_pixel(scene, pixel);
}
#else
extern "C" void render_batch(float *images, float *labels, unsigned seed, int count) {
    for (int index = 0; index < count; index++) {
        Scene scene;
        sample_scene(scene, labels, seed, index);
        for (int pixel = 0; pixel < WIDTH * HEIGHT; pixel++) *images++ = render_pixel(scene, pixel);
    }
}
#endif
