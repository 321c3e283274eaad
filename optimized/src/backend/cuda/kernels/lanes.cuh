// Several narrow elements in one thread, and their conversion through floats.

// `N` elements of type `T`, held as words so that they stay in registers.
template <class T, int N> struct alignas(sizeof(T) * N) Pack {
    static constexpr int BYTES = sizeof(T) * N, WORDS = BYTES / 4, PER_WORD = N / WORDS;
    u32 words[WORDS];

    T get(int n) const { return T(words[n / PER_WORD] >> 8 * sizeof(T) * (n % PER_WORD)); }
    // Into a place that is still zero.
    void put(int n, T element) { words[n / PER_WORD] |= u32(element) << 8 * sizeof(T) * (n % PER_WORD); }

    Pack reversed() const {
        Pack result;
#pragma unroll
        for (int w = 0; w < WORDS; ++w) {
            result.words[w] = __byte_perm(words[WORDS - 1 - w], 0, PER_WORD == 4 ? 0x0123 : PER_WORD == 2 ? 0x1032 : 0x3210);
        }
        return result;
    }

    // Reads whole words, so up to 3 bytes on either side if `from` is not on a word.
    static Pack read(const u8* from) {
        if (u64(from) % BYTES == 0) return load<Pack>(from);
        const u32 skew = u64(from) % 4;
        u32 aligned[WORDS + 1];
#pragma unroll
        for (int w = 0; w <= WORDS; ++w) aligned[w] = w < WORDS || skew ? load<u32>(from - skew + 4 * w) : 0;
        Pack result;
#pragma unroll
        for (int w = 0; w < WORDS; ++w) result.words[w] = __funnelshift_r(aligned[w], aligned[w + 1], 8 * skew);
        return result;
    }
};

// For a type that a float holds exactly. `Bits` is the unsigned integer of its width. The type is tested once for all.
template <class Bits, int N> void to_floats(Pack<Bits, N> pack, Type from, float (&values)[N]) {
    const auto each = [&](auto decode) {
#pragma unroll
        for (int n = 0; n < N; ++n) values[n] = decode(pack.get(n));
    };
    if constexpr (sizeof(Bits) == 4) {
        each([](u32 bits) { return __uint_as_float(bits); });
    } else if constexpr (sizeof(Bits) == 2) {
        if (from == Type::BF16) return each([](u16 bits) { return from_bf16(bits); });
        if (from == Type::F16) return each([](u16 bits) { return from_f16(bits); });
        each([=](u16 bits) { return float(from == Type::I16 ? i32(i16(bits)) : i32(bits)); });
    } else {
        if (from >= Type::E4M3) return each([=](u8 bits) { return from_f8(bits, from); });
        const i32 most = from == Type::Bool ? 1 : 255;
        each([=](u8 bits) { return float(min(from == Type::I8 ? i32(i8(bits)) : i32(bits), most)); });
    }
}

// To any type of one byte, or to f16, bf16 or f32.
template <class Bits, int N> Pack<Bits, N> from_floats(const float (&values)[N], Type to) {
    const auto each = [&](auto encode) {
        Pack<Bits, N> pack = {};
#pragma unroll
        for (int n = 0; n < N; ++n) pack.put(n, Bits(encode(values[n])));
        return pack;
    };
    if constexpr (sizeof(Bits) == 4) {
        return each([](float value) { return __float_as_uint(value); });
    } else if constexpr (sizeof(Bits) == 2) {
        if (to == Type::BF16) return each([](float value) { return to_bf16(value); });
        return each([](float value) { return to_f16(value); });
    } else {
        if (to >= Type::E4M3) return each([=](float value) { return to_f8(value, to); });
        if (to == Type::Bool) return each([](float value) { return value != 0; });
        // The device's conversion saturates, and makes 0 of a NaN.
        const i32 least = to == Type::I8 ? -128 : 0;
        return each([=](float value) { return min(max(__float2int_rz(value), least), least + 255); });
    }
}

// C6. Of the integers, only those of one byte come through floats.
template <int N> void round_if_scaled_to_integers(float (&values)[N], const Sides& sides) {
    if (sides.is_scaled && is_integer(sides.to)) {
#pragma unroll
        for (int n = 0; n < N; ++n) values[n] = rintf(values[n]);
    }
}

// By a number, on the way to elements that may be as narrow as `Bits`.
template <class Bits, int N> void scale(float (&values)[N], const Sides& sides) {
#pragma unroll
    for (int n = 0; n < N; ++n) values[n] = __fmul_rn(values[n], sides.scale);
    if (sizeof(Bits) == 1) round_if_scaled_to_integers(values, sides);
}

// The low bytes of a unit as a pack, and back.
template <class T, int N> Pack<T, N> as_pack(u128 unit) {
    Pack<T, N> pack;
#pragma unroll
    for (int w = 0; w < pack.WORDS; ++w) pack.words[w] = u32((w < 2 ? unit.low : unit.high) >> 32 * (w % 2));
    return pack;
}

template <class T, int N> u128 as_unit(Pack<T, N> pack) {
    u128 unit = {0, 0};
#pragma unroll
    for (int w = 0; w < pack.WORDS; ++w) (w < 2 ? unit.low : unit.high) |= u64(pack.words[w]) << 32 * (w % 2);
    return unit;
}

// For four elements in a unit of `width` bytes.
inline void four_to_floats(u128 unit, u32 width, Type from, float (&values)[4]) {
    if (width == 16) to_floats(as_pack<u32, 4>(unit), from, values);
    else if (width == 8) to_floats(as_pack<u16, 4>(unit), from, values);
    else to_floats(as_pack<u8, 4>(unit), from, values);
}
