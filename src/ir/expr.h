// Values with operators, so that derivative rules and reducers read as formulas.
#pragma once

#include "ir/builder.h"

namespace tiga::ir {

/// A value and the builder that holds it.
class Expr {
 public:
  Expr(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  // NOLINTNEXTLINE(misc-explicit-constructor): an Expr goes wherever a Value does
  operator Value() const { return value_; }
  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] Type type() const { return builder_->type(value_); }

  /// Another value of the same builder.
  [[nodiscard]] Expr with(Value value) const { return {*builder_, value}; }
  /// A constant of this element type.
  [[nodiscard]] Expr with(double number) const {
    return with(builder_->constant(Scalar::real(number), type().dtype));
  }
  [[nodiscard]] Expr to(DType dtype) const { return with(builder_->cast(value_, dtype)); }

  /// `math(*this, rest...)`, where each of the rest is a value or a number.
  template <typename... Rest>
  [[nodiscard]] Expr apply(Math math, Rest... rest) const {
    return with(builder_->math(math, {value_, with(rest)...}));
  }

 private:
  Builder* builder_;
  Value value_;
};

template <typename T>
concept Operand = std::same_as<T, Expr> || std::is_arithmetic_v<T>;

inline Expr operator-(Expr a) { return a.apply(Math::Neg); }
inline Expr operator!(Expr a) { return a.apply(Math::Not); }
inline Expr operator&(Expr a, Expr b) { return a.apply(Math::And, b); }
inline Expr operator|(Expr a, Expr b) { return a.apply(Math::Or, b); }
inline Expr operator-(double a, Expr b) { return b.with(a).apply(Math::Sub, b); }
Expr operator+(Expr a, Operand auto b) { return a.apply(Math::Add, b); }
Expr operator-(Expr a, Operand auto b) { return a.apply(Math::Sub, b); }
Expr operator*(Expr a, Operand auto b) { return a.apply(Math::Mul, b); }
Expr operator/(Expr a, Operand auto b) { return a.apply(Math::Div, b); }
Expr operator<(Expr a, Operand auto b) { return a.apply(Math::Less, b); }
Expr operator>(Expr a, Operand auto b) { return a.with(b).apply(Math::Less, a); }
Expr equal(Expr a, Operand auto b) { return a.apply(Math::Equal, b); }

Expr select(Expr condition, Expr if_true, Operand auto if_false) {
  return condition.apply(Math::Select, if_true, if_true.with(if_false));
}

/// Whether each row of `map` has an edge.
inline Expr has_edges(Builder& builder, Map map) { return Expr(builder, builder.degree(map)) > 0; }

}  // namespace tiga::ir
