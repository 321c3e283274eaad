// Many writes in one launch, perhaps at a position read from device memory. `blockIdx.y` numbers the write.

constexpr u32 BATCH_WRITES = 160, BATCH_SHAPES = 8, BATCH_AXES = 24;

// What writes of one layout share.
struct BatchShape {
    u64 len;
    // The bytes that the destination moves for each step of the position.
    i64 step;
    u8 first_axis, rank, wide, width;
    u32 is_bool;
};

struct BatchWrite {
    u8* dst;
    const u8* src;
};

struct BatchParams {
    // Null if every write has a fixed place.
    const u8* position;
    Type position_type;
    u32 position_width;
    // Of the write with the least room: it covers `length` places from the position, on an `axis` of this `extent`.
    u64 axis, extent, length;
    Fault* fault;
    BatchShape shapes[BATCH_SHAPES];
    Axis axes[BATCH_AXES];
    u8 shape_of[BATCH_WRITES];
    BatchWrite writes[BATCH_WRITES];
};

KERNEL(batch, BatchParams) {
    u64 position = 0;
    if (p.position) {
        position = extend(load_any(p.position, p.position_width).low, p.position_type, p.position_width);
        if (position > p.extent - p.length) {
            const bool reports = thread_number() == 0 && blockIdx.y == 0;
            if (reports) raise(p.fault, {1, is_signed_integer(p.position_type), position, ~0ull, p.axis, p.extent, p.length});
            return;
        }
    }
    const BatchShape& shape = p.shapes[p.shape_of[blockIdx.y]];
    const BatchWrite& write = p.writes[blockIdx.y];
#pragma unroll 1
    for (u64 number = thread_number(); number < shape.len; number += u64(gridDim.x) * THREADS) {
        const auto at = locate(p.axes + shape.first_axis, shape.rank, shape.wide, number);
        u128 bits = load_any(write.src + at.src, shape.width);
        if (shape.is_bool) bits.low = bits.low != 0;
        store_any(write.dst + (at.dst + i64(position) * shape.step), shape.width, bits);
    }
}
