// What passes between a kernel and its launcher, on any target.
#pragma once

#include <cstdint>

namespace tiga::kernel {

/// What a traversal's `edge_ids` are for.
enum class EdgeIds : std::uint8_t {
  None,     ///< Each edge's id is its position.
  Stored,   ///< They are the edges' ids, by which edge fields are indexed.
  OfAPage,  ///< They are the edges' ids, but edge fields lie in the order of the positions.
};

constexpr EdgeIds use_of_ids(bool has_ids, bool is_page) {
  if (!has_ids) return EdgeIds::None;
  return is_page ? EdgeIds::OfAPage : EdgeIds::Stored;
}

/// One array. A step has a slot for each value that it reads, then for each that it writes.
struct Slot {
  const void* data = nullptr;
  /// Bytes from one item to the next. Only inputs on edges may be other than dense: making those
  /// contiguous could take edges x features of memory.
  ///
  /// A GPU's kernel may be given a number by value: `data` is then null, and these are its bits.
  std::int64_t stride = 0;
};

/// What a failed check reports: the arguments of `ir::raise`.
struct Status {
  std::int64_t fault = 0, value = 0, length = 0;
};

}  // namespace tiga::kernel
