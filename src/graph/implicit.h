// Graphs whose edges follow from a rule: stencils on grids, and blocks of all pairs. They store no
// edges, and what they keep for each node is made on first need.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/mirrored.h"
#include "graph/rule.h"

namespace tiga {

/// Far beyond any real stencil: a cube of radius 19 in three dimensions.
inline constexpr std::int64_t kMaxTaps = 65536;

/// Each node of a row-major grid receives from its coordinates plus each offset, in that order.
struct Stencil {
  std::vector<std::int64_t> dims;
  std::vector<std::vector<std::int64_t>> offsets;
  /// By axis.
  std::vector<bool> periodic;
};

/// All pairs, or if `causal` those of a square with source <= destination.
struct Block {
  std::int64_t num_src = 0, num_dst = 0;
  bool causal = false;
};

/// One block for each of the sequences that begin at `bounds`, which are checked.
std::vector<Block> blocks_between(IndexSpan bounds, bool causal);

/// Copies are cheap and share everything. Every member is thread-safe and takes no lock.
class ImplicitGraph final : public AnyGraph {
 public:
  /// Choices that change no edge, with which tests reach on small graphs what large ones do.
  struct Options {
    bool wide_indices = false;
    /// If positive, kernels always list the edges, and at most this many at once.
    std::int64_t window = 0;
  };

  static ImplicitGraph from_stencil(const Stencil& stencil);
  /// The blocks lie along the diagonal.
  static ImplicitGraph from_blocks(std::vector<Block> blocks);

  [[nodiscard]] std::int64_t num(Side side) const override;
  [[nodiscard]] std::int64_t num_edges() const override;
  [[nodiscard]] DType index_type() const override;

  /// Of a stencil's grid; 0 for blocks.
  [[nodiscard]] std::int64_t axes() const;
  /// The side in the order of whose rows the edges are numbered.
  [[nodiscard]] Side given() const { return given_; }
  [[nodiscard]] const Options& options() const { return options_; }

  /// For a stencil it has no starts unless `with_starts`.
  [[nodiscard]] Rule<std::int64_t> rule(Side rows, bool with_starts) const;
  [[nodiscard]] std::span<const std::int64_t> starts(Side rows) const;
  [[nodiscard]] const IndexArray& degrees(Side side) const;
  /// The end of the longest run of rows from `first` that has at most `most` edges and as many
  /// rows. It has one row at least.
  [[nodiscard]] std::int64_t end_of_window(Side rows, std::int64_t first, std::int64_t most) const;

  /// Every edge reversed, keeping its id. A stencil's offsets change sign.
  [[nodiscard]] ImplicitGraph transposed() const;
  /// The same edges, with a mirror of their own, as each device needs.
  [[nodiscard]] ImplicitGraph with(const Options& options) const;
  [[nodiscard]] const Mirror& mirror() const { return *mirror_; }

  [[nodiscard]] std::string describe() const;

 private:
  struct Storage;

  ImplicitGraph(std::shared_ptr<const Storage> storage, Side given, const Options& options)
      : storage_(std::move(storage)), given_(given), options_(options) {}

  [[nodiscard]] std::span<const std::int64_t> firsts(Side rows) const;
  /// Calls `use(first_row, end_row, degree)` for runs that cover the rows, in order.
  template <typename Use>
  void for_each_degree(Side rows, const Use& use) const;

  std::shared_ptr<const Storage> storage_;
  Side given_;
  Options options_;
  std::shared_ptr<const Mirror> mirror_ = std::make_shared<const Mirror>();
};

}  // namespace tiga
