#include <gmock/gmock.h>

#include <numeric>

#include "autodiff/tangent.h"
#include "support/text.h"
#include "testing/derivatives.h"
#include "testing/random_program.h"

namespace tiga::testing {
namespace {

using namespace ir;
using ::testing::ElementsAre;

double dot(const Array& a, const Array& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus{},
                            [](Scalar x, Scalar y) { return x.as_real() * y.as_real(); });
}

/// Compares the gradient, along a random direction, with a central difference.
void check_against_differences(const Program& program, Random& random) {
  constexpr double kStep = 1e-7;
  const Program gradient = gradient_program(program);
  const World world = random_world(program.sets(), Topology::Sparse, random);
  const std::vector<Array> arguments = random_inputs(gradient, world, random);
  const std::vector<Array> direction = random_inputs(program, world, random);
  const autodiff::Mask wanted = float_inputs(program);

  const auto loss = [&](double step) {
    std::vector<Array> inputs(arguments.begin(), arguments.begin() + std::ssize(wanted));
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      for (std::size_t i = 0; wanted[k] && i < inputs[k].size(); ++i) {
        inputs[k][i] = Scalar::real(inputs[k][i].as_real() + (step * direction[k][i].as_real()));
      }
    }
    const std::vector<Array> outputs = interpret(program, world, inputs);
    double sum = 0;
    for (std::size_t k = 0, next = inputs.size(); k < outputs.size(); ++k) {
      if (is_float(program.type(program.outputs()[k]).dtype))
        sum += dot(outputs[k], arguments[next++]);
    }
    return sum;
  };
  const std::vector<Array> gradients = interpret(gradient, world, arguments);
  double slope = 0;
  for (std::size_t k = 0, next = 0; k < wanted.size(); ++k) {
    if (wanted[k]) slope += dot(gradients[next++], direction[k]);
  }
  EXPECT_NEAR((loss(kStep) - loss(-kStep)) / (2 * kStep), slope, 1e-5 * (1 + std::abs(slope)));
}

TEST(Gradient, MatchesDifferencesToSecondOrder) {
  for (const std::uint64_t seed : seeds(25)) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed);
    const Program program = random_program(random, {.widest = 9});
    check_against_differences(program, random);
    check_against_differences(gradient_program(program), random);
  }
}

/// For any cotangent u and tangent v, u . (J v) is (J^T u) . v.
void check_against_gradient(const Program& program, Random& random) {
  const Program gradient = gradient_program(program);
  const World world = random_world(program.sets(), Topology::Sparse, random);
  const std::vector<Array> arguments = random_inputs(gradient, world, random);
  const std::vector<Array> direction = random_inputs(program, world, random);
  const autodiff::Mask moving = float_inputs(program);
  autodiff::Mask wanted;
  for (const Value output : program.outputs())
    wanted.push_back(is_float(program.type(output).dtype));

  const autodiff::Tangent tangent = autodiff::tangent_of(program, moving, wanted);
  std::vector<Array> inputs;
  for (const std::size_t i : tangent.arguments) {
    inputs.push_back(i < moving.size() ? arguments[i] : direction[i - moving.size()]);
  }
  double forward = 0;
  for (std::size_t next = moving.size();
       const Array& part : interpret(tangent.program, world, inputs)) {
    forward += dot(part, arguments[next++]);
  }
  const std::vector<Array> gradients = interpret(gradient, world, arguments);
  double reverse = 0;
  for (std::size_t k = 0, next = 0; k < moving.size(); ++k) {
    if (moving[k]) reverse += dot(gradients[next++], direction[k]);
  }
  EXPECT_NEAR(forward, reverse, 1e-9 * (1 + std::abs(reverse)));
}

TEST(Tangent, IsTheTransposeOfTheGradient) {
  for (const std::uint64_t seed : seeds(25)) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed);
    check_against_gradient(random_program(random, {.widest = 9}), random);
  }
}

TEST(Gradient, OfAWeightedSumIsTheTransposedSum) {
  OneGraph g;
  const Expr x = g.at(g.to_src, {8});
  const Program program = g.finish({g.reduce(x * g.input(g.edges, {8}))});
  const autodiff::Forward forward = autodiff::prepare_forward(program, {true, false});
  EXPECT_THAT(forward.saved, ElementsAre(1)) << "only the weights are needed";
  EXPECT_EQ(to_string(autodiff::backward_of(forward, {true}, {true, false}).program),
            "%0: edge f64[8] = input(index=0)\n"
            "%1: dst f64[8] = input(index=1)\n"
            "%2: edge f64[8] = gather(%1, by=dst)\n"
            "%3: edge f64[8] = mul(%0, %2)\n"
            "%4: src f64[8] = reduce(%3, combine=sum, by=src)\n"
            "return %4\n");
}

TEST(Gradient, AMaximumKeepsItsWinner) {
  OneGraph g;
  const Program program = g.finish({g.reduce(g.at(g.to_src, {8}), Combine::Max)});
  const autodiff::Forward forward = autodiff::prepare_forward(program, {true});
  ASSERT_EQ(forward.program.outputs().size(), 2);
  EXPECT_EQ(forward.program[forward.program.outputs()[1]].attrs.combine, Combine::ArgMax);
  EXPECT_THAT(forward.differentiable, ElementsAre(true, false));
  EXPECT_THAT(forward.saved, ElementsAre(2)) << "not the input, and not the visible result";
}

TEST(Gradient, OfAProductIsExactAtZerosToSecondOrder) {
  OneGraph g;
  const Program first = gradient_program(g.finish({g.reduce(g.input(g.edges), Combine::Prod)}));
  const World world{{1, 1, 1, 3}, {{{0, 0, 0}, {0, 0, 0}}}};
  EXPECT_THAT(to_doubles(interpret(first, world, std::array{reals({0, 3, 4}), reals({1})})[0]),
              ElementsAre(12, 0, 0));
  const std::array arguments{reals({0, 0, 4}), reals({1}), reals({1, 0, 0})};
  EXPECT_THAT(to_doubles(interpret(gradient_program(first), world, arguments)[0]),
              ElementsAre(0, 4, 0));
}

}  // namespace
}  // namespace tiga::testing
