#include "kernel/builder.h"

#include <gmock/gmock.h>

#include "support/error.h"

namespace tiga::kernel {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr Type kFloats{DType::F32, 4};

class KernelBuilder : public ::testing::Test {
 protected:
  std::string listing() {
    const Kernel kernel = std::move(b).finish();
    verify(kernel);
    return "\n" + to_string(kernel);
  }

  Builder b;
  Val data = b.parameter(kPointer);
  Val n = b.parameter(kIndex);
};

TEST_F(KernelBuilder, FoldsIntegers) {
  EXPECT_EQ(b.constant_of((b.index(6) * 7) - 2), Scalar::integer(40));
  EXPECT_EQ(b.constant_of(b.cast(b.index(200), DType::U8) + 100), Scalar::integer(44));
  EXPECT_EQ(b.constant_of(b.splat(b.index(3), 8) < 4), Scalar::integer(1));
  EXPECT_EQ(b.constant_of(n * 0), Scalar::integer(0));
  for (const Val same : {n + 0, b.index(1) * n, n / 1, n << 0, n & -1, min(n, n),
                         select(b.index(1) < 2, n, 7), b.pack({n}), b.extract(n, 0)}) {
    EXPECT_EQ(same.reg(), n.reg());
  }
  EXPECT_EQ(b.offset(data, n - n, 4).reg(), data.reg());
  EXPECT_EQ(b.offset(data, b.index(3), 4).reg(), b.offset(data, 12).reg());
}

TEST_F(KernelBuilder, LeavesFloatsAloneSinceZeroHasASignAndNaNSpreads) {
  const Val x = b.parameter(kFloats);
  EXPECT_NE((x + 0).reg(), x.reg());
  EXPECT_FALSE(b.constant_of(x * 0));
  EXPECT_NE(x.with(0.0).reg(), x.with(-0.0).reg());
}

TEST_F(KernelBuilder, ReusesWhatIsInScopeButNeverALoad) {
  const Val outer = n + 1;
  Val inner;
  b.when(n > 0, [&] {
    EXPECT_EQ((b.index(1) + n).reg(), outer.reg());
    inner = n + 2;
  });
  EXPECT_NE((n + 2).reg(), inner.reg());
  EXPECT_EQ(b.read(data, kFloats).reg(), b.read(data, kFloats, b.index(4)).reg());
  EXPECT_NE(b.read(data, kFloats).reg(), b.read(data, kFloats, n).reg());
  EXPECT_NE(b.load(data, kFloats).reg(), b.load(data, kFloats).reg());
}

TEST_F(KernelBuilder, ListsLoopsAndBranches) {
  const Val zero = b.constant({}, kFloats);
  const Val sum = b.loop(b.index(0), n, 4, {zero}, [&](Val i, const Vals& carried) {
    b.note("one strip");
    const Val address = b.offset(data, i, 4);
    return Vals{carried[0] + b.read(address, kFloats, n - i)};
  })[0];
  const Val halved = b.repeat(
      {sum}, [&](const Vals& x) { return b.any(x[0] > 1); },
      [](const Vals& x) { return Vals{x[0] * 0.5}; })[0];
  b.when(n > 2, [&] { b.store(data, halved, b.index(3)); });
  EXPECT_EQ(listing(), R"(
kernel(%0: ptr, %1: i64) {
  %2: f32x4 = for %3 in 0..%1 step 4 carry %4 = 0 {
    // one strip
    %5: ptr = offset %0, %3 * 4
    %6: i64 = sub %1, %3
    %7: f32x4 = read %5, %6
    %8: f32x4 = add %4, %7
    yield %8
  }
  %9: f32x4 = while carry %10 = %2 {
    %11: boolx4 = less 1, %10
    %12: bool = any %11
    yield %12
  } do {
    %13: f32x4 = mul %10, 0.5
    yield %13
  }
  %14: bool = less 2, %1
  if %14 {
    %15: f32x3 = shuffle %9 [0, 1, 2]
    store %0, %15
  }
}
)");
}

TEST_F(KernelBuilder, LeavesNoControlFlowThatConstantsDecide) {
  b.loop(b.index(2), b.index(6), 4, [&](Val i) { b.store(data, i); });
  b.loop(n, n, 1, [&](Val i) { b.store(data, i); });
  b.when(b.index(0) < 1, [&] { b.store(data, n); });
  b.when(b.index(1) < 1, [&] { b.prefetch(data); });
  EXPECT_EQ(listing(), R"(
kernel(%0: ptr, %1: i64) {
  store %0, 2
  store %0, %1
}
)");
}

TEST_F(KernelBuilder, DropsWhatNoStoreNeeds) {
  b.loop(b.index(0), n, 1, [&](Val i) {
    b.note("nothing comes of this");
    b.when(i > 3, [&] { b.load(data, kFloats); });
  });
  const Vals results = b.loop(b.index(0), n, 1, {n * n, n, n}, [&](Val i, const Vals& x) {
    const Vals chosen =
        b.branch(i < 5, [&] { return Vals{x[0] * 3, x[2]}; }, [&] { return Vals{x[0], i}; });
    return Vals{chosen[0], chosen[1], x[2] + 1};
  });
  b.store(data, results[1]);
  EXPECT_EQ(listing(), R"(
kernel(%0: ptr, %1: i64) {
  %2: i64, %3: i64 = for %4 in 0..%1 step 1 carry %5 = %1, %6 = %1 {
    %7: bool = less %4, 5
    %8: i64 = if %7 {
      yield %6
    } else {
      yield %4
    }
    %9: i64 = add %6, 1
    yield %8, %9
  }
  store %0, %2
}
)");
}

TEST_F(KernelBuilder, TakesAChainOfAHundredThousandInstructions) {
  constexpr int kLength = 100'000;
  Val x = n;
  for (int i = 0; i < kLength; ++i) x = x + n;
  b.store(data, x);
  EXPECT_EQ(std::move(b).finish().body.instructions.size(), kLength + 1);
}

TEST_F(KernelBuilder, RefusesAValueThatEscapedItsBlock) {
  Val inner;
  b.loop(b.index(0), n, 1, [&](Val i) { inner = i + 1; });
  b.store(data, inner);
  EXPECT_THAT([&] { listing(); }, ThrowsMessage<InternalError>(
                                      HasSubstr("store uses a register that is not in scope")));
}

TEST_F(KernelBuilder, RefusesALoopThatChangesTheTypeItCarries) {
  b.loop(b.index(0), n, 1, {n}, [&](Val i, const Vals&) { return Vals{b.splat(i, 2)}; });
  EXPECT_THAT([&] { listing(); }, ThrowsMessage<InternalError>(HasSubstr("ill-typed for")));
}

TEST_F(KernelBuilder, RefusesALaneOutOfRange) {
  b.extract(b.lane_ids(kFloats), 4);
  EXPECT_THAT(
      [&] { listing(); },
      ThrowsMessage<InternalError>(HasSubstr("ill-typed shuffle in a kernel: (f32x4) -> (f32)")));
}

}  // namespace
}  // namespace tiga::kernel
