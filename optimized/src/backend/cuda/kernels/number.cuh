// Conversion between dtypes (rules C).

// Half precision has no C++ type without headers.
inline float from_f16(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

inline u16 to_f16(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

inline float from_bf16(u16 bits) { return __uint_as_float(u32(bits) << 16); }

inline u16 to_bf16(float value) {
    const u32 bits = __float_as_uint(value);
    return value != value ? 0x7fff : u16((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// Both float8s are the top of a half, e4m3 with another bias and no infinity.
inline float from_f8(u8 bits, Type from) {
    const bool is_e4m3 = from == Type::E4M3;
    const u16 half = u16(i8(bits) * (is_e4m3 ? 0x80 : 0x100) & (is_e4m3 ? 0xbf80 : 0xff00));
    return __fmul_rn(from_f16((bits & 0x7f) == 0x7f ? 0x7fff : half), is_e4m3 ? 256 : 1);
}

// C5. Adding a power of two whose last place is the result's makes the device round.
inline u8 to_f8(float value, Type to) {
    const bool is_e4m3 = to == Type::E4M3;
    const u32 dropped_bits = is_e4m3 ? 20 : 21, least_normal = __float_as_uint(is_e4m3 ? 0x1p-6f : 0x1p-14f);
    // The code of 65536 is e5m2's infinity.
    const u32 bits = __float_as_uint(value), size = min(bits & 0x7fffffff, __float_as_uint(is_e4m3 ? 448.0f : 65536.0f));
    const u32 binade = max(size & 0x7f800000, least_normal), power = binade + (dropped_bits << 23);
    const u32 significand = __float_as_uint(__fadd_rn(__uint_as_float(size), __uint_as_float(power))) - power;
    return u8((bits >> 24 & 0x80) | (value != value ? 0x7f : significand + ((binade - least_normal) >> dropped_bits)));
}

// For the float8s, f16, bf16 and f32.
inline float to_float(u32 bits, Type from) {
    if (from <= Type::E5M2) return from_f8(u8(bits), from);
    return from == Type::F16 ? from_f16(u16(bits)) : from == Type::BF16 ? from_bf16(u16(bits)) : __uint_as_float(bits);
}

inline u32 from_float(float value, Type to) {
    if (to <= Type::E5M2) return to_f8(value, to);
    return to == Type::F16 ? to_f16(value) : to == Type::BF16 ? to_bf16(value) : __float_as_uint(value);
}

// Truncates, and sets the last bit if that lost anything. Rounding the result again rounds once in all (C3).
inline float round_to_odd(double value) {
    const float nearest = float(value);
    if (double(nearest) == value || value != value) return nearest;
    const bool away_from_zero = value < 0 ? nearest < value : nearest > value;
    return __uint_as_float((__float_as_uint(nearest) - away_from_zero) | 1);
}

// The same trick, for integers too long for a double.
inline double round_to_odd(u64 value) {
    return double(value >> 53 ? (value | ((value & 0x7ff) + 0x7ff)) & ~0x7ffull : value);
}

// C2, for an integer of `bits` bits.
inline u64 saturate(double value, u32 bits, bool is_signed) {
    const u64 largest = ~0ull >> (64 - bits + is_signed);
    if (value >= double(largest)) return largest;
    if (value >= 0) return u64(value);
    if (!is_signed || value != value) return 0;
    return value <= double(i64(~largest)) ? ~largest : u64(i64(value));
}

inline bool is_integer(Type type) { return type >= Type::I8 && type <= Type::U64; }
inline bool is_signed_integer(Type type) { return type >= Type::I8 && type <= Type::I64; }

inline u64 extend(u64 bits, Type type, u32 width) {
    const u32 unused = 64 - 8 * width;
    return is_signed_integer(type) ? u64(i64(bits << unused) >> unused) : bits;
}

inline u128 encode(double re, double im, Type to, u32 width) {
    if (to == Type::Bool) return {re != 0 || im != 0, 0};
    if (to <= Type::U64) return {saturate(re, 8 * width, is_signed_integer(to)), 0};
    if (to <= Type::BF16) return {from_float(round_to_odd(re), to), 0};
    if (to == Type::F32 || to == Type::C64) return {__float_as_uint(float(re)) | u64(__float_as_uint(float(im))) << 32, 0};
    return {u64(__double_as_longlong(re)), u64(__double_as_longlong(im))};
}

// A scale or an offset, in the working type.
template <class Float> Float factor_as(u64 bits, Type type) {
    if (type == Type::F32) return __uint_as_float(u32(bits));
    return type == Type::F64 ? Float(__longlong_as_double(i64(bits))) : Float(to_float(u32(bits), type));
}

// Bits of the result past the destination's width are arbitrary. If the write `is_scaled`, `scaled` gets the value in
// the working type.
template <class Scaled> u128 convert(u128 bits, const Sides& sides, Scaled scaled) {
    const Type from = sides.from, to = sides.to;
    if (from == Type::Bits) return bits;
    double re, im = 0;
    if (from <= Type::U64) {
        const u64 whole = from == Type::Bool ? bits.low != 0 : extend(bits.low, from, sides.src_width);
        if (to <= Type::U64 && !sides.is_scaled) return {to == Type::Bool ? whole != 0 : whole, 0};
        const bool negative = is_signed_integer(from) && i64(whole) < 0;
        const u64 size = negative ? 0 - whole : whole;
        re = to == Type::F64 || to == Type::C128 ? double(size) : round_to_odd(size);
        re = negative ? -re : re;
    } else if (from <= Type::BF16) {
        re = to_float(u32(bits.low), from);
    } else if (from == Type::F32 || from == Type::C64) {
        re = __uint_as_float(u32(bits.low));
        im = __uint_as_float(u32(bits.low >> 32));
    } else {
        re = __longlong_as_double(i64(bits.low));
        im = __longlong_as_double(i64(bits.high));
    }
    if (sides.is_scaled) {
        re = from == Type::F64 || to == Type::F64 ? scaled(re) : scaled(float(re));
        if (is_integer(to)) re = rint(re);
    }
    return encode(re, im, to, sides.dst_width);
}

inline u128 convert(u128 bits, const Sides& sides) {
    struct ByNumber {
        const Sides& sides;

        float operator()(float value) const { return __fmul_rn(value, sides.scale); }
        double operator()(double value) const { return __dmul_rn(value, sides.double_scale); }
    };
    return convert(bits, sides, ByNumber{sides});
}
