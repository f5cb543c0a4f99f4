// How the ranks that hold the parts of a graph reach each other. The host brings it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

namespace tiga {

/// Rows for each rank, or from each, end to end in the order of the ranks.
struct Parcel {
  /// From `Transport::allocate`.
  std::shared_ptr<void> memory;
  /// By rank.
  std::span<const std::int64_t> rows;
};

class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// Memory that kernels can use too.
  [[nodiscard]] virtual std::shared_ptr<void> allocate(std::int64_t bytes) const = 0;
  /// Starts an exchange, and returns what waits for its end. All ranks start theirs in one order.
  [[nodiscard]] virtual std::function<void()> start(const Parcel& out, const Parcel& in,
                                                    std::int64_t row_bytes) const = 0;
};

}  // namespace tiga
