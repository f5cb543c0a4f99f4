#include "graph/index_array.h"

#include <algorithm>
#include <cstddef>

#include "support/error.h"
#include "support/memory.h"
#include "support/parallel.h"

namespace tiga {
namespace {

static_assert(kArrayAlignment % kIndexAlignment == 0);

std::shared_ptr<void> allocate_padded(std::int64_t size, DType dtype) {
  invariant(dtype == DType::I32 || dtype == DType::I64, "indices are 32 or 64 bits wide");
  const std::int64_t width = size_of(dtype);
  if (!fits_in_memory(size, width)) require_memory(size, width, cat("an array of ", size, " ids"));
  std::shared_ptr<void> memory = allocate_array((size + kIndexPadding) * width);
  std::fill_n(static_cast<std::byte*>(memory.get()) + size * width, kIndexPadding * width,
              std::byte{0});
  return memory;
}

}  // namespace

IndexBuffer::IndexBuffer(std::int64_t size, DType dtype)
    : IndexBuffer(allocate_padded(size, dtype), size, dtype) {}

IndexBuffer::IndexBuffer(std::shared_ptr<void> owner, std::int64_t size, DType dtype)
    : MutableIndexSpan(owner.get(), size, dtype), owner_(std::move(owner)) {}

void copy_indices(IndexSpan from, MutableIndexSpan to, const Workers& workers) {
  invariant(from.size() == to.size(), "indices are copied between spans of one size");
  parallel_ranges(from.size(), kIndexGrain, workers, [&](std::int64_t first, std::int64_t end) {
    from.visit([&](const auto* in) {
      to.visit([&](auto* out) { std::copy(in + first, in + end, out + first); });
    });
  });
}

}  // namespace tiga
