// A kernel as the device holds it: a list of instructions, each a function that acts on the 32 lanes of a warp.
#pragma once

#include <array>
#include <bit>
#include <span>

#include "device.h"

constexpr unsigned WARP = 32;
// One bit for each lane.
using Lanes = uint32_t;
// Every register has 64 bits in each lane. An instruction reads only as many as its type has.
using Register = std::array<uint64_t, WARP>;

// The first registers of every kernel.
constexpr std::array<std::string_view, 4> SPECIAL_REGISTERS = {"%tid.x", "%ctaid.x", "%ctaid.y", "%nctaid.x"};

struct Step;

enum class Flow {
    Next,
    // The next instruction, but other warps may run first.
    Yield,
    Branch,
    Barrier,
    Exit,
};

// When the results of an instruction are there, for the count of dependent loads.
enum class Ready {
    // At once, but it first waits for its operands.
    Now,
    // After one more trip to global memory.
    AfterLoad,
    // With its operand. It is a copy between registers, which an assembler removes.
    WithOperand,
};

// What an opcode, with all its modifiers, means.
struct Meaning {
    void (*run)(const Step&);
    // Each element of a vector counts as one.
    unsigned operands;
    // How many of them, from the first, it writes.
    unsigned results = 1;
    Flow flow = Flow::Next;
    Ready ready = Ready::Now;
};

// Null for an unknown opcode. `operands` tells apart the forms of `mov`.
const Meaning* find_meaning(const std::string& opcode, unsigned operands);

struct Instruction {
    Meaning meaning;
    // Registers, in the order written. Constants and the addresses of variables are in registers too.
    std::vector<unsigned> operands;
    // What `[address+offset]` adds.
    int64_t offset = 0;
    // The register of `@p` or `@!p`, if there is one, and the value that lets a lane through.
    int guard = -1;
    bool guard_value = true;
    unsigned target = 0;
    // Branches lead here, so lanes that have parted can meet.
    bool is_target = false;
    // An instruction ranks after all that lead to it, except around a loop.
    unsigned rank = 0;
    unsigned line;
};

struct Program {
    std::vector<Instruction> instructions;
    // What each register holds at the start.
    std::vector<uint64_t> initial;
    size_t shared_bytes = 0;
    // Sets of registers that no warp is using.
    std::vector<std::vector<Register>> spare;
};

// One instruction, as some lanes of one warp execute it.
struct Step {
    const Kernel& kernel;
    const Instruction& instruction;
    Register* registers;
    Lanes lanes;
    std::span<uint8_t> params, shared;
    // Lanes reach memory in the order of their numbers, exclusive-or this.
    unsigned lane_order;

    Register& operator[](unsigned operand) const { return registers[instruction.operands[operand]]; }
    [[noreturn]] void fault(const std::string& what) const;
};

enum class Space { Param, Shared, Global };
enum class Access { Load, Store, Atomic };

// Where each lane's `bytes` are on the host. It faults unless they are aligned, in bounds and, if read, written before.
std::array<uint8_t*, WARP> reach(const Step& step, const Register& address, Space space, Access access, unsigned bytes);

// Whether sectors are being counted, for which blocks run one at a time.
extern bool counting;
void count_new_block();
