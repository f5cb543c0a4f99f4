// A program: an immutable dataflow graph of values on index sets, in topological order.
#pragma once

#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "ir/op.h"

namespace tiga::ir {

using Value = Id<struct ValueTag>;

/// An operation and the one value that it defines.
struct Node {
  Op op;
  std::vector<Value> operands;
  Attributes attrs;
  Type type;

  bool operator==(const Node&) const = default;
  [[nodiscard]] bool is(Math math) const { return op == Op::Math && attrs.math == math; }
};

std::size_t hash_of(const Node& node);

/// Only a Builder makes programs, so each is well typed and computes nothing twice.
class Program {
 public:
  [[nodiscard]] const Sets& sets() const { return sets_; }
  /// The arguments' types. An argument that nothing uses has no Input node.
  [[nodiscard]] const std::vector<Type>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Value>& outputs() const { return outputs_; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] const Node& operator[](Value value) const { return nodes_.at(value.index()); }
  [[nodiscard]] const Type& type(Value value) const { return (*this)[value].type; }

  /// Every value, operands before their users.
  [[nodiscard]] auto values() const {
    return std::views::iota(std::size_t{0}, size()) |
           std::views::transform([](std::size_t index) { return Value(index); });
  }

  bool operator==(const Program&) const = default;

 private:
  friend class Builder;

  Sets sets_;
  std::vector<Type> inputs_;
  std::vector<Node> nodes_;
  std::vector<Value> outputs_;
};

std::size_t hash_of(const Program& program);

/// A fact about every value of one program.
template <typename Fact>
class PerValue {
 public:
  explicit PerValue(const Program& program, const Fact& initial = {})
      : cells_(program.size(), {initial}) {}
  Fact& operator[](Value value) { return cells_.at(value.index()).fact; }
  const Fact& operator[](Value value) const { return cells_.at(value.index()).fact; }

 private:
  struct Cell {  // keeps bool facts addressable
    Fact fact;
  };
  std::vector<Cell> cells_;
};

/// Marks `roots` and all that they depend on, but does not look behind values that `stop` accepts.
template <typename Stop>
PerValue<bool> reachable(const Program& program, std::span<const Value> roots, Stop stop) {
  PerValue<bool> marked(program);
  for (const Value root : roots) marked[root] = true;
  for (const Value value : program.values() | std::views::reverse) {
    if (!marked[value] || stop(value)) continue;
    for (const Value operand : program[value].operands) marked[operand] = true;
  }
  return marked;
}

PerValue<bool> reachable(const Program& program, std::span<const Value> roots);

/// The type that `node` must have in `program`. Throws if it is ill formed.
Type infer_type(const Program& program, const Node& node);

/// Throws an internal error unless operands precede their users and every type is right.
void verify(const Program& program);

std::string to_string(Value value);
std::string to_string(const Sets& sets, const Type& type);
std::string to_string(const Sets& sets, Map map);
/// The operation's name in listings: "gather", or for Math the function's, "exp".
std::string_view mnemonic(const Node& node);
/// The attributes that the operation reads, as names and values.
std::vector<std::pair<std::string, std::string>> attributes_of(const Sets& sets, const Node& node);
/// One line: `%3: edge f32[64] = mul(%1, %2)`.
std::string to_string(const Program& program, Value value);
std::string to_string(const Program& program);

}  // namespace tiga::ir
