// One rank's part of a graph: the nodes that it owns, their in-edges, and which rows it trades with
// the other ranks.
//
// The edges are split in two, and each half reads its own copies of the sources. The *interior* is
// the leading rows whose sources are all owned: its copies are the owned nodes themselves, so it
// can run while the halo travels. The *border* is the other rows, and reads a compact array: the
// owned nodes that it needs, and then the halo. So no array of all the owned nodes is ever copied.
#pragma once

#include <array>

#include "graph/graph.h"
#include "graph/mirrored.h"
#include "graph/transport.h"

namespace tiga {

/// Nodes that one rank reads and others own, or that it owns and others read; rank after rank.
struct Halo {
  /// The number that its owner has for each. Within a rank they rise.
  std::vector<std::int64_t> nodes;
  /// How many edges of the reading rank leave each.
  std::vector<std::int64_t> uses;
  /// By rank: how many nodes.
  std::vector<std::int64_t> counts;
};

/// Rank r owns the nodes [starts[r], starts[r + 1]) of the whole graph.
struct Ownership {
  std::vector<std::int64_t> starts;
  std::size_t rank = 0;

  [[nodiscard]] std::int64_t first() const { return starts.at(rank); }
  [[nodiscard]] std::int64_t size() const { return starts.at(rank + 1) - first(); }
  [[nodiscard]] bool owns(std::int64_t node) const {
    return node >= starts[rank] && node < starts[rank + 1];
  }
};

/// What a rank must ask of the others, given its edges' sources in the whole graph's numbers.
Halo halo_of(std::span<const std::int64_t> src, const Ownership& ownership);

class SplitGraph final : public AnyGraph {
 public:
  struct Half {
    /// The owned node that is row 0 of `by_dst`.
    std::int64_t first_row = 0;
    /// Destinations and edges have the part's numbers, and sources those of this half's copies.
    Mirrored<Adjacency> by_dst, by_src;
    Mirrored<IndexArray> out_degrees;
  };
  static constexpr std::size_t kInterior = 0, kBorder = 1;

  /// The edges are those into the owned nodes, in the whole graph's numbers. `asked` joins what
  /// each rank's `halo_of` wants of this one. All ranks must choose the same `index_type`.
  SplitGraph(std::span<const std::int64_t> src, std::span<const std::int64_t> dst,
             Ownership ownership, const Halo& asked, DType index_type,
             std::shared_ptr<const Transport> transport, const Workers& workers = {});

  /// The sources are the copies of both halves, the interior's first.
  [[nodiscard]] std::int64_t num(Side side) const override;
  [[nodiscard]] std::int64_t num_edges() const override;
  [[nodiscard]] DType index_type() const override { return index_type_; }
  [[nodiscard]] std::int64_t num_halo() const { return std::ssize(halo_); }

  [[nodiscard]] const Half& half(std::size_t which) const { return halves_.at(which); }
  /// Of the owned nodes, counting the edges of every rank.
  [[nodiscard]] const Mirrored<IndexArray>& degrees(Side side) const {
    return side == Side::Src ? out_degrees_ : in_degrees_;
  }
  /// The owned nodes that the border copies.
  [[nodiscard]] const Mirrored<IndexArray>& near() const { return near_; }
  /// The owned nodes that other ranks read, rank after rank.
  [[nodiscard]] const Mirrored<IndexArray>& shared() const { return shared_; }
  /// By rank: how many of those it reads, and how many of the halo it owns.
  [[nodiscard]] const std::vector<std::int64_t>& shared_counts() const { return shared_counts_; }
  [[nodiscard]] const std::vector<std::int64_t>& halo_counts() const { return halo_counts_; }
  [[nodiscard]] const Transport& transport() const { return *transport_; }

  /// Writes the edges as the constructor was given them.
  void list_edges(std::span<std::int64_t> src, std::span<std::int64_t> dst) const;
  [[nodiscard]] std::string describe() const;

 private:
  Ownership ownership_;
  DType index_type_;
  std::shared_ptr<const Transport> transport_;
  std::array<Half, 2> halves_;
  /// In the whole graph's numbers, rising.
  std::vector<std::int64_t> halo_;
  Mirrored<IndexArray> in_degrees_, out_degrees_, near_, shared_;
  std::vector<std::int64_t> shared_counts_, halo_counts_;
};

}  // namespace tiga
