// A C++ program that loads and unloads the library twice, as a plug-in host does.
#include <dlfcn.h>
#include <pace.h>

#include <iostream>
#include <vector>

#define FIND(name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

int main(int, char **argv) {
    std::vector<char> pixels(320 * 240 * 3);
    std::cin.read(pixels.data(), pixels.size());
    for (int cycle = 0; cycle < 2; cycle++) {
        void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        if (!library) return std::cerr << dlerror(), 1;
        pace_config config{};
        config.size = sizeof config;
        config.screen_width = config.screen_height = 1000;
        pace_frame frame{sizeof frame, PACE_FORMAT_BGR, 320, 240, reinterpret_cast<uint8_t *>(pixels.data()),
                         pixels.size(), 0, 0.0};
        pace_sample sample{};
        sample.size = sizeof sample;
        pace_engine *engine;
        if (FIND(pace_create)(&config, &engine) != PACE_OK ||
            FIND(pace_push_frame)(engine, &frame, &sample) != PACE_OK || !sample.has_head ||
            FIND(pace_destroy)(engine) != PACE_OK)
            return std::cerr << FIND(pace_last_error)(), 1;
        if (std::string(FIND(pace_version)()) != argv[2]) return 2;
        dlclose(library);
    }
}
