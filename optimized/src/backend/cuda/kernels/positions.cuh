// Index arrays: checking their entries (F2), turning them into offsets (F5), and choosing among repeats (F3).

struct Entries {
    const u8* ptr;
    Type type;
    u32 width;

    u64 at(i64 offset) const { return extend(load_any(ptr + offset, width).low, type, width); }
};

constexpr u64 NO_ENTRY = ~0ull;

// An array, and the axis that its entries must lie in.
struct Check {
    Entries entries;
    u64 axis, extent;
    Fault* fault;
    // `dst` counts the entries in row-major order.
    Nest nest;

    // The first bad one of the entries `number`, `number + stride`, ...
    u64 find_bad(u64 number, u64 stride) const {
#pragma unroll 1
        for (; number < nest.len; number += stride) {
            const u64 value = entries.at(locate(nest, number).src);
            if ((is_signed_integer(entries.type) && i64(value) < 0 ? ~value : value) >= extent) return number;
        }
        return NO_ENTRY;
    }

    void report(u64 number) const {
        const auto at = locate(nest, number);
        raise(fault, {1, is_signed_integer(entries.type), entries.at(at.src), u64(at.dst), axis, extent, 0});
    }
};

struct CheckParams {
    Gate* gate;
    Check check;
};

// For every thread of a grid, once it has found the gate open.
inline void check_into_gate(const CheckParams& p) {
    if (const u64 bad = p.check.find_bad(thread_number(), u64(gridDim.x) * THREADS); bad != NO_ENTRY) {
        atomicMax(&p.gate->first_bad, ~bad);
        __threadfence();
    }
    __syncthreads();
    // The last block to finish knows the verdict.
    if (threadIdx.x != 0) return;
    __threadfence();
    if (atomicAdd(&p.gate->blocks_done, 1u) != gridDim.x - 1) return;
    __threadfence();
    p.gate->blocks_done = 0;
    if (const u64 first_bad = atomicMax(&p.gate->first_bad, 0ull)) {
        p.gate->closed = 1;
        p.check.report(~first_bad);
    }
}

KERNEL(check_positions, CheckParams) {
    if (!is_closed(p.gate)) check_into_gate(p);
}

struct HashSlot {
    // The offset's distance from `lowest`, or 0 in a free slot.
    u64 key;
    u64 latest;
};

// Finds the positions that a later one overwrites. All its memory starts as zeros.
struct Repeats {
    // One byte for each position. Null if positions cannot repeat.
    u8* overwritten;
    // Where targets are few, the latest position at each: `(offset - lowest) >> shift` numbers them.
    u32* latest;
    // Otherwise a hash table of `2^(64 - shift)` slots, at most half full.
    HashSlot* slots;
    i64 lowest;
    u32 shift;
};

// Its top bits depend on all of the key's.
inline u64 hash(u64 key) {
    const u64 golden = 0x9e3779b97f4a7c15ull, mixed = key * golden;
    return (mixed ^ mixed >> 32) * golden;
}

// Each meeting of two positions marks the earlier, so in any order of arrival only the last stays unmarked.
inline void mark_earlier(const Repeats& repeats, i64 offset, u64 position) {
    const u64 distance = u64(offset) - u64(repeats.lowest), ours = position + 1;
    u64 theirs;
    if (repeats.latest) {
        theirs = atomicMax(&repeats.latest[distance >> repeats.shift], u32(ours));
    } else {
        u64 slot = hash(distance) >> repeats.shift;
        for (u64 held; (held = atomicCAS(&repeats.slots[slot].key, 0ull, distance)) && held != distance;) {
            slot = (slot + 1) & (~0ull >> repeats.shift);
        }
        theirs = atomicMax(&repeats.slots[slot].latest, ours);
    }
    if (theirs) repeats.overwritten[(theirs < ours ? theirs : ours) - 1] = 1;
}

struct Lookup {
    Entries entries;
    i64 extent, stride;
    u32 is_padded;

    i64 offset(i64 at) const {
        const i64 entry = i64(entries.at(at)), steps = entry < 0 && !is_padded ? entry + extent : entry;
        // An entry that was checked may have changed since (F6). A listed mask has no extent.
        return extent && u64(steps) >= u64(extent) ? DROPPED : steps * stride;
    }
};

inline i64 add_offsets(i64 a, i64 b) { return a == DROPPED || b == DROPPED ? DROPPED : a + b; }

// The nest's `dst` and `src` walk one array each. The second may be null.
struct LookupPair {
    Lookup first, second;
    Nest nest;

    i64 offset(u64 position) const {
        const auto at = locate(nest, position);
        return add_offsets(first.offset(at.dst), second.entries.ptr ? second.offset(at.src) : 0);
    }
};

struct ResolveParams {
    i64* offsets;
    // Earlier arrays have left their part in `offsets`.
    u32 continues;
    const Gate* gate;
    Repeats repeats;
    LookupPair lookups;

    i64 offset(u64 position) const { return add_offsets(lookups.offset(position), continues ? offsets[position] : 0); }
};

KERNEL(resolve_positions, ResolveParams) {
    const u64 position = thread_number();
    if (position >= p.lookups.nest.len || is_closed(p.gate)) return;
    const i64 offset = p.offset(position);
    p.offsets[position] = offset;
    if (p.repeats.overwritten && offset != DROPPED) mark_earlier(p.repeats, offset, position);
}
