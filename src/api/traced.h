// What a public value is made of, and PyTorch's rules for operands: promotion, broadcasting beside
// a row axis, and `dim`.
#pragma once

#include "ir/expr.h"
#include "tiga/value.h"

namespace tiga::api {

/// One run of `edge` or `node`. Its values can be used only while it is open.
struct Scope {
  std::shared_ptr<ir::Builder> builder;
  std::string_view method;
  ir::Domain domain;
  bool is_open = true;
};

struct Traced {
  /// Null for a number, which is in no program until it meets a value that is.
  std::shared_ptr<const Scope> scope;
  ir::Value value;
  /// The program cannot tell: it may have found that all the rows are the same.
  bool has_rows = false;
  DType dtype = DType::F32;
  /// Without the row axis.
  ir::Shape features;
  ir::Scalar number;

  [[nodiscard]] std::int64_t rank() const { return std::ssize(features) + (has_rows ? 1 : 0); }
  /// As users think of it: "(E, 3)".
  [[nodiscard]] std::string describe() const;
};

v1::Value make_value(std::shared_ptr<const Scope> scope, ir::Value value, bool has_rows);
/// A value of the same scope as `like`, which has rows if that has.
v1::Value value_like(const v1::Value& like, ir::Value value);

/// The open scope that the operands share. One at least must be more than a number.
std::shared_ptr<const Scope> scope_of(std::span<const v1::Value> operands);
/// Of a value in an open scope.
ir::Expr expr_of(const v1::Value& x);
/// Of a value or a number, as `dtype`.
ir::Expr expr_in(const Scope& scope, const v1::Value& x, DType dtype);

/// Each outranks those before it in promotion.
enum class Kind : std::uint8_t { Bool, Integer, Float };

/// The type in which operands meet, of the kind `least` or higher. Within a kind, values with axes
/// outrank those without; beside them, a kind that none of them has is float32 or int64.
DType common_type(std::span<const v1::Value> operands, Kind least = Kind::Bool);
/// With integers and bools as float32.
v1::Value floating(const v1::Value& x);

/// An elementwise function of operands that are promoted and broadcast. Select's condition is bool.
v1::Value elementwise(ir::Math math, const v1::Values& operands, Kind least = Kind::Bool);

/// The feature axis of `x` that `dim` names, once `added` axes are inserted.
std::size_t feature_axis(const v1::Value& x, int dim, int added = 0);

}  // namespace tiga::api
