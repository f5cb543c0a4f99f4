#include "flow/schedule.h"

#include <gmock/gmock.h>

#include "flow/regions.h"
#include "support/text.h"
#include "testing/programs.h"

namespace tiga::flow {
namespace {

using ::testing::ElementsAre;
using Values = std::vector<Value>;
using Shared = std::shared_ptr<const ir::Program>;

/// `math` of rows, or of rows and a weight.
Shared maths(ir::Math math, std::size_t operands = 1, bool weight = false) {
  ir::Sets sets;
  const ir::Domain row = sets.add_domain("row");
  ir::Builder b(sets);
  std::vector<ir::Value> inputs;
  inputs.reserve(operands);
  for (std::size_t i = 0; i < operands; ++i) {
    inputs.push_back(b.add_input({weight && i > 0 ? ir::kUniform : row, DType::F64, {}}));
  }
  return std::make_shared<ir::Program>(b.finish(std::array{b.math(math, inputs)}));
}

/// A reduction of `x[src] * w`.
Shared layer(ir::Combine combine) {
  testing::OneGraph g;
  const ir::Expr x = g.at(g.to_src);
  return std::make_shared<ir::Program>(g.finish({g.reduce(x * g.input(g.edges), combine)}));
}

/// Builds a graph whose nodes have names, which are their operations too.
class Function {
 public:
  Value input() { return add("input", {.kind = Kind::Input}); }
  Value opaque(const std::string& name, Values inputs, Kind kind = Kind::Opaque) {
    return add(name, {.kind = kind, .inputs = std::move(inputs)});
  }
  void write(const std::string& name, Value target) {
    add(name, {.inputs = {target}, .writes = {0}});
  }
  Value compute(const std::string& name, Shared program, Values inputs,
                std::optional<std::size_t> graph = {}) {
    std::vector<std::size_t> arguments{0, 1};
    arguments.resize(inputs.size());
    return add(name, {.kind = graph ? Kind::Program : Kind::Maths,
                      .inputs = std::move(inputs),
                      .program = std::move(program),
                      .arguments = arguments,
                      .graph = graph});
  }
  Value sin(Value x) { return compute("sin", maths(ir::Math::Sin), {x}); }
  Value exp(Value x) { return compute("exp", maths(ir::Math::Exp), {x}); }
  Value mul(Value x, Value y) { return compute("mul", maths(ir::Math::Mul, 2), {x, y}); }
  Value view(Value x) {
    const Value result = compute("view", maths(ir::Math::Abs), {x});
    graph_.nodes.back().kind = Kind::View;
    graph_.memory.back() = graph_.memory[x.index()];
    return result;
  }

  Schedule schedule(Values results) {
    graph_.results = std::move(results);
    return make_schedule(graph_);
  }

  /// The names in each step.
  std::vector<std::string> steps(Values results) {
    const Schedule made = schedule(std::move(results));
    std::vector<std::string> steps;
    steps.reserve(made.steps.size());
    for (const Step& step : made.steps) {
      steps.push_back(join(step.nodes, " ",
                           [&](std::size_t i) { return names_[made.graph.nodes[i].operation]; }));
    }
    return steps;
  }

 private:
  Value add(const std::string& name, Node node) {
    node.operation = std::ranges::find(names_, name) - names_.begin();
    if (node.operation == names_.size()) names_.push_back(name);
    node.outputs = {Value(graph_.memory.size())};
    graph_.memory.emplace_back(graph_.memory.size());
    return graph_.nodes.emplace_back(std::move(node)).outputs[0];
  }

  Graph graph_;
  std::vector<std::string> names_;
};

TEST(Flow, NothingFusesAroundAnOpaqueNode) {
  Function f;
  const Value x = f.sin(f.input());
  EXPECT_THAT(f.steps({f.mul(x, f.exp(f.opaque("conv", {x})))}),
              ElementsAre("sin", "conv", "exp mul"));
}

TEST(Flow, MathsWaitsForTheReaderThatItCanFuseWith) {
  Function f;
  const Value x = f.input();
  const Value early = f.sin(x);
  EXPECT_THAT(f.steps({f.mul(early, f.opaque("conv", {x}))}), ElementsAre("conv", "sin mul"));
}

TEST(Flow, CallsOnOneGraphShareATraversal) {
  Function f;
  const Value w = f.input();
  const Value sum = f.compute("sum", layer(ir::Combine::Sum), {f.input(), w}, 0);
  const Value max = f.compute("max", layer(ir::Combine::Max), {f.input(), w}, 0);
  const Schedule schedule = f.schedule({sum, f.sin(max)});
  ASSERT_EQ(schedule.steps.size(), 1);
  const Region region = schedule.steps[0].region.value_or(Region());
  EXPECT_EQ(region.inputs.size(), 3);
  EXPECT_EQ(testing::cpu_plan(region.program).steps.size(), 1);
}

TEST(Flow, TwoGraphsNeverShareTheirEdges) {
  Function f;
  const Value w = f.sin(f.input());
  const Value hidden = f.compute("first", layer(ir::Combine::Sum), {f.input(), w}, 0);
  const Value y = f.compute("second", layer(ir::Combine::Sum), {hidden, w}, 1);
  EXPECT_THAT(f.steps({y}), ElementsAre("sin first", "second"));
}

TEST(Flow, RowsThatBecomeAWeightPassThroughMemory) {
  Function f;
  const Value weight = f.exp(f.sin(f.input()));
  const Value y = f.compute("scale", maths(ir::Math::Mul, 2, true), {f.input(), weight});
  EXPECT_THAT(f.steps({y}), ElementsAre("sin exp", "scale"));
}

TEST(Flow, RepeatsMergeButNotAcrossAWrite) {
  Function f;
  const Value x = f.input();
  const Value first = f.sin(x);
  const Value before = f.mul(first, f.sin(x));
  f.write("zero", f.view(x));
  EXPECT_THAT(f.steps({before, f.exp(f.sin(x))}),
              ElementsAre("sin mul", "view", "zero", "sin exp"));
}

TEST(Flow, DeadWorkGoesAndEffectsStayInOrder) {
  Function f;
  const Value x = f.input();
  f.write("unseen", f.exp(x));
  f.opaque("draw", {f.opaque("conv", {x})}, Kind::Effect);
  const Value y = f.opaque("redraw", {}, Kind::Effect);
  EXPECT_THAT(f.steps({y}), ElementsAre("conv", "draw", "redraw"));
}

TEST(Flow, AViewFusesUnlessItsMemoryMatters) {
  Function f;
  const Value view = f.view(f.input());
  const Value y = f.sin(view);
  EXPECT_THAT(f.steps({y}), ElementsAre("view sin"));
  EXPECT_THAT(f.steps({y, view}), ElementsAre("view", "sin"));
}

TEST(Flow, ALongChainIsCutAndItsValuesAreReleased) {
  Function f;
  Value x = f.input();
  for (std::size_t i = 0; i < kRegionValues; ++i) x = f.sin(x);
  const Schedule schedule = f.schedule({x});
  ASSERT_EQ(schedule.steps.size(), 2);
  EXPECT_EQ(schedule.steps[1].releases, schedule.steps[0].outputs);
}

}  // namespace
}  // namespace tiga::flow
