#include <gmock/gmock.h>

#include <algorithm>

#include "ir/reducers.h"
#include "plan/plan.h"
#include "rewrite/pipeline.h"
#include "testing/derivatives.h"
#include "testing/programs.h"

namespace tiga::testing {
namespace {

using namespace ir;
using ::testing::Contains;
using ::testing::HasSubstr;

int products_on(const Program& program, Domain domain) {
  return static_cast<int>(std::ranges::count_if(program.nodes(), [&](const Node& node) {
    return node.op == Op::Product && node.type.domain == domain;
  }));
}

/// W2 tanh(W1 [x_i, x_j - x_i] + b), summed.
Program edge_network(OneGraph& g, std::int64_t width) {
  const Expr x = g.input(g.src, {width});
  const Expr here = g.expr(g.b.gather(x, g.to_dst));
  const Value joined = g.b.concat({here, g.expr(g.b.gather(x, g.to_src)) - here}, 0);
  const Expr hidden = g.expr(g.b.product(joined, g.input(kUniform, {2 * width, 64})));
  const Expr activated = (hidden + g.input(kUniform, {64})).apply(Math::Tanh);
  return g.finish({g.reduce(g.expr(g.b.product(activated, g.input(kUniform, {64, 16}))))});
}

TEST(Products, ATwoLayerNetworkLeavesNoneOnTheEdges) {
  OneGraph g(true);
  rewrite::Context context;
  const Program program = rewrite::optimise(edge_network(g, 32), context);
  EXPECT_EQ(products_on(program, g.edges), 0);
  EXPECT_EQ(products_on(program, g.src), 3);
}

TEST(Products, ADifferenceIsNotSplitWhereThatIsForbidden) {
  OneGraph g(true);
  rewrite::Context context{.options = {.split_sums = false}};
  EXPECT_EQ(products_on(rewrite::optimise(edge_network(g, 32), context), g.edges), 1);
  EXPECT_THAT(context.remarks, Contains(HasSubstr("TIGA_SPLIT_LINEAR is 0")));
}

TEST(SinkScales, TheGradientOfAttentionWritesNoWideTemporary) {
  OneGraph g;
  const Expr score = g.at(g.to_src, {4, 1});
  const Program program = g.finish({reduce_softmax(g.b, score, g.at(g.to_src, {4, 16}), g.to_dst)});
  const autodiff::Forward forward = autodiff::prepare_forward(program, {true, true});
  autodiff::Mask present(forward.differentiable.size());
  present[0] = true;
  rewrite::Context context;
  const plan::Plan plan = cpu_plan(
      rewrite::optimise(autodiff::backward_of(forward, present, {true, true}).program, context));
  for (const plan::Step& step : plan.steps) {
    for (const Value value : step.writes) {
      // One number a head, or two such values side by side.
      const std::int64_t widest = plan.program[value].op == Op::Concat ? 8 : 4;
      EXPECT_TRUE(plan.output_of(value) || plan.program.type(value).size() <= widest)
          << to_string(plan.program, value);
    }
  }
}

}  // namespace
}  // namespace tiga::testing
