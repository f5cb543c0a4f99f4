// Building small programs, and data to run them on.
#pragma once

#include <random>

#include "ir/expr.h"
#include "ir/interpreter.h"
#include "plan/plan.h"

namespace tiga::testing {

using Random = std::mt19937_64;

/// Uniform in [0, bound).
std::int64_t below(Random& random, std::int64_t bound);

/// A builder over one graph, whose ends may be one set.
struct OneGraph {
  explicit OneGraph(bool square = false, DType index_type = DType::I32,
                    ir::Form form = ir::Form::Stored);

  ir::Expr input(ir::Domain domain, ir::Shape shape = {}, DType dtype = DType::F64) {
    return expr(b.add_input({domain, dtype, std::move(shape)}));
  }
  /// A new input on one end's nodes, gathered.
  ir::Expr at(ir::Map map, ir::Shape shape = {}, DType dtype = DType::F64) {
    return expr(b.gather(input(b.sets().nodes(map), std::move(shape), dtype), map));
  }
  ir::Expr reduce(ir::Expr message, ir::Combine combine = ir::Combine::Sum) {
    return expr(b.reduce(combine, message, to_dst));
  }
  ir::Expr expr(ir::Value value) { return {b, value}; }
  [[nodiscard]] ir::Program finish(const std::vector<ir::Value>& outputs) const {
    return b.finish(outputs);
  }

  ir::Builder b;
  ir::Map to_src{ir::RelationId(0), ir::End::Src};
  ir::Map to_dst{ir::RelationId(0), ir::End::Dst};
  ir::Domain src, dst, edges;
};

plan::Plan cpu_plan(ir::Program program);

enum class Topology : std::uint8_t {
  Sparse,  ///< Empty rows, repeated edges, in no order.
  Sorted,  ///< In order of destination, so that edge ids are positions.
  NoEdges,
  ManyRows,  ///< Several tiles and blocks.
  Regular,   ///< Likewise, with nearly all rows of either side equally long.
  Hub,       ///< One source and one destination have enough edges to be split.
};

ir::World random_world(const ir::Sets& sets, Topology topology, Random& random);

/// Floats are multiples of 2^-20 in (-1, 1), which float32 holds exactly; integers are small.
ir::Array random_array(const ir::Type& type, const ir::World& world, Random& random);
std::vector<ir::Array> random_inputs(const ir::Program& program, const ir::World& world,
                                     Random& random);

ir::Array reals(std::initializer_list<double> values);
std::vector<double> to_doubles(const ir::Array& array);

/// Fails the test unless the arrays agree to `tolerance`, relative to each one's largest element.
void expect_close(std::span<const ir::Array> actual, std::span<const ir::Array> expected,
                  double tolerance);

}  // namespace tiga::testing
