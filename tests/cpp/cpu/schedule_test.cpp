#include "cpu/schedule.h"

#include <gmock/gmock.h>

#include "cpu/scalar_loop.h"
#include "kernel/goals.h"
#include "support/error.h"
#include "testing/programs.h"
#include "testing/run.h"

namespace tiga::testing {
namespace {

using namespace ir;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr cpu::Target kAvx2{.vector_bytes = 32, .registers = 16, .fma = true};

std::vector<std::string> edge_stages(const Program& program) {
  const plan::Plan plan = cpu_plan(program);
  const kernel::StepGoals goals = kernel::find_goals(plan.program, plan.steps.at(0), {.narrow = 4});
  std::vector<std::string> list;
  list.reserve(goals.edges.stages.stages.size());
  for (const kernel::Stage& stage : goals.edges.stages.stages) list.push_back(to_string(stage));
  return list;
}

Program weighted_sum(const Shape& shape) {
  OneGraph g;
  const Expr x = g.at(g.to_src, shape, DType::F32);
  return g.finish({g.reduce(x * g.input(g.edges, Shape(shape.size(), 1), DType::F32))});
}

TEST(Stages, WideValuesGoAcrossFeaturesAndScalarsAcrossEdges) {
  EXPECT_THAT(edge_stages(weighted_sum({4, 16})), ElementsAre("accumulate [64]: %4"));
  EXPECT_THAT(edge_stages(weighted_sum({})),
              ElementsAre("across items: %3", "accumulate along: %3"));
}

TEST(Stages, AreCutAtFeatureReductions) {
  OneGraph g;
  const Expr key = g.at(g.to_src, {4, 16}, DType::F32);
  const Expr score = g.expr(g.b.fold(Combine::Sum, key * g.at(g.to_dst, {4, 16}, DType::F32), {1}));
  EXPECT_THAT(
      edge_stages(g.finish({g.reduce(score.apply(Math::Exp) * key)})),
      ElementsAre("fold features [4, 16]: %5", "across items: %6", "accumulate [4, 16]: %8"));
}

TEST(Stages, AMapOfScalarsWritesAndTotalsFromOneLoop) {
  OneGraph g;
  const Expr x = g.input(g.dst, {}, DType::F32) * g.input(g.dst, {}, DType::F32);
  const plan::Plan plan = cpu_plan(g.finish({x, g.expr(g.b.total(x * x))}));
  const kernel::Stages stages =
      kernel::find_goals(plan.program, plan.steps.at(0), {.narrow = 4, .writes_scalars = true})
          .nodes.stages;
  ASSERT_EQ(stages.stages.size(), 2);
  EXPECT_EQ(to_string(stages.stages[0]), "across items: %2, %3");
  EXPECT_EQ(to_string(stages.stages[1]), "accumulate along: %3");
}

TEST(Schedule, CodeSizeIsBoundedAtAnyWidth) {
  const auto length = [](std::int64_t width) {
    const plan::Plan plan = cpu_plan(weighted_sum({width}));
    return to_string(cpu::schedule(plan, plan.steps[0], kAvx2).kernel).size();
  };
  EXPECT_LT(length(1'000'003), 2 * length(104));
}

TEST(Schedule, RowsSkipTheSecondLevelWhereTheFirstAwaitsManyLines) {
  const plan::Plan plan = cpu_plan(weighted_sum({8}));  // too narrow for results to be prefetched
  cpu::Target target = kAvx2;
  const auto text = [&] { return to_string(cpu::schedule(plan, plan.steps[0], target).kernel); };
  EXPECT_THAT(text(), HasSubstr("to L2"));
  target.awaits_many_lines = true;
  EXPECT_THAT(text(), ::testing::Not(HasSubstr("to L2")));
}

TEST(Schedule, OnlyLightNarrowReductionsHaveAScalarLoop) {
  const auto has_loop = [](const Program& program) {
    const plan::Plan plan = cpu_plan(program);
    const kernel::StepGoals usual =
        kernel::find_goals(plan.program, plan.steps.at(0), {.narrow = 4});
    return cpu::as_scalar_loop(plan.program, plan.steps[0], usual.edges).has_value();
  };
  EXPECT_TRUE(has_loop(weighted_sum({})));
  EXPECT_FALSE(has_loop(weighted_sum({64})));
  OneGraph g;
  EXPECT_FALSE(has_loop(g.finish({g.reduce(g.input(g.edges, {}, DType::F32).apply(Math::Exp))})));
}

TEST(Schedule, AScalarLoopGivesTheSameAsVectorsAcrossEdges) {
  for (const Shape& shape : {Shape{}, Shape{2}}) {
    OneGraph g;
    const Expr step = g.at(g.to_dst, shape, DType::F64) - g.at(g.to_src, shape, DType::F64);
    const Expr c = g.input(g.edges, shape, DType::F64);
    const Program program = g.finish({g.reduce(c * step), g.reduce(c, Combine::Max)});
    const runtime::Executable executable(program, settings_for(64));
    Random random(0);
    for (const Topology topology : {Topology::Regular, Topology::ManyRows, Topology::Hub}) {
      const World world = random_world(program.sets(), topology, random);
      const std::vector<Array> inputs = random_inputs(program, world, random);
      expect_close(run(executable, world, inputs), interpret(program, world, inputs), 1e-12);
    }
  }
}

TEST(Schedule, RowsOfScalarsEndRightAtAnyLengthAroundOneOrTwoVectors) {
  OneGraph g;
  const Expr x = g.input(g.edges, {}, DType::F32);
  const Program program = g.finish({g.reduce(x), g.reduce(x, Combine::Min)});
  Random random(0);
  for (const int bytes : {16, 64}) {
    const runtime::Executable executable(program, settings_for(bytes));
    for (const std::int64_t longest : {bytes / 4, bytes / 2, bytes}) {
      EdgeList edges;
      for (std::int64_t row = 0; row < 300; ++row)
        edges.dst.insert(edges.dst.end(), below(random, longest + 2), row);
      edges.src.resize(edges.dst.size());
      const World world{{1, 1, 300, std::ssize(edges.dst)}, {edges}};
      const std::vector<Array> inputs = random_inputs(program, world, random);
      expect_close(run(executable, world, inputs), interpret(program, world, inputs), 1e-5);
    }
  }
}

TEST(Schedule, TheFirstNanOrTieWinsAcrossBlocksAndPieces) {
  for (const Shape& shape : {Shape{}, Shape{9}}) {
    OneGraph g;
    const Expr x = g.input(g.edges, shape, DType::F32);
    const Program program = g.finish(
        {g.reduce(x, Combine::Max), g.reduce(x, Combine::ArgMax), g.reduce(x, Combine::ArgMin)});
    const runtime::Executable executable(program, settings_for(32));
    Random random(0);
    const World world = random_world(program.sets(), Topology::Hub, random);
    for (const double special : {-INFINITY, INFINITY, NAN}) {
      for (const std::int64_t one_in : {1, 1500}) {
        std::vector<Array> inputs = random_inputs(program, world, random);
        for (Scalar& element : inputs[0]) {
          if (below(random, one_in) == 0) element = Scalar::real(special);
        }
        expect_close(run(executable, world, inputs), interpret(program, world, inputs), 0);
      }
    }
  }
}

TEST(Schedule, ACheckSeesEveryEdgeAndNoPadding) {
  OneGraph g;
  const Expr divisor = g.at(g.to_src, {}, DType::I32);
  const Expr checked = g.expr(g.b.check(divisor, !equal(divisor, 0), Fault::DivisionByZero));
  const runtime::Executable executable(g.finish({g.reduce(divisor.with(12.0) / checked)}),
                                       settings_for(32));
  const World world{{1, 3, 1, 2}, {{{1, 2}, {0, 0}}}};
  const auto divisors = [](std::int64_t last) {
    return std::array{Array{Scalar::integer(0), Scalar::integer(3), Scalar::integer(last)}};
  };
  EXPECT_THAT(to_doubles(run(executable, world, divisors(2))[0]), ElementsAre(10));
  EXPECT_THAT([&] { run(executable, world, divisors(0)); },
              ::testing::ThrowsMessage<Error>(HasSubstr("by zero")));
}

TEST(Schedule, ALongChainOfOperationsCompiles) {
  OneGraph g;
  Expr x = g.at(g.to_src, {9});
  const Expr y = g.at(g.to_dst, {9});
  for (int i = 0; i < 300; ++i) x = x * 0.5 + y;
  const Program program = g.finish({g.reduce(x)});
  Random random(0);
  const World world = random_world(program.sets(), Topology::Sparse, random);
  const std::vector<Array> inputs = random_inputs(program, world, random);
  expect_close(run({program, settings_for(32)}, world, inputs), interpret(program, world, inputs),
               1e-12);
}

}  // namespace
}  // namespace tiga::testing
