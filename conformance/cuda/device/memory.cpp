// The device's memory: which bytes exist, which have been written, and how many sectors the threads ask for.

#include <algorithm>
#include <cstring>

#include "program.h"

// Never destroyed, since the program may call in while it exits.
Counts& counts = *new Counts{
    {"launches", 0}, {"memsets", 0}, {"waits", 0}, {"context waits", 0},
    {"allocations", 0}, {"default pool allocations", 0}, {"pool growths", 0}, {"bytes in use", 0},
    {"instructions", 0}, {"requests", 0}, {"warp sectors", 0}, {"block sectors", 0}, {"needed sectors", 0},
    {"dependent loads", 0}, {"serial instructions", 0},
};
bool counting;

namespace {

constexpr unsigned SECTOR = 32;

auto& allocations = *new std::map<const void*, Allocation>;
size_t allocated;
// Blocks are numbered from 1, across launches.
uint32_t block;

bool holds(const Allocation& allocation, const void* start, size_t bytes) {
    const size_t offset = uintptr_t(start) - uintptr_t(allocation.start);
    return offset <= allocation.bytes && bytes <= allocation.bytes - offset;
}

// The sectors of one warp's request. An atomic counts as a store.
void count_sectors(Lanes lanes, const std::array<uint8_t*, WARP>& places, bool stores) {
    static uint64_t &requests = counts.at("requests"), &of_warps = counts.at("warp sectors");
    static uint64_t &of_blocks = counts.at("block sectors"), &needed = counts.at("needed sectors");
    std::array<uintptr_t, WARP> sectors;
    auto end = sectors.begin();
    for (Allocation* allocation = nullptr; lanes; lanes &= lanes - 1) {
        const uint8_t* place = places[std::countr_zero(lanes)];
        if (std::find(sectors.begin(), end, uintptr_t(place) / SECTOR) != end) continue;
        *end++ = uintptr_t(place) / SECTOR;
        if (!allocation || !holds(*allocation, place, 1)) allocation = find_allocation(place, 1);
        allocation->last_block[stores].resize(allocation->bytes / SECTOR + 1);
        uint32_t& last = allocation->last_block[stores][(place - allocation->start) / SECTOR];
        needed += last == 0 && !allocation->is_scratch;
        of_blocks += last != block;
        last = block;
    }
    requests += 1;
    of_warps += end - sectors.begin();
}

}  // namespace

Allocation* allocate(size_t bytes) {
    void* start;
    if (posix_memalign(&start, 256, bytes)) return nullptr;
    memset(start, 0xa5, bytes);
    allocated += bytes;
    return &(allocations[start] = {static_cast<uint8_t*>(start), bytes, std::vector<uint8_t>(bytes), true});
}

void release(void* start) {
    allocated -= allocations.at(start).bytes;
    allocations.erase(start);
    free(start);
}

size_t allocated_bytes() { return allocated; }

Allocation* find_allocation(const void* start, size_t bytes) {
    auto after = allocations.upper_bound(start);
    return after != allocations.begin() && holds((--after)->second, start, bytes) ? &after->second : nullptr;
}

void start_counting() {
    counting = true;
    for (auto& [name, count] : counts) count = 0;
    for (auto& [start, allocation] : allocations) {
        allocation.is_scratch = false;
        for (auto& last : allocation.last_block) last.clear();
    }
}

void count_new_block() { ++block; }

std::array<uint8_t*, WARP> reach(const Step& step, const Register& address, Space space, Access access, unsigned bytes) {
    const auto fault = [&](const char* what) {
        step.fault((access == Access::Load ? "a load of " : "a store of ") + std::to_string(bytes) + " bytes " + what);
    };
    const std::span<uint8_t> window = space == Space::Param ? step.params : step.shared;
    std::array<uint8_t*, WARP> places;
    Allocation* allocation = nullptr;
    for (Lanes lanes = step.lanes; lanes; lanes &= lanes - 1) {
        const unsigned lane = std::countr_zero(lanes);
        const uint64_t at = address[lane] + step.instruction.offset;
        if (at & (bytes - 1)) fault("is misaligned");
        if (space != Space::Global) {
            if (at > window.size() || bytes > window.size() - at) fault("is out of bounds");
            places[lane] = window.data() + at;
            continue;
        }
        uint8_t* const place = places[lane] = reinterpret_cast<uint8_t*>(at);
        if (!allocation || !holds(*allocation, place, bytes)) allocation = find_allocation(place, bytes);
        if (!allocation) fault("is out of bounds");
        for (uint8_t& written : std::span(allocation->written).subspan(place - allocation->start, bytes)) {
            if (!written && access != Access::Store) fault("meets memory that was never written");
            written = 1;
        }
    }
    if (counting && space == Space::Global) count_sectors(step.lanes, places, access != Access::Load);
    return places;
}
