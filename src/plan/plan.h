// A program cut into steps. A step is one pass over a graph or over a set of nodes, fused: only the
// values that it writes reach memory, and everything else that it needs it computes again.
#pragma once

#include <optional>

#include "ir/cost.h"

namespace tiga::plan {

enum class StepKind : std::uint8_t {
  /// Visits each item of `domain`: nodes, or the one uniform item.
  Map,
  /// Visits each row of `map`: its edges, and then its node, which is an item of `domain`.
  Traversal,
  /// One operation of a halo exchange, which has no kernel.
  Exchange,
};

struct Step {
  StepKind kind = StepKind::Map;
  ir::Domain domain;
  ir::Map map;
  /// In program order. The operands of what is computed are computed too, or read.
  std::vector<ir::Value> reads, computes, writes;
  /// Whether it needs of the traversal before it only the same rows. It is then a further *sweep*
  /// of that traversal, and visits each few rows again while they are in the cache.
  bool is_sweep = false;
  /// Whether it and the sweep before it gather different wide arrays. Where neighbours lie far
  /// apart it then waits for that one to end, so that each has the whole cache.
  bool is_rival = false;

  /// Whether `node` is a sum to the rows' neighbours, which the step adds up through a bounded
  /// buffer of edges.
  [[nodiscard]] bool scatters(const ir::Node& node) const {
    return node.op == ir::Op::Reduce && node.attrs.map != map;
  }
};

struct Plan {
  ir::Program program;
  std::vector<Step> steps;

  /// The first output that `value` is. A written value that is none needs a temporary buffer.
  [[nodiscard]] std::optional<std::size_t> output_of(ir::Value value) const;
  /// The step's number for users, to whom a traversal and its sweeps are one.
  [[nodiscard]] std::size_t number_of(std::size_t step) const;
  /// The first step after `step` that is no sweep.
  [[nodiscard]] std::size_t end_of_sweeps(std::size_t step) const;
};

/// Whether the caller or the graph supplies the value in memory.
constexpr bool is_given(const ir::Node& node) {
  return node.op == ir::Op::Input || node.op == ir::Op::Degree || node.op == ir::Op::Offset;
}

/// What a target pays for the two ways to sum to the rows' neighbours, and what it can afford.
struct Prices {
  /// One element added to a node chosen at random, by way of a buffer.
  ir::Cost scatter = 0;
  /// Reading an edge field out of order, for one edge, beyond what scattering would cost.
  ir::Cost disorder = 0;
  /// The bytes that any read at random brings in. Zero plans for no cache: narrow node values keep
  /// their own arrays, and no reductions are rivals.
  std::int64_t line = 0;
  /// Whether there is room for a narrow value of every edge.
  bool stores_on_edges = true;
};

Plan make_plan(ir::Program program, const Prices& prices);

/// Throws an internal error unless each step reads only what exists and every output is written.
void verify(const Plan& plan);

/// "step 0: traversal by dst", "step 1: map over src". Sweeps share their traversal's number.
std::string title_of(const Plan& plan, std::size_t step);
std::string to_string(const Plan& plan);

}  // namespace tiga::plan
