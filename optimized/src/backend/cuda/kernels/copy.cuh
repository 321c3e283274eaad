// A write with no modifiers: any strides, with or without looked-up positions. Neighbouring threads take neighbouring units.

constexpr int UNITS_PER_THREAD = 4;

// The offset of a position that a padded index drops (F5).
constexpr i64 DROPPED = i64(1ull << 63);

// Where each position of a scatter or gather goes. `offsets` is null for a plain write.
struct Positions {
    const i64* offsets;
    // Non-zero for a position that a later one overwrites (F3). May be null. A gather reads zero there, as at a dropped one.
    const u8* overwritten;
    u64 count;
    // Its length is the number of units at each position.
    Axis units;
    u32 gathers;

    i64 offset(u64 position) const { return offsets ? offsets[position] : 0; }
    bool is_overwritten(u64 position) const { return overwritten && overwritten[position]; }
};

struct CopyParams {
    Sides sides;
    Positions positions;
    Nest nest;
};

// How a unit is read and written. A thread has `AT_ONCE` under way, and the code is repeated for each.
template <class T> struct SameWidth {
    using Unit = T;
    static constexpr int AT_ONCE = UNITS_PER_THREAD;
    static T read(const Sides&, const u8* from) { return load<T>(from); }
    static void write(const Sides&, u8* to, T unit) { store(to, unit); }
};

// Casts, and elements at addresses that their width does not divide.
struct AnyWidth {
    using Unit = u128;
    static constexpr int AT_ONCE = 2;
    static u128 read(const Sides& sides, const u8* from) { return load_any(from, sides.src_width); }
    static void write(const Sides& sides, u8* to, u128 unit) { store_any(to, sides.dst_width, convert(unit, sides)); }
};

// Casts that a float carries, four aligned elements to a unit.
struct Fours {
    using Unit = u128;
    static constexpr int AT_ONCE = 2;

    static u128 read(const Sides& sides, const u8* from) {
        if (sides.src_width == 16) return load<u128>(from);
        return {sides.src_width == 8 ? load<u64>(from) : load<u32>(from), 0};
    }

    static void write(const Sides& sides, u8* to, u128 unit) {
        float values[4];
        four_to_floats(unit, sides.src_width, sides.from, values);
        scale<u8>(values, sides);
        if (sides.dst_width == 16) store(to, from_floats<u32>(values, sides.to));
        else if (sides.dst_width == 8) store(to, from_floats<u16>(values, sides.to));
        else store(to, from_floats<u8>(values, sides.to));
    }
};

// All the loads are issued before the first store, so that they wait for memory together.
// `positions` answers as `Positions` does.
template <class Access, class Count, class Offset, int N, class Lookups>
void copy_units(const CopyParams& p, const Lookups& positions, Count first) {
    if (first >= Count(p.nest.len)) return;
    const Sides& sides = p.sides;
    Count numbers[N];
    bool live[N], kept[N];
    i64 moved[N];
#pragma unroll
    for (int n = 0; n < N; ++n) {
        live[n] = first + n * THREADS < Count(p.nest.len);
        numbers[n] = live[n] ? first + n * THREADS : first;
        const Count position = divide(numbers[n], p.positions.units);
        moved[n] = positions.offset(position);
        kept[n] = live[n] & !positions.is_overwritten(position) & (moved[n] != DROPPED);
    }
    Offsets<Offset> at[N];
    locate_each(p.nest, numbers, at);
    typename Access::Unit units[N];
#pragma unroll
    for (int n = 0; n < N; ++n) {
        units[n] = low_part<typename Access::Unit>(sides.value);
        if (kept[n] && sides.src) units[n] = Access::read(sides, sides.src + (at[n].src + (p.positions.gathers ? moved[n] : 0)));
    }
#pragma unroll
    for (int n = 0; n < N; ++n) {
        if (p.positions.gathers ? live[n] : kept[n]) {
            Access::write(sides, sides.dst + (at[n].dst + (p.positions.gathers ? 0 : moved[n])), units[n]);
        }
    }
}

inline u64 first_unit() { return u64(blockIdx.x) * (THREADS * UNITS_PER_THREAD) + threadIdx.x; }

template <class Access> void copy(const CopyParams& p) {
    if (is_closed(p.sides.gate)) return;
    if (p.nest.wide) {
#pragma unroll 1
        for (int n = 0; n < UNITS_PER_THREAD; ++n) copy_units<Access, u64, i64, 1>(p, p.positions, first_unit() + n * THREADS);
        return;
    }
#pragma unroll 1
    for (int n = 0; n < UNITS_PER_THREAD; n += Access::AT_ONCE) {
        copy_units<Access, u32, i32, Access::AT_ONCE>(p, p.positions, u32(first_unit()) + n * THREADS);
    }
}

// The compiler sees through `Positions()`, and leaves out all that a plain write does not need. Beside a conversion that is
// too little to be worth the code.
template <class T> void copy_bits(const CopyParams& p) {
    if (p.nest.wide || p.positions.offsets) return copy<SameWidth<T>>(p);
    if (!is_closed(p.sides.gate)) copy_units<SameWidth<T>, u32, i32, UNITS_PER_THREAD>(p, Positions(), u32(first_unit()));
}

KERNEL(copy_1, CopyParams) { copy_bits<u8>(p); }
KERNEL(copy_2, CopyParams) { copy_bits<u16>(p); }
KERNEL(copy_4, CopyParams) { copy_bits<u32>(p); }
KERNEL(copy_8, CopyParams) { copy_bits<u64>(p); }
KERNEL(copy_16, CopyParams) { copy_bits<u128>(p); }
KERNEL(copy_fours, CopyParams) { copy<Fours>(p); }
KERNEL(copy_any, CopyParams) { copy<AnyWidth>(p); }
