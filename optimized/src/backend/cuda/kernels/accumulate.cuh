// Writes whose repeated positions must all apply in order (U2). The positions are sorted by offset, and equal ones stay in
// order, as a *run*. One thread combines the terms of a run for one unit, so the bits are the host's.
//
// That thread also reads the terms of a short run. For a long one it would spend its time waiting for memory, so a whole
// block reads them, and leaves them in shared memory.

// Says whether the mask chooses the unit `number`, and if so gives its term.
inline bool read_term(const Update& update, u64 number, u128& term) {
    const auto at = update.locate(number);
    if (!update.chosen(at)) return false;
    const Factors factors = update.read_factors(at);
    const u128 unit = update.load_src(at.src, true);
    term = update.term(unit, update.decode(factors));
    return true;
}

// One chunk of positions, as sorted records.
struct Runs {
    Keys keys;
    const u64* records;
    u64 first_position;
    u32 count;

    u64 record(u32 place) const { return place < count ? records[place] : NO_RECORD; }
    bool are_one_run(u64 a, u64 b) const { return keys.key(a ^ b) == 0; }
    i64 offset(u64 record) const { return keys.offset(keys.key(record)); }

    bool term(const Update& update, u64 record, u64 unit, u128& term) const {
        if (keys.carries_terms) return term = {u32(record), 0}, true;
        return read_term(update, (first_position + keys.payload(record)) * update.p.positions.units.len + unit, term);
    }
};

// Applies the run that starts with `record`, at `place`. `sorted` answers as `Runs` does.
template <class Sorted, class Record> void apply_run(const Update& update, const Sorted& sorted, u32 place, Record record, u64 unit) {
    const i64 dst = locate(update.p.nest, unit).dst + sorted.offset(record);
    u128 total = update.load_dst(dst);
    bool is_changed = false, goes_on = true;
#pragma unroll 1
    while (goes_on) {
        const Record next = sorted.record(++place);
        if (u128 term; sorted.term(update, record, unit, term)) {
            total = combine(total, term, update.modifiers.combiner, update.p.sides.dst_width), is_changed = true;
        }
        goes_on = sorted.are_one_run(record, next), record = next;
    }
    if (is_changed) update.store_dst(dst, total, ALL_CHOSEN);
}

// A run with more terms is long.
constexpr u32 SHORT_RUN = 32;

struct AccumulateParams {
    CopyParams copy;
    Runs runs;
    // How many long runs there are, which starts as 0, and then the place of each. An entry that changed after its check
    // has a key that the sort did not expect (F6), so the count may be more than the `count / SHORT_RUN` that are listed.
    u32* long_runs;
    // A block takes `2^column_bits` units of a long run. So many blocks cover a position.
    u32 column_bits;
    Axis column_tiles;
};

// A thread for each unit of each record. Those of the first record in a run do the work.
LARGE_KERNEL(accumulate_short_runs, Modified<AccumulateParams>, 4) {
    const auto& [copy, runs, long_runs, column_bits, column_tiles] = p.base;
    const Axis& units = copy.positions.units;
    if (thread_number() >= runs.count * units.len || is_closed(copy.sides.gate)) return;
    const u32 place = copy.nest.wide ? u32(divide(thread_number(), units)) : divide(u32(thread_number()), units);
    const u64 unit = thread_number() - place * units.len;
    const u64 record = runs.records[place], previous = runs.record(place - 1), far = runs.record(place + SHORT_RUN);
    if (runs.are_one_run(previous, record) | (runs.keys.key(record) >= runs.keys.count)) return;
    if (!runs.are_one_run(record, far)) return apply_run({copy, p.modifiers}, runs, place, record, unit);
    if (unit != 0) return;
    if (const u32 number = atomicAdd(long_runs, 1u); number < runs.count / SHORT_RUN) long_runs[1 + number] = place;
}

enum class Staged : u8 { Chosen, Masked, PastTheRun };

// Combines the terms of one column, as `Unit`s, and says whether any was chosen. The loads of `AT_ONCE` terms overlap.
template <class Unit, u32 AT_ONCE, class Combine>
bool fold(u128& bits, const u128* terms, const Staged* states, u32 columns, Combine combine) {
    Unit total;
    memcpy(&total, &bits, sizeof(Unit));
    bool is_changed = false;
#pragma unroll 1
    for (u32 at = threadIdx.x; at < THREADS && states[at] != Staged::PastTheRun;) {
#pragma unroll
        for (u32 n = 0; n < AT_ONCE; ++n, at += columns) {
            Unit term;
            memcpy(&term, terms + at, sizeof(Unit));
            if (states[at] == Staged::Chosen) total = combine(total, term), is_changed = true;
        }
    }
    memcpy(&bits, &total, sizeof(Unit));
    return is_changed;
}

// A sum of `f32` or `f64` is so little work that the loop around it counts.
template <class Float> bool fold_sums(u128& total, const u128* terms, const Staged* states, u32 columns) {
    struct alignas(16) Floats {
        Float lanes[16 / sizeof(Float)];
    };
    return fold<Floats, 8>(total, terms, states, columns, [](Floats sums, Floats terms) {
        for (u32 n = 0; n < 16 / sizeof(Float); ++n) sums.lanes[n] = add(sums.lanes[n], terms.lanes[n]);
        return sums;
    });
}

// A block takes some columns of a run. In each round its threads read a row of terms each, and those of the first row
// combine them. There are at least 32 rows.
LARGE_KERNEL(accumulate_long_runs, Modified<AccumulateParams>, 3) {
    __shared__ u128 terms[THREADS];
    __shared__ Staged states[THREADS];
    const auto& [copy, runs, long_runs, column_bits, column_tiles] = p.base;
    if (is_closed(copy.sides.gate)) return;
    const Update update = {copy, p.modifiers};
    const Combiner& combiner = p.modifiers.combiner;
    const u32 columns = 1 << column_bits, rows = THREADS >> column_bits, row = threadIdx.x >> column_bits;
    const u64 tasks = min(long_runs[0], runs.count / SHORT_RUN) * column_tiles.len;
#pragma unroll 1
    for (u64 task = blockIdx.x; task < tasks; task += gridDim.x) {
        u64 run = task;
        const u64 unit = peel(run, column_tiles) * columns + threadIdx.x % columns;
        const bool has_unit = unit < copy.positions.units.len, folds = has_unit && row == 0;
        u32 place = long_runs[1 + run];
        const u64 first = runs.records[place];
        u64 record = runs.record(place + row), following = runs.record(place + rows);
        const i64 dst = folds ? locate(copy.nest, unit).dst + runs.offset(first) : 0;
        u128 total = folds ? update.load_dst(dst) : u128{};
        bool is_changed = false, goes_on = true;
#pragma unroll 1
        while (goes_on) {
            // The next round's records arrive with this round's terms.
            goes_on = runs.are_one_run(first, following), place += rows;
            const u64 next = goes_on ? runs.record(place + row) : NO_RECORD;
            if (goes_on) following = runs.record(place + rows);
            u128 term = {};
            Staged state = Staged::PastTheRun;
            if (has_unit && runs.are_one_run(first, record)) state = runs.term(update, record, unit, term) ? Staged::Chosen : Staged::Masked;
            terms[threadIdx.x] = term, states[threadIdx.x] = state;
            __syncthreads();
            if (folds) {
                const auto any = [&](u128 a, u128 b) { return combine(a, b, combiner, update.p.sides.dst_width); };
                const bool adds = combiner.reduction == Reduction::Add;
                if (adds && combiner.type == Type::F32) is_changed |= fold_sums<float>(total, terms, states, columns);
                else if (adds && combiner.type == Type::F64) is_changed |= fold_sums<double>(total, terms, states, columns);
                else is_changed |= fold<u128, 1>(total, terms, states, columns, any);
            }
            __syncthreads();
            record = next;
        }
        if (is_changed) update.store_dst(dst, total, ALL_CHOSEN);
    }
}

// At no more positions than a block has threads, each block checks and sorts them for itself, and every run is short.
LARGE_KERNEL(few_positions_accumulate, Modified<FewParams>, 4) {
    __shared__ i64 offsets[THREADS], sorted_offsets[THREADS + 1];
    __shared__ u32 order[THREADS], first_bad;
    const CopyParams& copy = p.base.copy;
    if (!may_write(p.base, first_bad)) return;
    const u32 here = threadIdx.x, count = u32(copy.positions.count);
    if (here < count) offsets[here] = p.base.lookups.offset(here);
    if (here == 0) sorted_offsets[count] = DROPPED;
    __syncthreads();
    if (here < count) {
        u32 place = 0;
#pragma unroll 1
        for (u32 there = 0; there < count; ++there) place += offsets[there] < offsets[here] || (offsets[there] == offsets[here] && there < here);
        sorted_offsets[place] = offsets[here], order[place] = here;
    }
    __syncthreads();
    // A place stands for its record.
    struct Sorted {
        const i64* offsets;
        const u32* order;

        u32 record(u32 place) const { return place; }
        bool are_one_run(u32 a, u32 b) const { return offsets[a] == offsets[b]; }
        i64 offset(u32 place) const { return offsets[place]; }

        bool term(const Update& update, u32 place, u64 unit, u128& term) const {
            return read_term(update, order[place] * update.p.positions.units.len + unit, term);
        }
    } const sorted = {sorted_offsets, order};
#pragma unroll 1
    for (u32 number = u32(thread_number()); number < u32(copy.nest.len); number += gridDim.x * THREADS) {
        u32 place = number;
        const u32 unit = peel(place, copy.positions.units);
        const bool starts_a_run = sorted.offset(place) != DROPPED && (place == 0 || !sorted.are_one_run(place - 1, place));
        if (starts_a_run) apply_run({copy, p.modifiers}, sorted, place, place, unit);
    }
}
