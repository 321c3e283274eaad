// A stand-in device, which runs PTX. This is what the stand-in driver sees of it. None of it is for two threads at once.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

inline const char* text_setting(const char* name) { return getenv((std::string("EMULATE_CUDA_") + name).c_str()); }
inline long setting(const char* name, long fallback) { return text_setting(name) ? atol(text_setting(name)) : fallback; }

[[noreturn]] inline void stop(const std::string& why) {
    fprintf(stderr, "emulated CUDA: %s\n", why.c_str());
    abort();
}

// translate.cpp

struct Program;

struct Kernel {
    std::string name;
    size_t params_bytes = 0;
    unsigned most_threads = 1024;
    std::shared_ptr<Program> program;
};

// Ends the process, naming the line, at any instruction, operand or directive that it does not know.
std::vector<Kernel> translate(std::string_view ptx);

// grid.cpp

struct Grid {
    unsigned columns, rows, threads;
};

// Ends the process if a thread faults.
void run_grid(const Kernel& kernel, Grid grid, const void* params);

// memory.cpp

struct Allocation {
    uint8_t* start;
    size_t bytes;
    // 1 for each byte that has been written.
    std::vector<uint8_t> written;
    // Made since counting began, so a temporary of what is being counted.
    bool is_scratch;
    // While counting: for loads and for stores, the last block of threads that touched each sector.
    std::vector<uint32_t> last_block[2];
};

// Null if the host has no room. The bytes hold a pattern.
Allocation* allocate(size_t bytes);
void release(void* start);
size_t allocated_bytes();
// Null unless one allocation holds all of the bytes.
Allocation* find_allocation(const void* start, size_t bytes);

// What has happened since `start_counting`, by name. benches/gpu/counts.md says what each means.
using Counts = std::map<std::string_view, uint64_t>;
extern Counts& counts;
void start_counting();
