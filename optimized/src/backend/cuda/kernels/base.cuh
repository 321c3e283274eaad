// Integers, memory access, and what every write shares.

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

// The widest access, and room for any element.
struct alignas(16) u128 {
    u64 low, high;
};

constexpr u32 THREADS = 256, WARP = 32;

#define KERNEL(name, Params) extern "C" __global__ void __launch_bounds__(THREADS) name(const __grid_constant__ Params p)
// It may take the registers that leave room for so many `blocks` at once. Left to itself, the assembler might spill to fit more.
#define LARGE_KERNEL(name, Params, blocks) \
    extern "C" __global__ void __launch_bounds__(THREADS, blocks) name(const __grid_constant__ Params p)

inline u64 thread_number() { return u64(blockIdx.x) * THREADS + threadIdx.x; }

// The sum of `value` over the block's threads up to this one. All must call it, and `room` is in shared memory.
template <class T> T inclusive_scan(T value, T (&room)[THREADS]) {
    for (u32 reach = 1; reach < THREADS; reach *= 2) {
        room[threadIdx.x] = value;
        __syncthreads();
        if (threadIdx.x >= reach) value += room[threadIdx.x - reach];
        __syncthreads();
    }
    return value;
}

template <class T> T load(const u8* from) { return *reinterpret_cast<const T*>(from); }
template <class T> void store(u8* to, T value) { *reinterpret_cast<T*>(to) = value; }

template <class T> T low_part(u128 bits) { return T(bits.low); }
template <> inline u128 low_part(u128 bits) { return bits; }

// An element of any width, at any address.
inline u128 load_any(const u8* from, u32 width) {
    if ((u64(from) & (width - 1)) == 0) {
        if (width == 4) return {load<u32>(from), 0};
        if (width == 8) return {load<u64>(from), 0};
        if (width == 2) return {load<u16>(from), 0};
        if (width == 1) return {*from, 0};
        return load<u128>(from);
    }
    u128 bits = {0, 0};
#pragma unroll 1
    for (u32 byte = width; byte-- > 0;) bits = {bits.low << 8 | from[byte], bits.high << 8 | bits.low >> 56};
    return bits;
}

inline void store_any(u8* to, u32 width, u128 bits) {
    if ((u64(to) & (width - 1)) == 0) {
        if (width == 4) return store(to, u32(bits.low));
        if (width == 8) return store(to, bits.low);
        if (width == 2) return store(to, u16(bits.low));
        if (width == 1) return store(to, u8(bits.low));
        return store(to, bits);
    }
#pragma unroll 1
    for (u32 byte = 0; byte < width; ++byte) {
        to[byte] = u8(bits.low);
        bits = {bits.low >> 8 | bits.high << 56, bits.high >> 8};
    }
}

// One call's verdict on its device-side positions (F2). It starts as zeros.
struct Gate {
    // The complement of the first bad entry's number, so that `atomicMax` finds the first.
    u64 first_bad;
    u32 blocks_done;
    u32 closed;
};

inline bool is_closed(const Gate* gate) { return gate && gate->closed; }

// The first bad position on a stream, until the host collects it.
struct Fault {
    u32 raised;
    u32 is_signed;
    u64 value;
    u64 entry;
    u64 axis;
    u64 extent;
    // How many places a batch writes from `value` on. A batch sets `entry` to all ones.
    u64 length;
};

inline void raise(Fault* fault, const Fault& found) {
    if (atomicCAS(&fault->raised, 0u, 1u) == 0) *fault = found;
}

enum class Type : u32 { Bool, I8, I16, I32, I64, U8, U16, U32, U64, E4M3, E5M2, F16, BF16, F32, F64, C64, C128, Bits };

// The two sides of a write.
struct Sides {
    // It stands for the source if `src` is null. Unless it is to be converted, it is repeated to fill all 16 bytes.
    u128 value;
    u8* dst;
    const u8* src;
    const Gate* gate;
    Type from, to;
    // Of a unit, which may be several elements.
    u32 src_width, dst_width;
    // A scale that is a number, in both working types (C6). They are 1 unless `is_scaled`.
    double double_scale;
    float scale;
    u32 is_scaled;
};
