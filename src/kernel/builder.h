// Writes kernels. Integer constants fold, and a pure instruction already in scope is reused, so a
// schedule may ask for an address or a constant wherever it needs one.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>

#include "kernel/kernel.h"
#include "support/function_ref.h"

namespace tiga::kernel {

class Builder;

/// A register and the builder that holds it. A default-constructed one is absent.
class Val {
 public:
  Val() = default;
  Val(Builder& builder, Reg reg) : builder_(&builder), reg_(reg) {}

  /// Not a conversion to bool, which `!` would make ambiguous to a reader.
  [[nodiscard]] bool present() const { return builder_ != nullptr; }
  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] Reg reg() const { return reg_; }
  [[nodiscard]] Type type() const;
  [[nodiscard]] int lanes() const { return type().lanes; }
  [[nodiscard]] DType dtype() const { return type().dtype; }

  /// A constant of this type.
  [[nodiscard]] Val with(double number) const;
  [[nodiscard]] Val with(std::integral auto number) const { return with_integer(number); }
  [[nodiscard]] static Val with(Val other) { return other; }

  /// `math(*this, rest...)`, where each of the rest is a register or a number.
  template <typename... Rest>
  [[nodiscard]] Val apply(Math math, Rest... rest) const;

 private:
  [[nodiscard]] Val with_integer(std::int64_t number) const;

  Builder* builder_ = nullptr;
  Reg reg_;
};

using Vals = std::vector<Val>;

enum class CacheLevel : std::uint8_t { First = 1, Second = 2 };

class Builder {
 public:
  /// Loop counters and `index` have the type `index_type`.
  explicit Builder(DType index_type = kIndex.dtype);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// The kernel, verified, without instructions whose results go unused.
  Kernel finish() &&;

  Val parameter(Type type);
  [[nodiscard]] Type type(Reg reg) const;
  [[nodiscard]] std::optional<Scalar> constant_of(Val value) const;

  Val constant(Scalar scalar, Type type);
  Val index(std::int64_t number) { return constant(Scalar::integer(number), {index_type_}); }
  Val to_index(Val integer) { return cast(integer, index_type_); }
  Val lane_ids(Type type);

  /// Scalar operands are splatted to the lanes of the others.
  Val math(Math math, Vals operands);
  Val cast(Val value, DType dtype);
  Val bitcast(Val value, DType dtype);
  /// A value that has `lanes` lanes already stays as it is.
  Val splat(Val value, int lanes);
  Val pack(const Vals& scalars);
  /// One operand, or two of one type. A scalar counts as a vector of one lane.
  Val shuffle(const Vals& operands, std::vector<std::int64_t> lanes);
  Val extract(Val vector, int lane) { return shuffle({vector}, {lane}); }
  Val any(Val mask);
  Val call(std::string function, const Vals& operands);
  Val intrinsic(std::string name, const Vals& operands, Type result);
  void intrinsic(std::string name, const Vals& operands);

  /// `index` is a scalar of any integer type.
  Val offset(Val address, Val index, std::int64_t bytes);
  Val offset(Val address, std::int64_t bytes) { return offset(address, index(bytes), 1); }
  /// Addresses need only the alignment of one element. `count`, an index, is at least 1 and may
  /// exceed the lanes. A Bool is a byte in memory.
  Val load(Val address, Type type, Val count = {});
  /// As `load`, from memory that nothing writes while the kernel runs.
  Val read(Val address, Type type, Val count = {});
  void store(Val address, Val value, Val count = {});
  void prefetch(Val address, CacheLevel level = CacheLevel::First);

  /// `for (i = begin; i < end; i += step) carried = body(i, carried)`, with `step` > 0. Bounds that
  /// are constant and allow at most one round leave no loop.
  Vals loop(Val begin, Val end, std::int64_t step, Vals initial,
            const std::function<Vals(Val, const Vals&)>& body);
  void loop(Val begin, Val end, std::int64_t step, const std::function<void(Val)>& body);
  /// `while (condition(carried)) carried = body(carried)`.
  Vals repeat(const Vals& initial, const std::function<Val(const Vals&)>& condition,
              const std::function<Vals(const Vals&)>& body);
  /// A constant condition leaves no branch.
  Vals branch(Val condition, const std::function<Vals()>& if_true,
              const std::function<Vals()>& if_false);
  void when(Val condition, const std::function<void()>& body);
  void note(std::string text);

 private:
  struct State;

  Val pure(Instruction instruction, Type type);
  Vals fresh_like(const Vals& values);
  Block block(const Vals& parameters, FunctionRef<Vals()> body);
  /// Adds a loop or branch, whose results have the types that its last block yields.
  Vals structure(Opcode opcode, const Vals& operands, std::vector<Block> blocks);

  DType index_type_;
  std::unique_ptr<State> state_;
};

template <typename... Rest>
Val Val::apply(Math math, Rest... rest) const {
  return builder_->math(math, {*this, with(rest)...});
}

template <typename T>
concept Operand = std::same_as<T, Val> || std::is_arithmetic_v<T>;

inline Val operator-(Val a) { return a.apply(Math::Neg); }
inline Val operator!(Val a) { return a.apply(Math::Not); }
Val operator+(Val a, Operand auto b) { return a.apply(Math::Add, b); }
Val operator-(Val a, Operand auto b) { return a.apply(Math::Sub, b); }
Val operator*(Val a, Operand auto b) { return a.apply(Math::Mul, b); }
Val operator/(Val a, Operand auto b) { return a.apply(Math::Div, b); }
Val operator&(Val a, Operand auto b) { return a.apply(Math::And, b); }
Val operator|(Val a, Operand auto b) { return a.apply(Math::Or, b); }
Val operator^(Val a, Operand auto b) { return a.apply(Math::Xor, b); }
Val operator<<(Val a, Operand auto b) { return a.apply(Math::ShiftLeft, b); }
Val operator>>(Val a, Operand auto b) { return a.apply(Math::ShiftRight, b); }
Val operator<(Val a, Operand auto b) { return a.apply(Math::Less, b); }
Val operator<=(Val a, Operand auto b) { return a.apply(Math::LessEqual, b); }
Val operator>(Val a, Operand auto b) { return a.with(b).apply(Math::Less, a); }
Val operator>=(Val a, Operand auto b) { return a.with(b).apply(Math::LessEqual, a); }
Val equal(Val a, Operand auto b) { return a.apply(Math::Equal, b); }
Val not_equal(Val a, Operand auto b) { return a.apply(Math::NotEqual, b); }
Val min(Val a, Operand auto b) { return a.apply(Math::Min, b); }
Val max(Val a, Operand auto b) { return a.apply(Math::Max, b); }
Val fma(Val a, Operand auto b, Operand auto c) { return a.apply(Math::Fma, b, c); }

Val select(Val condition, Val if_true, Operand auto if_false) {
  return condition.apply(Math::Select, if_true, if_true.with(if_false));
}

}  // namespace tiga::kernel
