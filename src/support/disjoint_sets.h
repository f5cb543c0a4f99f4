// Union-find.
#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace tiga {

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parent_(count) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  /// The lowest member of the set that `member` is in.
  [[nodiscard]] std::size_t find(std::size_t member) const {
    while (parent_[member] != member) member = parent_[member] = parent_[parent_[member]];
    return member;
  }

  /// Returns what `find` gives for both from now on.
  std::size_t join(std::size_t a, std::size_t b) {
    a = find(a);
    b = find(b);
    return a < b ? parent_[b] = a : parent_[a] = b;
  }

 private:
  mutable std::vector<std::size_t> parent_;
};

}  // namespace tiga
