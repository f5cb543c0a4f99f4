// Compiled kernels against the interpreter, on random programs and their derivatives.
#include "testing/random_program.h"

#include <gtest/gtest.h>

#include "runtime/function.h"
#include "support/text.h"
#include "testing/derivatives.h"
#include "testing/run.h"

namespace tiga::testing {
namespace {

using namespace ir;

void compare(const Program& program, int vector_bytes, std::span<const Topology> topologies,
             double tolerance, Random& random) {
  SCOPED_TRACE(cat(vector_bytes, "-byte vectors\n", to_string(program)));
  const runtime::Executable executable =
      runtime::Function(program, settings_for(vector_bytes)).compile();
  for (const Topology topology : topologies) {
    SCOPED_TRACE(cat("topology ", static_cast<int>(topology)));
    const World world = random_world(program.sets(), topology, random);
    const std::vector<Array> inputs = random_inputs(program, world, random);
    const std::vector<Array> outputs = run(executable, world, inputs);
    expect_close(outputs, interpret(program, world, inputs), tolerance);
    EXPECT_TRUE(run(executable, world, inputs, 3) == outputs) << "the threads changed the bits";
  }
}

constexpr std::array kSmall{Topology::Sparse, Topology::Sorted, Topology::NoEdges};
constexpr std::array kWidths{16, 32, 64};

TEST(RandomPrograms, ValuesAtEveryWidth) {
  for (const std::uint64_t seed : seeds(12)) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed);
    const bool single = seed % 2 == 0;
    const Program program = random_program(random, {.dtype = single ? DType::F32 : DType::F64});
    for (const int bytes : kWidths) compare(program, bytes, kSmall, single ? 2e-4 : 1e-11, random);
  }
}

TEST(RandomPrograms, FirstAndSecondDerivatives) {
  for (const std::uint64_t seed : seeds(9)) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed + 1'000'000);
    const Program first = gradient_program(random_program(random, {.widest = 64}));
    compare(first, kWidths.at(seed % 3), kSmall, 1e-10, random);
    compare(gradient_program(first), kWidths.at((seed + 1) % 3), kSmall, 1e-9, random);
  }
}

TEST(RandomPrograms, LongRowsAndManyTiles) {
  for (const std::uint64_t seed : seeds(6)) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed + 2'000'000);
    const Program program = random_program(random, {.widest = 8});
    compare(seed % 2 == 0 ? program : gradient_program(program), kWidths.at(seed % 3),
            std::array{Topology::Hub, Topology::ManyRows, Topology::Regular}, 1e-9, random);
  }
}

TEST(RandomPrograms, OnTheLoopsOfAnIndex) {
  for (const std::uint64_t seed : seeds(6)) {
    Random random(seed + 3'000'000);
    const Program forward = random_program(random, {.widest = 20});
    const Program program = seed % 2 == 0 ? forward : gradient_program(forward);
    SCOPED_TRACE(cat("seed ", seed, "\n", to_string(program)));
    const runtime::Executable executable =
        runtime::Function(program, settings_for(kWidths.at(seed % 3))).compile();
    for (const Topology topology : {Topology::Sparse, Topology::NoEdges, Topology::ManyRows}) {
      World world = random_world(program.sets(), topology, random);
      const Relation& relation = program.sets().relations[0];
      world.sizes[relation.src.index()] = world.sizes[relation.dst.index()];
      world.graphs[0].src = world.graphs[0].dst;
      const std::vector<Array> inputs = random_inputs(program, world, random);
      expect_close(run_on_index(executable, world, inputs, 3), interpret(program, world, inputs),
                   1e-9);
    }
  }
}

}  // namespace
}  // namespace tiga::testing
