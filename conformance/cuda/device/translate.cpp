// From the text of a module to programs, after NVIDIA's "Parallel Thread Execution ISA". It knows only the syntax that
// our kernels use, one statement to a line, and refuses the rest.

#include <algorithm>
#include <charconv>
#include <optional>
#include <unordered_map>

#include "program.h"

namespace {

using Words = std::vector<std::string_view>;

// Brackets and commas only group what the opcode already implies, so they part words as spaces do.
Words words_of(std::string_view line) {
    constexpr std::string_view SEPARATORS = " \t\r,;()[]{}<>";
    Words words;
    line = line.substr(0, line.find("//"));
    for (size_t start = 0; (start = line.find_first_not_of(SEPARATORS, start)) != line.npos;) {
        words.push_back(line.substr(start, line.find_first_of(SEPARATORS, start) - start));
        start += words.back().size();
    }
    return words;
}

unsigned line_number;

[[noreturn]] void refuse(std::string_view kind, std::string_view text) {
    stop("unknown " + std::string(kind) + " `" + std::string(text) + "` at line " + std::to_string(line_number) + " of the PTX");
}

// Decimal, or hexadecimal after `0x`. After `0f` and `0d` come the bits of a float.
uint64_t constant(std::string_view text) {
    if (text.starts_with('-')) return -constant(text.substr(1));
    const bool is_hex = text.starts_with("0x") || text.starts_with("0f") || text.starts_with("0d");
    const bool is_octal = !is_hex && text.size() > 1 && text[0] == '0';
    uint64_t value;
    const auto [end, error] = std::from_chars(text.begin() + 2 * is_hex, text.end(), value, is_hex ? 16 : 10);
    if (is_octal || error != std::errc() || end != text.end()) refuse("operand", text);
    return value;
}

// Numbers the instructions in reverse postorder. Running the lanes of lowest rank first brings them together again.
void rank(std::vector<Instruction>& instructions, unsigned at, std::vector<bool>& seen, unsigned& unranked) {
    if (at == instructions.size()) refuse("end of a kernel", "}");
    if (seen[at]) return;
    seen[at] = true;
    Instruction& here = instructions[at];
    const Flow flow = here.meaning.flow;
    std::vector<unsigned> next;
    if (flow == Flow::Branch) next.push_back(here.target);
    if (here.guard >= 0 || (flow != Flow::Branch && flow != Flow::Exit)) next.push_back(at + 1);
    // What is visited first ranks last, and the way out of a loop is mostly the later in the text.
    std::ranges::sort(next, std::greater());
    for (unsigned successor : next) rank(instructions, successor, seen, unranked);
    here.rank = --unranked;
}

class KernelReader {
  public:
    explicit KernelReader(std::string_view name) {
        kernel.name = name;
        for (std::string_view special : SPECIAL_REGISTERS) declare(special, 0);
    }

    void read(const Words& words) {
        if (words[0].starts_with('.')) return read_directive(words);
        if (!words[0].ends_with(':')) return read_instruction(words);
        if (words.size() > 1) refuse("text after a label", words[1]);
        labels[words[0].substr(0, words[0].size() - 1)] = program.instructions.size();
    }

    Kernel finish() {
        auto& instructions = program.instructions;
        for (const auto& [branch, label] : branches) {
            if (!labels.contains(label)) refuse("label", label);
            instructions.at(instructions[branch].target = labels[label]).is_target = true;
        }
        std::vector<bool> seen(instructions.size());
        unsigned unranked = instructions.size();
        rank(instructions, 0, seen, unranked);
        kernel.program = std::make_shared<Program>(std::move(program));
        return kernel;
    }

  private:
    Kernel kernel;
    Program program;
    std::unordered_map<std::string, unsigned> registers;
    // `.reg .b32 %r<9>` declares `%r0` to `%r8`. Each gets its place when it is first used.
    std::map<std::string_view, uint64_t> families;
    std::map<std::string_view, unsigned> labels;
    std::vector<std::pair<unsigned, std::string_view>> branches;

    unsigned declare(std::string_view name, uint64_t value) {
        program.initial.push_back(value);
        return registers[std::string(name)] = program.initial.size() - 1;
    }

    unsigned operand(std::string_view name) {
        if (const auto known = registers.find(std::string(name)); known != registers.end()) return known->second;
        if (!name.starts_with('%')) return declare(name, constant(name));
        const size_t digits = name.find_last_not_of("0123456789") + 1;
        const auto family = families.find(name.substr(0, digits));
        if (family == families.end() || constant(name.substr(digits)) >= family->second) refuse("register", name);
        return declare(name, 0xa5a5a5a5a5a5a5a5);
    }

    void read_directive(const Words& words) {
        // As in `.shared .align 4 .b8 tile[64]`.
        const bool declares_bytes = words.size() == 6 && words[1] == ".align" && words[3] == ".b8";
        const bool declares_word = words.size() == 5 && words[1] == ".align" && words[3] == ".u32";
        if (words[0] == ".reg" && words.size() == 4) {
            families[words[2]] = constant(words[3]);
        } else if (words[0] == ".param" && declares_bytes && kernel.params_bytes == 0) {
            declare(words[4], 0);
            kernel.params_bytes = constant(words[5]);
        } else if (words[0] == ".shared" && (declares_bytes || declares_word)) {
            const uint64_t alignment = constant(words[2]), start = (program.shared_bytes + alignment - 1) & -alignment;
            declare(words[4], start);
            program.shared_bytes = start + (declares_word ? 4 : constant(words[5]));
        } else if (words[0] == ".maxntid" && words.size() == 4) {
            kernel.most_threads = constant(words[1]) * constant(words[2]) * constant(words[3]);
        } else if (words[0] != ".pragma" && words[0] != ".minnctapersm") {
            refuse("directive", words[0]);
        }
    }

    void read_instruction(std::span<const std::string_view> words) {
        Instruction instruction = {.line = line_number};
        if (words[0].starts_with('@') && words.size() > 1) {
            instruction.guard_value = !words[0].starts_with("@!");
            instruction.guard = operand(words[0].substr(instruction.guard_value ? 1 : 2));
            words = words.subspan(1);
        }
        // Only the braces tell a `mov` that unpacks from one that packs.
        const bool unpacks = words[0].starts_with("mov.") && words.size() > 1 && words[1].data()[-1] == '{';
        const Meaning* meaning = find_meaning(std::string(words[0]) + (unpacks ? " {" : ""), words.size() - 1);
        if (!meaning) refuse("instruction", words[0]);
        instruction.meaning = *meaning;
        for (std::string_view word : words.subspan(1)) {
            if (meaning->flow == Flow::Branch) {
                branches.emplace_back(program.instructions.size(), word);
                continue;
            }
            if (meaning->flow == Flow::Barrier && word != "0") refuse("barrier", word);
            const size_t plus = word.find('+');
            if (plus != word.npos) instruction.offset = constant(word.substr(plus + 1));
            instruction.operands.push_back(operand(word.substr(0, plus)));
        }
        program.instructions.push_back(std::move(instruction));
    }
};

// A global variable is passed over, so that a kernel which names one is refused.
bool is_preamble(const Words& words) {
    return words[0] == ".version" || words[0] == ".target" || words[0] == ".global" || words == Words{".address_size", "64"};
}

}  // namespace

std::vector<Kernel> translate(std::string_view ptx) {
    std::vector<Kernel> kernels;
    std::optional<KernelReader> reader;
    for (line_number = 1; !ptx.empty(); ++line_number) {
        const std::string_view line = ptx.substr(0, ptx.find('\n'));
        ptx.remove_prefix(std::min(ptx.size(), line.size() + 1));
        const Words words = words_of(line);
        if (reader && line.starts_with('}')) {
            kernels.push_back(reader->finish());
            reader.reset();
        } else if (words.empty()) {
            continue;
        } else if (reader) {
            reader->read(words);
        } else if (words.size() == 3 && words[0] == ".visible" && words[1] == ".entry") {
            reader.emplace(words[2]);
        } else if (!is_preamble(words)) {
            refuse("directive", words[0]);
        }
    }
    return kernels;
}
