#include "kernel/scopes.h"

#include "support/error.h"

namespace tiga::kernel {

std::size_t Scopes::Hash::operator()(const Key& key) const {
  std::uint64_t hash = 0;
  const auto mix = [&](auto part) {
    hash = std::rotl((hash ^ static_cast<std::uint64_t>(part)) * 0x9e3779b97f4a7c15, 31);
  };
  mix(key.opcode);
  mix(key.math);
  mix(key.type.dtype);
  mix(key.type.lanes);
  mix(key.scalar.bits());
  for (const Reg operand : key.operands) mix(operand.index());
  for (const std::int64_t number : key.numbers) mix(number);
  return hash;
}

Reg Scopes::new_register(Type type) {
  types_.push_back(type);
  return Reg(types_.size() - 1);
}

void Scopes::open(std::vector<Reg> parameters) {
  scopes_.push_back({.block = {.parameters = std::move(parameters)}});
}

Block Scopes::close(std::vector<Reg> yields) {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const Key* key : scope.keys) visible_.erase(visible_.find(*key));
  scope.block.yields = std::move(yields);
  return std::move(scope.block);
}

void Scopes::append(Instruction instruction) {
  scopes_.back().block.instructions.push_back(std::move(instruction));
}

Reg Scopes::intern(Instruction instruction, Type type) {
  const auto [entry, fresh] =
      visible_.try_emplace({instruction.opcode, instruction.math, type, instruction.scalar,
                            instruction.operands, instruction.numbers, instruction.text});
  if (!fresh) return entry->second;
  entry->second = new_register(type);
  instruction.results = {entry->second};
  // A loop joins its parent only once it is closed, so the end of an outer block precedes it.
  Scope& home = instruction.operands.empty() ? scopes_.front() : scopes_.back();
  home.block.instructions.push_back(std::move(instruction));
  home.keys.push_back(&entry->first);
  return entry->second;
}

Kernel Scopes::finish() && {
  invariant(scopes_.size() == 1, "a kernel was finished inside a loop or branch");
  return {std::move(types_), std::move(root())};
}

}  // namespace tiga::kernel
