// Narrow elements into contiguous rows: a thread gathers a pack of them at a time, and stores it with one aligned access.
// It serves reversal, short inner axes, runs that are out of step with each other, casts and masks.

struct PackParams {
    Sides sides;
    // Elements in a row of the destination.
    u64 row;
    // An axis whose source elements lie side by side, so that neighbouring threads should cover it.
    Axis across;
    // A thread's number counts these, the fastest first, and then `outer`. A row is cut into segments.
    Axis across_lanes, row_lanes, across_tiles, segments;
    // How many packs a thread takes from its segment, `row_lanes` apart.
    u32 packs;
    // A row is `inner` over and over, its source `next` bytes further each time. Only `src` counts if `next` is unused.
    Axis inner;
    i32 next;
    u32 has_next;
    // If the source is a mask, this may be a value that is laid out and aligned as the destination is. Or else null.
    const u8* values;
    // A pack with so many elements is stored whole, and what the mask leaves out is rewritten with its own value. Where S10
    // forbids that, no pack has as many.
    i32 blended;
    Nest outer;
};

// The elements `first + low .. first + high` of the row at `src`, in places `low .. high`.
template <class T, int N> Pack<T, N> gather(const PackParams& p, const u8* src, i64 first, int low, int high) {
    const i32 step = i32(p.inner.src);
    u32 left = N;
    if (p.has_next) {
        u32 outer = u32(first + low);
        const u32 position = peel(outer, p.inner);
        src += i64(outer) * p.next + i64(position) * step;
        left = u32(p.inner.len) - position;
    } else {
        src += (first + low) * step;
    }
    const i32 carry = p.has_next ? p.next - step * i32(p.inner.len - 1) : step;
    Pack<T, N> pack = {};
    auto take = [&, offset = 0](int n) mutable {
        pack.put(n, load<T>(src + offset));
        const bool wraps = --left == 0;
        offset += wraps ? carry : step;
        left = wraps ? u32(p.inner.len) : left;
    };
    if (high - low == N) {
#pragma unroll
        for (int n = 0; n < N; ++n) take(n);
    } else {
#pragma unroll
        for (int n = 0; n < N; ++n) {
            if (n >= low && n < high) take(n);
        }
    }
    return pack;
}

enum class Packing { Copy, Cast, Mask };

// Writes the places `low .. high` of the pack at `dst`.
template <Packing HOW, class Dst, class Src, int N> void write_pack(const PackParams& p, u8* dst, Pack<Src, N> source, int low, int high) {
    using Result = Pack<Dst, N>;
    const Sides& sides = p.sides;
    Result result = {};
    if constexpr (HOW == Packing::Copy) {
#pragma unroll
        for (int w = 0; w < Result::WORDS; ++w) result.words[w] = sides.src ? source.words[w] : u32(sides.value.low);
    } else {
        float values[N];
        to_floats(source, sides.from, values);
        scale<Dst>(values, sides);
        result = from_floats<Dst>(values, sides.to);
    }
    if (high - low == N) return store(dst, result);
#pragma unroll
    for (int n = 0; n < N; ++n) {
        if (n >= low && n < high) store(dst + n * sizeof(Dst), result.get(n));
    }
}

// The same, where `mask` is not 0. It is 0 outside those places.
template <class Dst, int N> void write_masked_pack(const PackParams& p, u8* dst, Pack<u8, N> mask, int low, int high) {
    using Result = Pack<Dst, N>;
    u32 any = 0;
#pragma unroll
    for (int w = 0; w < mask.WORDS; ++w) any |= mask.words[w];
    if (!any) return;
    const u8* const values = p.values + (dst - p.sides.dst);
    const auto whole = [&] { return p.values ? load<Result>(values) : as_pack<Dst, N>(p.sides.value); };
    if (high - low < p.blended) {
        Result fresh = {};
        if (high - low == N || !p.values) {
            fresh = whole();
        } else {
#pragma unroll
            for (int n = 0; n < N; ++n) {
                if (mask.get(n)) fresh.put(n, load<Dst>(values + n * sizeof(Dst)));
            }
        }
#pragma unroll
        for (int n = 0; n < N; ++n) {
            if (mask.get(n)) store(dst + n * sizeof(Dst), fresh.get(n));
        }
        return;
    }
    Result result = load<Result>(dst);
    const Result fresh = whole();
    Result chosen = {};
#pragma unroll
    for (int n = 0; n < N; ++n) chosen.put(n, mask.get(n) ? Dst(~0u) : 0);
#pragma unroll
    for (int w = 0; w < Result::WORDS; ++w) result.words[w] ^= (result.words[w] ^ fresh.words[w]) & chosen.words[w];
    store(dst, result);
}

template <Packing HOW, class Src, class Dst> void pack(const PackParams& p) {
    constexpr int WIDTH = sizeof(Src), N = 16 / (sizeof(Src) > sizeof(Dst) ? sizeof(Src) : sizeof(Dst));
    const Sides& sides = p.sides;
    u32 number = u32(thread_number());
    const u32 across_lane = peel(number, p.across_lanes), row_lane = peel(number, p.row_lanes);
    const u32 across = peel(number, p.across_tiles) * u32(p.across_lanes.len) + across_lane, segment = peel(number, p.segments);
    if (number >= u32(p.outer.len) || across >= u32(p.across.len) || is_closed(sides.gate)) return;
    const auto at = locate_as<u32, i64>(p.outer.axes, p.outer.rank, number);
    u8* const row = sides.dst + (at.dst + across * p.across.dst);
    const u8* const src = sides.src + (at.src + across * p.across.src);

    // In elements of the row. Packs are aligned, so the first may start before it.
    const i32 step = i32(p.inner.src), jump = i32(p.row_lanes.len) * N, span = jump * p.packs;
    i64 first = i64(segment) * span + (i32(row_lane * N) - i32(u32(u64(row)) / sizeof(Dst) % N));
    const i64 end = min(first + span, i64(p.row));
    u8* dst = row + first * i64(sizeof(Dst));
    // A contiguous source is read as words. What they hold beside the pack must belong to the row (S10).
    const u8* lowest = src + (step > 0 ? first : first + N - 1) * step;
    const i32 margin = u64(lowest) % 4 ? 3 : 0;
    const i64 last_in_words = !p.has_next && (step == WIDTH || step == -WIDTH) ? i64(p.row) - N - margin : -1;
#pragma unroll 1
    for (const i64 src_jump = i64(jump) * step; first < end; first += jump, lowest += src_jump, dst += jump * sizeof(Dst)) {
        Pack<Src, N> source = {};
        int low = 0, high = N;
        if (first >= margin && first <= last_in_words) {
            source = Pack<Src, N>::read(lowest);
            if (step < 0) source = source.reversed();
        } else {
            low = first < 0 ? int(-first) : 0, high = int(min(i64(p.row) - first, i64(N)));
            if (sides.src) source = gather<Src, N>(p, src, first, low, high);
        }
        if constexpr (HOW == Packing::Mask) write_masked_pack<Dst>(p, dst, source, low, high);
        else write_pack<HOW, Dst>(p, dst, source, low, high);
    }
}

KERNEL(pack_1, PackParams) { pack<Packing::Copy, u8, u8>(p); }
KERNEL(pack_2, PackParams) { pack<Packing::Copy, u16, u16>(p); }
KERNEL(pack_4, PackParams) { pack<Packing::Copy, u32, u32>(p); }
KERNEL(pack_mask_1, PackParams) { pack<Packing::Mask, u8, u8>(p); }
KERNEL(pack_mask_2, PackParams) { pack<Packing::Mask, u8, u16>(p); }
KERNEL(pack_mask_4, PackParams) { pack<Packing::Mask, u8, u32>(p); }
KERNEL(cast_1_to_1, PackParams) { pack<Packing::Cast, u8, u8>(p); }
KERNEL(cast_1_to_2, PackParams) { pack<Packing::Cast, u8, u16>(p); }
KERNEL(cast_1_to_4, PackParams) { pack<Packing::Cast, u8, u32>(p); }
KERNEL(cast_2_to_1, PackParams) { pack<Packing::Cast, u16, u8>(p); }
KERNEL(cast_2_to_2, PackParams) { pack<Packing::Cast, u16, u16>(p); }
KERNEL(cast_2_to_4, PackParams) { pack<Packing::Cast, u16, u32>(p); }
KERNEL(cast_4_to_1, PackParams) { pack<Packing::Cast, u32, u8>(p); }
KERNEL(cast_4_to_2, PackParams) { pack<Packing::Cast, u32, u16>(p); }
