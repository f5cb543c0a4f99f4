// Kernels on implicit graphs against the interpreter on the same edges, with guard pages.
#include <gtest/gtest.h>

#include "graph/windows.h"
#include "rewrite/pipeline.h"
#include "runtime/function.h"
#include "support/text.h"
#include "testing/derivatives.h"
#include "testing/random_program.h"
#include "testing/run.h"

namespace tiga::testing {
namespace {

using namespace ir;

/// Two of the blocks have `tall` more nodes on one side.
ImplicitGraph random_graph(Form form, Random& random, std::int64_t tall) {
  if (form == Form::Ranges) {
    const std::int64_t first = 20 + below(random, 20);
    const std::int64_t second = below(random, 12);
    return ImplicitGraph::from_blocks({{first, first, below(random, 2) == 0},
                                       {second + tall, 3, false},
                                       {3, second + tall, false}});
  }
  // Lines this long have their first rows cut off.
  Stencil stencil{.dims = {2, below(random, 2) == 0 ? 140 : 1 + below(random, 30)},
                  .periodic = {below(random, 2) == 0, below(random, 2) == 0}};
  for (int i = 0; i < 3; ++i)
    stencil.offsets.push_back({below(random, 3) - 1, below(random, 5) - 2});
  return ImplicitGraph::from_stencil(stencil);
}

World world_of(const Sets& sets, const ImplicitGraph& graph) {
  World world{.sizes = std::vector<std::int64_t>(sets.domains.size(), graph.num(Side::Dst))};
  world.sizes[kUniform.index()] = 1;
  world.sizes[sets.relations[0].edges.index()] = graph.num_edges();
  const std::vector<std::int64_t> ids(graph.num_edges());
  EdgeList& edges = world.graphs.emplace_back(EdgeList{ids, ids});
  store_edges(graph, {}).list_edges(std::span(edges.src), std::span(edges.dst));
  return world;
}

void compare(std::uint64_t seed, const runtime::Settings& settings, std::int64_t window,
             std::int64_t tall = 0) {
  Random random(seed + 4'000'000);
  const Form form = seed % 2 == 0 ? Form::Ranges : Form::Stencil;
  const Program forward =
      random_program(random, {.widest = form == Form::Ranges ? 16 : 4, .form = form});
  const Program program = seed % 4 < 2 ? forward : gradient_program(forward);
  SCOPED_TRACE(cat("seed ", seed, "\n", to_string(program)));
  const runtime::Executable executable = runtime::Function(program, settings).compile();
  const ImplicitGraph given = random_graph(form, random, tall).with({.window = window});
  for (const ImplicitGraph& graph : {given, given.transposed()}) {
    const World world = world_of(program.sets(), graph);
    const std::vector<Array> inputs = random_inputs(program, world, random);
    expect_close(run_on_implicit(executable, world, inputs, graph),
                 interpret(program, world, inputs), 1e-9);
  }
}

TEST(ImplicitGraphs, RandomProgramsByBandsWhereTheySuit) {
  for (const std::uint64_t seed : seeds(8)) compare(seed, settings_for(16 << (seed % 3)), 0);
}

TEST(ImplicitGraphs, TheGradientOfAFluxOnAStencilIsOneStep) {
  OneGraph g(true, DType::I32, Form::Stencil);
  const Expr u = g.input(g.dst);
  const Expr flux = g.expr(g.b.gather(u, g.to_src)) - g.expr(g.b.gather(u, g.to_dst));
  rewrite::Context context;
  const Program gradient = gradient_program(g.finish({u + (g.reduce(flux) * 0.2)}));
  EXPECT_EQ(cpu_plan(rewrite::optimise(gradient, context)).steps.size(), 1);
}

TEST(ImplicitGraphs, RandomProgramsByBandsOnAGpu) {
  // With no room for records, each band is a pass of its own.
  for (const std::uint64_t seed : seeds(4))
    compare(seed, gpu_settings({.record_bytes = 0}), 0, 280);
}

TEST(ImplicitGraphs, RandomProgramsByWindowsOnAGpu) {
  for (const std::uint64_t seed : seeds(2)) compare(seed + 2, gpu_settings(), 300);
}

}  // namespace
}  // namespace tiga::testing
