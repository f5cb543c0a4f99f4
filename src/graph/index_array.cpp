#include "graph/index_array.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <new>

#include "support/error.h"
#include "support/memory.h"
#include "support/parallel.h"

namespace tiga {
namespace {

constexpr std::int64_t kHugePage = std::int64_t{2} << 20;

std::shared_ptr<void> allocate(std::int64_t bytes) {
  // Huge pages take a third off the time to build a graph of 16M edges. They are only advice, and
  // only for the pages that the array fills.
  const bool huge = bytes >= 2 * kHugePage;
  const auto alignment = static_cast<std::align_val_t>(huge ? kHugePage : kIndexAlignment);
  void* memory = operator new(bytes, alignment);
  if (huge) madvise(memory, bytes - bytes % kHugePage, MADV_HUGEPAGE);
  return {memory, [alignment](void* block) { operator delete(block, alignment); }};
}

std::shared_ptr<void> allocate_padded(std::int64_t size, DType dtype) {
  invariant(dtype == DType::I32 || dtype == DType::I64, "indices are 32 or 64 bits wide");
  const std::int64_t width = size_of(dtype);
  if (!fits_in_memory(size, width)) require_memory(size, width, cat("an array of ", size, " ids"));
  std::shared_ptr<void> memory = allocate((size + kIndexPadding) * width);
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
