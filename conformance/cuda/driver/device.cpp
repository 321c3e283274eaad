// The kernels' own source, compiled for the host, and the loops that stand in for a grid of threads.

#include "device.h"

#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace {

std::vector<Kernel>& kernels() {
    static std::vector<Kernel> all;
    return all;
}

struct {
    unsigned x, y;
} threadIdx, blockIdx, gridDim;

void __syncthreads();
void __threadfence() {}

template <class T> T atomicAdd(T* word, T term) { return std::exchange(*word, *word + term); }
template <class T> T atomicMax(T* word, T other) { return std::exchange(*word, std::max(*word, other)); }
template <class T> T atomicCAS(T* word, T expected, T fresh) {
    return std::exchange(*word, *word == expected ? fresh : *word);
}

unsigned __popc(unsigned bits) { return std::popcount(bits); }
unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return (uint64_t(high) << 32 | low) >> (by & 31); }
unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
    unsigned result = 0;
    for (int byte = 0; byte < 4; ++byte) {
        result |= unsigned(uint8_t((uint64_t(high) << 32 | low) >> 8 * (picks >> 4 * byte & 7))) << 8 * byte;
    }
    return result;
}

float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
double __longlong_as_double(long long bits) { return std::bit_cast<double>(bits); }
long long __double_as_longlong(double value) { return std::bit_cast<long long>(value); }
float from_f16(unsigned short bits) { return std::bit_cast<_Float16>(bits); }
unsigned short to_f16(float value) { return std::bit_cast<unsigned short>(_Float16(value)); }

#define __shared__ static
#define LISTED_KERNEL(name, Params, has_barrier)                                                       \
    void name(const Params& p);                                                                        \
    void name##_body(const void* params) { name(*static_cast<const Params*>(params)); }                \
    const bool name##_listed = (kernels().push_back({#name, name##_body, sizeof(Params), has_barrier}), true); \
    void name(const Params& p)
#define KERNEL(name, Params) LISTED_KERNEL(name, Params, false)
#define KERNEL_WITH_BARRIER(name, Params) LISTED_KERNEL(name, Params, true)

#include "kernels.cu"

// Where there is a barrier, each thread is a fiber that runs until it meets one. So a thread that should have waited
// sees none of the later threads' work. `swapcontext` makes a system call, so it is used only to start them.
using Resume = void* [5];

struct Fiber {
    Resume resume;
    bool finished;
    alignas(16) char stack[64 << 10];
} fibers[THREADS];

Resume scheduler;
const Kernel* running;
const void* running_params;

#define UNSANITIZED __attribute__((noinline, no_sanitize("address", "undefined")))

UNSANITIZED void jump(Resume to) { __builtin_longjmp(to, 1); }

UNSANITIZED void switch_stacks(Resume from, Resume to) {
    if (__builtin_setjmp(from) == 0) jump(to);
}

void __syncthreads() {
    if (!running->has_barrier) __builtin_trap();
    switch_stacks(fibers[threadIdx.x].resume, scheduler);
}

void fiber_main() {
    for (Fiber& self = fibers[threadIdx.x];; self.finished = true) {
        switch_stacks(self.resume, scheduler);
        running->body(running_params);
    }
}

UNSANITIZED void start_fiber(Fiber& fiber) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = fiber.stack, .ss_flags = 0, .ss_size = sizeof fiber.stack};
    makecontext(&context, fiber_main, 0);
    if (__builtin_setjmp(scheduler) == 0) setcontext(&context);
}

void run_block_of_fibers() {
    for (Fiber& fiber : fibers) fiber.finished = false;
    for (bool waiting = true; std::exchange(waiting, false);) {
        for (threadIdx.x = 0; threadIdx.x < THREADS; ++threadIdx.x) {
            Fiber& fiber = fibers[threadIdx.x];
            if (!fiber.resume[0] && !fiber.resume[1]) start_fiber(fiber);
            if (!fiber.finished) switch_stacks(scheduler, fiber.resume);
            waiting |= !fiber.finished;
        }
    }
}

}  // namespace

const Kernel* find_kernel(std::string_view name) {
    const auto found = std::ranges::find(kernels(), name, &Kernel::name);
    return found == kernels().end() ? nullptr : &*found;
}

unsigned block_threads() { return THREADS; }

void run_grid(const Kernel& kernel, unsigned blocks, unsigned rows, const void* params) {
    running = &kernel, running_params = params, gridDim = {blocks, rows};
    // A device promises no order. Backwards is the one in which "the last write wins" cannot hold by luck.
    for (blockIdx.y = rows; blockIdx.y-- > 0;) {
        for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
            if (kernel.has_barrier) {
                run_block_of_fibers();
            } else {
                for (threadIdx.x = THREADS; threadIdx.x-- > 0;) kernel.body(params);
            }
        }
    }
}
