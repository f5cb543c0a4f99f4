// What each part of a partition carries, and how far that is from an equal share.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace tiga {

/// How far a balanced part may be from the mean, either way.
inline constexpr double kBalanceTolerance = 0.05;

/// What is to be shared equally besides the nodes. An empty span asks for nothing.
struct BalanceGoal {
  std::span<const std::int64_t> classes;  ///< Each node's, counted from 0.
  std::span<const std::int64_t> degrees;  ///< Each node's in-edges.
};

/// The things to share, from the one that matters most.
enum class Measure : std::uint8_t { ClassNodes, Nodes, Edges, ClassEdges };

/// A sum for each part and *quantity*: a measure, of one class or of all.
class Loads {
 public:
  struct Share {
    std::int64_t quantity = 0;
    std::int64_t amount = 0;
  };

  /// What one node adds to its part.
  struct Shares {
    std::array<Share, 4> items;
    std::size_t count = 0;

    [[nodiscard]] const Share* begin() const { return items.data(); }
    [[nodiscard]] const Share* end() const { return items.data() + count; }
  };

  /// Counts the measures that the goal asks for, up to `last`.
  Loads(std::span<const std::int64_t> owners, std::int64_t parts, const BalanceGoal& goal,
        Measure last);

  [[nodiscard]] Shares shares_of(std::int64_t node) const;
  /// What `node` brings less what `other` takes away. They are of one class.
  [[nodiscard]] Shares difference(std::int64_t node, std::int64_t other) const;

  /// Whether each sum is within the tolerance, or else is the mean rounded up or down.
  [[nodiscard]] bool balanced() const { return outliers_ == 0; }
  [[nodiscard]] bool is_outlier(std::int64_t part, const Shares& shares) const;
  /// The squares of the sums' relative distances from a band inside the tolerance, added up.
  [[nodiscard]] double strain() const { return strain_; }
  /// How much a move would take off the strain.
  [[nodiscard]] double relief(const Shares& shares, std::int64_t from, std::int64_t to) const;
  /// Whether a move would take no sum out of the tolerance, or further out.
  [[nodiscard]] bool allows(const Shares& shares, std::int64_t from, std::int64_t to) const;
  [[nodiscard]] std::int64_t lightest(std::int64_t quantity) const {
    return quantities_[quantity].lightest;
  }

  void move(const Shares& shares, std::int64_t from, std::int64_t to);

 private:
  struct Band {
    std::int64_t least = 0;
    std::int64_t most = 0;

    [[nodiscard]] std::int64_t distance(std::int64_t sum) const;
  };

  struct Quantity {
    std::vector<std::int64_t> sums;
    Band allowed;
    Band wanted;
    double scale = 0;
    std::int64_t lightest = 0;

    [[nodiscard]] double strain(std::int64_t sum) const;
  };

  void set_bands(Quantity& quantity, std::int64_t heaviest, bool loose);

  BalanceGoal goal_;
  Measure last_;
  std::vector<Quantity> quantities_;  // nodes and edges: of all, and then of each class
  std::int64_t outliers_ = 0;
  double strain_ = 0;
};

}  // namespace tiga
