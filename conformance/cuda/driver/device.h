// What the stand-in driver needs of the stand-in device.
#pragma once

#include <cstddef>
#include <string_view>

struct Kernel {
    std::string_view name;
    void (*body)(const void* params);
    size_t params_bytes;
    bool has_barrier;
};

// Null if the source has no such kernel.
const Kernel* find_kernel(std::string_view name);

// The size of block that every kernel is written for.
unsigned block_threads();

// Runs a grid to its end. Not for two threads at once: shared memory is static.
void run_grid(const Kernel& kernel, unsigned blocks, unsigned rows, const void* params);
