// The blocks that a builder has open, and the pure instructions that are visible from them.
#pragma once

#include <unordered_map>
#include <vector>

#include "kernel/kernel.h"

namespace tiga::kernel {

class Scopes {
 public:
  Scopes() { open({}); }

  /// The outermost block, whose parameters are the kernel's.
  Block& root() { return scopes_.front().block; }
  [[nodiscard]] Type type(Reg reg) const { return types_.at(reg.index()); }
  Reg new_register(Type type);

  void open(std::vector<Reg> parameters);
  Block close(std::vector<Reg> yields);

  /// Adds an instruction to the innermost block.
  void append(Instruction instruction);
  /// The result of an instruction without effects, which is added unless its like is visible.
  /// One without operands goes to the outermost block.
  Reg intern(Instruction instruction, Type type);

  Kernel finish() &&;

 private:
  struct Key {
    Opcode opcode;
    Math math;
    Type type;
    Scalar scalar;
    std::vector<Reg> operands;
    std::vector<std::int64_t> numbers;
    std::string text;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };
  struct Scope {
    Block block;
    /// The entries of `visible_` that end with this block.
    std::vector<const Key*> keys;
  };

  std::vector<Type> types_;
  std::vector<Scope> scopes_;
  std::unordered_map<Key, Reg, Hash> visible_;
};

}  // namespace tiga::kernel
