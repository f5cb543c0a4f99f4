// What `edge` and `node` compute with. A value holds no data: its operators record a program.
//
// Values follow PyTorch. A field has a *row axis*, 0, with a row for each edge or node; a parameter
// has none. Shapes broadcast from the right, but never the row axis against a feature axis. Types
// promote, and a number takes the type of the field beside it; beside integers a real one is
// float32. Any value with no axes counts as a number.
#pragma once

#include <string_view>
#include <vector>

#include "tiga/array.h"
#include "tiga/handle.h"

namespace tiga::v1 {

class Value : public api::Handle<api::Traced> {
 public:
  using Handle::Handle;
  /// A constant of the program. A number that changes between calls is a parameter instead.
  template <api::Number T>
  Value(T number)  // NOLINT(misc-explicit-constructor)
      : Value(constant(static_cast<api::Widened<T>>(number))) {}

  [[nodiscard]] DType dtype() const;
  /// The row axis has the extent -1: a kernel serves graphs of any size.
  [[nodiscard]] Shape shape() const;

  /// To a half float, this rounds and gives float32.
  [[nodiscard]] Value to(DType dtype) const;
  /// The same value, through which no gradient flows.
  [[nodiscard]] Value detach() const;

  // Each `dim` is a feature axis. A negative one counts from the end.

  /// As `shape()` gives it: with -1 for the row axis, and for no other.
  [[nodiscard]] Value reshape(const Shape& shape) const;
  [[nodiscard]] Value unsqueeze(int dim) const;
  [[nodiscard]] Value transpose(int dim0, int dim1) const;
  /// The positions [start, end) of an axis.
  [[nodiscard]] Value slice(int dim, std::int64_t start, std::int64_t end) const;
  /// One position, without its axis.
  [[nodiscard]] Value select(int dim, std::int64_t index) const;

  [[nodiscard]] Value sum(int dim, bool keepdim = false) const;
  [[nodiscard]] Value mean(int dim, bool keepdim = false) const;
  [[nodiscard]] Value amax(int dim, bool keepdim = false) const;
  [[nodiscard]] Value amin(int dim, bool keepdim = false) const;
  /// The Euclidean length, whose gradient at 0 is 0.
  [[nodiscard]] Value norm(int dim, bool keepdim = false) const;
  [[nodiscard]] Value softmax(int dim) const;

 private:
  static Value constant(double number);
  static Value constant(std::int64_t number);
  static Value constant(bool flag);
};

using Values = std::vector<Value>;

/// The fields of one role, or the parameters, as values.
class Fields : public api::Handle<api::Role> {
 public:
  using Handle::Handle;

  Value operator[](std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const;
};

Value operator-(const Value& x);
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
/// Integers are divided as floats.
Value operator/(const Value& a, const Value& b);

inline Value& operator+=(Value& a, const Value& b) { return a = a + b; }
inline Value& operator-=(Value& a, const Value& b) { return a = a - b; }
inline Value& operator*=(Value& a, const Value& b) { return a = a * b; }
inline Value& operator/=(Value& a, const Value& b) { return a = a / b; }

Value operator==(const Value& a, const Value& b);
Value operator!=(const Value& a, const Value& b);
Value operator<(const Value& a, const Value& b);
Value operator<=(const Value& a, const Value& b);
Value operator>(const Value& a, const Value& b);
Value operator>=(const Value& a, const Value& b);
Value operator!(const Value& x);
Value operator&&(const Value& a, const Value& b);
Value operator||(const Value& a, const Value& b);

Value where(const Value& condition, const Value& if_true, const Value& if_false);
Value maximum(const Value& a, const Value& b);
Value minimum(const Value& a, const Value& b);
Value clamp(const Value& x, const Value& low, const Value& high);
Value abs(const Value& x);
Value floor(const Value& x);
Value ceil(const Value& x);

// These take integers as floats.
Value sqrt(const Value& x);
Value exp(const Value& x);
Value expm1(const Value& x);
Value log(const Value& x);
Value log1p(const Value& x);
Value sin(const Value& x);
Value cos(const Value& x);
Value tanh(const Value& x);
Value erf(const Value& x);
Value atan2(const Value& y, const Value& x);
Value pow(const Value& base, const Value& exponent);

Value sigmoid(const Value& x);
Value relu(const Value& x);
Value leaky_relu(const Value& x, const Value& negative_slope = 0.01);
Value elu(const Value& x, const Value& alpha = 1.0);
Value gelu(const Value& x);
Value silu(const Value& x);
Value softplus(const Value& x);

/// Either all of the parts have rows, or none has.
Value concat(const Values& parts, int dim);
/// The last axis of `x` times a parameter of shape (in, out).
Value matmul(const Value& x, const Value& weight);
/// The same with a weight of shape (out, in), as `torch.nn.Linear` keeps it.
Value linear(const Value& x, const Value& weight);
Value linear(const Value& x, const Value& weight, const Value& bias);
/// The rows of a parameter that integers pick. One out of range ends the call in an index error.
Value embedding(const Value& index, const Value& table);

}  // namespace tiga::v1
