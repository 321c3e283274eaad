// A stable radix sort of positions by their offsets, eight bits at a time from the lowest.
//
// Each pass has a block count the digits of its tile, sums those counts, and has the block move each record to its place.

// A *record* is a `u64` with a *key* in its high bits, which numbers the offset of a position, and a *payload* below.
struct Keys {
    // Key `n` stands for the offset `lowest + (n << shift)`. From `count` on, a key stands for a dropped position.
    i64 lowest;
    u64 count;
    u32 shift, payload_bits;
    // The payload is the position's number in its chunk, or else its whole term, which spares a scattered read of it.
    u32 carries_terms;

    u64 record(i64 offset, u32 payload) const { return (offset == DROPPED ? count : u64(offset - lowest) >> shift) << payload_bits | payload; }
    u64 key(u64 record) const { return record >> payload_bits; }
    u32 payload(u64 record) const { return u32(record - (key(record) << payload_bits)); }
    i64 offset(u64 key) const { return lowest + i64(key << shift); }
};

// It sorts last, and its key is that of a dropped position.
constexpr u64 NO_RECORD = ~0ull;

struct RecordParams {
    // Its `offsets` become the records.
    ResolveParams resolve;
    // An array to check on the way, if it has entries. A bad entry makes a record that nothing reads.
    CheckParams check;
    Keys keys;
    // One less than the positions in a chunk, which are a power of two.
    u32 chunk_mask;
    CopyParams copy;
};

KERNEL(make_records, RecordParams) {
    if (is_closed(p.resolve.gate)) return;
    if (const u64 position = thread_number(); position < p.resolve.lookups.nest.len) {
        u64 payload = position & p.chunk_mask;
        if (p.keys.carries_terms) payload = load_any(p.copy.sides.src + locate(p.copy.nest, position).src, p.copy.sides.src_width).low;
        p.resolve.offsets[position] = i64(p.keys.record(p.resolve.offset(position), u32(payload)));
    }
    if (p.check.check.entries.ptr) check_into_gate(p.check);
}

// In each kernel here, thread `d` keeps the counts of digit `d`.
constexpr u32 DIGIT_BITS = 8, DIGITS = THREADS, RECORDS_PER_THREAD = 16, SORTED_TILE = THREADS * RECORDS_PER_THREAD;
// How many of one digit's counts a thread adds up.
constexpr u32 COUNTS_PER_THREAD = 16;

struct SortParams {
    const u64* from;
    u64* to;
    // For each digit, how many records each tile has. `sum_digits` makes that how many the tiles before it have.
    u32* counts;
    // For each digit, how many records there are. Null if the tiles are so few that each block adds up the counts itself.
    u32* totals;
    // A word for the last kernel of a pass to clear.
    u32* cleared;
    const Gate* gate;
    u32 records, tiles, shift;

    u32 digit(u64 record) const { return u32(record >> shift) % DIGITS; }

    // Each warp takes one stretch of the tile, 32 records at a time.
    void read_tile(u64 (&own)[RECORDS_PER_THREAD]) const {
        const u32 first = blockIdx.x * SORTED_TILE + threadIdx.x / WARP * (WARP * RECORDS_PER_THREAD) + threadIdx.x % WARP;
#pragma unroll
        for (u32 n = 0; n < RECORDS_PER_THREAD; ++n) own[n] = first + n * WARP < records ? from[first + n * WARP] : NO_RECORD;
    }
};

KERNEL(count_digits, SortParams) {
    __shared__ u32 counts[DIGITS];
    if (is_closed(p.gate)) return;
    u64 own[RECORDS_PER_THREAD];
    p.read_tile(own);
    counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (u32 n = 0; n < RECORDS_PER_THREAD; ++n) atomicAdd(&counts[p.digit(own[n])], 1u);
    __syncthreads();
    p.counts[threadIdx.x * p.tiles + blockIdx.x] = counts[threadIdx.x];
}

// A block for each digit.
KERNEL(sum_digits, SortParams) {
    __shared__ u32 room[THREADS];
    if (is_closed(p.gate)) return;
    const u32 share = (p.tiles + THREADS - 1) / THREADS, first = threadIdx.x * share, end = min(first + share, p.tiles);
    u32* const counts = p.counts + (blockIdx.x * p.tiles + first);
    u32 own[COUNTS_PER_THREAD], sum = 0;
#pragma unroll
    for (u32 n = 0; n < COUNTS_PER_THREAD; ++n) own[n] = first + n < end ? counts[n] : 0;
#pragma unroll
    for (u32 n = 0; n < COUNTS_PER_THREAD; ++n) sum += own[n];
    u32 before = inclusive_scan(sum, room) - sum;
#pragma unroll
    for (u32 n = 0; n < COUNTS_PER_THREAD; before += own[n++]) {
        if (first + n < end) counts[n] = before;
    }
    if (threadIdx.x == THREADS - 1) p.totals[blockIdx.x] = before;
}

// The lanes of the warp that have the same digit.
inline u32 lanes_with(u32 digit) {
    u32 lanes = ~0u;
#pragma unroll
    for (u32 bit = 0; bit < DIGIT_BITS; ++bit) {
        const bool is_set = digit & 1 << bit;
        lanes &= __ballot_sync(~0u, is_set) ^ (is_set ? 0 : ~0u);
    }
    return lanes;
}

// The tile is first sorted in shared memory, so that records with one digit are stored together.
LARGE_KERNEL(scatter_digits, SortParams, 2) {
    __shared__ u64 sorted[SORTED_TILE], room[THREADS];
    // For each warp and digit: first how many records there are, and then where in `sorted` they start.
    __shared__ u32 of_warps[THREADS / WARP][DIGITS];
    // From a record's place in `sorted` to its place among all, by its digit.
    __shared__ u32 distances[DIGITS];
    if (is_closed(p.gate)) return;
    if (thread_number() == 0) *p.cleared = 0;
    const u32 tile = blockIdx.x, lanes_below = (1u << threadIdx.x % WARP) - 1;
    u32* const of_warp = of_warps[threadIdx.x / WARP];

    // Records with this thread's digit, in the tiles before this one and in all others.
    const u32* const counts = p.counts + threadIdx.x * p.tiles;
    u32 before = 0, total = 0;
    if (p.totals) {
        before = counts[tile], total = p.totals[threadIdx.x];
    } else {
        u32 others[COUNTS_PER_THREAD];
#pragma unroll
        for (u32 n = 0; n < COUNTS_PER_THREAD; ++n) others[n] = n < p.tiles && n != tile ? counts[n] : 0;
#pragma unroll
        for (u32 n = 0; n < COUNTS_PER_THREAD; ++n) total += others[n], before += n < tile ? others[n] : 0;
    }

    u64 own[RECORDS_PER_THREAD];
    u32 ranks[RECORDS_PER_THREAD];
    p.read_tile(own);
    for (auto& warp : of_warps) warp[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (u32 n = 0; n < RECORDS_PER_THREAD; ++n) {
        const u32 digit = p.digit(own[n]), alike = lanes_with(digit), earlier = of_warp[digit];
        __syncwarp();
        if (!(alike & lanes_below)) of_warp[digit] = earlier + __popc(alike);
        __syncwarp();
        ranks[n] = earlier + __popc(alike & lanes_below);
    }
    __syncthreads();

    u32 here = 0;
    for (const auto& warp : of_warps) here += warp[threadIdx.x];
    // One scan serves both sums.
    const u64 both = u64(p.totals ? total : total + here) << 32 | here, starts = inclusive_scan(both, room) - both;
    u32 start = u32(starts);
    distances[threadIdx.x] = u32(starts >> 32) + before - start;
    for (auto& warp : of_warps) {
        const u32 count = warp[threadIdx.x];
        warp[threadIdx.x] = start, start += count;
    }
    __syncthreads();
#pragma unroll
    for (u32 n = 0; n < RECORDS_PER_THREAD; ++n) sorted[of_warp[p.digit(own[n])] + ranks[n]] = own[n];
    __syncthreads();
#pragma unroll 4
    for (u32 place = threadIdx.x; place < min(SORTED_TILE, p.records - tile * SORTED_TILE); place += THREADS) {
        p.to[place + distances[p.digit(sorted[place])]] = sorted[place];
    }
}
