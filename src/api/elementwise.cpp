// Operators, elementary functions and activations.
#include <cmath>
#include <numbers>

#include "api/array.h"
#include "api/traced.h"
#include "ir/mistakes.h"

namespace tiga::v1 {
namespace {

using api::elementwise;
using ir::Math;

/// Up to here a chain of products is quicker than pow, and about as accurate.
constexpr double kMostUnrolledExponent = 16;

Value real_function(Math math, const Values& operands) {
  return elementwise(math, operands, api::Kind::Float);
}

Value truth_of(const Value& x) {
  return x.impl().scope ? x.to(DType::Bool) : x.impl().number.as_real() != 0;
}

bool are_masks(const Value& a, const Value& b) {
  return a.dtype() == DType::Bool && b.dtype() == DType::Bool;
}

Value power_by_products(const Value& base, int exponent) {
  if (exponent == 1) return base;
  const Value half = power_by_products(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

}  // namespace

Value operator-(const Value& x) { return elementwise(Math::Neg, {x}); }
Value operator+(const Value& a, const Value& b) {
  return elementwise(are_masks(a, b) ? Math::Or : Math::Add, {a, b});
}
Value operator-(const Value& a, const Value& b) { return elementwise(Math::Sub, {a, b}); }
Value operator*(const Value& a, const Value& b) {
  return elementwise(are_masks(a, b) ? Math::And : Math::Mul, {a, b});
}
Value operator/(const Value& a, const Value& b) { return real_function(Math::Div, {a, b}); }

Value operator==(const Value& a, const Value& b) { return elementwise(Math::Equal, {a, b}); }
Value operator!=(const Value& a, const Value& b) { return elementwise(Math::NotEqual, {a, b}); }
Value operator<(const Value& a, const Value& b) { return elementwise(Math::Less, {a, b}); }
Value operator<=(const Value& a, const Value& b) { return elementwise(Math::LessEqual, {a, b}); }
Value operator>(const Value& a, const Value& b) { return b < a; }
Value operator>=(const Value& a, const Value& b) { return b <= a; }

Value operator!(const Value& x) { return elementwise(Math::Not, {truth_of(x)}); }
Value operator&&(const Value& a, const Value& b) {
  return elementwise(Math::And, {truth_of(a), truth_of(b)});
}
Value operator||(const Value& a, const Value& b) {
  return elementwise(Math::Or, {truth_of(a), truth_of(b)});
}

Value where(const Value& condition, const Value& if_true, const Value& if_false) {
  if (condition.dtype() != DType::Bool)
    ir::refuse_mask("condition", api::full_name(condition.dtype()));
  return elementwise(Math::Select, {condition, if_true, if_false});
}

Value maximum(const Value& a, const Value& b) { return elementwise(Math::Max, {a, b}); }
Value minimum(const Value& a, const Value& b) { return elementwise(Math::Min, {a, b}); }

// At a bound all of the gradient goes to x, where a maximum would share it. NaN bounds propagate.
Value clamp(const Value& x, const Value& low, const Value& high) {
  const Value raised = where(x >= low, x, maximum(x, low));
  return where(raised <= high, raised, minimum(raised, high));
}

Value abs(const Value& x) { return elementwise(Math::Abs, {x}); }
Value floor(const Value& x) { return is_float(x.dtype()) ? elementwise(Math::Floor, {x}) : x; }
Value ceil(const Value& x) { return is_float(x.dtype()) ? elementwise(Math::Ceil, {x}) : x; }

Value sqrt(const Value& x) { return real_function(Math::Sqrt, {x}); }
Value exp(const Value& x) { return real_function(Math::Exp, {x}); }
Value expm1(const Value& x) { return real_function(Math::Expm1, {x}); }
Value log(const Value& x) { return real_function(Math::Log, {x}); }
Value log1p(const Value& x) { return real_function(Math::Log1p, {x}); }
Value sin(const Value& x) { return real_function(Math::Sin, {x}); }
Value cos(const Value& x) { return real_function(Math::Cos, {x}); }
Value tanh(const Value& x) { return real_function(Math::Tanh, {x}); }
Value erf(const Value& x) { return real_function(Math::Erf, {x}); }
Value atan2(const Value& y, const Value& x) { return real_function(Math::Atan2, {y, x}); }

Value pow(const Value& base, const Value& exponent) {
  const double number = exponent.impl().scope ? 0 : exponent.impl().number.as_real();
  if (number == 0 || std::abs(number) > kMostUnrolledExponent || number != std::trunc(number))
    return real_function(Math::Pow, {base, exponent});
  return power_by_products(number > 0 ? api::floating(base) : 1 / base,
                           static_cast<int>(std::abs(number)));
}

Value sigmoid(const Value& x) { return real_function(Math::Sigmoid, {x}); }
Value relu(const Value& x) { return where(x <= 0, 0, x); }
Value leaky_relu(const Value& x, const Value& negative_slope) {
  return where(x > 0, x, x * negative_slope);
}
Value gelu(const Value& x) { return 0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2))); }
Value silu(const Value& x) { return x * sigmoid(x); }

// A branch that is not taken still gets a zero cotangent, and zero times infinity is NaN. So these
// two replace the exponential's argument as well.
Value elu(const Value& x, const Value& alpha) {
  return where(x > 0, x, expm1(where(x > 0, 0, x)) * alpha);
}
Value softplus(const Value& x) {
  const Value real = api::floating(x);
  return where(real > 0, real, 0) + log1p(exp(where(real > 0, -real, real)));
}

}  // namespace tiga::v1
