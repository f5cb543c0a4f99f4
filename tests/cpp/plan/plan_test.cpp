#include "plan/plan.h"

#include <gmock/gmock.h>

#include "plan/inspect.h"
#include "testing/derivatives.h"
#include "testing/programs.h"
#include "testing/run.h"

namespace tiga::testing {
namespace {

using namespace ir;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAreArray;

std::vector<std::string> titles(const plan::Plan& plan) {
  std::vector<std::string> list;
  list.reserve(plan.steps.size());
  while (list.size() < plan.steps.size()) list.push_back(title_of(plan, list.size()));
  return list;
}

/// The most elements that the plan stores for each edge.
std::int64_t widest_on_edges(const plan::Plan& plan) {
  std::int64_t widest = 0;
  for (const plan::Step& step : plan.steps) {
    for (const Value value : step.writes) {
      const Type& type = plan.program.type(value);
      if (plan.program.sets().relation_of(type.domain)) widest = std::max(widest, type.size());
    }
  }
  return widest;
}

TEST(Plan, FusesReductionsAndNodeWorkIntoOneTraversal) {
  OneGraph g;
  const Expr x = g.at(g.to_src);
  const Expr sum = g.reduce(x);
  EXPECT_EQ(to_string(cpu_plan(g.finish({sum + g.reduce(x, Combine::Max)}))),
            "step 0: traversal by dst\n"
            "  read %0\n"
            "  %1: edge f64 = gather(%0, by=src)\n"
            "  %2: dst f64 = reduce(%1, combine=sum, by=dst)\n"
            "  %3: dst f64 = reduce(%1, combine=max, by=dst)\n"
            "  %4: dst f64 = add(%2, %3)\n"
            "  write %4\n"
            "return %4\n");
}

TEST(Plan, RecomputesWideEdgeValuesInEachDirection) {
  OneGraph g(true);
  const Expr x = g.input(g.src, {128});
  const Expr there = g.expr(g.b.gather(x, g.to_src));
  const Expr message = (there - g.expr(g.b.gather(x, g.to_dst))).apply(Math::Tanh) * there;
  const plan::Plan plan = cpu_plan(gradient_program(g.finish({g.reduce(message)})));
  EXPECT_EQ(widest_on_edges(plan), 0);
  EXPECT_EQ(plan.steps.size(), 2);
}

TEST(Plan, StoresANarrowEdgeValueThatSavesWideWork) {
  OneGraph g;
  const Expr key = g.at(g.to_src, {64});
  const Expr score = g.expr(g.b.fold(Combine::Sum, key * g.at(g.to_dst, {64}), {0}));
  const Expr largest = g.expr(g.b.gather(g.reduce(score, Combine::Max), g.to_dst));
  const plan::Plan plan = cpu_plan(g.finish({g.reduce(score - largest)}));
  EXPECT_THAT(titles(plan),
              ElementsAre("step 0: traversal by dst", "step 0: traversal by dst, a further sweep"));
  EXPECT_EQ(widest_on_edges(plan), 1);
}

TEST(Plan, SweepsThatGatherDifferentWideArraysAreRivals) {
  OneGraph g;
  const Expr score =
      g.expr(g.b.fold(Combine::Sum, g.at(g.to_src, {64}) * g.at(g.to_dst, {64}), {0}));
  const Expr largest = g.expr(g.b.gather(g.reduce(score, Combine::Max), g.to_dst));
  const Expr weight = g.expr(g.b.broadcast(score - largest, {64}));
  const plan::Plan plan = cpu_plan(g.finish({g.reduce(weight * g.at(g.to_src, {64}))}));
  ASSERT_EQ(plan.steps.size(), 2);
  EXPECT_TRUE(plan.steps[1].is_rival);
}

TEST(Plan, ReductionsPartOnlyWhereEachHasAWideArrayToItself) {
  const auto steps = [](std::int64_t width, bool shares) {
    OneGraph g;
    const Expr x = g.at(g.to_src, {width});
    const Expr y = g.at(g.to_src, {width});
    return cpu_plan(g.finish({g.reduce(x) * g.reduce(shares ? x * y : y)})).steps;
  };
  EXPECT_EQ(steps(2, false).size(), 1);
  EXPECT_EQ(steps(16, true).size(), 1);
  ASSERT_EQ(steps(16, false).size(), 2);
  EXPECT_TRUE(steps(16, false)[1].is_rival);
}

TEST(Plan, ATraversalThatReadsItsNeighboursResultsIsNoSweep) {
  OneGraph g(true);
  const Expr once = g.reduce(g.at(g.to_src, {8}));
  const plan::Plan plan =
      cpu_plan(g.finish({g.reduce(g.expr(g.b.gather(g.b.slice(once, 0, 2, 4), g.to_src)))}));
  EXPECT_THAT(titles(plan), ElementsAre("step 0: traversal by dst", "step 1: traversal by dst"));
}

/// The shapes of the arrays on the sources that a step reads.
std::vector<Shape> read_from_sources(const plan::Plan& plan, const plan::Step& step) {
  std::vector<Shape> shapes;
  for (const Value value : step.reads) {
    const Type& type = plan.program.type(value);
    if (plan.program.sets().nodes({RelationId(0), End::Src}) == type.domain) {
      shapes.push_back(type.shape);
    }
  }
  return shapes;
}

TEST(Plan, LaysNarrowValuesThatAreGatheredTogetherInOneLine) {
  for (const std::int64_t width : {2, 5}) {
    OneGraph g;
    const Expr x = g.input(g.src, {width, 16});
    const Expr narrow =
        g.expr(g.b.gather(g.b.fold(Combine::Sum, x.apply(Math::Tanh), {1}), g.to_src));
    const Program program = g.finish({g.reduce(narrow * g.at(g.to_src) * g.at(g.to_dst))});
    const plan::Plan plan = cpu_plan(program);
    const std::vector<Shape> expected =
        width == 2 ? std::vector<Shape>{{4}} : std::vector<Shape>{{}, {5, 1}};
    EXPECT_THAT(read_from_sources(plan, plan.steps.back()), UnorderedElementsAreArray(expected));

    Random random(1);
    const World world = random_world(program.sets(), Topology::Sparse, random);
    const std::vector<Array> inputs = random_inputs(program, world, random);
    expect_close(interpret(plan.program, world, inputs), interpret(program, world, inputs), 0);
  }
}

TEST(Plan, CopiesNoInputsToLayThemSideBySide) {
  OneGraph g;
  const Expr message = g.at(g.to_src) * g.at(g.to_dst) + g.at(g.to_src);
  EXPECT_THAT(titles(cpu_plan(g.finish({g.reduce(message)}))),
              ElementsAre("step 0: traversal by dst"));
}

TEST(Plan, TheGradientOfAProductStoresNothingOnEdges) {
  OneGraph g;
  const plan::Plan plan =
      cpu_plan(gradient_program(g.finish({g.reduce(g.at(g.to_src, {64}), Combine::Prod)})));
  EXPECT_THAT(titles(plan), ElementsAre("step 0: map over dst", "step 1: traversal by dst"));
  EXPECT_EQ(widest_on_edges(plan), 0);
}

TEST(Plan, ChainsTwoLayersOnTwoGraphs) {
  Sets sets;
  const Domain a = sets.add_domain("a");
  const Domain b = sets.add_domain("b");
  const Domain c = sets.add_domain("c");
  const RelationId first = sets.add_relation({sets.add_domain("ab"), a, b});
  const RelationId second = sets.add_relation({sets.add_domain("bc"), b, c});
  Builder builder(sets);
  Expr x(builder, builder.add_input({a, DType::F64, {5}}));
  for (const RelationId layer : {first, second}) {
    x = x.with(
             builder.reduce(Combine::Sum, builder.gather(x, {layer, End::Src}), {layer, End::Dst}))
            .apply(Math::Tanh);
  }
  const Value result = x;
  const Program program = builder.finish({&result, 1});
  EXPECT_THAT(titles(cpu_plan(program)),
              ElementsAre("step 0: traversal by ab.dst", "step 1: traversal by bc.dst"));

  Random random(1);
  const World world = random_world(sets, Topology::Sparse, random);
  for (const Program& each : {program, gradient_program(program)}) {
    const std::vector<Array> inputs = random_inputs(each, world, random);
    expect_close(run({each, settings_for(32)}, world, inputs), interpret(each, world, inputs),
                 1e-12);
  }
}

TEST(Plan, NamesStayTextInGraphviz) {
  OneGraph g;
  const plan::Plan plan = cpu_plan(g.finish({g.reduce(g.at(g.to_src))}));
  const std::vector<std::string> names{"a\"]; x -> y [\\N\n&lt;"};
  EXPECT_THAT(to_dot(plan, names),
              HasSubstr(R"(n0 [label="a\"]; x -> y [\\N &amp;lt;\nsrc f64"];)"));
}

}  // namespace
}  // namespace tiga::testing
