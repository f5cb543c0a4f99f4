#include <gmock/gmock.h>

#include "rewrite/pipeline.h"
#include "support/text.h"
#include "testing/derivatives.h"
#include "testing/random_program.h"

namespace tiga::testing {
namespace {

using namespace ir;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Hoist, MovesWorkOnOneEndpointToTheNodes) {
  OneGraph g;
  const Expr message = g.at(g.to_src, {16}).apply(Math::Tanh);
  rewrite::Context context;
  EXPECT_EQ(to_string(rewrite::optimise(g.finish({g.reduce(message)}), context)),
            "%0: src f64[16] = input(index=0)\n"
            "%1: src f64[16] = tanh(%0)\n"
            "%2: edge f64[16] = gather(%1, by=src)\n"
            "%3: dst f64[16] = reduce(%2, combine=sum, by=dst)\n"
            "return %3\n");
  EXPECT_THAT(context.remarks, ElementsAre(HasSubstr("tanh [16] of src moved")));
}

TEST(Hoist, LeavesWhatWouldWidenTheGather) {
  OneGraph g;
  const Expr column = g.at(g.to_src, {16, 1});
  const Program program = g.finish({g.reduce(column / g.at(g.to_src, {16}))});
  rewrite::Context context;
  EXPECT_THAT(to_string(rewrite::optimise(program, context)), HasSubstr("edge f64[16, 16] = div"));
  EXPECT_THAT(context.remarks, ElementsAre(HasSubstr("stays on the edges")));
}

TEST(Hoist, ANodeWithNoEdgesAddsNothingToAnyGradient) {
  OneGraph g;
  const Expr x = g.at(g.to_src);
  const Program program = g.finish({g.reduce((x * g.input(kUniform)).apply(Math::Log))});
  rewrite::Context context{.wanted = {true, true}};
  const Program hoisted = rewrite::optimise(program, context);
  ASSERT_THAT(to_string(hoisted), HasSubstr("src f64 = log"));
  const World world{{1, 3, 1, 1}, {{{0}, {0}}}};
  const std::array arguments{reals({2, 0, NAN}), reals({4}), reals({1})};
  const std::vector<Array> gradients = interpret(gradient_program(hoisted), world, arguments);
  EXPECT_THAT(to_doubles(gradients[0]), ElementsAre(0.5, 0, 0));
  EXPECT_THAT(to_doubles(gradients[1]), ElementsAre(0.25));
}

TEST(Rewrites, KeepValuesAndGradients) {
  for (const std::uint64_t seed : seeds(40)) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed);
    const Program program = random_program(random, {.widest = 16});
    rewrite::Context context{.wanted = float_inputs(program)};
    const Program rewritten = rewrite::optimise(program, context);
    const World world = random_world(program.sets(), Topology::Sparse, random);
    for (const auto& [before, after] : {std::pair{program, rewritten},
                                        {gradient_program(program), gradient_program(rewritten)}}) {
      const std::vector<Array> inputs = random_inputs(before, world, random);
      expect_close(interpret(after, world, inputs), interpret(before, world, inputs), 1e-11);
    }
  }
}

}  // namespace
}  // namespace tiga::testing
