// Any write at all: `dst = dst op (src * scale + offset)` where a mask is true, at any strides and positions.
//
// A unit is one element; or adjacent elements that are not converted, and share their entry of the mask; or *a four*:
// four elements of at most four bytes each, which convert through floats. A thread finds its place in every operand
// once, and then takes a few units that share their position, mask, scale and offset.

// How the elements of a four lie in memory.
struct Spacing {
    i64 step;
    // If not, one aligned access takes the whole unit.
    u32 is_spread;
};

template <class T> u128 gather_four(const u8* from, i64 step) {
    const T elements[] = {load<T>(from), load<T>(from + step), load<T>(from + 2 * step), load<T>(from + 3 * step)};
    Pack<T, 4> pack = {};
#pragma unroll
    for (int n = 0; n < 4; ++n) pack.put(n, elements[n]);
    return as_unit(pack);
}

inline u128 load_unit(const u8* from, u32 width, const Spacing& spacing) {
    if (!spacing.is_spread) return load_any(from, width);
    if (width == 16) return gather_four<u32>(from, spacing.step);
    return width == 8 ? gather_four<u16>(from, spacing.step) : gather_four<u8>(from, spacing.step);
}

// Which elements of a unit are written: a byte for each of a four, which is not 0 if it is. In any other unit all agree.
using Chosen = u32;
constexpr Chosen ALL_CHOSEN = 0x01010101;

template <class T> void scatter_four(u8* to, i64 step, u128 unit, Chosen chosen) {
#pragma unroll
    for (int n = 0; n < 4; ++n) {
        if (chosen >> 8 * n & 0xff) store(to + n * step, as_pack<T, 4>(unit).get(n));
    }
}

// Some element is chosen. No other is stored to (S10).
inline void store_unit(u8* to, u32 width, const Spacing& spacing, u128 unit, Chosen chosen) {
    const bool skips_any = (chosen - ALL_CHOSEN) & ~chosen & ALL_CHOSEN << 7;
    if (!spacing.is_spread && !skips_any) return store_any(to, width, unit);
    if (width == 16) return scatter_four<u32>(to, spacing.step, unit, chosen);
    width == 8 ? scatter_four<u16>(to, spacing.step, unit, chosen) : scatter_four<u8>(to, spacing.step, unit, chosen);
}

// A mask, a scale or an offset.
struct Operand {
    // Null if it is one number, whose bits are `value`.
    const u8* ptr;
    u64 value;
    // With a `step` of 0, its unit is one element, which serves all of the source's.
    Spacing spacing;
    Type type;
    u32 width;

    u128 read(i64 at) const { return ptr ? load_unit(ptr + at, width, spacing) : u128{value, 0}; }

    // From a unit of a scale or an offset to four floats, or else to one double.
    u128 decode(u128 unit, bool in_fours) const {
        if (!in_fours) return {u64(__double_as_longlong(factor_as<double>(unit.low, type))), 0};
        float values[4];
        if (spacing.step) four_to_floats(unit, width, type, values);
        else values[0] = values[1] = values[2] = values[3] = factor_as<float>(unit.low, type);
        return as_unit(from_floats<u32>(values, Type::F32));
    }
};

struct Factors {
    u128 scale, offset;
};

enum Role { MASK, SCALE, OFFSET, ROLES };

// What a write has besides its two sides. A missing scale is 1 and a missing offset is -0, which change no number.
struct Modifiers {
    Operand operands[ROLES];
    // Theirs, along each axis of the nest.
    i64 strides[MAX_AXES][ROLES];
    Spacing dst, src;
    // The units of one thread. The nest leaves this axis out.
    Axis per_thread;
    u32 in_fours;
    Combiner combiner;
};

template <class Params> struct Modified {
    Params base;
    Modifiers modifiers;
};

// One write, as its threads see it.
struct Update {
    const CopyParams& p;
    const Modifiers& modifiers;

    Location<ROLES> locate(u64 number) const { return locate_all(p.nest.axes, modifiers.strides, p.nest.rank, p.nest.wide, number); }

    Chosen chosen(const Location<ROLES>& at) const {
        const Operand& mask = modifiers.operands[MASK];
        if (!mask.ptr) return ALL_CHOSEN;
        if (!mask.spacing.step) return mask.ptr[at.others[MASK]] * ALL_CHOSEN;
        return u32(load_unit(mask.ptr + at.others[MASK], 4, mask.spacing).low);
    }

    Factors read_factors(const Location<ROLES>& at) const {
        if (!p.sides.is_scaled) return {};
        return {modifiers.operands[SCALE].read(at.others[SCALE]), modifiers.operands[OFFSET].read(at.others[OFFSET])};
    }

    Factors decode(Factors read) const {
        if (!p.sides.is_scaled) return {};
        const bool in_fours = modifiers.in_fours;
        return {modifiers.operands[SCALE].decode(read.scale, in_fours), modifiers.operands[OFFSET].decode(read.offset, in_fours)};
    }

    u128 load_src(i64 at, bool reads) const {
        return reads && p.sides.src ? load_unit(p.sides.src + at, p.sides.src_width, modifiers.src) : p.sides.value;
    }

    // What an assignment would store for this unit of the source (C6).
    u128 term(u128 unit, Factors decoded) const {
        const Sides& sides = p.sides;
        if (sides.from == Type::Bits) return unit;
        if (!modifiers.in_fours) {
            const double scale = __longlong_as_double(i64(decoded.scale.low)), offset = __longlong_as_double(i64(decoded.offset.low));
            return convert(unit, sides, [=](auto value) { return add(multiply(value, decltype(value)(scale)), decltype(value)(offset)); });
        }
        float values[4], scales[4], offsets[4];
        four_to_floats(unit, sides.src_width, sides.from, values);
        if (sides.is_scaled) {
            four_to_floats(decoded.scale, 16, Type::F32, scales), four_to_floats(decoded.offset, 16, Type::F32, offsets);
#pragma unroll
            for (int n = 0; n < 4; ++n) values[n] = add(multiply(values[n], scales[n]), offsets[n]);
            round_if_scaled_to_integers(values, sides);
        }
        if (sides.dst_width == 16) return as_unit(from_floats<u32>(values, sides.to));
        return sides.dst_width == 8 ? as_unit(from_floats<u16>(values, sides.to)) : as_unit(from_floats<u8>(values, sides.to));
    }

    // A plain assignment does not read it.
    u128 load_dst(i64 at) const {
        if (modifiers.combiner.reduction == Reduction::Replace) return {};
        return load_unit(p.sides.dst + at, p.sides.dst_width, modifiers.dst);
    }

    void store_dst(i64 at, u128 unit, Chosen chosen) const { store_unit(p.sides.dst + at, p.sides.dst_width, modifiers.dst, unit, chosen); }

    // For units whose order among those of other threads does not matter. `positions` answers as `Positions` does.
    template <class Lookups> void write_units(const Lookups& positions, u64 number) const {
        const u64 position = p.nest.wide ? divide(number, p.positions.units) : divide(u32(number), p.positions.units);
        const i64 moved = positions.offset(position);
        const bool is_overwritten = positions.is_overwritten(position);
        Location<ROLES> at = locate(number);
        const Chosen lanes = chosen(at);
        const bool kept = !is_overwritten & (moved != DROPPED);
        if (!lanes || !(kept || p.positions.gathers)) return;
        at.src += p.positions.gathers ? moved : 0, at.dst += p.positions.gathers ? 0 : moved;
        const Factors factors = decode(read_factors(at));
#pragma unroll 1
        for (u32 left = u32(modifiers.per_thread.len); left > 0; --left, at.dst += modifiers.per_thread.dst, at.src += modifiers.per_thread.src) {
            const Combiner& combiner = modifiers.combiner;
            const u128 old = combiner.is_atomic ? u128{} : load_dst(at.dst), fresh = term(load_src(at.src, kept), factors);
            if (combiner.is_atomic) combine_atomically(p.sides.dst + at.dst, fresh.low, combiner);
            else store_dst(at.dst, combine(old, fresh, combiner, p.sides.dst_width), lanes);
        }
    }
};

LARGE_KERNEL(update, Modified<CopyParams>, 4) {
    if (thread_number() >= p.base.nest.len || is_closed(p.base.sides.gate)) return;
    Update{p.base, p.modifiers}.write_units(p.base.positions, thread_number());
}
