#include <gmock/gmock.h>

#include "support/error.h"
#include "testing/programs.h"

namespace tiga::testing {
namespace {

using namespace ir;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Builder, PrintsTheFirstProgram) {
  OneGraph g;
  const Expr temperature = g.at(g.to_src);
  const Expr incoming = g.reduce(temperature * g.input(g.edges));
  EXPECT_EQ(to_string(g.finish({incoming + g.input(g.dst)})),
            "%0: src f64 = input(index=0)\n"
            "%1: edge f64 = gather(%0, by=src)\n"
            "%2: edge f64 = input(index=1)\n"
            "%3: edge f64 = mul(%1, %2)\n"
            "%4: dst f64 = reduce(%3, combine=sum, by=dst)\n"
            "%5: dst f64 = input(index=2)\n"
            "%6: dst f64 = add(%4, %5)\n"
            "return %6\n");
}

TEST(Builder, NumbersEqualValuesAlike) {
  OneGraph g;
  const Expr x = g.input(g.edges, {3});
  const Expr y = g.input(g.edges, {3});
  EXPECT_EQ(Value(x * y), Value(y * x));
  EXPECT_NE(Value(x - y), Value(y - x));
  EXPECT_EQ(Value(-(-x) * 1 + 0), Value(x));
  EXPECT_EQ(Value(x.with(2.0) * 3), Value(x.with(6.0)));
  EXPECT_NE(Value(x * 0), Value(x.with(0.0))) << "0 x inf is NaN";
  EXPECT_EQ(g.b.slice(g.b.concat({x, y}, 0), 0, 3, 3), Value(y));
}

TEST(Builder, DoesWorkOnTheSmallestDomainAndShape) {
  OneGraph g;
  const Value wide = g.b.broadcast(g.b.spread(g.input(kUniform, {1}), g.edges), {64});
  EXPECT_EQ(to_string(g.finish({g.expr(wide).apply(Math::Exp)})),
            "%0: uniform f64[1] = input(index=0)\n"
            "%1: uniform f64[1] = exp(%0)\n"
            "%2: uniform f64[64] = broadcast(%1)\n"
            "%3: edge f64[64] = spread(%2)\n"
            "return %3\n");
}

TEST(Builder, GathersAnInputWithoutTheMaskOfItsOwnEmptyRows) {
  OneGraph g(true);
  const Expr x = g.input(g.dst, {3});
  const auto gathered = [&](Expr mask, Expr value) {
    return g.b.gather(select(mask, value, 0), g.to_dst);
  };
  const Value plain = g.b.gather(x, g.to_dst);
  EXPECT_EQ(gathered(has_edges(g.b, g.to_dst), x), plain);
  EXPECT_NE(gathered(has_edges(g.b, g.to_src), x), plain) << "a destination need not be a source";
  EXPECT_NE(gathered(g.expr(g.b.degree(g.to_dst)) > 1, x), plain);
  EXPECT_NE(gathered(has_edges(g.b, g.to_dst), x * x), g.b.gather(x * x, g.to_dst));
}

TEST(Builder, RefusesIllTypedOperations) {
  OneGraph g;
  const Expr x = g.input(g.edges, {3});
  EXPECT_THAT([&] { x + g.input(g.edges, {4}); },
              ThrowsMessage<Error>(HasSubstr("shapes [3] and [4] do not broadcast")));
  EXPECT_THAT([&] { x + g.input(g.dst, {3}); }, ThrowsMessage<Error>(HasSubstr("different sets")));
  EXPECT_THAT([&] { x + x.to(DType::I32); },
              ThrowsMessage<Error>(HasSubstr("add is not defined on (f64, i32)")));
  EXPECT_THAT([&] { g.b.slice(x, 0, 2, 2); },
              ThrowsMessage<Error>(HasSubstr("slice(edge f64[3]): out of range")));
  EXPECT_THAT([&] { g.b.broadcast(x, {1'000'000'000'000, 3}); },
              ThrowsMessage<Error>(HasSubstr("more than 134217728 elements")));
}

TEST(Interpreter, ReducesAsTheContractSays) {
  OneGraph g;
  const Expr x = g.input(g.edges);
  const Program program = g.finish({g.reduce(x), g.reduce(x, Combine::Prod),
                                    g.reduce(x, Combine::Min), g.reduce(x, Combine::ArgMax)});
  const World world{{1, 1, 3, 4}, {{{0, 0, 0, 0}, {2, 0, 2, 2}}}};
  const std::vector<Array> results = interpret(program, world, std::array{reals({5, -1, 5, 2})});
  EXPECT_THAT(to_doubles(results[0]), ::testing::ElementsAre(-1, 0, 12));
  EXPECT_THAT(to_doubles(results[1]), ::testing::ElementsAre(-1, 1, 50));
  EXPECT_THAT(to_doubles(results[2]), ::testing::ElementsAre(-1, INFINITY, 2));
  EXPECT_THAT(to_doubles(results[3]), ::testing::ElementsAre(1, -1, 0));
}

TEST(Builder, ComputesNothingInHalfFloats) {
  OneGraph g;
  const Expr x = g.at(g.to_src, {3}, DType::BF16);
  EXPECT_THAT([&] { return x * x; }, ThrowsMessage<Error>(HasSubstr("only for storage")));
  EXPECT_THAT([&] { return g.reduce(x); }, ThrowsMessage<Error>(HasSubstr("only for storage")));
  EXPECT_EQ(g.reduce(x.to(DType::F32)).to(DType::F16).type().dtype, DType::F16);
}

}  // namespace
}  // namespace tiga::testing
