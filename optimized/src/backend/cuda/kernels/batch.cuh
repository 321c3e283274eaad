// Many writes in one launch, perhaps at a position read from device memory. `blockIdx.y` numbers the write.

constexpr u32 BATCH_WRITES = 160, BATCH_SCALED_WRITES = 128, BATCH_ARRAY_SCALED_WRITES = 80, BATCH_SHAPES = 8, BATCH_AXES = 24;

enum class Scaling : u8 { None, ByNumber, ByArray };

struct ScaleArray {
    Type type;
    u32 width;
};

// What writes of one layout share.
struct BatchShape {
    u64 len;
    // The bytes that the destination moves for each step of the position.
    i64 step;
    union {
        // Of a scale that is a number. There is no room for one with each write.
        double double_scale;
        ScaleArray scale_array;
    };
    u8 first_axis, rank, wide;
    Scaling scaling;
    // As in `Sides`.
    u8 from, to, src_width, dst_width;
};

struct BatchWrite {
    u8* dst;
    const u8* src;
};

struct ScaledWrites {
    BatchWrite writes[BATCH_SCALED_WRITES];
    float scales[BATCH_SCALED_WRITES];
};

struct ArrayScaledWrites {
    BatchWrite writes[BATCH_ARRAY_SCALED_WRITES];
    const u8* scales[BATCH_ARRAY_SCALED_WRITES];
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
    i64 scale_strides[BATCH_AXES][1];
    u8 shape_of[BATCH_WRITES];
    // Parameters have no more room, so a launch with scales has fewer writes.
    union {
        BatchWrite writes[BATCH_WRITES];
        ScaledWrites scaled;
        ArrayScaledWrites array_scaled;
    };
};

template <bool HAS_SCALE_ARRAYS> void write_batch(const BatchParams& p) {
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
    if (shape.scaling != Scaling::None) {
        sides.is_scaled = 1, sides.scale = p.scaled.scales[blockIdx.y], sides.double_scale = shape.double_scale;
    }
#pragma unroll 1
    for (u64 number = thread_number(); number < shape.len; number += u64(gridDim.x) * THREADS) {
        const auto offsets = locate(p.axes + shape.first_axis, shape.rank, shape.wide, number);
        const u128 unit = AnyWidth::read(sides, write.src + offsets.src);
        if (HAS_SCALE_ARRAYS && shape.scaling == Scaling::ByArray) {
            const auto at = locate_all(p.axes + shape.first_axis, p.scale_strides + shape.first_axis, shape.rank, shape.wide, number);
            const u64 bits = load_any(p.array_scaled.scales[blockIdx.y] + at.others[0], shape.scale_array.width).low;
            sides.scale = factor_as<float>(bits, shape.scale_array.type);
            sides.double_scale = factor_as<double>(bits, shape.scale_array.type);
        }
        AnyWidth::write(sides, write.dst + (offsets.dst + i64(position) * shape.step), unit);
    }
}

KERNEL(batch, BatchParams) { write_batch<false>(p); }
KERNEL(batch_with_scale_arrays, BatchParams) { write_batch<true>(p); }
