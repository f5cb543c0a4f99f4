// Copies between an array of all edges and the items of some. The array may be mapped from a file
// and larger than memory, so it is read in rising order and let go of a window at a time.
#pragma once

#include "graph/pages.h"

namespace tiga {

/// Chosen edges, in the order in which to read them.
class EdgePicker {
 public:
  /// `window` is how many bytes of an array may be resident. `most` bounds the edges chosen at
  /// once, and is 0 if they are always consecutive.
  EdgePicker(std::int64_t edges, std::int64_t window, std::int64_t most)
      : edges_(edges), window_(window), order_(most) {}

  /// Bytes that it needs for each edge that is chosen by id.
  static constexpr std::int64_t kBytesPerId = sizeof(std::uint32_t);

  void choose(std::int64_t first, std::int64_t count);
  /// The windows suit arrays whose stride is up to `widest`.
  void choose(IndexSpan ids, std::int64_t widest);

  /// Writes the chosen items densely, in the order in which they were chosen.
  void copy(const EdgeArray& from, std::byte* to) const;

 private:
  void copy_run(const EdgeArray& from, std::byte* to) const;
  void copy_by_id(const EdgeArray& from, std::byte* to) const;
  void release(const EdgeArray& array, std::int64_t first, std::int64_t end) const;

  std::int64_t edges_, window_;
  std::int64_t first_ = 0, count_ = 0;
  IndexSpan ids_;
  /// A bucket has the ids that agree in all but so many low bits.
  int bucket_bits_ = 0;
  /// The places in `ids_`, bucket by bucket, and where each bucket ends.
  std::vector<std::uint32_t> order_;
  std::vector<std::int64_t> bucket_ends_;
};

/// Calls `use(copy)` with a function that copies one item, and is a plain move for the usual sizes.
template <typename Use>
void with_item_copy(std::int64_t bytes, const Use& use) {
  if (bytes == 4) return use([](void* to, const void* from) { __builtin_memcpy(to, from, 4); });
  if (bytes == 8) return use([](void* to, const void* from) { __builtin_memcpy(to, from, 8); });
  use([bytes](void* to, const void* from) { __builtin_memcpy(to, from, bytes); });
}

}  // namespace tiga
