// Checks of the arrays that a graph is built from. Kernels trust a Graph, so nothing gets past
// here.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace tiga {

/// A side of a graph needs offsets, degrees and at least one field, each of 4 bytes a node or more.
constexpr std::int64_t kMinNodeBytes = 12;

struct NodeCounts {
  std::int64_t num_src = 0;
  std::int64_t num_dst = 0;
};

/// What the checks ask of an array of ids, wherever it is. Ids are compared as unsigned, so a
/// negative one is the largest of all, and one pass finds both faults.
class IdReader {
 public:
  IdReader() = default;
  IdReader(const IdReader&) = delete;
  IdReader& operator=(const IdReader&) = delete;
  virtual ~IdReader() = default;

  [[nodiscard]] virtual std::int64_t size() const = 0;
  [[nodiscard]] virtual std::int64_t at(std::int64_t position) const = 0;
  /// Of one id or more.
  [[nodiscard]] virtual std::uint64_t largest() const = 0;
  /// The first position whose id is `bound` or more. Here and below, the size if there is none.
  [[nodiscard]] virtual std::int64_t first_from(std::uint64_t bound) const = 0;
  /// The first position whose id, as signed, is less than the one before.
  [[nodiscard]] virtual std::int64_t first_drop() const = 0;
};

/// Ids in the CPU's memory.
class HostIds final : public IdReader {
 public:
  HostIds(IndexSpan ids, const Workers& workers) : ids_(ids), workers_(workers) {}

  [[nodiscard]] std::int64_t size() const override { return ids_.size(); }
  [[nodiscard]] std::int64_t at(std::int64_t position) const override { return ids_[position]; }
  [[nodiscard]] std::uint64_t largest() const override;
  [[nodiscard]] std::int64_t first_from(std::uint64_t bound) const override;
  [[nodiscard]] std::int64_t first_drop() const override;

 private:
  IndexSpan ids_;
  const Workers& workers_;
};

/// The sizes of the graph that the arguments describe. A fault is an Error that names its first
/// position: of kind Memory for more nodes than the machine could index, otherwise of kind Value.
NodeCounts validate_csr(const IdReader& row_ptr, const IdReader& col_idx,
                        const CsrOptions& options);
NodeCounts validate_coo(const IdReader& src, const IdReader& dst, const CooOptions& options);

/// Fails with ErrorKind::Index unless each of the argument `nodes` is a destination of the graph.
void validate_destinations(const IdReader& nodes, const AnyGraph& graph);
/// For building a graph that has the same nodes, and more edges. Fails unless it is square.
CooOptions options_for_self_loops(const AnyGraph& graph);

}  // namespace tiga
