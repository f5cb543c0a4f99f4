// Working memory of a search, and what its loops over axes share.
#pragma once

#include <type_traits>

#include "graph/index_array.h"
#include "support/arithmetic.h"

namespace tiga::geometry {

/// Whole 64-bit words for so many bytes.
inline IndexBuffer words_for(std::int64_t bytes) { return {ceil_div(bytes, 8), DType::I64}; }

/// Uninitialised, on huge pages if large, and followed by zeros. Copies share the memory.
template <typename T>
class Array {
 public:
  explicit Array(std::int64_t size = 0)
      : words_(words_for(size * static_cast<std::int64_t>(sizeof(T)))) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(words_.data()); }
  T& operator[](std::int64_t index) const { return data()[index]; }

 private:
  IndexBuffer words_;
};

/// Calls `use(dims)`, with a constant for three, so that its loops over the axes unroll. GCC
/// heeds an unroll pragma only once that is copied to a plain integer.
template <typename Use>
decltype(auto) with_dims(std::int64_t dims, const Use& use) {
  return dims == 3 ? use(std::integral_constant<std::int64_t, 3>()) : use(dims);
}

}  // namespace tiga::geometry
