#include <algorithm>

#include "kernel/kernel.h"
#include "support/error.h"

namespace tiga::kernel {
namespace {

using Types = std::vector<Type>;

constexpr Type kCondition{DType::Bool};

bool is_number(Type type) { return !type.pointer; }

Types prefixed(Types head, const Types& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

bool math_fits(Math math, const Types& operands, Type result) {
  if (std::ssize(operands) != ir::info(math).arity) return false;
  if (math == Math::Select) return operands == Types{{DType::Bool, result.lanes}, result, result};
  const Type first = operands[0];
  if (first.pointer || operands != Types(operands.size(), first)) return false;
  try {
    const std::vector<DType> dtypes(operands.size(), first.dtype);
    return result == Type{ir::result_type(math, dtypes), first.lanes};
  } catch (const Error&) {
    return false;
  }
}

bool shuffle_fits(const std::vector<std::int64_t>& lanes, const Types& operands, Type result) {
  const Type from{result.dtype, operands[0].lanes};
  return from.lanes > 1 && operands.size() <= 2 && operands == Types(operands.size(), from) &&
         std::ssize(lanes) == result.lanes && std::ranges::all_of(lanes, [&](std::int64_t lane) {
           return lane >= 0 && lane < from.lanes * std::ssize(operands);
         });
}

/// Whether an instruction that has one result and no blocks is well typed.
bool value_fits(const Instruction& in, const Types& operands, Type result) {
  if (operands.empty()) {
    return in.opcode == Opcode::Constant ? in.scalar == in.scalar.to(result.dtype)
                                         : in.opcode == Opcode::LaneIds && is_number(result);
  }
  const Type first = operands[0];
  const bool converts = is_number(result) && operands == Types{{first.dtype, result.lanes}};
  switch (in.opcode) {
    case Opcode::Math: return math_fits(in.math, operands, result);
    case Opcode::Cast: return converts;
    case Opcode::Bitcast:
      return converts && size_of(first.dtype) == size_of(result.dtype) &&
             first.dtype != DType::Bool && result.dtype != DType::Bool;
    case Opcode::Splat: return result.lanes > 1 && operands == Types{{result.dtype}};
    case Opcode::Pack: return result.lanes > 1 && operands == Types(result.lanes, {result.dtype});
    case Opcode::Shuffle: return shuffle_fits(in.numbers, operands, result);
    case Opcode::Any: return operands == Types{{DType::Bool, first.lanes}} && result == kCondition;
    case Opcode::Call:
      return is_float(result.dtype) && result.lanes == 1 &&
             operands == Types(operands.size(), result);
    case Opcode::Offset:
      return operands == Types{kPointer, kIndex} && result == kPointer && in.numbers.size() == 1;
    case Opcode::Load:
      return operands == Types{kPointer} ||
             (result.lanes > 1 && operands == Types{kPointer, kIndex});
    default: return false;
  }
}

/// Whether an instruction that has no result and no blocks is well typed.
bool effect_fits(Opcode opcode, const Types& operands) {
  switch (opcode) {
    case Opcode::Store:
      return operands.size() >= 2 && operands[0] == kPointer &&
             (operands.size() == 2 ||
              (operands.size() == 3 && operands[1].lanes > 1 && operands[2] == kIndex));
    case Opcode::Prefetch: return operands == Types{kPointer};
    case Opcode::Note: return operands.empty();
    default: return false;
  }
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), states_(kernel.types.size()) {}

  void check(const Block& block) {
    define(block.parameters);
    for (const Instruction& in : block.instructions) {
      use(in.operands, name_of(in.opcode));
      for (const Block& inner : in.blocks) check(inner);
      define(in.results);
      if (!fits(in)) {
        bug(cat("ill-typed ",
                in.opcode == Opcode::Math ? ir::info(in.math).name : name_of(in.opcode),
                " in a kernel: (", join(types_of(in.operands)), ") -> (",
                join(types_of(in.results)), ")"));
      }
    }
    use(block.yields, "yield");
    retire(block.parameters);
    for (const Instruction& in : block.instructions) retire(in.results);
  }

 private:
  enum class State : std::uint8_t { Undefined, InScope, Retired };

  void define(const std::vector<Reg>& regs) {
    for (const Reg reg : regs) {
      invariant(reg.index() < states_.size(), "a kernel defines a register that has no type");
      invariant(states_[reg.index()] == State::Undefined, "a kernel defines a register twice");
      const Type type = kernel_.types[reg.index()];
      invariant(type.pointer ? type == kPointer : type.lanes > 0, "a kernel has an invalid type");
      states_[reg.index()] = State::InScope;
    }
  }

  void use(const std::vector<Reg>& regs, std::string_view user) const {
    for (const Reg reg : regs) {
      if (reg.index() >= states_.size() || states_[reg.index()] != State::InScope) {
        bug(cat("a kernel's ", user, " uses a register that is not in scope"));
      }
    }
  }

  void retire(const std::vector<Reg>& regs) {
    for (const Reg reg : regs) states_[reg.index()] = State::Retired;
  }

  [[nodiscard]] Types types_of(const std::vector<Reg>& regs) const {
    Types types;
    for (const Reg reg : regs) types.push_back(kernel_.types[reg.index()]);
    return types;
  }

  [[nodiscard]] bool fits(const Instruction& in) const {
    const Types operands = types_of(in.operands);
    const Types results = types_of(in.results);
    const auto block_is = [&](std::size_t index, const Types& parameters, const Types& yields) {
      return types_of(in.blocks[index].parameters) == parameters &&
             types_of(in.blocks[index].yields) == yields;
    };
    switch (in.opcode) {
      case Opcode::Intrinsic: return in.blocks.empty() && results.size() <= 1;
      case Opcode::For: {
        const Type counter =
            !operands.empty() && operands[0] == Type{DType::I32} ? operands[0] : kIndex;
        return in.blocks.size() == 1 &&
               operands == prefixed({counter, counter, counter}, results) &&
               block_is(0, prefixed({counter}, results), results);
      }
      case Opcode::While:
        return in.blocks.size() == 2 && operands == results && block_is(0, results, {kCondition}) &&
               block_is(1, results, results);
      case Opcode::If:
        return in.blocks.size() == 2 && operands == Types{kCondition} && block_is(0, {}, results) &&
               block_is(1, {}, results);
      default:
        if (!in.blocks.empty() || results.size() > 1) return false;
        return results.empty() ? effect_fits(in.opcode, operands)
                               : value_fits(in, operands, results[0]);
    }
  }

  const Kernel& kernel_;
  std::vector<State> states_;
};

}  // namespace

void verify(const Kernel& kernel) {
  invariant(kernel.body.yields.empty(), "a kernel returns nothing");
  Verifier(kernel).check(kernel.body);
}

}  // namespace tiga::kernel
