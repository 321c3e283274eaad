// Accumulation (U1 to U3). Positions are sorted by offset, and equal ones stay in order. One thread then applies all the
// terms of a unit, one at a time, so the bits are the host's and no operation is atomic.

// `number` counts the units of the sorted positions. Those of the first position at each offset do the work.
// `sorted` answers as `Positions` does.
template <class Lookups> void accumulate_unit(const Update& update, const Lookups& sorted, u64 number) {
    const CopyParams& p = update.p;
    u64 place = p.nest.wide ? divide(number, p.positions.units) : divide(u32(number), p.positions.units);
    const u64 unit = number - place * p.positions.units.len;
    const i64 offset = sorted.offset(place);
    if (offset == DROPPED || (place > 0 && sorted.offset(place - 1) == offset)) return;
    const i64 dst = locate(p.nest, unit).dst + offset;
    u128 total = update.load_dst(dst);
    bool is_changed = false;
#pragma unroll 1
    do {
        const auto at = update.locate(sorted.position(place) * p.positions.units.len + unit);
        if (!update.chosen(at)) continue;
        const Factors factors = update.read_factors(at);
        const u128 source = update.load_src(at.src, true);
        total = combine(total, update.term(source, update.decode(factors)), update.modifiers.combiner, p.sides.dst_width), is_changed = true;
    } while (++place < p.positions.count && sorted.offset(place) == offset);
    if (is_changed) update.store_dst(dst, total, ALL_CHOSEN);
}

KERNEL(accumulate, Modified<CopyParams>) {
    if (thread_number() >= p.base.nest.len || is_closed(p.base.sides.gate)) return;
    accumulate_unit({p.base, p.modifiers}, p.base.positions, thread_number());
}

// The order of the sort, for the offsets at two places.
template <class Place> bool precedes(i64 theirs, Place there, i64 ours, Place here) {
    return theirs < ours || (theirs == ours && there < here);
}

// At no more positions than a block has threads, each block checks and sorts them for itself.
KERNEL(few_positions_accumulate, Modified<FewParams>) {
    __shared__ i64 offsets[THREADS], sorted_offsets[THREADS];
    __shared__ u32 order[THREADS], first_bad;
    if (!may_write(p.base, first_bad)) return;
    const u32 here = threadIdx.x, positions = u32(p.base.copy.positions.count);
    if (here < positions) offsets[here] = p.base.lookups.offset(here);
    __syncthreads();
    if (here < positions) {
        u32 place = 0;
#pragma unroll 1
        for (u32 there = 0; there < positions; ++there) place += precedes(offsets[there], there, offsets[here], here);
        sorted_offsets[place] = offsets[here], order[place] = here;
    }
    __syncthreads();
    struct Sorted {
        const i64* offsets;
        const u32* order;

        i64 offset(u64 place) const { return offsets[u32(place)]; }
        u64 position(u64 place) const { return order[u32(place)]; }
    };
#pragma unroll 1
    for (u64 number = thread_number(); number < p.base.copy.nest.len; number += gridDim.x * THREADS) {
        accumulate_unit({p.base.copy, p.modifiers}, Sorted{sorted_offsets, order}, number);
    }
}

constexpr u32 MERGED_RUNS = 16;

struct SortParams {
    // Each `run` of its offsets is sorted. `run` is a power of two.
    Positions positions;
    u64 run;
    i64* offsets;
    u64* order;
    const Gate* gate;
};

// One pass of a merge sort. A position finds its new place by counting those that precede it in each run of its group.
KERNEL(sort_positions, SortParams) {
    const u64 here = thread_number(), group = here & ~(p.run * MERGED_RUNS - 1);
    if (here >= p.positions.count || is_closed(p.gate)) return;
    const i64 offset = p.positions.offsets[here];
    const u64 end = min(group + p.run * MERGED_RUNS, p.positions.count);
    u64 place = group;
#pragma unroll 1
    for (u64 start = group; start < end; start += p.run) {
        u64 low = start;
#pragma unroll 1
        for (u64 high = min(start + p.run, end); low < high;) {
            const u64 middle = (low + high) / 2;
            if (precedes(p.positions.offsets[middle], middle, offset, here)) low = middle + 1;
            else high = middle;
        }
        place += low - start;
    }
    p.offsets[place] = offset, p.order[place] = p.positions.position(here);
}
