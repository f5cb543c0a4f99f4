// Constants, casts, and all that works along feature axes.
#include <algorithm>
#include <numeric>

#include "api/array.h"
#include "api/traced.h"
#include "ir/compose.h"
#include "ir/mistakes.h"
#include "ir/reducers.h"
#include "support/error.h"

namespace tiga::v1 {
namespace {

using api::expr_of;
using api::feature_axis;
using api::value_like;

Value number_value(ir::Scalar number, DType dtype) {
  return Value(std::make_shared<const api::Traced>(api::Traced{.dtype = dtype, .number = number}));
}

ir::Builder& builder_of(const Value& x) { return expr_of(x).builder(); }

Value with_features(const Value& x, const ir::Shape& features) {
  return value_like(x, builder_of(x).reshape(x.impl().value, features));
}

Value without_axis(const Value& x, std::size_t axis) {
  ir::Shape features = x.impl().features;
  features.erase(features.begin() + static_cast<std::ptrdiff_t>(axis));
  return with_features(x, features);
}

Value folded(ir::Combine combine, const Value& x, int dim, bool keepdim) {
  const std::size_t axis = feature_axis(x, dim);
  if (combine != ir::Combine::Sum && x.impl().features[axis] == 0) ir::refuse_empty_extreme();
  const Value result = value_like(x, builder_of(x).fold(combine, x.impl().value, {axis}));
  return keepdim ? result : without_axis(result, axis);
}

void require_parameter(std::string_view name, const Value& x, bool fits, std::string_view wanted) {
  if (x.impl().has_rows || !fits) {
    fail(ErrorKind::Value, name, " has shape ", x.impl().describe(), "; pass a parameter of shape ",
         wanted);
  }
}

/// Sums over the last axis of `x` and the axis `inner` of a matrix.
Value times_weight(const Value& x, const Value& weight, int inner) {
  const std::shared_ptr<const api::Scope> scope = api::scope_of(Values{x, weight});
  const ir::Shape& matrix = weight.impl().features;
  require_parameter("weight", weight, matrix.size() == 2, inner == 0 ? "(in, out)" : "(out, in)");
  const std::int64_t extent = x.impl().features[feature_axis(x, -1)];
  if (extent != matrix[inner])
    ir::refuse_product(cat(x.impl().describe(), " and ", weight.impl().describe()), extent,
                       matrix[inner]);

  ir::Labels labels(x.impl().features.size());
  std::iota(labels.begin(), labels.end(), 0);
  ir::Labels result = labels;
  ++result.back();
  ir::Labels of_weight{labels.back(), result.back()};
  if (inner == 1) std::ranges::reverse(of_weight);
  const DType dtype = api::common_type(Values{x, weight}, api::Kind::Float);
  return value_like(x, ir::contract(*scope->builder, expr_of(x).to(dtype), labels,
                                    expr_of(weight).to(dtype), of_weight, result));
}

}  // namespace

Value Value::constant(double number) { return number_value(ir::Scalar::real(number), DType::F64); }
Value Value::constant(std::int64_t number) {
  return number_value(ir::Scalar::integer(number), DType::I64);
}
Value Value::constant(bool flag) {
  return number_value(ir::Scalar::integer(flag ? 1 : 0), DType::Bool);
}

DType Value::dtype() const { return impl().dtype; }

Shape Value::shape() const {
  ir::Shape extents = impl().features;
  if (impl().has_rows) extents.insert(extents.begin(), -1);
  return Shape(extents);
}

Value Value::to(DType dtype) const {
  const ir::Expr x = expr_of(*this);
  return value_like(*this, x.to(working_type(dtype)).to(dtype));
}

Value Value::detach() const {
  return value_like(*this, builder_of(*this).stop_gradient(impl().value));
}

Value Value::reshape(const Shape& shape) const {
  ir::Shape features = api::extents_of(shape);
  if (impl().has_rows) {
    if (features.empty() || features[0] != -1) {
      fail(ErrorKind::Value, "the shape ", ir::describe_shape(shape), " lacks the row axis of ",
           impl().describe(), "; begin it with -1");
    }
    features.erase(features.begin());
  }
  // As doubles, which cannot overflow.
  const std::int64_t size = ir::size_of(impl().features);
  if (std::accumulate(features.begin(), features.end(), 1.0, std::multiplies()) !=
      static_cast<double>(size)) {
    ir::refuse_fill(size, ir::describe_shape(features));
  }
  return with_features(*this, features);
}

Value Value::unsqueeze(int dim) const {
  ir::Shape features = impl().features;
  features.insert(features.begin() + static_cast<std::ptrdiff_t>(feature_axis(*this, dim, 1)), 1);
  return with_features(*this, features);
}

Value Value::transpose(int dim0, int dim1) const {
  ir::Shape axes(impl().features.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[feature_axis(*this, dim0)], axes[feature_axis(*this, dim1)]);
  return value_like(*this, builder_of(*this).transpose(impl().value, axes));
}

Value Value::slice(int dim, std::int64_t start, std::int64_t end) const {
  const std::size_t axis = feature_axis(*this, dim);
  if (const std::int64_t extent = impl().features[axis]; start < 0 || start > end || end > extent) {
    fail(ErrorKind::Index, "the slice [", start, ", ", end, ") is not within dim ", dim, " of ",
         impl().describe(), "; pass 0 <= start <= end <= ", extent);
  }
  return value_like(*this, builder_of(*this).slice(impl().value, axis, start, end - start));
}

Value Value::select(int dim, std::int64_t index) const {
  const std::size_t axis = feature_axis(*this, dim);
  const std::int64_t extent = impl().features[axis];
  if (index < -extent || index >= extent) ir::refuse_position(cat(index), extent);
  const std::int64_t start = index < 0 ? index + extent : index;
  return without_axis(slice(dim, start, start + 1), axis);
}

Value Value::sum(int dim, bool keepdim) const {
  return folded(ir::Combine::Sum, is_float(dtype()) ? *this : to(DType::I64), dim, keepdim);
}
Value Value::mean(int dim, bool keepdim) const {
  const std::int64_t extent = impl().features[feature_axis(*this, dim)];
  return sum(dim, keepdim) / extent;
}
Value Value::amax(int dim, bool keepdim) const {
  return folded(ir::Combine::Max, *this, dim, keepdim);
}
Value Value::amin(int dim, bool keepdim) const {
  return folded(ir::Combine::Min, *this, dim, keepdim);
}

Value Value::norm(int dim, bool keepdim) const {
  const Value square = pow(*this, 2).sum(dim, keepdim);
  return value_like(square, ir::safe_sqrt(builder_of(square), square.impl().value));
}

Value Value::softmax(int dim) const {
  const Value x = api::floating(*this);
  const Value terms = exp(x - x.detach().amax(dim, true));
  return terms / terms.sum(dim, true);
}

Value concat(const Values& parts, int dim) {
  const std::shared_ptr<const api::Scope> scope = api::scope_of(parts);
  const std::size_t axis = feature_axis(parts[0], dim);
  const auto outline = [&](const Value& part) {
    ir::Shape others = part.impl().features;
    if (axis < others.size()) others[axis] = 0;
    return std::pair(part.impl().has_rows, others);
  };
  const DType dtype = api::common_type(parts);
  std::vector<ir::Value> values;
  for (const Value& part : parts) {
    if (outline(part) != outline(parts[0])) {
      ir::refuse_join(join(parts, ", ", [](const Value& x) { return x.impl().describe(); }),
                      dim < 0 ? dim + parts[0].impl().rank() : dim);
    }
    values.push_back(expr_of(part).to(dtype));
  }
  return value_like(parts[0], scope->builder->concat(std::move(values), axis));
}

Value matmul(const Value& x, const Value& weight) { return times_weight(x, weight, 0); }
Value linear(const Value& x, const Value& weight) { return times_weight(x, weight, 1); }

Value linear(const Value& x, const Value& weight, const Value& bias) {
  const Value product = linear(x, weight);
  const Value total = product + bias;
  if (total.shape() != product.shape())
    ir::refuse_term(bias.impl().describe(), product.impl().describe());
  return total;
}

Value embedding(const Value& index, const Value& table) {
  const std::shared_ptr<const api::Scope> scope = api::scope_of(Values{index, table});
  require_parameter("table", table, table.impl().rank() > 0, "(rows, ...)");
  if (!is_integer(index.dtype()))
    fail(ErrorKind::Type, "index is ", api::full_name(index.dtype()), "; pass integers");
  const bool has_rows = index.impl().has_rows;
  const ir::Value rows =
      ir::look_up(*scope->builder, expr_of(table), api::expr_in(*scope, index, DType::I64),
                  has_rows ? scope->domain : ir::kUniform, false);
  return api::make_value(scope, rows, has_rows);
}

}  // namespace tiga::v1
