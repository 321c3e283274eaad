// Runs a grid. A device promises no order, so that of blocks, warps and lanes is drawn from `EMULATE_CUDA_SEED`.
// A few blocks are under way at once, and a warp gives way at each atomic operation, fence and barrier.

#include <algorithm>
#include <list>
#include <numeric>
#include <random>

#include "program.h"

void Step::fault(const std::string& what) const {
    stop(what + ", in " + kernel.name + " at line " + std::to_string(instruction.line) + " of the PTX");
}

namespace {

constexpr size_t RESIDENT_BLOCKS = 3;

std::mt19937_64 dice(setting("SEED", 0));

// Lanes that are at one instruction.
struct Path {
    unsigned at;
    Lanes lanes;
};

// How long a warp has taken, by two measures. It issues instructions in order, and waits for a load only when it first
// needs the result, so loads that are under way together count once. At a barrier it waits for the slowest of its block.
struct Clock {
    uint32_t loads = 0, instructions = 0;

    void wait_for(Clock other) { loads = std::max(loads, other.loads), instructions = std::max(instructions, other.instructions); }
};

struct Block;

struct Warp {
    Block* block;
    unsigned first_thread;
    // Those that can run, and those at a barrier.
    std::vector<Path> paths, waiting;
    // Empty until it first runs.
    std::vector<Register> registers;
    // While counting: its clock, and the count of loads at which each register has its value.
    Clock clock;
    std::vector<uint32_t> ready_at;

    void tick(const Step& step) {
        const Instruction& instruction = step.instruction;
        const Meaning& meaning = instruction.meaning;
        ++clock.instructions;
        if (instruction.guard >= 0) clock.loads = std::max(clock.loads, ready_at[instruction.guard]);
        if (!step.lanes) return;
        const std::span operands(instruction.operands);
        uint32_t ready = clock.loads;
        for (unsigned read : operands.subspan(meaning.results)) ready = std::max(ready, ready_at[read]);
        if (meaning.ready != Ready::WithOperand) clock.loads = ready;
        ready += meaning.ready == Ready::AfterLoad;
        for (unsigned result : operands.first(meaning.results)) ready_at[result] = std::max(ready_at[result], ready);
    }
};

struct Block {
    uint64_t number;
    std::vector<uint8_t> shared;
    std::vector<Warp> warps;
    // Warps that have neither ended nor met a barrier.
    size_t running;
    Clock slowest;
};

class Launch {
  public:
    Launch(const Kernel& kernel, Grid grid, const void* params)
        : kernel(kernel), program(*kernel.program), grid(grid), params((uint8_t*)params, kernel.params_bytes) {}

    void run() {
        std::vector<uint64_t> unstarted(uint64_t(grid.columns) * grid.rows);
        std::iota(unstarted.begin(), unstarted.end(), 0);
        std::ranges::shuffle(unstarted, dice);
        while (!unstarted.empty() || !blocks.empty()) {
            for (; !unstarted.empty() && blocks.size() < (counting ? 1 : RESIDENT_BLOCKS); unstarted.pop_back()) {
                start(unstarted.back());
            }
            std::swap(ready[dice() % ready.size()], ready.back());
            Warp& warp = *ready.back();
            take_turn(warp);
            if (!warp.paths.empty()) continue;
            ready.pop_back();
            warp.block->slowest.wait_for(warp.clock), slowest.wait_for(warp.clock);
            if (warp.waiting.empty()) program.spare.push_back(std::move(warp.registers));
            if (--warp.block->running == 0) pass_barrier_or_end(*warp.block);
        }
        counts.at("instructions") += instructions;
        counts.at("dependent loads") += slowest.loads;
        counts.at("serial instructions") += slowest.instructions;
    }

  private:
    const Kernel& kernel;
    Program& program;
    const Grid grid;
    const std::span<uint8_t> params;
    std::list<Block> blocks;
    std::vector<Warp*> ready;
    // One for each warp that executes it, however many of its lanes do.
    uint64_t instructions = 0;
    Clock slowest;

    void start(uint64_t number) {
        count_new_block();
        Block& block = blocks.emplace_back(number, std::vector<uint8_t>(program.shared_bytes, 0xa5));
        for (unsigned first = 0; first < grid.threads; first += WARP) {
            const Lanes lanes = ~Lanes() >> (WARP - std::min(WARP, grid.threads - first));
            block.warps.push_back({&block, first, {{0, lanes}}});
        }
        for (Warp& warp : block.warps) ready.push_back(&warp);
        block.running = block.warps.size();
    }

    // Threads that have ended do not hold up a barrier.
    void pass_barrier_or_end(Block& block) {
        const Path* first = nullptr;
        for (Warp& warp : block.warps) {
            if (warp.waiting.empty()) continue;
            std::swap(warp.paths, warp.waiting);
            warp.clock = block.slowest;
            first = first ? first : &warp.paths[0];
            for (const Path& path : warp.paths) {
                if (path.at != first->at) step_of(warp, path).fault("threads wait at different barriers");
            }
            ready.push_back(&warp);
            ++block.running;
        }
        if (!first) blocks.remove_if([&](const Block& other) { return &other == &block; });
    }

    // Registers keep what an earlier warp left in them, as on a device.
    void give_registers(Warp& warp) {
        if (program.spare.empty()) {
            for (uint64_t value : program.initial) warp.registers.emplace_back().fill(value);
        } else {
            warp.registers = std::move(program.spare.back());
            program.spare.pop_back();
        }
        if (counting) warp.ready_at.resize(program.initial.size());
        // In the order of `SPECIAL_REGISTERS`.
        std::iota(warp.registers[0].begin(), warp.registers[0].end(), warp.first_thread);
        warp.registers[1].fill(warp.block->number % grid.columns);
        warp.registers[2].fill(warp.block->number / grid.columns);
        warp.registers[3].fill(grid.columns);
    }

    // The lanes of `path` that the instruction's guard lets through.
    Step step_of(Warp& warp, Path path, unsigned lane_order = 0) const {
        const Instruction& instruction = program.instructions[path.at];
        if (instruction.guard >= 0) {
            Lanes set = 0;
            for (unsigned lane = 0; lane < WARP; ++lane) set |= (warp.registers[instruction.guard][lane] & 1) << lane;
            path.lanes &= instruction.guard_value ? set : ~set;
        }
        return {kernel, instruction, warp.registers.data(), path.lanes, params, warp.block->shared, lane_order};
    }

    static void join(std::vector<Path>& paths, Path path) {
        const auto same = std::ranges::find(paths, path.at, &Path::at);
        if (same != paths.end()) same->lanes |= path.lanes;
        else if (path.lanes) paths.push_back(path);
    }

    void take_turn(Warp& warp) {
        if (warp.registers.empty()) give_registers(warp);
        const unsigned lane_order = dice() % WARP;
        const auto rank = [&](Path path) { return program.instructions[path.at].rank; };
        for (Flow flow = Flow::Next; flow != Flow::Yield && !warp.paths.empty();) {
            const auto earliest = std::ranges::min_element(warp.paths, {}, rank);
            Path path = *earliest;
            warp.paths.erase(earliest);
            do {
                const Step step = step_of(warp, path, lane_order);
                if (step.lanes) step.instruction.meaning.run(step);
                if (counting) warp.tick(step);
                ++instructions, ++path.at;
                flow = step.instruction.meaning.flow;
                if (flow == Flow::Branch) join(warp.paths, {step.instruction.target, step.lanes});
                if (flow == Flow::Barrier) join(warp.waiting, {path.at, step.lanes});
                if (flow != Flow::Next && flow != Flow::Yield) path.lanes &= ~step.lanes;
            } while (flow == Flow::Next && !program.instructions[path.at].is_target);
            join(warp.paths, path);
        }
    }
};

}  // namespace

void run_grid(const Kernel& kernel, Grid grid, const void* params) { Launch(kernel, grid, params).run(); }
