#include "api/array.h"

#include <algorithm>

#include "ir/mistakes.h"
#include "support/error.h"

namespace tiga::api {

std::string_view full_name(DType dtype) {
  constexpr std::array kNames{"bool",  "uint8",   "int8",     "int16",   "int32",
                              "int64", "float16", "bfloat16", "float32", "float64"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

}  // namespace tiga::api

namespace tiga::v1 {

Shape::Shape(std::span<const std::int64_t> extents) : size_(extents.size()) {
  if (size_ > kMaxAxes) {
    fail(ErrorKind::Value, "shape ", ir::describe_shape(extents), " has more than ", kMaxAxes,
         " axes; merge some");
  }
  std::ranges::copy(extents, extents_.begin());
}

std::int64_t Shape::operator[](std::size_t axis) const {
  if (axis >= size_) {
    fail(ErrorKind::Index, "the shape ", ir::describe_shape(*this), " has no axis ",
         static_cast<std::int64_t>(axis), "; count from 0, up to its size()");
  }
  return extents_[axis];
}

Array::Array(const void* data, DType dtype, const Shape& shape, std::shared_ptr<const void> owner)
    : data_(data), owner_(std::move(owner)), shape_(shape), dtype_(dtype) {
  const std::int64_t item_bytes = size_of(dtype);
  std::int64_t bytes = item_bytes;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) {
      fail(ErrorKind::Value, "no array has the shape ", ir::describe_shape(shape),
           "; pass the extents of its axes");
    }
    size_ *= extent;
  }
  if (size_ > 0 &&
      (data == nullptr || (std::bit_cast<std::intptr_t>(data) & (item_bytes - 1)) != 0)) {
    fail(ErrorKind::Value, "an array of shape ", ir::describe_shape(shape), " is at ", data,
         "; pass memory that is aligned for ", api::full_name(dtype));
  }
}

void Array::require_size(std::int64_t size) const {
  if (size != size_) ir::refuse_fill(size, ir::describe_shape(shape_));
}

void Array::require_dtype(DType dtype) const {
  if (dtype == dtype_) return;
  fail(ErrorKind::Type, "an array of ", api::full_name(dtype_), " was read as ",
       api::full_name(dtype), "; ask for its own type");
}

}  // namespace tiga::v1
