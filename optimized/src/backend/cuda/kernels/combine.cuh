// How an element and a term become the new element (U3).

// `Replace` is plain assignment.
enum class Reduction : u32 { Replace, Add, Multiply, Minimum, Maximum };

// It treats a unit as elements of `type`. Complex numbers only add, so they count as their parts.
struct Combiner {
    Reduction reduction;
    Type type;
    u32 width;
    // A unit is one element, which other threads may combine at the same time.
    u32 is_atomic;
};

inline float add(float a, float b) { return __fadd_rn(a, b); }
inline double add(double a, double b) { return __dadd_rn(a, b); }
inline float multiply(float a, float b) { return __fmul_rn(a, b); }
inline double multiply(double a, double b) { return __dmul_rn(a, b); }

template <class Float> Float combine_floats(Float a, Float b, bool a_has_sign, Reduction reduction) {
    if (reduction == Reduction::Multiply) return multiply(a, b);
    if (reduction == Reduction::Add || a != a || b != b) return add(a, b);
    return (a == b ? a_has_sign : a < b) == (reduction == Reduction::Minimum) ? a : b;
}

// Bits past the element's width are 0 in `a` and `b`, and arbitrary in the result.
inline u64 combine_elements(u64 a, u64 b, const Combiner& combiner) {
    const auto [reduction, type, width, is_atomic] = combiner;
    const bool a_has_sign = a >> (8 * width - 1);
    if (type == Type::F64) {
        return __double_as_longlong(combine_floats(__longlong_as_double(a), __longlong_as_double(b), a_has_sign, reduction));
    }
    // A float has more than twice a half's digits, so rounding to it first changes no result.
    if (type >= Type::F16) {
        return from_float(combine_floats(to_float(u32(a), type), to_float(u32(b), type), a_has_sign, reduction), type);
    }
    if (type == Type::Bool) return reduction == Reduction::Add || reduction == Reduction::Maximum ? a || b : a && b;
    if (reduction <= Reduction::Multiply) return reduction == Reduction::Add ? a + b : a * b;
    const u64 sign = u64(is_signed_integer(type)) << (8 * width - 1);
    return ((a ^ sign) < (b ^ sign)) == (reduction == Reduction::Minimum) ? a : b;
}

template <class Bits> u128 add_floats(u128 total, u128 term, Type type) {
    constexpr int N = 16 / sizeof(Bits);
    float sums[N], terms[N];
    to_floats(as_pack<Bits, N>(total), type, sums);
    to_floats(as_pack<Bits, N>(term), type, terms);
#pragma unroll
    for (int n = 0; n < N; ++n) sums[n] = add(sums[n], terms[n]);
    return as_unit(from_floats<Bits>(sums, type));
}

// Element by element, for units of `bytes`. Sums of narrow floats, which are what models make, take no loop.
inline u128 combine(u128 total, u128 term, const Combiner& combiner, u32 bytes) {
    if (combiner.reduction == Reduction::Replace) return term;
    if (combiner.reduction == Reduction::Add) {
        if (combiner.type == Type::F32) return add_floats<u32>(total, term, Type::F32);
        if (combiner.type == Type::F16) return add_floats<u16>(total, term, Type::F16);
        if (combiner.type == Type::BF16) return add_floats<u16>(total, term, Type::BF16);
    }
    const u64 ones = ~0ull >> (64 - 8 * combiner.width);
    u128 result = {0, 0};
#pragma unroll 1
    for (u32 byte = 0; byte < bytes; byte += combiner.width) {
        const u32 shift = 8 * (byte % 8);
        const auto element = [=](u128 unit) { return (byte < 8 ? unit.low : unit.high) >> shift & ones; };
        const u64 bits = (combine_elements(element(total), element(term), combiner) & ones) << shift;
        result = {result.low | (byte < 8 ? bits : 0), result.high | (byte < 8 ? 0 : bits)};
    }
    return result;
}

// The sum of integers, or the minimum or maximum of any numbers that are as wide as `Bits`.
template <class Bits, class Signed> void combine_atomically_as(Bits* element, Bits term, const Combiner& combiner) {
    if (combiner.reduction == Reduction::Add) return void(atomicAdd(element, term));
    bool keeps_larger = combiner.reduction == Reduction::Maximum, is_signed = is_signed_integer(combiner.type);
    if (!is_integer(combiner.type)) {
        // As integers, positive floats are in order, and negative ones in reverse, with -0 below +0. A NaN term becomes
        // the NaN that wins every comparison. An element may have begun as any other, so then it is left alone.
        constexpr Bits SIZE = ~Bits() >> 1, INFINITE = sizeof(Bits) == 4 ? 0x7f800000 : Bits(0x7ffull << 52);
        if ((*const_cast<volatile Bits*>(element) & SIZE) > INFINITE) return;
        if ((term & SIZE) > INFINITE) term = keeps_larger ? SIZE : ~Bits();
        is_signed = term <= SIZE, keeps_larger = keeps_larger == is_signed;
    }
    Signed* const as_signed = reinterpret_cast<Signed*>(element);
    if (is_signed) keeps_larger ? atomicMax(as_signed, Signed(term)) : atomicMin(as_signed, Signed(term));
    else keeps_larger ? atomicMax(element, term) : atomicMin(element, term);
}

inline void combine_atomically(u8* element, u64 term, const Combiner& combiner) {
    if (combiner.width == 4) return combine_atomically_as<u32, i32>(reinterpret_cast<u32*>(element), u32(term), combiner);
    combine_atomically_as<u64, i64>(reinterpret_cast<u64*>(element), term, combiner);
}
