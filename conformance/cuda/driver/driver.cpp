// A stand-in for libcuda, for tests: the entry points that cudarc calls on our behalf, as strict and as lazy as the
// real one may be. Work waits on its stream until someone synchronises, and new memory holds a pattern.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "device.h"

namespace {

enum Result {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_PTX = 218,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_ISOLATION = 905,
};

long setting(const char* name, long fallback) {
    const char* text = getenv((std::string("EMULATE_CUDA_") + name).c_str());
    return text ? atol(text) : fallback;
}

const long DEVICES = setting("DEVICES", 2), MEMORY = setting("MEMORY", 16l << 30);
// A planted fault: as if the caller had left out each synchronisation.
const bool SKIP_SYNCHRONIZE = setting("SKIP_SYNCHRONIZE", 0);

using Work = std::function<void()>;
using Graph = std::vector<Work>;

struct Context {
    int device;
} contexts[16];

thread_local Context* current;

struct Stream {
    Context* context;
    std::deque<Work> pending;
    uint64_t queued = 0, started = 0;
    std::unique_ptr<Graph> capture;

    Result add(Work work) {
        if (context != current) return INVALID_CONTEXT;
        if (capture) return capture->push_back(work), SUCCESS;
        return pending.push_back(work), ++queued, SUCCESS;
    }

    void run_until(uint64_t mark) {
        for (; started < mark; pending.pop_front()) ++started, pending.front()();
    }
};

struct Event {
    Stream* stream;
    uint64_t mark;
    bool captured;
};

// Never destroyed, since the program may call in while it exits.
auto& lock = *new std::mutex;
auto& streams = *new std::deque<Stream>;
auto& allocations = *new std::map<uintptr_t, size_t>;
size_t allocated;

// Handles below 3 name the legacy and the per-thread default streams.
Stream& stream_of(Stream* handle) {
    static std::map<Context*, Stream*> legacy;
    thread_local std::map<Context*, Stream*> per_thread;
    if (uintptr_t(handle) > 2) return *handle;
    Stream*& found = (uintptr_t(handle) == 2 ? per_thread : legacy)[current];
    return *(found = found ? found : &streams.emplace_back(current));
}

bool is_on_device(const void* start, size_t bytes) {
    auto after = allocations.upper_bound(uintptr_t(start));
    return after != allocations.begin() && (--after, uintptr_t(start) + bytes <= after->first + after->second);
}

Result allocate(void** start, size_t bytes) {
    if (!current) return INVALID_CONTEXT;
    if (bytes == 0) return INVALID_VALUE;
    if (bytes > MEMORY - allocated || posix_memalign(start, 256, bytes)) return OUT_OF_MEMORY;
    memset(*start, 0xa5, bytes);
    allocated += allocations[uintptr_t(*start)] = bytes;
    return SUCCESS;
}

void release(void* start) {
    allocated -= allocations.at(uintptr_t(start));
    allocations.erase(uintptr_t(start));
    free(start);
}

Result copy(void* to, const void* from, size_t bytes, Stream* stream, bool to_device, bool from_device) {
    if (bytes && (is_on_device(to, bytes) != to_device || is_on_device(from, bytes) != from_device)) return INVALID_VALUE;
    return stream_of(stream).add([=] { bytes && memcpy(to, from, bytes); });
}

Result synchronize(Stream& stream) {
    if (stream.capture) return CAPTURE_UNSUPPORTED;
    if (!SKIP_SYNCHRONIZE) stream.run_until(stream.queued);
    return SUCCESS;
}

template <class Out, class Value> Result give(Out* out, Value value) { return *out = value, SUCCESS; }

}  // namespace

#define ENTRY(name, parameters, ...)           \
    extern "C" Result name parameters {        \
        std::lock_guard guard(lock);           \
        __VA_ARGS__;                           \
        return SUCCESS;                        \
    }

// Devices and contexts.
ENTRY(cuDriverGetVersion, (int* version), *version = setting("DRIVER_VERSION", 12000))
ENTRY(cuInit, (unsigned), if (DEVICES == 0) return NO_DEVICE)
ENTRY(cuGetErrorString, (Result, const char** text), *text = "refused by the emulated driver")
ENTRY(cuDeviceGetCount, (int* count), *count = DEVICES)
ENTRY(cuDeviceGet, (int* device, int ordinal), return ordinal < 0 || ordinal >= DEVICES ? INVALID_DEVICE : give(device, ordinal))
ENTRY(cuDeviceGetName, (char* name, int room, int), snprintf(name, room, "emulated on the host"))
ENTRY(cuDeviceTotalMem_v2, (size_t* bytes, int), *bytes = MEMORY)
ENTRY(cuDeviceGetAttribute, (int* value, int attribute, int), {
    enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, HAS_POOLS = 115 };
    const long capability = setting("CAPABILITY", 75);
    if (attribute == CAPABILITY_MAJOR) return give(value, capability / 10);
    if (attribute == CAPABILITY_MINOR) return give(value, capability % 10);
    return attribute == HAS_POOLS ? give(value, setting("POOLS", 1)) : INVALID_VALUE;
})
ENTRY(cuDevicePrimaryCtxRetain, (Context** context, int device), *context = &(contexts[device] = {device}))
ENTRY(cuDevicePrimaryCtxRelease_v2, (int))
ENTRY(cuCtxGetCurrent, (Context** context), *context = current)
ENTRY(cuCtxSetCurrent, (Context* context), current = context)
ENTRY(cuCtxSynchronize, (), for (Stream& stream : streams) if (stream.context == current && !stream.capture) synchronize(stream))

// Streams and events.
ENTRY(cuStreamCreate, (Stream** stream, unsigned), return current ? give(stream, &streams.emplace_back(current)) : INVALID_CONTEXT)
ENTRY(cuStreamDestroy_v2, (Stream* stream), synchronize(*stream))
ENTRY(cuStreamSynchronize, (Stream* stream), return synchronize(stream_of(stream)))
ENTRY(cuEventCreate, (Event** event, unsigned), *event = new Event())
ENTRY(cuEventDestroy_v2, (Event* event), delete event)
ENTRY(cuEventRecord, (Event* event, Stream* handle), Stream& stream = stream_of(handle); *event = {&stream, stream.queued, !!stream.capture})
ENTRY(cuEventQuery, (Event* event), if (event->stream && event->stream->started < event->mark) return NOT_READY)
ENTRY(cuEventSynchronize, (Event* event), if (event->stream) event->stream->run_until(event->mark))
ENTRY(cuStreamWaitEvent, (Stream* handle, Event* event, unsigned), {
    Stream& stream = stream_of(handle);
    if (event->stream && stream.capture && !event->captured) return CAPTURE_ISOLATION;
    if (event->stream && event->stream != &stream) return stream.add([seen = *event] { seen.stream->run_until(seen.mark); });
})

// Graphs of one stream. Memory that a graph allocates is never freed.
ENTRY(cuStreamBeginCapture_v2, (Stream* stream, int), stream_of(stream).capture = std::make_unique<Graph>())
ENTRY(cuStreamEndCapture, (Stream* stream, Graph** graph), *graph = stream_of(stream).capture.release())
ENTRY(cuStreamIsCapturing, (Stream* stream, int* status), *status = !!stream_of(stream).capture)
ENTRY(cuGraphInstantiateWithFlags, (Graph** runnable, Graph* graph, unsigned long long), *runnable = new Graph(*graph))
ENTRY(cuGraphLaunch, (Graph* graph, Stream* stream), for (const Work& work : *graph) stream_of(stream).add(work))
ENTRY(cuGraphExecDestroy, (Graph* graph), delete graph)
ENTRY(cuGraphDestroy, (Graph* graph), delete graph)

// Memory.
ENTRY(cuMemPoolCreate, (Context** pool, const int* properties), *pool = &contexts[properties[3]])
ENTRY(cuMemPoolSetAttribute, (Context*, int, void*))
ENTRY(cuMemAllocFromPoolAsync, (void** start, size_t bytes, Context* pool, Stream*), return pool == current ? allocate(start, bytes) : INVALID_CONTEXT)
ENTRY(cuMemAllocAsync, (void** start, size_t bytes, Stream*), return bytes ? allocate(start, bytes) : give(start, nullptr))
ENTRY(cuMemAlloc_v2, (void** start, size_t bytes), return allocate(start, bytes))
ENTRY(cuMemFree_v2, (void* start), release(start))
ENTRY(cuMemFreeAsync, (void* start, Stream* handle), {
    Stream& stream = stream_of(handle);
    if (start && !stream.capture) return stream.add([=] { release(start); });
})
ENTRY(cuMemsetD8Async, (void* start, unsigned char byte, size_t bytes, Stream* stream), {
    if (bytes) return is_on_device(start, bytes) ? stream_of(stream).add([=] { memset(start, byte, bytes); }) : INVALID_VALUE;
})
ENTRY(cuMemcpyDtoDAsync_v2, (void* to, void* from, size_t bytes, Stream* stream), return copy(to, from, bytes, stream, true, true))
ENTRY(cuMemcpyDtoHAsync_v2, (void* to, void* from, size_t bytes, Stream* stream), return copy(to, from, bytes, stream, false, true))
ENTRY(cuMemcpyHtoDAsync_v2, (void* to, void* from, size_t bytes, Stream* stream), return copy(to, from, bytes, stream, true, false))

// Kernels. The PTX is not run, but it must declare each one as the source does.
struct Module {
    std::string ptx;
    Context* context;
};

struct Function {
    const Kernel* kernel;
    Context* context;
};

ENTRY(cuModuleLoadData, (Module** module, const char* ptx), return current ? give(module, new Module{ptx, current}) : INVALID_CONTEXT)
ENTRY(cuModuleGetFunction, (Function** function, Module* module, const char* name), {
    const Kernel* kernel = find_kernel(name);
    if (!kernel) return NOT_FOUND;
    const std::string declaration = std::string(" ") + name + "_param_0[" + std::to_string(kernel->params_bytes) + "]";
    if (module->ptx.find(declaration) == std::string::npos) return INVALID_PTX;
    *function = new Function{kernel, module->context};
})
ENTRY(cuLaunchKernel, (Function* function, unsigned blocks, unsigned rows, unsigned layers, unsigned threads_x,
                       unsigned threads_y, unsigned threads_z, unsigned, Stream* stream, void** params, void**), {
    if (function->context != current) return INVALID_HANDLE;
    if (blocks == 0 || blocks > INT32_MAX || rows == 0 || rows > 65535 || layers != 1) return INVALID_VALUE;
    if (threads_x != block_threads() || threads_y != 1 || threads_z != 1) return INVALID_VALUE;
    const Kernel& kernel = *function->kernel;
    const char* bytes = static_cast<const char*>(params[0]);
    return stream_of(stream).add([=, &kernel, saved = std::vector(bytes, bytes + kernel.params_bytes)] {
        run_grid(kernel, blocks, rows, saved.data());
    });
})
