// Small steps on arrays of indices in device memory.
#pragma once

#include "cuda/queue.h"
#include "graph/validate.h"

namespace tiga::cuda {

/// `to[i] = from[order[i]]`, where indices with no data stand for 0, 1, 2, ...
void take(const Queue& queue, const Indices& from, const Indices& order, const Indices& to);
/// A copy of any width, in which the values must fit.
Indices copy_as(const Queue& queue, const Indices& from, DType dtype);
/// `size` indices from `first` on.
Indices part_of(const Indices& whole, std::int64_t first, std::int64_t size);

/// Each question takes one pass on the device, and only its answer comes back.
class DeviceIds final : public IdReader {
 public:
  DeviceIds(const Queue& queue, const Indices& ids) : queue_(queue), ids_(ids) {}

  [[nodiscard]] std::int64_t size() const override { return ids_.size; }
  [[nodiscard]] std::int64_t at(std::int64_t position) const override;
  [[nodiscard]] std::uint64_t largest() const override { return ~survey(0)[0]; }
  [[nodiscard]] std::int64_t first_from(std::uint64_t bound) const override {
    return position(survey(bound)[1]);
  }
  [[nodiscard]] std::int64_t first_drop() const override { return position(survey(0)[2]); }

 private:
  [[nodiscard]] std::array<std::uint64_t, 3> survey(std::uint64_t bound) const;
  [[nodiscard]] std::int64_t position(std::uint64_t found) const {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(found, ids_.size));
  }

  const Queue& queue_;
  const Indices& ids_;
};

}  // namespace tiga::cuda
