// The one way to make a program. It types, simplifies and numbers each value as it is added.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/program.h"

namespace tiga::ir {

/// A program may have this many values, its derivatives included.
inline constexpr std::size_t kMaxValues = 100'000;

class Builder {
 public:
  explicit Builder(Sets sets, std::vector<Type> inputs = {});

  /// What has been built so far. References into it last until the next value is added.
  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] const Sets& sets() const { return program_.sets(); }
  [[nodiscard]] Type type(Value value) const { return program_.type(value); }

  /// The program that computes `outputs`, without the values that they do not need.
  [[nodiscard]] Program finish(std::span<const Value> outputs) const;
  /// Likewise, and without unused inputs. `used` receives the old numbers of those that remain.
  [[nodiscard]] Program finish(std::span<const Value> outputs,
                               std::vector<std::size_t>& used) const;

  /// Any operation, on operands exactly as `Op` describes them.
  Value apply(Op op, std::vector<Value> operands, Attributes attrs = {});

  Value add_input(const Type& type);
  Value input(std::size_t index);
  Value constant(Scalar scalar, DType dtype, Shape shape = {});
  /// A constant of any type, spread over the type's domain.
  Value filled(Scalar scalar, const Type& type);
  Value iota(std::int64_t extent, DType dtype);
  Value item_id(Domain domain, DType dtype);
  Value degree(Map map);

  /// Feature shapes broadcast as NumPy's do. Element types must agree.
  Value math(Math math, std::vector<Value> operands);
  Value cast(Value value, DType dtype);
  Value stop_gradient(Value value);
  Value check(Value value, Value holds, Fault fault, std::int64_t length = 0);

  /// Missing leading axes are added.
  Value broadcast(Value value, const Shape& shape);
  Value reshape(Value value, Shape shape);
  Value transpose(Value value, Shape axes);
  Value slice(Value value, std::size_t axis, std::int64_t start, std::int64_t length);
  /// Uniform parts are spread.
  Value concat(std::vector<Value> parts, std::size_t axis);
  /// Folds each of `axes` to an extent of 1.
  Value fold(Combine combine, Value value, std::vector<std::size_t> axes);
  Value product(Value value, Value matrix);
  Value lookup(Value table, Value index);

  /// A value that is on `domain` already stays as it is. So the operations below that need an
  /// operand on some domain take a uniform one too.
  Value spread(Value value, Domain domain);
  Value total(Value value);
  Value gram(Value left, Value right);
  Value table_sum(Value value, Value index, std::int64_t rows);
  Value gather(Value value, Map map);
  Value reduce(Combine combine, Value value, Map map);

  /// A value on a part's owned sources, on those that its edges read.
  Value with_halo(Value value, Map map);
  Value deliver(Value value, Map map);

  /// Operands that the body ignores are dropped, states aside.
  Value scan(const Program& body, Map map, bool reverse, std::span<const Value> operands);
  Value scan_state(Value scan, std::size_t index);
  Value scan_final(Value scan, std::size_t index);

  /// Adds the operations of `other`, a program on the same sets, and returns what each became.
  PerValue<Value> splice(const Program& other, std::span<const Value> arguments);

 private:
  Program program_;
  std::unordered_multimap<std::size_t, Value> by_hash_;
};

/// The shape that NumPy's rule gives, or a value error.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// What each value of an old program has become in a new one.
using Image = PerValue<Value>;
/// Given a value of the old program, and the image of all that it depends on, returns its
/// replacement, or none to have the operation copied.
using Rule = std::function<Value(Builder&, Value, const Image&)>;

/// Builds what `roots` need of `program` again in `builder`, and returns what they became.
std::vector<Value> copy(Builder& builder, const Program& program, std::span<const Value> roots,
                        const Rule& rule = {});

/// A program with the same inputs and the outputs that `rule` leads to.
Program transform(const Program& program, const Rule& rule);

}  // namespace tiga::ir
