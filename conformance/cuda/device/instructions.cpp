// What each instruction does, after NVIDIA's "Parallel Thread Execution ISA". An opcode is known only with exactly the
// modifiers that it has here.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <unordered_map>

#include "program.h"

namespace {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s32 = int32_t;
using s64 = int64_t;

template <class T> constexpr u32 BITS = 8 * sizeof(T);

template <class T> T from_register(u64 bits) {
    if constexpr (std::is_same_v<T, float>) return std::bit_cast<float>(u32(bits));
    else if constexpr (std::is_same_v<T, double>) return std::bit_cast<double>(bits);
    else if constexpr (std::is_same_v<T, bool>) return bits & 1;
    else return T(bits);
}

// An integer is extended by its own signedness, as `ld` and `cvt` do into a wider register.
u64 to_register(std::integral auto value) { return value; }
// Single precision has one NaN for all results. Double precision keeps payloads.
u64 to_register(float value) { return value != value ? 0x7fffffff : std::bit_cast<u32>(value); }
u64 to_register(double value) { return std::bit_cast<u64>(value); }

void each_lane(Lanes lanes, auto act) {
    if (lanes == ~Lanes()) {
#pragma GCC ivdep
        for (unsigned lane = 0; lane < WARP; ++lane) act(lane);
    } else {
        for (; lanes; lanes &= lanes - 1) act(std::countr_zero(lanes));
    }
}

void each_lane_in_any_order(const Step& step, auto act) {
    for (unsigned turn = 0; turn < WARP; ++turn) {
        if (const unsigned lane = turn ^ step.lane_order; step.lanes >> lane & 1) act(lane);
    }
}

// `d = Function(a, b, ...)` in each lane. The function's parameters give the operands' types.
template <class Function, class Result, class... Operands> Meaning lanewise(Result (Function::*)(Operands...) const) {
    const auto run = [](const Step& step) {
        [&]<size_t... N>(std::index_sequence<N...>) {
            u64* const result = step[0].data();
            const u64* const operands[] = {step[N + 1].data()...};
            each_lane(step.lanes, [&](unsigned lane) {
                result[lane] = to_register(Function()(from_register<Operands>(operands[N][lane])...));
            });
        }(std::index_sequence_for<Operands...>());
    };
    return {run, 1 + sizeof...(Operands)};
}

// `ld {d, ...}, [address]`
template <class T, Space SPACE> void load(const Step& step) {
    const unsigned count = step.instruction.operands.size() - 1;
    const auto from = reach(step, step[count], SPACE, Access::Load, count * sizeof(T));
    for (unsigned n = 0; n < count; ++n) {
        u64* const result = step[n].data();
        each_lane(step.lanes, [&](unsigned lane) { result[lane] = reinterpret_cast<const T*>(from[lane])[n]; });
    }
}

// `st [address], {a, ...}`
template <class T, Space SPACE> void store(const Step& step) {
    const unsigned count = step.instruction.operands.size() - 1;
    const auto to = reach(step, step[0], SPACE, Access::Store, count * sizeof(T));
    for (unsigned n = 0; n < count; ++n) {
        const u64* const value = step[n + 1].data();
        each_lane_in_any_order(step, [&](unsigned lane) { reinterpret_cast<T*>(to[lane])[n] = T(value[lane]); });
    }
}

// `atom d, [address], b` and, for `cas`, `c`. `d` gets the old value.
template <class T, Space SPACE, class Update> void atomic(const Step& step) {
    const auto at = reach(step, step[1], SPACE, Access::Atomic, sizeof(T));
    const Register& last = step[step.instruction.operands.size() - 1];
    each_lane_in_any_order(step, [&](unsigned lane) {
        T& word = *reinterpret_cast<T*>(at[lane]);
        const T old = word;
        word = Update()(old, T(step[2][lane]), T(last[lane]));
        step[0][lane] = old;
    });
}

// For an instruction whose last operand names the lanes that take part. A device would wait for those that are elsewhere.
void require_lanes(const Step& step) {
    const Register& named = step[step.instruction.operands.size() - 1];
    each_lane(step.lanes, [&](unsigned lane) {
        if (Lanes(named[lane]) != step.lanes) step.fault("the lanes that an instruction names are not together");
    });
}

// `vote.sync.ballot d, predicate, lanes`
void ballot(const Step& step) {
    require_lanes(step);
    Lanes votes = 0;
    for (unsigned lane = 0; lane < WARP; ++lane) votes |= (step[1][lane] & 1) << lane;
    each_lane(step.lanes, [&](unsigned lane) { step[0][lane] = votes & step.lanes; });
}

// The manual leaves a quotient by 0 unspecified, so nothing may rest on one.
template <class T, class Operation> void divide(const Step& step) {
    each_lane(step.lanes, [&](unsigned lane) {
        if (T(step[2][lane]) == 0) step.fault("division by zero");
        step[0][lane] = Operation()(T(step[1][lane]), T(step[2][lane]));
    });
}

// `cvt.rzi`: towards zero, and clamped.
template <class To, class From> To truncate(From value) {
    using Limits = std::numeric_limits<To>;
    if (value != value) return sizeof(To) == 8 || sizeof(From) == 8 ? To(u64(1) << (BITS<To> - 1)) : 0;
    return value >= From(Limits::max()) ? Limits::max() : value <= From(Limits::min()) ? Limits::min() : To(value);
}

u64 low_ones(u32 count) { return count < 64 ? (u64(1) << count) - 1 : ~u64(); }

class Table {
  public:
    std::unordered_multimap<std::string, Meaning> meanings;

    Table() {
        integers<u16>("u16"), integers<u32>("u32"), integers<u64>("u64");
        integers<int16_t>("s16"), integers<s32>("s32"), integers<s64>("s64");
        bits<u16>("16"), bits<u32>("32"), bits<u64>("64");
        floats<float>("f32"), floats<double>("f64");
        memory<u8>("u8"), memory<u16>("u16"), memory<u32>("u32"), memory<u64>("u64");
        memory<int8_t>("s8"), memory<int16_t>("s16"), memory<s32>("s32"), memory<u32>("f32"), memory<u64>("f64");
        atomics<u32, Space::Global>("global", "32"), atomics<u64, Space::Global>("global", "64");
        atomics<u32, Space::Shared>("shared", "32");
        products(), bit_fields(), conversions(), predicates(), control();
    }

  private:
    using Name = const std::string&;

    void add(Name opcode, Meaning meaning) { meanings.emplace(opcode, meaning); }

    template <class Function> void compute(Name opcode, Function, Ready ready = Ready::Now) {
        Meaning meaning = lanewise(&Function::operator());
        meaning.ready = ready;
        add(opcode, meaning);
    }

    // Sums and products are taken in 64 unsigned bits, where they wrap as the device's do.
    template <class T> void integers(Name type) {
        compute("add." + type, [](u64 a, u64 b) { return T(a + b); });
        compute("sub." + type, [](u64 a, u64 b) { return T(a - b); });
        compute("min." + type, [](T a, T b) { return std::min(a, b); });
        compute("max." + type, [](T a, T b) { return std::max(a, b); });
        compute("shr." + type, [](T a, u32 by) { return T(by < BITS<T> ? a >> by : a >> (BITS<T> - 1) >> 1); });
        if constexpr (std::is_signed_v<T>) {
            compute("neg." + type, [](u64 a) { return T(-a); });
            compute("mul.lo." + type, [](u64 a, u64 b) { return T(a * b); });
            compute("mad.lo." + type, [](u64 a, u64 b, u64 c) { return T(a * b + c); });
        } else {
            add("div." + type, {divide<T, std::divides<T>>, 3});
            add("rem." + type, {divide<T, std::modulus<T>>, 3});
        }
        comparisons<T>(type), moves(type);
        compute("setp.ne." + type, [](T a, T b) { return a != b; });
    }

    template <class T> void comparisons(Name type) {
        compute("setp.eq." + type, [](T a, T b) { return a == b; });
        compute("setp.lt." + type, [](T a, T b) { return a < b; });
        compute("setp.le." + type, [](T a, T b) { return a <= b; });
        compute("setp.gt." + type, [](T a, T b) { return a > b; });
        compute("setp.ge." + type, [](T a, T b) { return a >= b; });
    }

    // These change no bit, not even of a NaN.
    void moves(Name type) {
        compute("mov." + type, [](u64 a) { return a; }, Ready::WithOperand);
        compute("selp." + type, [](u64 a, u64 b, bool first) { return first ? a : b; });
    }

    template <class T> void bits(Name width) {
        compute("and.b" + width, [](T a, T b) { return T(a & b); });
        compute("or.b" + width, [](T a, T b) { return T(a | b); });
        compute("xor.b" + width, [](T a, T b) { return T(a ^ b); });
        compute("not.b" + width, [](T a) { return T(~a); });
        compute("shl.b" + width, [](u64 a, u32 by) { return T(by < BITS<T> ? a << by : 0); });
        compute("setp.eq.b" + width, [](T a, T b) { return a == b; });
        compute("bfi.b" + width, [](u64 field, u64 into, u8 start, u8 length) {
            const u64 mask = low_ones(start + length) & ~low_ones(start);
            return T((into & ~mask) | (field << start % 64 & mask));
        });
        moves("b" + width);
    }

    // A comparison that ends in `u` is also true if either side is a NaN.
    template <class T> void floats(Name type) {
        compute("add." + type, [](T a, T b) { return a + b; });
        compute("add.rn." + type, [](T a, T b) { return a + b; });
        compute("mul.rn." + type, [](T a, T b) { return a * b; });
        compute("neg." + type, [](T a) { return -a; });
        compute("setp.neu." + type, [](T a, T b) { return a != b; });
        compute("setp.ltu." + type, [](T a, T b) { return !(a >= b); });
        compute("setp.nan." + type, [](T a, T b) { return std::isunordered(a, b); });
        comparisons<T>(type), moves(type);
    }

    void products() {
        compute("mul.hi.u32", [](u32 a, u32 b) { return u32(u64(a) * b >> 32); });
        compute("mul.wide.u16", [](u16 a, u16 b) { return u32(a) * b; });
        compute("mul.wide.u32", [](u32 a, u32 b) { return u64(a) * b; });
        compute("mul.wide.s32", [](s32 a, s32 b) { return s64(a) * b; });
    }

    void bit_fields() {
        compute("mov.b32", [](u16 low, u16 high) { return u32(high) << 16 | low; });
        compute("mov.b64", [](u32 low, u32 high) { return u64(high) << 32 | low; }, Ready::WithOperand);
        const auto unpack = [](const Step& step) {
            each_lane(step.lanes, [&](unsigned lane) { step[0][lane] = u32(step[2][lane]), step[1][lane] = step[2][lane] >> 32; });
        };
        add("mov.b64 {", {unpack, 3, 2, Flow::Next, Ready::WithOperand});
        compute("popc.b32", [](u32 a) { return std::popcount(a); });
        compute("shf.r.wrap.b32", [](u32 low, u32 high, u32 by) { return u32((u64(high) << 32 | low) >> by % 32); });
        // Each nibble of the selector names a byte. Its top bit asks for that byte's sign, eight times over.
        compute("prmt.b32", [](u32 low, u32 high, u32 selector) {
            u32 result = 0;
            for (unsigned place = 0; place < 4; ++place, selector >>= 4) {
                const int8_t byte = (u64(high) << 32 | low) >> 8 * (selector & 7);
                result |= u32(u8(selector & 8 ? byte >> 7 : byte)) << 8 * place;
            }
            return result;
        });
    }

    template <class To, class From> void convert(Name types) {
        compute("cvt." + types, [](From a) { return To(a); });
    }

    // The host rounds to the nearest, ties to even, which is what `.rn` asks for.
    void conversions() {
        convert<u16, u32>("u16.u32"), convert<u16, u64>("u16.u64"), convert<u32, u16>("u32.u16");
        convert<u32, u64>("u32.u64"), convert<u64, u16>("u64.u16"), convert<u64, u32>("u64.u32");
        convert<s32, int8_t>("s32.s8"), convert<s32, int16_t>("s32.s16"), convert<s64, s32>("s64.s32");
        convert<float, s32>("rn.f32.s32"), convert<double, s64>("rn.f64.s64"), convert<double, u64>("rn.f64.u64");
        convert<float, double>("rn.f32.f64"), convert<double, float>("f64.f32");
        compute("cvt.rzi.s32.f32", [](float a) { return truncate<s32>(a); });
        compute("cvt.rzi.s64.f64", [](double a) { return truncate<s64>(a); });
        compute("cvt.rzi.u64.f64", [](double a) { return truncate<u64>(a); });
        compute("cvt.rni.f32.f32", [](float a) { return __builtin_rintf(a); });
        compute("cvt.rni.f64.f64", [](double a) { return __builtin_rint(a); });
        compute("cvt.f32.f16", [](u16 a) { return float(std::bit_cast<_Float16>(a)); });
        compute("cvt.rn.f16.f32", [](float a) { return a != a ? u16(0x7fff) : std::bit_cast<u16>(_Float16(a)); });
        // A global address is the host's own, and so is a generic one.
        compute("cvta.to.global.u64", [](u64 a) { return a; });
    }

    void predicates() {
        compute("mov.pred", [](bool a) { return a; });
        compute("not.pred", [](bool a) { return !a; });
        compute("and.pred", [](bool a, bool b) { return a && b; });
        compute("or.pred", [](bool a, bool b) { return a || b; });
        compute("xor.pred", [](bool a, bool b) { return a != b; });
    }

    template <class T> void memory(Name type) {
        for (const auto& [vector, operands] : {std::pair{"", 2u}, {"v2.", 3u}, {"v4.", 5u}}) {
            add("ld.param." + (vector + type), {load<T, Space::Param>, operands, operands - 1});
            add("ld.shared." + (vector + type), {load<T, Space::Shared>, operands, operands - 1});
            add("ld.global." + (vector + type), {load<T, Space::Global>, operands, operands - 1, Flow::Next, Ready::AfterLoad});
            add("ld.volatile.global." + (vector + type), {load<T, Space::Global>, operands, operands - 1, Flow::Yield, Ready::AfterLoad});
            add("st.shared." + (vector + type), {store<T, Space::Shared>, operands, 0});
            add("st.global." + (vector + type), {store<T, Space::Global>, operands, 0});
        }
    }

    template <class T, Space SPACE> void atomics(Name space, Name width) {
        const auto define = [&]<class Update>(Name operation, unsigned operands, Update) {
            const Ready ready = SPACE == Space::Global ? Ready::AfterLoad : Ready::Now;
            add("atom." + space + "." + operation + width, {atomic<T, SPACE, Update>, operands, 1, Flow::Yield, ready});
        };
        define("add.u", 3, [](T old, T b, T) { return T(old + b); });
        define("min.u", 3, [](T old, T b, T) { return std::min(old, b); });
        define("max.u", 3, [](T old, T b, T) { return std::max(old, b); });
        using Signed = std::make_signed_t<T>;
        define("min.s", 3, [](Signed old, Signed b, T) { return T(std::min(old, b)); });
        define("max.s", 3, [](Signed old, Signed b, T) { return T(std::max(old, b)); });
        define("cas.b", 4, [](T old, T b, T c) { return old == b ? c : old; });
    }

    void control() {
        const auto nothing = [](const Step&) {};
        add("bra", {nothing, 1, 0, Flow::Branch});
        add("bra.uni", {nothing, 1, 0, Flow::Branch});
        add("bar.sync", {nothing, 1, 0, Flow::Barrier});
        add("bar.warp.sync", {require_lanes, 1, 0});
        add("vote.sync.ballot.b32", {ballot, 3});
        add("ret", {nothing, 0, 0, Flow::Exit});
        // Every store is seen at once here.
        add("membar.gl", {nothing, 0, 0, Flow::Yield});
    }
};

}  // namespace

const Meaning* find_meaning(const std::string& opcode, unsigned operands) {
    static const Table& table = *new Table;
    for (auto [form, end] = table.meanings.equal_range(opcode); form != end; ++form) {
        if (form->second.operands == operands) return &form->second;
    }
    return nullptr;
}
