// Where a value's elements are while a kernel runs, and the loads and stores that reach them.
#pragma once

#include "kernel/strips.h"

namespace tiga::kernel {

/// What picks an item of an array.
enum class Indexing : std::uint8_t {
  Fixed,     ///< Nothing: there is one item.
  Slot,      ///< Its place in the current block.
  Id,        ///< Its node id or edge id.
  Position,  ///< Its edge's place in the adjacency.
};

/// Of an array that a step reads.
Indexing indexing_of(const ir::Node& node);

struct Place {
  Val base;
  Indexing indexing = Indexing::Fixed;
  DType dtype = DType::F32;
  /// Elements an item.
  std::int64_t size = 0;
  /// Bytes from one item to the next.
  Val item_stride;
  /// Bytes from one feature to the next, if the array is stored feature by feature.
  Val plane_stride;
  bool read_only = false;
  /// Whether a whole vector of items can be reached from any item.
  bool padded = false;

  /// The only element, where that is in a register and perhaps nowhere else.
  Val held;

  /// Items side by side, each row-major.
  static Place rows(Val base, Indexing indexing, const ir::Type& type);

  /// One item, as a fixed place.
  [[nodiscard]] Place item(Val index) const;

  /// The members below are for a fixed place, and move `lanes` elements that are `stride` apart.
  [[nodiscard]] Val address(const Element& element) const;
  /// A stride of 0 gives a scalar.
  [[nodiscard]] Val load(const Element& first, std::int64_t stride, int lanes) const;
  void store(const Element& first, std::int64_t stride, int lanes, Val value) const;

  /// The vector at one point of a view.
  [[nodiscard]] Val load(const View& view, const Point& point) const;
  void store(const View& view, const Point& point, Val value) const;
};

}  // namespace tiga::kernel
