#include "api/traced.h"

#include <algorithm>

#include "api/array.h"
#include "ir/mistakes.h"
#include "support/error.h"

namespace tiga::api {
namespace {

Kind kind_of(DType dtype) {
  if (dtype == DType::Bool) return Kind::Bool;
  return is_float(dtype) ? Kind::Float : Kind::Integer;
}

/// Of one kind.
DType wider_of(DType a, DType b) {
  const bool differ_in_sign = std::min(a, b) == DType::U8 && std::max(a, b) == DType::I8;
  return differ_in_sign ? DType::I16 : std::max(a, b);
}

/// An operand in a result of `widest`'s rank, whose first axis is the rows.
ir::Value beside_rows(const Scope& scope, ir::Value value, const Traced& operand,
                      const Traced& widest) {
  if (operand.has_rows && operand.rank() < widest.rank())
    ir::refuse_broadcast(scope.method, operand.describe(), widest.describe());
  if (operand.has_rows || operand.rank() < widest.rank()) return value;
  if (operand.features[0] != 1) {
    fail(ErrorKind::Value, "the first axis of a parameter of shape ", operand.describe(),
         " meets the ", scope.method, " axis; if it is a feature axis, give the field one too ",
         "with unsqueeze(-1), and otherwise bind it as a field");
  }
  return scope.builder->reshape(value, {operand.features.begin() + 1, operand.features.end()});
}

}  // namespace

std::string Traced::describe() const {
  return has_rows ? ir::describe_rows(scope->method, features) : ir::describe_shape(features);
}

v1::Value make_value(std::shared_ptr<const Scope> scope, ir::Value value, bool has_rows) {
  value = scope->builder->cast(value, working_type(scope->builder->type(value).dtype));
  ir::Type type = scope->builder->type(value);
  return v1::Value(std::make_shared<const Traced>(
      Traced{std::move(scope), value, has_rows, type.dtype, std::move(type.shape), {}}));
}

v1::Value value_like(const v1::Value& like, ir::Value value) {
  return make_value(like.impl().scope, value, like.impl().has_rows);
}

std::shared_ptr<const Scope> scope_of(std::span<const v1::Value> operands) {
  std::shared_ptr<const Scope> found;
  for (const v1::Value& operand : operands) {
    const std::shared_ptr<const Scope>& scope = operand.impl().scope;
    if (!scope) continue;
    if (!scope->is_open) ir::refuse_ended(scope->method);
    if (found && found != scope)
      fail(ErrorKind::Value, "the operands are values of two programs; trace one at a time");
    found = scope;
  }
  if (!found) {
    fail(ErrorKind::Type,
         "no operand is a field or a parameter; compute with plain numbers in plain C++");
  }
  return found;
}

ir::Expr expr_of(const v1::Value& x) { return {*scope_of({&x, 1})->builder, x.impl().value}; }

ir::Expr expr_in(const Scope& scope, const v1::Value& x, DType dtype) {
  if (x.impl().scope) return expr_of(x).to(dtype);
  const ir::Scalar number = x.impl().number;
  if (is_integer(dtype) && number.to(dtype) != number) {
    fail(ErrorKind::Value, "the integer ", number, " does not fit in ", full_name(dtype),
         "; cast the value beside it with to()");
  }
  return {*scope.builder, scope.builder->constant(number, dtype)};
}

DType common_type(std::span<const v1::Value> operands, Kind least) {
  const auto has_axes = [](const v1::Value& x) { return x.impl().rank() > 0; };
  const bool any_axes = std::ranges::any_of(operands, has_axes);
  Kind kind = least;
  for (const v1::Value& x : operands) kind = std::max(kind, kind_of(x.dtype()));
  DType dtype = DType::Bool;
  for (const v1::Value& x : operands) {
    const bool counts = any_axes ? has_axes(x) : x.impl().scope != nullptr;
    if (counts && kind_of(x.dtype()) == kind) dtype = wider_of(dtype, x.dtype());
  }
  if (kind_of(dtype) == kind) return dtype;
  if (kind == Kind::Integer) return DType::I64;
  return any_axes ? DType::F32 : DType::F64;
}

v1::Value floating(const v1::Value& x) { return x.to(common_type({&x, 1}, Kind::Float)); }

v1::Value elementwise(ir::Math math, const v1::Values& operands, Kind least) {
  const std::shared_ptr<const Scope> scope = scope_of(operands);
  const DType dtype = common_type(operands, least);
  const bool has_rows =
      std::ranges::any_of(operands, [](const v1::Value& x) { return x.impl().has_rows; });
  const Traced& widest = std::ranges::max_element(operands, {}, [](const v1::Value& x) {
                           return x.impl().rank();
                         })->impl();
  std::vector<ir::Value> values;
  for (const v1::Value& x : operands) {
    const bool is_condition = math == ir::Math::Select && values.empty();
    const ir::Value value = expr_in(*scope, x, is_condition ? DType::Bool : dtype);
    values.push_back(has_rows ? beside_rows(*scope, value, x.impl(), widest) : value);
  }
  return make_value(scope, scope->builder->math(math, std::move(values)), has_rows);
}

std::size_t feature_axis(const v1::Value& x, int dim, int added) {
  const std::int64_t rank = x.impl().rank() + added;
  if (dim < -rank || dim >= rank) ir::refuse_dim(cat(dim), rank);
  const std::int64_t position = dim < 0 ? dim + rank : dim;
  if (!x.impl().has_rows) return position;
  if (position == 0) {
    fail(ErrorKind::Unsupported, "dim is ", dim, ", which is the ", x.impl().scope->method,
         " axis of ", x.impl().describe(), "; name a feature axis, since only reducers cross rows");
  }
  return position - 1;
}

}  // namespace tiga::api
