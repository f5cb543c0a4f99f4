// What all kinds of graph have in common, wherever and however they hold their edges.
#pragma once

#include <cstdint>

#include "support/dtype.h"

namespace tiga {

enum class Side : std::uint8_t { Src, Dst };

constexpr Side opposite(Side side) { return side == Side::Src ? Side::Dst : Side::Src; }

/// Each back end knows the kinds that it can traverse.
class AnyGraph {
 public:
  virtual ~AnyGraph() = default;

  [[nodiscard]] virtual std::int64_t num(Side side) const = 0;
  [[nodiscard]] virtual std::int64_t num_edges() const = 0;
  /// The dtype of every array: I32 when nodes and edges, with padding, fit in it.
  [[nodiscard]] virtual DType index_type() const = 0;
};

}  // namespace tiga
