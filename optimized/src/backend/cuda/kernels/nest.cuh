// From the number of a thread to its byte offsets in a nest of loops.

struct Axis {
    u64 len;
    i64 dst, src;
    // Division by `len` as a multiplication, exact below 2^31.
    u32 magic, shift;
};

// A complex sum adds one axis to the 16 of a tensor.
constexpr u32 MAX_AXES = 17;

struct Nest {
    u64 len;
    // At least 1.
    u32 rank;
    // A count or an offset needs more than 31 bits.
    u32 wide;
    // Innermost first.
    Axis axes[MAX_AXES];
};

inline u32 divide(u32 number, const Axis& axis) { return (__umulhi(number, axis.magic) + number) >> axis.shift; }
inline u64 divide(u64 number, const Axis& axis) { return number / axis.len; }

// Returns the position along `axis`, and leaves in `number` what counts the axes outside it.
template <class Count> Count peel(Count& number, const Axis& axis) {
    const Count outer = divide(number, axis);
    const Count position = number - outer * Count(axis.len);
    number = outer;
    return position;
}

template <class Offset> struct Offsets {
    Offset dst, src;

    void advance(Offset position, const Axis& axis) { dst += position * Offset(axis.dst), src += position * Offset(axis.src); }
};

// `number` must be below the product of the lengths.
template <class Count, class Offset> Offsets<i64> locate_as(const Axis* axes, u32 rank, Count number) {
    Offsets<Offset> at = {0, 0};
#pragma unroll 1
    for (; rank > 1; --rank, ++axes) at.advance(peel(number, *axes), *axes);
    at.advance(number, *axes);
    return {at.dst, at.src};
}

inline Offsets<i64> locate(const Axis* axes, u32 rank, bool wide, u64 number) {
    return wide ? locate_as<u64, i64>(axes, rank, number) : locate_as<u32, i32>(axes, rank, u32(number));
}

inline Offsets<i64> locate(const Nest& nest, u64 number) { return locate(nest.axes, nest.rank, nest.wide, number); }

// The offsets of the two sides, and of `N` more operands.
template <int N> struct Location {
    i64 dst, src, others[N];
};

template <class Count, class Offset, int N> Location<N> locate_all_as(const Axis* axes, const i64 (*strides)[N], u32 rank, Count number) {
    Offsets<Offset> at = {0, 0};
    Offset others[N] = {};
    const auto advance = [&](Offset position) {
        at.advance(position, *axes);
        for (int n = 0; n < N; ++n) others[n] += position * Offset((*strides)[n]);
    };
#pragma unroll 1
    for (; rank > 1; --rank, ++axes, ++strides) advance(peel(number, *axes));
    advance(number);
    Location<N> place = {at.dst, at.src};
    for (int n = 0; n < N; ++n) place.others[n] = others[n];
    return place;
}

// As `locate`, where `strides` has those of the other operands along each axis.
template <int N> Location<N> locate_all(const Axis* axes, const i64 (*strides)[N], u32 rank, bool wide, u64 number) {
    return wide ? locate_all_as<u64, i64>(axes, strides, rank, number) : locate_all_as<u32, i32>(axes, strides, rank, u32(number));
}

// As `locate_as`, but the numbers share the reads of each axis.
template <class Count, class Offset, int N> void locate_each(const Nest& nest, const Count (&numbers)[N], Offsets<Offset> (&at)[N]) {
    Count outer[N];
    for (int n = 0; n < N; ++n) outer[n] = numbers[n], at[n] = {0, 0};
    const Axis* axis = nest.axes;
#pragma unroll 1
    for (u32 rank = nest.rank; rank > 1; --rank, ++axis) {
        for (int n = 0; n < N; ++n) at[n].advance(peel(outer[n], *axis), *axis);
    }
    for (int n = 0; n < N; ++n) at[n].advance(outer[n], *axis);
}
