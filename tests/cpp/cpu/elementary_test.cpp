// The expanded functions against the C library's long double ones.
#include "cpu/elementary.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include "testing/compiled_kernel.h"

namespace tiga::cpu {
namespace {

using namespace kernel;
using Exact = long double;

constexpr int kSamples = 4000;
/// A multiple of every lane count that is tried.
constexpr std::size_t kRowMultiple = 48;

struct Function {
  Math math;
  Exact (*exact)(Exact, Exact);
  /// The bounds that approximate.h states.
  double float32_ulps;
  double float64_ulps;
};

void PrintTo(const Function& function, std::ostream* out) { *out << ir::info(function.math).name; }

constexpr auto kFunctions = std::to_array<Function>({
    {Math::Exp, [](Exact x, Exact) { return std::exp(x); }, 2.5, 1.5},
    {Math::Expm1, [](Exact x, Exact) { return std::expm1(x); }, 2, 2.5},
    {Math::Sigmoid, [](Exact x, Exact) { return 1 / (1 + std::exp(-x)); }, 3.5, 2.5},
    {Math::Tanh, [](Exact x, Exact) { return std::tanh(x); }, 3, 3},
    {Math::Erf, [](Exact x, Exact) { return std::erf(x); }, 1.5, 2},
    {Math::Log, [](Exact x, Exact) { return std::log(x); }, 1, 1},
    {Math::Log1p, [](Exact x, Exact) { return std::log1p(x); }, 1, 1},
    {Math::Pow, [](Exact x, Exact y) { return std::pow(x, y); }, 0.51, 1},
    {Math::Sin, [](Exact x, Exact) { return std::sin(x); }, 2.5, 2},
    {Math::Cos, [](Exact x, Exact) { return std::cos(x); }, 2.5, 2},
    {Math::Atan2, [](Exact y, Exact x) { return std::atan2(y, x); }, 2.5, 2},
});

template <typename T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T x : {T{0}, T{0.5}, T{1}, T{2}, T{3}, T{2.5}, 1 / Limits::epsilon() + 1,
                    Limits::denorm_min(), 3 * Limits::denorm_min(), Limits::min(), Limits::max(),
                    Limits::infinity(), Limits::quiet_NaN(), std::log(Limits::max()) - T{0.01},
                    std::log(Limits::max()) + T{0.01}, std::log(Limits::denorm_min())}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

template <typename T>
struct Samples {
  std::vector<T> first;
  std::vector<T> second;

  void add(Exact x, Exact y) {
    first.push_back(static_cast<T>(x));
    second.push_back(static_cast<T>(y));
  }
};

/// Special values, ordinary ones, all magnitudes, and the neighbours of 1 and of the zeros of sin
/// and cos.
template <typename T>
Samples<T> make_samples() {
  using Limits = std::numeric_limits<T>;
  Samples<T> samples;
  for (const T x : special_values<T>()) {
    for (const T y : special_values<T>()) samples.add(x, y);
  }
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto within = [&](Exact size) {
    return std::uniform_real_distribution(-size, size)(random);
  };
  const auto of_any_size = [&](int bits) { return within(1) * std::exp2(within(bits)); };
  for (int i = 0; i < kSamples || samples.first.size() % kRowMultiple != 0; ++i) {
    const Exact y = within(4);
    samples.add(within(1.5), y);
    samples.add(within(8), std::round(8 * y));
    samples.add(within(1.25 * std::log(Limits::max())), 5 * y);
    samples.add(of_any_size(Limits::max_exponent - 1), y);
    samples.add(1 + (of_any_size(12) / 4096), of_any_size(20));
    samples.add(std::round(std::exp2(16 + within(16))) * std::numbers::pi_v<Exact> / 2, y);
    samples.add(within(Limits::min()), y);
  }
  return samples;
}

/// Infinite where a NaN, a sign, or an exact zero or infinity is wrong.
template <typename T>
double error_in_ulps(T actual, Exact exact) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = Limits::infinity();
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) == std::isnan(actual) ? 0 : kWrong;
  if (std::signbit(actual) != std::signbit(exact)) return kWrong;
  if (exact == 0 || std::abs(exact) > Limits::max())
    return actual == static_cast<T>(exact) ? 0 : kWrong;
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent) - Limits::digits;
  return static_cast<double>(std::abs(std::ldexp(actual - exact, -exponent)));
}

template <typename T>
std::vector<T> run(Math function, const Samples<T>& samples, int lanes, bool fma) {
  const Type type{sizeof(T) == 4 ? DType::F32 : DType::F64, lanes};
  Target target = testing::target_of_width(std::clamp(4 * lanes, 16, 64));
  target.fma = target.fma && fma;
  Builder b;
  const Vals arrays{b.parameter(kPointer), b.parameter(kPointer), b.parameter(kPointer)};
  b.loop(b.index(0), b.index(std::ssize(samples.first)), lanes, [&](Val i) {
    Vals operands;
    for (int k = 0; k < ir::info(function).arity; ++k) {
      operands.push_back(b.read(b.offset(arrays[k], i, sizeof(T)), type));
    }
    b.store(b.offset(arrays[2], i, sizeof(T)), math(target, function, operands));
  });
  std::vector<T> results(samples.first.size());
  testing::CompiledKernel(std::move(b), target)(samples.first.data(), samples.second.data(),
                                                results.data());
  return results;
}

template <typename T>
void expect_within(const Function& function, double ulps) {
  static const Samples<T> samples = make_samples<T>();
  std::vector<Exact> exact;
  std::ranges::transform(samples.first, samples.second, std::back_inserter(exact), function.exact);
  for (const auto& [lanes, fma] :
       {std::pair{1, true}, {3, true}, {4, false}, {8, true}, {16, true}}) {
    const std::vector<T> results = run(function.math, samples, lanes, fma);
    std::vector<double> errors;
    std::ranges::transform(results, exact, std::back_inserter(errors), error_in_ulps<T>);
    const auto worst = std::ranges::max_element(errors) - errors.begin();
    EXPECT_LE(errors[worst], ulps) << "at " << lanes << " lanes, (" << samples.first[worst] << ", "
                                   << samples.second[worst] << ") gives " << results[worst];
  }
}

class Elementary : public ::testing::TestWithParam<Function> {};

TEST_P(Elementary, Float32) { expect_within<float>(GetParam(), GetParam().float32_ulps); }
TEST_P(Elementary, Float64) { expect_within<double>(GetParam(), GetParam().float64_ulps); }

INSTANTIATE_TEST_SUITE_P(, Elementary, ::testing::ValuesIn(kFunctions),
                         ::testing::PrintToStringParamName());

TEST(ElementaryValues, AreExactWhereProgramsRelyOnIt) {
  const Samples<float> samples{{-INFINITY, -1000, 0, 1000}, {0, 0, 0, 0}};
  EXPECT_EQ(run(Math::Exp, samples, 4, true), (std::vector<float>{0, 0, 1, INFINITY}));
  EXPECT_EQ(run(Math::Sigmoid, samples, 4, true), (std::vector<float>{0, 0, 0.5, 1}));
  for (const Math odd : {Math::Tanh, Math::Erf}) {
    EXPECT_EQ(run(odd, samples, 4, true), (std::vector<float>{-1, -1, 0, 1}));
  }
  EXPECT_EQ(run(Math::Pow, Samples<float>{{3, -2, 16, 10}, {2, 3, 0.5, 5}}, 4, true),
            (std::vector<float>{9, -8, 4, 1e5}));
}

TEST(ElementaryValues, ExpHasTheSameBitsAtEveryWidth) {
  Samples<float> samples;
  for (int i = 0; i < 6400; ++i) samples.add((i / 20.0) - 200, 0);
  const std::vector<float> narrow = run(Math::Exp, samples, 4, true);
  for (const int lanes : {16, 64}) EXPECT_EQ(run(Math::Exp, samples, lanes, true), narrow);
}

}  // namespace
}  // namespace tiga::cpu
