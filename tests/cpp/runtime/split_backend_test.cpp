// A part that is its own only peer gives the whole graph's answers.
#include "runtime/split_backend.h"

#include <gtest/gtest.h>

#include "rewrite/exchange_halos.h"
#include "runtime/function.h"
#include "support/text.h"
#include "testing/derivatives.h"
#include "testing/random_program.h"
#include "testing/run.h"

namespace tiga::testing {
namespace {

using namespace ir;

Program for_parts(const Program& program) {
  rewrite::Context context;
  return rewrite::exchange_halos(program, context);
}

World square_world(const Sets& sets, Topology topology, Random& random) {
  World world = random_world(sets, topology, random);
  const Relation& relation = sets.relations[0];
  const std::int64_t nodes = world.sizes[relation.src.index()] = world.sizes[relation.dst.index()];
  for (std::int64_t& node : world.graphs[0].src) node %= nodes;
  return world;
}

void compare(std::uint64_t seed, int order, runtime::Settings settings) {
  Random random(seed + 4'000'000);
  Program whole = random_program(random, {.widest = 20});
  Program part = for_parts(whole);
  for (int i = 0; i < order; ++i) {
    whole = gradient_program(whole);
    part = gradient_program(part);
  }
  SCOPED_TRACE(cat("seed ", seed, "\n", to_string(part)));
  settings.backend = runtime::make_split_backend(settings.backend);
  const runtime::Executable executable = runtime::Function(part, settings).compile();
  for (const Topology topology : {Topology::Sparse, Topology::Sorted, Topology::NoEdges}) {
    const World world = square_world(whole.sets(), topology, random);
    const std::vector<Array> inputs = random_inputs(whole, world, random);
    expect_close(run_on_part(executable, world, inputs), interpret(whole, world, inputs), 1e-9);
  }
}

TEST(SplitBackend, RandomProgramsToSecondOrder) {
  for (const std::uint64_t seed : seeds(6))
    compare(seed, static_cast<int>(seed % 3), settings_for(32));
}

TEST(SplitBackend, RandomGradientsOnTheGpu) {
  for (const std::uint64_t seed : seeds(2)) compare(seed + 100, 1, gpu_settings());
}

TEST(ExchangeHalos, OnlyWhatEdgesReadTravels) {
  OneGraph g(true);
  const Expr x = g.input(g.src, {8});
  const Expr near = g.expr(g.b.gather(g.input(g.dst, {2}), g.to_dst));
  const Expr far = g.expr(g.b.gather(g.b.slice(x, 0, 1, 2), g.to_src));
  EXPECT_EQ(to_string(for_parts(g.finish({g.reduce(far * near)}))),
            "%0: node f64[8] = input(index=0)\n"
            "%1: node f64[2] = input(index=1)\n"
            "%2: edge f64[2] = gather(%1, by=dst)\n"
            "%3: node f64[2] = slice(%0, axis=0, start=1)\n"
            "%4: halo f64[2] = fetch(%3)\n"
            "%5: copy f64[2] = join(%3, %4)\n"
            "%6: edge f64[2] = gather(%5, by=src)\n"
            "%7: edge f64[2] = mul(%2, %6)\n"
            "%8: node f64[2] = reduce(%7, combine=sum, by=dst)\n"
            "return %8\n");
}

TEST(ExchangeHalos, TheGradientOfACopyGoesToItsOwner) {
  OneGraph g(true);
  const Program part = for_parts(g.finish({g.reduce(g.at(g.to_src))}));
  // Two nodes, three edges, a halo of one that copies node 0, and so three copies.
  const World world{{1, 2, 3, 1, 3}, {{.src = {0, 1, 2}, .dst = {1, 0, 0}, .owners = {0, 1, 0}}}};
  EXPECT_EQ(to_doubles(interpret(part, world, std::array{reals({1, 10})})[0]),
            (std::vector<double>{11, 1}));
  const std::array inputs{reals({1, 10}), reals({2, 3})};
  EXPECT_EQ(to_doubles(interpret(gradient_program(part), world, inputs)[0]),
            (std::vector<double>{5, 2}));
}

}  // namespace
}  // namespace tiga::testing
