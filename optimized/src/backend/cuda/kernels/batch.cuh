// Many writes in one launch, perhaps at a position read from device memory. `blockIdx.y` numbers the write.

constexpr u32 BATCH_WRITES = 160, BATCH_SCALED_WRITES = 128, BATCH_SHAPES = 8, BATCH_AXES = 24;

// What writes of one layout share.
struct BatchShape {
    u64 len;
    // The bytes that the destination moves for each step of the position.
    i64 step;
    // There is no room for one with each write.
    double double_scale;
    u8 first_axis, rank, wide;
    // As in `Sides`.
    u8 is_scaled, from, to, src_width, dst_width;
};

struct BatchWrite {
    u8* dst;
    const u8* src;
};

struct ScaledWrites {
    BatchWrite writes[BATCH_SCALED_WRITES];
    float scales[BATCH_SCALED_WRITES];
};

struct BatchPosition {
    // Null if every write has a fixed place.
    Entries entry;
    // Of the write with the least room: it covers `length` places from the position, on an `axis` of this `extent`.
    u64 axis, extent, length;
    Fault* fault;
};

struct BatchParams {
    BatchPosition position;
    BatchShape shapes[BATCH_SHAPES];
    Axis axes[BATCH_AXES];
    u8 shape_of[BATCH_WRITES];
    // Parameters have no more room, so a launch with scales has fewer writes.
    union {
        BatchWrite writes[BATCH_WRITES];
        ScaledWrites scaled;
    };
};

KERNEL(batch, BatchParams) {
    const BatchPosition& at = p.position;
    const u64 position = at.entry.ptr ? at.entry.at(0) : 0;
    if (position > at.extent - at.length) {
        const Fault found = {1, is_signed_integer(at.entry.type), position, ~0ull, at.axis, at.extent, at.length};
        if (thread_number() == 0 && blockIdx.y == 0) raise(at.fault, found);
        return;
    }
    const BatchShape& shape = p.shapes[p.shape_of[blockIdx.y]];
    const BatchWrite& write = p.writes[blockIdx.y];
    Sides sides = {};
    sides.from = Type(shape.from), sides.to = Type(shape.to), sides.src_width = shape.src_width, sides.dst_width = shape.dst_width;
    if (shape.is_scaled) sides.is_scaled = 1, sides.scale = p.scaled.scales[blockIdx.y], sides.double_scale = shape.double_scale;
#pragma unroll 1
    for (u64 number = thread_number(); number < shape.len; number += u64(gridDim.x) * THREADS) {
        const auto offsets = locate(p.axes + shape.first_axis, shape.rank, shape.wide, number);
        AnyWidth::write(sides, write.dst + (offsets.dst + i64(position) * shape.step), AnyWidth::read(sides, write.src + offsets.src));
    }
}
