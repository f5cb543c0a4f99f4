// Casts of half floats on every bit pattern, with and without the processor's own conversions.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "testing/compiled_kernel.h"

namespace tiga::cpu {
namespace {

using namespace kernel;
using enum DType;

/// The value of a bit pattern, from the definition of the format.
float decode(std::uint16_t bits, DType dtype) {
  const int width = dtype == F16 ? 10 : 7;
  const int all_ones = 0x7fff >> width;
  const int exponent = (bits & 0x7fff) >> width;
  const int fraction = bits & ((1 << width) - 1);
  const auto significand = static_cast<float>(exponent == 0 ? fraction : fraction + (1 << width));
  float size = std::ldexp(significand, std::max(exponent, 1) - (all_ones / 2) - width);
  if (exponent == all_ones) size = fraction == 0 ? INFINITY : NAN;
  return bits >= 0x8000 ? -size : size;
}

bool same(float a, float b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

class LlvmHalf : public ::testing::TestWithParam<std::tuple<DType, int, bool>> {
 protected:
  static DType half() { return std::get<0>(GetParam()); }

  template <typename To, typename From>
  static std::vector<To> cast(const std::vector<From>& input, DType from, DType to) {
    const int lanes = std::get<1>(GetParam());
    Builder b;
    const Val source = b.parameter(kPointer);
    const Val result = b.parameter(kPointer);
    b.loop(b.index(0), b.index(std::ssize(input)), lanes, [&](Val i) {
      const Val loaded = b.load(b.offset(source, i, size_of(from)), {from, lanes});
      b.store(b.offset(result, i, size_of(to)), b.cast(loaded, to));
    });
    Target target = testing::host_target();
    target.converts_f16 &= std::get<2>(GetParam());
    std::vector<To> output(input.size());
    testing::CompiledKernel(std::move(b), target)(input.data(), output.data());
    return output;
  }
};

TEST_P(LlvmHalf, WidensExactly) {
  std::vector<std::uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  const std::vector<float> widened = cast<float>(patterns, half(), F32);
  for (const std::uint16_t bits : patterns) {
    ASSERT_PRED2(same, widened[bits], decode(bits, half())) << bits;
  }
}

TEST_P(LlvmHalf, RoundsToNearestAndTiesToEvenAsScalarsDo) {
  std::vector<float> values;
  std::vector<float> expected;
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const float near = decode(bits, half());
    const float far = std::isfinite(near) ? decode(bits + 1, half()) : near;
    const float step = std::isinf(far) ? near - decode(bits - 1, half()) : far - near;
    const float tie = std::isfinite(near) ? near + (step / 2) : near;
    values.insert(values.end(), {near, std::nextafter(tie, near), tie, std::nextafter(tie, far)});
    expected.insert(expected.end(), {near, near, bits % 2 == 0 ? near : far, far});
  }
  const std::vector<std::uint16_t> narrowed = cast<std::uint16_t>(values, F32, half());
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_PRED2(same, decode(narrowed[i], half()), expected[i]) << values[i];
    ASSERT_PRED2(same, Scalar::real(values[i]).to(half()).as_real(), expected[i]) << values[i];
  }
}

INSTANTIATE_TEST_SUITE_P(, LlvmHalf,
                         ::testing::Combine(::testing::Values(F16, BF16), ::testing::Values(1, 8),
                                            ::testing::Bool()));

TEST(LlvmHalfConstant, HasItsValuesBits) {
  const std::vector<double> values{0, -0.0, 0.1, -3e-7, 65504, 1e-39, -1e9, INFINITY, NAN};
  for (const DType dtype : {F16, BF16}) {
    Builder b;
    const Val address = b.parameter(kPointer);
    for (std::int64_t i = 0; const double value : values) {
      b.store(b.offset(address, 2 * i++), b.constant(Scalar::real(value), {dtype}));
    }
    std::vector<std::uint16_t> stored(values.size());
    testing::CompiledKernel(std::move(b))(stored.data());
    for (std::size_t i = 0; i < values.size(); ++i) {
      EXPECT_PRED2(same, decode(stored[i], dtype), Scalar::real(values[i]).to(dtype).as_real());
    }
  }
}

}  // namespace
}  // namespace tiga::cpu
