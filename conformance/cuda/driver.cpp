// A stand-in for libcuda, for tests: the entry points that cudarc calls on our behalf, as strict and as lazy as the
// real one may be. Work waits on its stream until someone synchronises, and then runs on the device in `device/`.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <mutex>
#include <thread>

#include "device/device.h"

namespace {

enum Result {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
    CAPTURE_ISOLATION = 905,
};

const long DEVICES = setting("DEVICES", 2), MEMORY = setting("MEMORY", 16l << 30);
// A planted fault: as if the caller had left out each synchronisation.
const bool SKIP_SYNCHRONIZE = setting("SKIP_SYNCHRONIZE", 0);

using Work = std::function<void()>;

struct Graph {
    std::vector<Work> nodes;
    // A call that is not allowed in a capture spoils it.
    bool is_spoiled = false;
    // The thread that may not call `cuMemAlloc`, or free memory outside the graph, unless one of the two is relaxed.
    std::thread::id strict_thread;
};

struct Context {
    int device;
} contexts[16];

thread_local Context* current;

constexpr int RELAXED = 2;
thread_local int capture_mode;

struct Stream {
    Context* context;
    std::deque<Work> pending;
    uint64_t queued = 0, started = 0;
    std::unique_ptr<Graph> capture;
    bool is_destroyed = false;

    Result add(Work work) {
        if (context != current) return INVALID_CONTEXT;
        if (capture) return capture->nodes.push_back(work), SUCCESS;
        return pending.push_back(work), ++queued, SUCCESS;
    }

    Result spoil(Result why = CAPTURE_UNSUPPORTED) { return capture->is_spoiled = true, why; }

    void run_until(uint64_t mark) {
        for (; started < mark; pending.pop_front()) ++started, pending.front()();
    }
};

struct Event {
    Stream* stream;
    uint64_t mark;
    bool captured;
};

// At a synchronisation it gives back what it holds past its threshold, and memory in use counts towards that.
struct Pool {
    Context* context;
    uint64_t threshold = 0, used = 0, held = 0;
};

// Where an allocation came from.
struct Origin {
    Pool* pool;
    Graph* graph;
};

struct Module {
    std::vector<Kernel> kernels;
    Context* context;
};

struct Function {
    const Kernel& kernel;
    Context* context;
};

// Never destroyed, since the program may call in while it exits.
auto& lock = *new std::mutex;
auto& streams = *new std::deque<Stream>;
auto& pools = *new std::deque<Pool>;
// Of the allocations that nobody has asked to free.
auto& origins = *new std::map<void*, Origin>;

// Handles below 3 name the legacy and the per-thread default streams.
Stream& stream_of(Stream* handle) {
    static std::map<Context*, Stream*> legacy;
    thread_local std::map<Context*, Stream*> per_thread;
    if (uintptr_t(handle) > 2 && handle->is_destroyed) stop("a stream is used after it was destroyed");
    if (uintptr_t(handle) > 2) return *handle;
    Stream*& found = (uintptr_t(handle) == 2 ? per_thread : legacy)[current];
    return *(found = found ? found : &streams.emplace_back(current));
}

// Spoils each capture that `forbids` a call, and says whether there was one.
bool spoils(auto forbids) {
    return std::ranges::count_if(streams, [&](Stream& stream) { return stream.capture && forbids(stream) && stream.spoil(); });
}

bool spoils_this_threads_capture() {
    const auto is_ours = [](Stream& stream) { return stream.capture->strict_thread == std::this_thread::get_id(); };
    return capture_mode != RELAXED && spoils(is_ours);
}

Result allocate_from(Origin origin, void** start, size_t bytes) {
    if (!current) return INVALID_CONTEXT;
    if (bytes == 0) return INVALID_VALUE;
    const Allocation* allocation = bytes <= MEMORY - allocated_bytes() ? allocate(bytes) : nullptr;
    if (!allocation) return OUT_OF_MEMORY;
    origins[*start = allocation->start] = origin;
    ++counts.at("allocations");
    if (Pool* pool = origin.pool; pool && (pool->used += bytes) > pool->held) pool->held = pool->used, ++counts.at("pool growths");
    return SUCCESS;
}

// In a capture the memory is the graph's. Only its nodes may use it, and here it is never released.
Result allocate_on(Stream& stream, Pool* pool, void** start, size_t bytes) {
    return allocate_from({stream.capture ? nullptr : pool, stream.capture.get()}, start, bytes);
}

Result free_on(Stream& stream, void* start) {
    if (!origins.contains(start)) return INVALID_VALUE;
    if (!stream.capture && spoils_this_threads_capture()) return CAPTURE_UNSUPPORTED;
    const Origin origin = origins[start];
    if (origin.graph != stream.capture.get()) return stream.capture ? stream.spoil(INVALID_VALUE) : INVALID_VALUE;
    if (origin.pool) origin.pool->used -= find_allocation(start, 1)->bytes;
    origins.erase(start);
    return stream.capture ? SUCCESS : stream.add([=] { release(start); });
}

// For a copy or a memset.
bool may_use(Stream& stream, const void* start, size_t bytes) {
    const Allocation* allocation = find_allocation(start, bytes);
    const auto origin = allocation ? origins.find(allocation->start) : origins.end();
    return origin != origins.end() && (!origin->second.graph || origin->second.graph == stream.capture.get());
}

// The flags that say which of these bytes of the device have been written.
uint8_t* written(const void* start, size_t bytes) {
    Allocation* allocation = find_allocation(start, bytes);
    if (!allocation) stop("memory was freed under a copy");
    return &allocation->written[static_cast<const uint8_t*>(start) - allocation->start];
}

Result copy(void* to, const void* from, size_t bytes, Stream& stream, bool to_device, bool from_device) {
    if (bytes == 0) return SUCCESS;
    if (may_use(stream, to, bytes) != to_device || may_use(stream, from, bytes) != from_device) return INVALID_VALUE;
    // All host memory is pageable here, and the driver may wait for the stream before it copies such memory.
    if (!to_device || !from_device) ++counts.at("waits");
    return stream.add([=] {
        if (from_device && memchr(written(from, bytes), 0, bytes)) stop("a copy reads memory that was never written");
        if (to_device) memset(written(to, bytes), 1, bytes);
        memcpy(to, from, bytes);
    });
}

Result synchronize(Stream& stream) {
    if (stream.capture) return stream.spoil();
    ++counts.at("waits");
    if (!SKIP_SYNCHRONIZE) stream.run_until(stream.queued);
    for (Pool& pool : pools) pool.held = std::max(pool.used, std::min(pool.held, pool.threshold));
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
ENTRY(cuCtxSynchronize, (), {
    if (spoils([](Stream& stream) { return stream.context == current; })) return CAPTURE_UNSUPPORTED;
    const uint64_t waits = counts.at("waits");
    for (Stream& stream : streams) if (stream.context == current) synchronize(stream);
    counts.at("waits") = waits + 1, ++counts.at("context waits");
})

// Streams and events.
ENTRY(cuStreamCreate, (Stream** stream, unsigned), return current ? give(stream, &streams.emplace_back(current)) : INVALID_CONTEXT)
ENTRY(cuStreamDestroy_v2, (Stream* stream), synchronize(stream_of(stream)); stream->is_destroyed = true)
ENTRY(cuStreamSynchronize, (Stream* stream), return synchronize(stream_of(stream)))
ENTRY(cuEventCreate, (Event** event, unsigned), *event = new Event())
ENTRY(cuEventDestroy_v2, (Event* event), delete event)
ENTRY(cuEventRecord, (Event* event, Stream* handle), Stream& stream = stream_of(handle); *event = {&stream, stream.queued, !!stream.capture})
ENTRY(cuEventQuery, (Event* event), if (event->stream && event->stream->started < event->mark) return NOT_READY)
ENTRY(cuEventSynchronize, (Event* event), if (event->stream) event->stream->run_until(event->mark))
ENTRY(cuStreamWaitEvent, (Stream* handle, Event* event, unsigned), {
    Stream& stream = stream_of(handle);
    if (event->stream && stream.capture && !event->captured) return stream.spoil(CAPTURE_ISOLATION);
    if (event->stream && event->stream != &stream) return stream.add([seen = *event] { seen.stream->run_until(seen.mark); });
})

// Graphs of one stream.
ENTRY(cuStreamBeginCapture_v2, (Stream* stream, int mode), {
    auto& capture = stream_of(stream).capture = std::make_unique<Graph>();
    if (mode != RELAXED) capture->strict_thread = std::this_thread::get_id();
})
ENTRY(cuStreamEndCapture, (Stream* stream, Graph** graph), {
    *graph = stream_of(stream).capture.release();
    if (!*graph || (*graph)->is_spoiled) return *graph = nullptr, CAPTURE_INVALIDATED;
})
ENTRY(cuThreadExchangeStreamCaptureMode, (int* mode), std::swap(*mode, capture_mode))
ENTRY(cuStreamIsCapturing, (Stream* stream, int* status), *status = !!stream_of(stream).capture)
ENTRY(cuGraphInstantiateWithFlags, (Graph** runnable, Graph* graph, unsigned long long), *runnable = new Graph(*graph))
ENTRY(cuGraphLaunch, (Graph* graph, Stream* stream), for (const Work& work : graph->nodes) stream_of(stream).add(work))
ENTRY(cuGraphExecDestroy, (Graph* graph), delete graph)
ENTRY(cuGraphDestroy, (Graph* graph), delete graph)

// Memory.
ENTRY(cuMemPoolCreate, (Pool** pool, const int* properties), *pool = &pools.emplace_back(&contexts[properties[3]]))
ENTRY(cuMemPoolSetAttribute, (Pool* pool, int attribute, uint64_t* value), {
    constexpr int RELEASE_THRESHOLD = 4;
    return attribute == RELEASE_THRESHOLD ? give(&pool->threshold, *value) : INVALID_VALUE;
})
ENTRY(cuMemAllocFromPoolAsync, (void** start, size_t bytes, Pool* pool, Stream* stream), {
    return pool->context == current ? allocate_on(stream_of(stream), pool, start, bytes) : INVALID_CONTEXT;
})
ENTRY(cuMemAllocAsync, (void** start, size_t bytes, Stream* stream), {
    ++counts.at("default pool allocations");
    return bytes ? allocate_on(stream_of(stream), nullptr, start, bytes) : give(start, nullptr);
})
ENTRY(cuMemFreeAsync, (void* start, Stream* stream), if (start) return free_on(stream_of(stream), start))
ENTRY(cuMemAlloc_v2, (void** start, size_t bytes), {
    return spoils_this_threads_capture() ? CAPTURE_UNSUPPORTED : allocate_from({}, start, bytes);
})
ENTRY(cuMemFree_v2, (void* start), {
    if (spoils_this_threads_capture()) return CAPTURE_UNSUPPORTED;
    origins.erase(start);
    release(start);
})
ENTRY(cuMemsetD8Async, (void* start, unsigned char byte, size_t bytes, Stream* handle), {
    Stream& stream = stream_of(handle);
    if (bytes == 0) return SUCCESS;
    if (!may_use(stream, start, bytes)) return INVALID_VALUE;
    ++counts.at("memsets");
    return stream.add([=] { memset(written(start, bytes), 1, bytes), memset(start, byte, bytes); });
})
ENTRY(cuMemcpyDtoDAsync_v2, (void* to, void* from, size_t bytes, Stream* stream), return copy(to, from, bytes, stream_of(stream), true, true))
ENTRY(cuMemcpyDtoHAsync_v2, (void* to, void* from, size_t bytes, Stream* stream), return copy(to, from, bytes, stream_of(stream), false, true))
ENTRY(cuMemcpyHtoDAsync_v2, (void* to, void* from, size_t bytes, Stream* stream), return copy(to, from, bytes, stream_of(stream), true, false))

// Kernels.
ENTRY(cuModuleLoadData, (Module** module, const char* given), {
    if (!current) return INVALID_CONTEXT;
    std::string ptx = given;
    // A planted fault: other PTX than the caller's.
    if (const char* path = text_setting("PTX")) std::getline(std::ifstream(path), ptx, '\0');
    *module = new Module{translate(ptx), current};
})
ENTRY(cuModuleGetFunction, (Function** function, Module* module, const char* name), {
    const auto kernel = std::ranges::find(module->kernels, name, &Kernel::name);
    return kernel == module->kernels.end() ? NOT_FOUND : give(function, new Function{*kernel, module->context});
})
ENTRY(cuLaunchKernel, (Function* function, unsigned columns, unsigned rows, unsigned layers, unsigned threads,
                       unsigned threads_y, unsigned threads_z, unsigned, Stream* stream, void** params, void**), {
    const Kernel& kernel = function->kernel;
    if (function->context != current) return INVALID_HANDLE;
    if (columns == 0 || columns > INT32_MAX || rows == 0 || rows > 65535 || layers != 1) return INVALID_VALUE;
    if (threads == 0 || threads > kernel.most_threads || threads_y != 1 || threads_z != 1) return INVALID_VALUE;
    ++counts.at("launches");
    const char* bytes = static_cast<const char*>(params[0]);
    return stream_of(stream).add([=, &kernel, saved = std::vector(bytes, bytes + kernel.params_bytes)] {
        run_grid(kernel, {columns, rows, threads}, saved.data());
    });
})

// Our own, for tests and for the benchmark's counts. A kernel's work is counted when it runs.
ENTRY(emulatedStartCounting, (), start_counting())
ENTRY(emulatedCount, (const char* name, uint64_t* count), {
    counts.at("bytes in use") = allocated_bytes();
    return counts.contains(name) ? give(count, counts.at(name)) : NOT_FOUND;
})
