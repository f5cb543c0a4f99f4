#include "graph/validate.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/arithmetic.h"
#include "support/error.h"
#include "support/memory.h"

namespace tiga {
namespace {

/// An argument that holds node ids, none of them negative.
class NodeIds {
 public:
  NodeIds(const IdReader& ids, std::string_view name) : ids_(ids), name_(name) {
    if (ids.size() == 0) return;
    largest_ = static_cast<std::int64_t>(ids.largest());
    if (largest_ < 0) {
      fail(ErrorKind::Value, describe(ids.first_from(std::uint64_t{1} << 63)),
           ", but node ids cannot be negative; number the nodes from 0");
    }
  }

  /// The fewest nodes that hold these ids.
  [[nodiscard]] std::int64_t nodes_needed() const {
    if (!fits_in_memory(largest_, kMinNodeBytes)) {
      require_memory(largest_, kMinNodeBytes,
                     cat(describe(ids_.first_from(largest_)), ", and a graph of ",
                         static_cast<std::uint64_t>(largest_) + 1, " nodes"),
                     "renumber the nodes from 0, with torch.unique(return_inverse=True) say");
    }
    return largest_ + 1;
  }

  /// Checks the ids against a size that the caller gave as the argument `name`.
  [[nodiscard]] std::int64_t check_size(std::int64_t nodes, std::string_view name) const {
    if (nodes < 0) fail(ErrorKind::Value, name, " is ", nodes, "; pass a count of 0 or more");
    if (largest_ >= nodes) {
      fail(ErrorKind::Value, describe(ids_.first_from(nodes)), ", but ", name, " is ", nodes,
           "; ids must be less than ", name, ", so correct the id or raise ", name);
    }
    if (!fits_in_memory(nodes, kMinNodeBytes)) {
      require_memory(nodes, kMinNodeBytes, cat(name, " is ", nodes, ", and a graph of that size"),
                     "pass the real number of nodes");
    }
    return nodes;
  }

  /// Checks sources against the rows of a graph that is square by default.
  [[nodiscard]] std::int64_t check_square(std::int64_t rows) const {
    if (largest_ >= rows) {
      fail(ErrorKind::Value, describe(ids_.first_from(rows)), ", but row_ptr has ", rows,
           " rows and without num_src the graph is square; correct the id or pass num_src");
    }
    return rows;
  }

 private:
  [[nodiscard]] std::string describe(std::int64_t position) const {
    return cat(name_, "[", position, "] is ", ids_.at(position));
  }

  const IdReader& ids_;
  std::string_view name_;
  std::int64_t largest_ = -1;
};

void check_row_ptr(const IdReader& row_ptr, std::int64_t edges) {
  if (row_ptr.size() == 0) {
    fail(ErrorKind::Value,
         "row_ptr is empty, but needs one entry more than there are rows; pass [0] for no rows");
  }
  if (row_ptr.at(0) != 0) {
    fail(ErrorKind::Value, "row_ptr[0] is ", row_ptr.at(0), "; row_ptr must start at 0");
  }
  const std::int64_t drop = row_ptr.first_drop();
  if (drop < row_ptr.size()) {
    fail(ErrorKind::Value, "row_ptr[", drop, "] is ", row_ptr.at(drop), ", less than row_ptr[",
         drop - 1, "], which is ", row_ptr.at(drop - 1),
         "; row_ptr must be the running total of the row lengths");
  }
  const std::int64_t last = row_ptr.size() - 1;
  if (row_ptr.at(last) != edges) {
    fail(ErrorKind::Value, "row_ptr[", last, "] is ", row_ptr.at(last), ", but col_idx has ", edges,
         " entries; row_ptr must end at the number of edges");
  }
}

}  // namespace

std::uint64_t HostIds::largest() const {
  std::vector<std::uint64_t> maxima(ceil_div(size(), kIndexGrain));
  parallel_ranges(size(), kIndexGrain, workers_, [&](std::int64_t first, std::int64_t end) {
    maxima[first / kIndexGrain] = ids_.visit([&](const auto* data) {
      std::uint64_t maximum = 0;
      for (std::int64_t position = first; position < end; ++position) {
        maximum = std::max(maximum, static_cast<std::uint64_t>(data[position]));
      }
      return maximum;
    });
  });
  return std::ranges::max(maxima);
}

std::int64_t HostIds::first_from(std::uint64_t bound) const {
  const auto is_beyond = [&](std::int64_t id) { return std::bit_cast<std::uint64_t>(id) >= bound; };
  return ids_.visit([&](const auto* data) -> std::int64_t {
    return std::find_if(data, data + size(), is_beyond) - data;
  });
}

std::int64_t HostIds::first_drop() const {
  return ids_.visit([&](const auto* data) -> std::int64_t {
    return std::is_sorted_until(data, data + size()) - data;
  });
}

NodeCounts validate_csr(const IdReader& row_ptr, const IdReader& col_idx,
                        const CsrOptions& options) {
  check_row_ptr(row_ptr, col_idx.size());
  const std::int64_t rows = row_ptr.size() - 1;
  const NodeIds sources(col_idx, "col_idx");
  return {.num_src = options.num_src ? sources.check_size(*options.num_src, "num_src")
                                     : sources.check_square(rows),
          .num_dst = rows};
}

NodeCounts validate_coo(const IdReader& src, const IdReader& dst, const CooOptions& options) {
  const ArgumentNames& names = options.names;
  if (src.size() != dst.size()) {
    fail(ErrorKind::Value, names.src, " has ", src.size(), " entries but ", names.dst, " has ",
         dst.size(), "; give both ends of every edge");
  }
  const NodeIds sources(src, names.src);
  const NodeIds destinations(dst, names.dst);
  const std::int64_t num_src = options.num_src ? sources.check_size(*options.num_src, names.num_src)
                                               : sources.nodes_needed();
  const std::int64_t num_dst = options.num_dst
                                   ? destinations.check_size(*options.num_dst, names.num_dst)
                                   : destinations.nodes_needed();
  if (options.num_src || options.num_dst) return {.num_src = num_src, .num_dst = num_dst};
  const std::int64_t nodes = std::max(num_src, num_dst);
  return {.num_src = nodes, .num_dst = nodes};
}

void validate_destinations(const IdReader& nodes, const AnyGraph& graph) {
  const std::int64_t item = nodes.first_from(graph.num(Side::Dst));
  if (item < nodes.size()) {
    fail(ErrorKind::Index, "nodes[", item, "] is ", nodes.at(item), ", but the graph has ",
         graph.num(Side::Dst), " destinations; pass ids from 0 to num_dst - 1");
  }
}

CooOptions options_for_self_loops(const AnyGraph& graph) {
  const std::int64_t nodes = graph.num(Side::Dst);
  if (graph.num(Side::Src) != nodes) {
    fail(ErrorKind::Value, "add_self_loops needs a square graph, but num_src is ",
         graph.num(Side::Src), " and num_dst is ", nodes, "; build the graph with equal sizes");
  }
  return {.num_src = nodes, .num_dst = nodes, .wide_indices = graph.index_type() == DType::I64};
}

}  // namespace tiga
