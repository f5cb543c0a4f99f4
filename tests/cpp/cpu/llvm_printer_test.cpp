#include "cpu/llvm_printer.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/error.h"
#include "testing/compiled_kernel.h"
#include "testing/guarded_buffer.h"

namespace tiga::cpu {
namespace {

using namespace kernel;
using testing::CompiledKernel;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using testing::GuardedBuffer;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Target, ComesFromTheFeatures) {
  EXPECT_EQ(target_from_features("+avx2,+avx512f,+fma"), (Target{64, 32, true, false, true}));
  EXPECT_EQ(target_from_features("+fma,-avx512f,+avx512fp16,+avx2"), (Target{32, 16, true}));
  EXPECT_EQ(target_from_features("+neon"), (Target{16, 32, true}));
  EXPECT_EQ(target_from_features("+avx,-avx2"), (Target{16, 16, false}));
  EXPECT_TRUE(target_from_features("+avx2,+f16c").converts_f16);
  EXPECT_TRUE(target_from_features("+avx512vp2intersect,+sse4a").awaits_many_lines);
  EXPECT_FALSE(target_from_features("+avx512vp2intersect,-sse4a").awaits_many_lines);
  EXPECT_FALSE(target_from_features("-avx512vp2intersect,+sse4a").awaits_many_lines);
  EXPECT_EQ(Target{32}.lanes(DType::Bool), 8);
  EXPECT_EQ(Target{32}.lanes(DType::F64), 4);
}

TEST(LlvmPrinter, ListsALoop) {
  Builder b;
  const Val data = b.parameter(kPointer);
  b.loop(b.index(0), b.parameter(kIndex), 2,
         [&](Val i) { b.store(b.offset(data, i, 4), b.read(data, {DType::F32, 2}) * 0.5); });
  const std::string text = print_llvm(std::move(b).finish(), {32});
  EXPECT_THAT(text, HasSubstr(R"(define void @tiga_kernel(ptr %v0, i64 %v1) #0 {
entry:
  %v4 = icmp slt i64 0, %v1
  br i1 %v4, label %for2, label %done3
for2:
  %v5 = phi i64 [0, %entry], [%v10, %for2]
)"));
  EXPECT_THAT(text, HasSubstr("load <2 x float>, ptr %v0, align 4, !invariant.load"));
  EXPECT_THAT(text, HasSubstr("%v10 = add nsw i64 %v5, 2"));
  EXPECT_THAT(text, HasSubstr(R"("prefer-vector-width"="256" "min-legal-vector-width"="256")"));
}

TEST(LlvmPrinter, RefusesAFunctionThatWasNotExpanded) {
  Builder b;
  b.store(b.parameter(kPointer), b.parameter({DType::F32}).apply(Math::Exp));
  const Kernel kernel = std::move(b).finish();
  EXPECT_THAT([&] { print_llvm(kernel, {}); },
              ThrowsMessage<InternalError>(HasSubstr("exp has no instruction")));
}

TEST(LlvmPrinter, RunsNestedLoopsAndBranches) {
  Builder b;
  const Val out = b.parameter(kPointer);
  const auto collatz = [&](const Vals& state) {
    const Val n = state[0];
    const Vals next =
        b.branch(equal(n & 1, 0), [&] { return Vals{n >> 1}; }, [&] { return Vals{(n * 3) + 1}; });
    return Vals{next[0], state[1] + 1};
  };
  const auto add_steps = [&](Val i, const Vals& carried) {
    b.prefetch(b.offset(out, i, std::int64_t{1} << 40));
    const Val steps = b.repeat({i, carried[0]}, [](const Vals& s) { return s[0] > 1; }, collatz)[1];
    return Vals{steps, carried[2], carried[1]};
  };
  const Vals results =
      b.loop(b.index(3), b.parameter(kIndex), 2, {b.index(0), b.index(5), b.index(6)}, add_steps);
  b.store(out, b.pack(results));
  const CompiledKernel kernel(std::move(b));

  std::array<std::int64_t, 3> result{};
  kernel(result.data(), std::int64_t{8});
  EXPECT_THAT(result, ElementsAre(7 + 5 + 16, 6, 5));
  kernel(result.data(), std::int64_t{3});
  EXPECT_THAT(result, ElementsAre(0, 5, 6));
}

TEST(LlvmPrinter, MovesLanesAndCallsTheCLibrary) {
  Builder b;
  const Val data = b.read(b.parameter(kPointer), kPointer);
  const Val x = b.load(data, {DType::F32, 3});
  const Val y = b.lane_ids(x.type()) + b.call("cbrtf", {b.extract(x, 1)});
  b.store(data, b.shuffle({x, y}, {5, 0, 3, 1}));
  b.store(b.offset(data, 16), b.cast(b.pack({b.any(x > 8), b.any(x > 9)}), DType::F32));
  std::array<float, 6> values{1, 8, 9};
  float* const address = values.data();
  CompiledKernel(std::move(b))(&address);
  EXPECT_THAT(values, ElementsAre(4, 1, 2, 8, 1, 0));
}

TEST(LlvmPrinter, KeepsARunningMaximumAtNaN) {
  Builder b;
  const Val data = b.parameter(kPointer);
  const Type type{DType::F32, 4};
  const auto step = [&](Val i, const Vals& best) {
    return Vals{max(best[0], b.load(b.offset(data, i, 16), type))};
  };
  b.store(data, b.loop(b.index(0), b.index(3), 1, {b.constant(Scalar::lowest(DType::F32), type)},
                       step)[0]);
  std::array<float, 12> values{NAN, 1, 1, -3, 2, NAN, 2, -1, 3, 3, NAN, -2};
  CompiledKernel(std::move(b))(values.data());
  const auto nan = ::testing::IsNan();
  EXPECT_THAT(std::span(values).first(4), ElementsAre(nan, nan, nan, -1));
}

constexpr std::array kLaneCounts{1, 2, 3, 4, 5, 7, 8, 12, 16};

/// How a copy is told its length.
enum class Extent : std::uint8_t { Whole, Counted, AllButOne };

/// A kernel of (from, to, loaded, lanes, count) that copies one vector, and shows all that it
/// loaded.
CompiledKernel copier(DType dtype, Extent extent) {
  Builder b;
  const Val from = b.parameter(kPointer);
  const Val to = b.parameter(kPointer);
  const Val loaded = b.parameter(kPointer);
  const Val chosen = b.parameter(kIndex);
  const Val given = b.parameter(kIndex);
  for (const int lanes : kLaneCounts) {
    b.when(equal(chosen, lanes), [&] {
      Val count;
      if (extent != Extent::Whole) {
        count = extent == Extent::Counted ? given : b.index(std::max(lanes - 1, 1));
      }
      const Val value = b.load(from, {dtype, lanes}, count);
      b.store(to, value, count);
      b.store(loaded, value);
    });
  }
  return CompiledKernel(std::move(b));
}

void expect_exact_copy(const CompiledKernel& copy, DType dtype, std::int64_t lanes,
                       std::int64_t count) {
  SCOPED_TRACE(cat(count, " of ", lanes, " lanes of ", dtype));
  const std::size_t bytes = std::min(count, lanes) * size_of(dtype);
  for (const auto side : {GuardedBuffer::Side::End, GuardedBuffer::Side::Start}) {
    const GuardedBuffer from(bytes, side);
    const GuardedBuffer to(bytes, side);
    std::ranges::generate(from.as<std::uint8_t>(),
                          [n = 0]() mutable { return ++n % 3 == 0 ? 0 : n % 100; });
    std::vector<std::uint8_t> loaded(lanes * size_of(dtype), 0xff);
    copy(from.data(), to.data(), loaded.data(), lanes, count);

    std::vector<std::uint8_t> expected;
    for (const std::uint8_t byte : from.as<std::uint8_t>()) {
      expected.push_back(dtype == DType::Bool && byte != 0 ? 1 : byte);
    }
    EXPECT_THAT(to.as<std::uint8_t>(), ElementsAreArray(expected));
    expected.resize(loaded.size());
    EXPECT_EQ(loaded, expected);
  }
}

TEST(LlvmPrinter, LoadsAndStoresTouchExactlyTheirElements) {
  for (const DType dtype :
       {DType::Bool, DType::U8, DType::I16, DType::I32, DType::F32, DType::F64}) {
    const CompiledKernel whole = copier(dtype, Extent::Whole);
    const CompiledKernel counted = copier(dtype, Extent::Counted);
    const CompiledKernel all_but_one = copier(dtype, Extent::AllButOne);
    for (const int lanes : kLaneCounts) {
      expect_exact_copy(whole, dtype, lanes, lanes);
      expect_exact_copy(all_but_one, dtype, lanes, std::max(lanes - 1, 1));
      expect_exact_copy(counted, dtype, lanes, std::int64_t{1} << 32);
      for (int count = 1; count <= lanes; ++count) expect_exact_copy(counted, dtype, lanes, count);
    }
  }
}

}  // namespace
}  // namespace tiga::cpu
