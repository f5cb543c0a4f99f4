#include <array>
#include <span>

#include "kernel/kernel.h"
#include "support/indented_text.h"
#include "support/text.h"

namespace tiga::kernel {
namespace {

constexpr auto kOpcodeNames = std::to_array<std::string_view>(
    {"constant", "lane_ids", "math", "cast", "bitcast", "splat", "pack", "shuffle", "any", "call",
     "intrinsic", "offset", "load", "store", "prefetch", "for", "while", "if", "note"});
static_assert(kOpcodeNames.size() == static_cast<std::size_t>(Opcode::Note) + 1);

/// Numbers the registers in order of appearance, and shows constants where they are used.
class Listing : IndentedText {
 public:
  explicit Listing(const Kernel& kernel) : kernel_(kernel), names_(kernel.types.size(), "?") {}

  std::string text() && {
    line("kernel(", define(kernel_.body.parameters), ") {");
    print(kernel_.body);
    line("}");
    return str();
  }

 private:
  [[nodiscard]] const std::string& name(Reg reg) const { return names_.at(reg.index()); }
  [[nodiscard]] std::string names(std::span<const Reg> regs) const {
    return join(regs, ", ", [&](Reg reg) { return name(reg); });
  }

  std::string define(std::span<const Reg> regs) {
    return join(regs, ", ", [&](Reg reg) {
      names_.at(reg.index()) = cat('%', defined_++);
      return cat(name(reg), ": ", kernel_.types[reg.index()]);
    });
  }

  /// The values that a loop carries, each with its first value.
  std::string carry(std::span<const Reg> parameters, std::span<const Reg> initial) {
    if (parameters.empty()) return "";
    std::size_t slot = 0;
    return " carry " + join(parameters, ", ", [&](Reg reg) {
             define({&reg, 1});
             return cat(name(reg), " = ", name(initial[slot++]));
           });
  }

  void print(const Block& block) {
    indent();
    for (const Instruction& in : block.instructions) print(in);
    if (!block.yields.empty()) line("yield ", names(block.yields));
    outdent();
  }

  void print(const Instruction& in) {
    if (in.opcode == Opcode::Constant) {
      names_.at(in.results[0].index()) = cat(in.scalar);
      return;
    }
    const std::string head = in.results.empty() ? "" : define(in.results) + " = ";
    if (in.blocks.empty()) {
      line(head, operation(in));
    } else {
      print_structure(in, head);
    }
  }

  [[nodiscard]] std::string operation(const Instruction& in) const {
    const std::string operands = names(in.operands);
    switch (in.opcode) {
      case Opcode::Math: return cat(ir::info(in.math).name, ' ', operands);
      case Opcode::Shuffle: return cat("shuffle ", operands, " [", join(in.numbers), ']');
      case Opcode::Call: return cat("call ", in.text, '(', operands, ')');
      case Opcode::Intrinsic: return cat(in.text, '(', operands, ')');
      case Opcode::Offset: return cat("offset ", operands, " * ", in.numbers[0]);
      case Opcode::Prefetch: return cat("prefetch ", operands, " to L", in.numbers[0]);
      case Opcode::Note: return "// " + in.text;
      default:
        return cat(in.read_only ? "read" : name_of(in.opcode), operands.empty() ? "" : " ",
                   operands);
    }
  }

  void print_structure(const Instruction& in, const std::string& head) {
    const std::span parameters(in.blocks.front().parameters);
    const std::span operands(in.operands);
    if (in.opcode == Opcode::For) {
      define(parameters.first(1));
      line(head, "for ", name(parameters[0]), " in ", name(operands[0]), "..", name(operands[1]),
           " step ", name(operands[2]), carry(parameters.subspan(1), operands.subspan(3)), " {");
    } else if (in.opcode == Opcode::While) {
      line(head, "while", carry(parameters, operands), " {");
      for (std::size_t slot = 0; slot < parameters.size(); ++slot) {
        names_.at(in.blocks[1].parameters[slot].index()) = name(parameters[slot]);
      }
    } else {
      line(head, "if ", name(operands[0]), " {");
    }
    print(in.blocks.front());
    const Block& last = in.blocks.back();
    if (in.blocks.size() == 2 && !(last.instructions.empty() && last.yields.empty())) {
      line(in.opcode == Opcode::If ? "} else {" : "} do {");
      print(last);
    }
    line("}");
  }

  const Kernel& kernel_;
  std::vector<std::string> names_;
  int defined_ = 0;
};

}  // namespace

std::string_view name_of(Opcode opcode) {
  return kOpcodeNames.at(static_cast<std::size_t>(opcode));
}

std::ostream& operator<<(std::ostream& out, Type type) {
  if (type.pointer) return out << "ptr";
  out << type.dtype;
  return type.lanes == 1 ? out : out << 'x' << type.lanes;
}

std::string to_string(const Kernel& kernel) { return Listing(kernel).text(); }

}  // namespace tiga::kernel
