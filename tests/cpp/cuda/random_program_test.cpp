// CUDA kernels on the emulated GPU against the interpreter, on random programs and their
// derivatives.
#include "testing/random_program.h"

#include <gtest/gtest.h>

#include "runtime/function.h"
#include "support/text.h"
#include "testing/derivatives.h"
#include "testing/emulated_gpu.h"
#include "testing/run.h"

namespace tiga::testing {
namespace {

using namespace ir;

constexpr std::array kSmall{Topology::Sparse, Topology::Sorted, Topology::NoEdges};

/// Cards with much shared memory, and with so little that some scratch is in device memory.
cuda::Target target_for(std::uint64_t seed) {
  return {.shared_bytes = seed % 3 == 2 ? 8 << 10 : 160 << 10};
}

void compare(const Program& program, const cuda::Target& target,
             std::span<const Topology> topologies, double tolerance, Random& random) {
  SCOPED_TRACE(to_string(program));
  const runtime::Executable executable = runtime::Function(program, gpu_settings(target)).compile();
  for (const Topology topology : topologies) {
    SCOPED_TRACE(cat("topology ", static_cast<int>(topology)));
    const World world = random_world(program.sets(), topology, random);
    const std::vector<Array> inputs = random_inputs(program, world, random);
    const std::vector<Array> outputs = run_on_gpu(executable, world, inputs);
    expect_close(outputs, interpret(program, world, inputs), tolerance);
    reverse_gpu_order();
    EXPECT_TRUE(run_on_gpu(executable, world, inputs) == outputs)
        << "the order of the threads changed the bits";
  }
}

TEST(CudaRandomPrograms, Values) {
  for (const std::uint64_t seed : seeds(16)) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed);
    const bool single = seed % 2 == 0;
    compare(random_program(random, {.dtype = single ? DType::F32 : DType::F64}), target_for(seed),
            kSmall, single ? 2e-4 : 1e-11, random);
  }
}

TEST(CudaRandomPrograms, FirstAndSecondDerivatives) {
  for (const std::uint64_t seed : seeds(8)) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed + 1'000'000);
    const Program first = gradient_program(random_program(random, {.widest = 64}));
    compare(first, target_for(seed), kSmall, 1e-10, random);
    compare(gradient_program(first), target_for(seed + 1), kSmall, 1e-9, random);
  }
}

TEST(CudaRandomPrograms, LongRowsAndManyTiles) {
  for (const std::uint64_t seed : seeds(6)) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed + 2'000'000);
    const bool single = seed % 4 == 1;
    const Program program =
        random_program(random, {.dtype = single ? DType::F32 : DType::F64, .widest = 8});
    compare(seed % 2 == 0 ? program : gradient_program(program), target_for(seed),
            std::array{Topology::Hub, Topology::ManyRows}, single ? 2e-3 : 1e-9, random);
  }
}

}  // namespace
}  // namespace tiga::testing
