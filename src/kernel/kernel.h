// The loop-level IR: structured loops with carried values, explicit memory, and vectors no wider
// than the target's own. A schedule writes it and a printer reads it.
#pragma once

#include <string>
#include <vector>

#include "ir/math.h"
#include "support/id.h"

namespace tiga::kernel {

using ir::Math;
using ir::Scalar;

/// A scalar, a vector of any number of lanes, or an untyped address.
struct Type {
  DType dtype = DType::I64;
  int lanes = 1;
  bool pointer = false;
  auto operator<=>(const Type&) const = default;
};

std::ostream& operator<<(std::ostream& out, Type type);

inline constexpr Type kIndex{DType::I64};
inline constexpr Type kPointer{DType::I64, 1, true};

using Reg = Id<struct RegTag>;

enum class Opcode : std::uint8_t {
  Constant,   ///< `scalar` in every lane.
  LaneIds,    ///< 0, 1, 2, ...
  Math,       ///< `math`, lane by lane.
  Cast,       ///< By value, as `Scalar::to`. A float out of an integer's range gives some value.
  Bitcast,    ///< Between element types of one size.
  Splat,      ///< A scalar in every lane.
  Pack,       ///< One scalar a lane.
  Shuffle,    ///< Lanes `numbers` of the operands laid end to end; a single one is a scalar.
  Any,        ///< Whether any lane of a bool vector is true.
  Call,       ///< The C maths function `text`, on scalars.
  Intrinsic,  ///< The target's operation `text`. It stays where it is, and has at most one result.

  Offset,    ///< (address, index): the address `index * numbers[0]` bytes on.
  Load,      ///< (address[, count]): only the first `count` lanes are read; the others are zero.
  Store,     ///< (address, value[, count]): only the first `count` lanes are written.
  Prefetch,  ///< (address), into the cache of level `numbers[0]`: a hint, harmless anywhere.

  For,    ///< (begin, end, step, initial...); its block takes (index, carried...).
  While,  ///< (initial...); the first block yields the condition, the second the next values.
  If,     ///< (condition); two blocks, each yielding the results.
  Note,   ///< `text`, for readers of listings.
};

std::string_view name_of(Opcode opcode);

struct Instruction;

struct Block {
  std::vector<Reg> parameters;
  std::vector<Instruction> instructions;
  std::vector<Reg> yields;
};

struct Instruction {
  Opcode opcode;
  std::vector<Reg> operands;
  std::vector<Reg> results;
  Math math = Math::Neg;
  Scalar scalar;
  std::vector<std::int64_t> numbers;
  std::string text;
  /// Of a load: nothing writes this memory while the kernel runs.
  bool read_only = false;
  std::vector<Block> blocks;
};

/// A function of `body.parameters` that returns nothing.
struct Kernel {
  /// By register.
  std::vector<Type> types;
  Block body;
};

/// Throws an internal error unless each register is defined before use, in scope, and well typed.
void verify(const Kernel& kernel);
std::string to_string(const Kernel& kernel);

}  // namespace tiga::kernel
