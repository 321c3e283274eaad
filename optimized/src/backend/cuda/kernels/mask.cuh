// A mask's true elements as a list of offsets, in order. One launch counts, and a second writes.

constexpr u32 MASK_PER_THREAD = 16;

struct MaskParams {
    const u8* mask;
    // For each block: the first launch leaves its count here, and the second finds where its offsets start.
    u64* counts;
    // Null in the first launch.
    i64* offsets;
    // `src` walks the mask, and `dst` is the offset.
    Nest nest;
};

KERNEL(list_mask, MaskParams) {
    __shared__ u32 room[THREADS];
    const u64 first = thread_number() * MASK_PER_THREAD;
    u32 chosen = 0;
#pragma unroll 1
    for (u32 n = 0; n < MASK_PER_THREAD && first + n < p.nest.len; ++n) {
        chosen |= u32(p.mask[locate(p.nest, first + n).src] != 0) << n;
    }
    const u32 through_here = inclusive_scan(u32(__popc(chosen)), room);
    if (!p.offsets) {
        if (threadIdx.x == THREADS - 1) p.counts[blockIdx.x] = through_here;
        return;
    }
    i64* next = p.offsets + (p.counts[blockIdx.x] + through_here - __popc(chosen));
#pragma unroll 1
    for (u32 n = 0; chosen >> n; ++n) {
        if (chosen >> n & 1) *next++ = locate(p.nest, first + n).dst;
    }
}
