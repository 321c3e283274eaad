// A scatter or gather at few positions, in one launch and with no scratch memory. Each block checks every entry for
// itself (F2), and finds which of its own positions a later one overwrites (F3), so no block waits for another.

constexpr u32 MOST_OWN = THREADS * UNITS_PER_THREAD, TABLE_BITS = 11, TABLE_SLOTS = 1 << TABLE_BITS;

struct FewParams {
    // Of its `positions`, only `count`, `units` and `gathers` count. With no units at all, the launch only checks.
    CopyParams copy;
    // A block copies so many units, which belong to `MOST_OWN` positions at most.
    u32 share, may_repeat;
    // In a reordering it copies `2^column_bits` units of every position.
    u32 column_bits;
    LookupPair lookups;
    // One that is not needed has no entries.
    Check checks[2];
};

// The same answer for every thread of the grid. `first_bad` is in shared memory.
inline bool may_write(const FewParams& p, u32& first_bad) {
    if (is_closed(p.copy.sides.gate)) return false;
    if (threadIdx.x == 0) first_bad = ~0u;
    __syncthreads();
#pragma unroll 1
    for (u32 array = 0; array < 2; ++array) {
        const u64 bad = p.checks[array].find_bad(threadIdx.x, THREADS);
        if (bad != NO_ENTRY) atomicMin(&first_bad, array << 16 | u32(bad));
    }
    __syncthreads();
    if (first_bad != ~0u && thread_number() == 0) p.checks[first_bad >> 16].report(first_bad & 0xffff);
    return first_bad == ~0u;
}

// The positions of one block, counted from `first`.
struct OwnPositions {
    const i64* offsets;
    const u32* overwritten;
    u32 first;

    i64 offset(u32 position) const { return offsets[position - first]; }
    bool is_overwritten(u32 position) const { return overwritten[position - first]; }
};

// `write` gets the block's positions and a unit. It writes that and `AT_ONCE - 1` more, which are `THREADS` apart.
template <int AT_ONCE, class Write> void write_at_few(const FewParams& p, Write write) {
    __shared__ i64 offsets[MOST_OWN];
    // For each offset, `latest` has 1 more than the last own position that has it. It is a hash table, at most half full.
    __shared__ u32 overwritten[MOST_OWN], latest[TABLE_SLOTS], first_bad;
    if (!may_write(p, first_bad)) return;
    const u32 start = blockIdx.x * p.share, end = min(start + p.share, u32(p.copy.nest.len));
    const u32 first = divide(start, p.copy.positions.units), count = end ? divide(end - 1, p.copy.positions.units) + 1 - first : 0;
    const auto home = [](i64 offset) { return u32(hash(offset) >> (64 - TABLE_BITS)); };

    for (u32 slot = 0; slot < TABLE_SLOTS; slot += THREADS) latest[slot + threadIdx.x] = 0;
#pragma unroll 1
    for (u32 own = threadIdx.x; own < count; own += THREADS) offsets[own] = p.lookups.offset(first + own), overwritten[own] = 0;
    __syncthreads();

#pragma unroll 1
    for (u32 own = threadIdx.x; p.may_repeat && own < count; own += THREADS) {
        u32 slot = home(offsets[own]), held;
        while ((held = atomicCAS(&latest[slot], 0u, own + 1)) && offsets[held - 1] != offsets[own]) slot = (slot + 1) % TABLE_SLOTS;
        if (held) atomicMax(&overwritten[min(atomicMax(&latest[slot], own + 1) - 1, own)], 1u);
    }
    __syncthreads();
#pragma unroll 1
    for (u32 later = first + count + threadIdx.x; p.may_repeat && later < u32(p.lookups.nest.len); later += THREADS) {
        const i64 offset = p.lookups.offset(later);
        u32 slot = home(offset), held;
        while ((held = latest[slot]) && offsets[held - 1] != offset) slot = (slot + 1) % TABLE_SLOTS;
        if (held) atomicMax(&overwritten[held - 1], 1u);
    }
    __syncthreads();

#pragma unroll 1
    for (u32 unit = start + threadIdx.x; unit < end; unit += THREADS * AT_ONCE) write(OwnPositions{offsets, overwritten, first}, unit);
}

template <class Access> void copy_at_few(const FewParams& p) {
    write_at_few<Access::AT_ONCE>(p, [&](const OwnPositions& positions, u32 unit) { copy_units<Access, u32, i32, Access::AT_ONCE>(p.copy, positions, unit); });
}

KERNEL(few_positions_16, FewParams) { copy_at_few<SameWidth<u128>>(p); }
KERNEL(few_positions_fours, FewParams) { copy_at_few<Fours>(p); }
KERNEL(few_positions_any, FewParams) { copy_at_few<AnyWidth>(p); }

KERNEL(few_positions_update, Modified<FewParams>) {
    write_at_few<1>(p.base, [&](const OwnPositions& positions, u32 unit) { Update{p.base.copy, p.modifiers}.write_units(positions, unit); });
}

// `x[:] = x[order]` in place. A block reads the same few columns of every position before it writes any.
KERNEL(few_positions_reorder, FewParams) {
    __shared__ u32 first_bad;
    if (!may_write(p, first_bad)) return;
    const u32 columns = u32(p.copy.positions.units.len);
    u128 units[UNITS_PER_THREAD];
    u8* to[UNITS_PER_THREAD] = {};
#pragma unroll
    for (int n = 0; n < UNITS_PER_THREAD; ++n) {
        const u32 number = n * THREADS + threadIdx.x, position = number >> p.column_bits;
        const u32 column = ((blockIdx.x - position) << p.column_bits) + number;
        if (position >= u32(p.lookups.nest.len) || column >= columns) continue;
        const auto at = locate_as<u32, i32>(p.copy.nest.axes, p.copy.nest.rank, position * columns + column);
        // There is one array, and it has one axis.
        const i64 offset = p.lookups.first.offset(position * p.lookups.nest.axes[0].dst);
        if (offset == DROPPED) continue;
        units[n] = load<u128>(p.copy.sides.src + (at.src + offset));
        to[n] = p.copy.sides.dst + at.dst;
    }
    __syncthreads();
#pragma unroll
    for (int n = 0; n < UNITS_PER_THREAD; ++n) {
        if (to[n]) store(to[n], units[n]);
    }
}
