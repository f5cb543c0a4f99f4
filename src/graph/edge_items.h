// Copies between an array of all edges and the items of some. The array may be mapped from a file
// and larger than memory, so it is read in rising order and let go of a window at a time.
#pragma once

#include "graph/pages.h"

namespace tiga {

/// Edges chosen by id go through three streaming passes: their ids are dealt into buckets, each
/// bucket's items are read from its window, and the items are dealt back.
class EdgePicker {
 public:
  /// `window` is how many bytes of an array may be resident. `most` bounds the edges that are
  /// chosen by id at once.
  EdgePicker(std::span<const EdgeArray> arrays, std::int64_t edges, std::int64_t window,
             std::int64_t most);

  /// What it needs for each edge that is chosen by id.
  static std::int64_t bytes_per_id(std::span<const EdgeArray> arrays);

  void choose(std::int64_t first, std::int64_t count);
  void choose(IndexSpan ids);

  /// Writes the chosen items densely, in the order in which they were chosen.
  void copy(const EdgeArray& from, std::byte* to, const Workers& workers) const;

 private:
  void copy_run(const EdgeArray& from, std::byte* to) const;
  void read_buckets(const EdgeArray& from, const Workers& workers) const;
  void deal_back(std::int64_t item_bytes, std::byte* to) const;
  void release(const EdgeArray& array, std::int64_t first, std::int64_t end) const;

  std::int64_t edges_, window_;
  std::int64_t first_ = 0, count_ = 0;
  IndexSpan ids_;
  /// A bucket has the ids that agree in all but so many low bits.
  int bucket_bits_ = 0;
  /// Those bits of each id, bucket by bucket; where each bucket starts, and then the count.
  std::vector<std::uint32_t> low_bits_;
  std::vector<std::int64_t> starts_;
  /// An item for each of `low_bits_`.
  Buffer items_;
};

/// Calls `use(copy)` with a function that copies one item, and is a plain move for the usual sizes.
template <typename Use>
void with_item_copy(std::int64_t bytes, const Use& use) {
  if (bytes == 4) return use([](void* to, const void* from) { __builtin_memcpy(to, from, 4); });
  if (bytes == 8) return use([](void* to, const void* from) { __builtin_memcpy(to, from, 8); });
  use([bytes](void* to, const void* from) { __builtin_memcpy(to, from, bytes); });
}

}  // namespace tiga
