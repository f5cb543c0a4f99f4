// What every pass is told, and where it says what it did.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace tiga::rewrite {

/// Each rewrite can be turned off, so that tests can compare a program with and without it.
struct Options {
  bool reorder_contractions = true;
  bool split_linear = true;
  /// Over a sum or a difference too, which can cancel, and not only over a concatenation.
  bool split_sums = true;
  bool commute_sums = true;
  bool sink_scales = true;
  bool hoist = true;
  bool expand_thin_products = true;
  /// For a program that is to run on the parts of a graph.
  bool exchange_halos = false;
};

struct Context {
  Options options;
  /// The inputs whose gradients will be taken of the rewritten program.
  std::vector<bool> wanted;
  /// Receives each pass's result, unless null.
  std::ostream* log = nullptr;
  /// What moved, and why something did not, for users.
  std::vector<std::string> remarks;
};

/// `value` on the nodes where `map` has edges, and zero on the others.
///
/// Work that moves from edges to nodes also runs on nodes that have none. Its values there are
/// never read, but its derivatives are multiplied by a zero cotangent, and 0 x inf is NaN.
/// Selecting stops that, in the value and in every derivative.
inline ir::Value where_connected(ir::Builder& builder, ir::Value value, ir::Map map) {
  const DType dtype = builder.type(value).dtype;
  const ir::Expr working = ir::Expr(builder, value).to(working_type(dtype));
  return select(ir::has_edges(builder, map), working, 0).to(dtype);
}

}  // namespace tiga::rewrite
