// Every instruction on every element type, against `ir::evaluate` and `Scalar::to`.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>

#include "support/error.h"
#include "testing/compiled_kernel.h"

namespace tiga::cpu {
namespace {

using namespace kernel;
using enum DType;
using Scalars = std::vector<Scalar>;

constexpr std::array kDTypes{Bool, U8, I8, I16, I32, I64, F32, F64};

Scalars awkward_values(DType dtype) {
  if (dtype == Bool) return {Scalar::integer(0), Scalar::integer(1)};
  Scalars values{Scalar::lowest(dtype), Scalar::highest(dtype)};
  if (is_float(dtype)) {
    for (const double x : {0.0, -0.0, 0.5, -0.5, 1.0, -1.5, 2.5, 200.75, -3e9, 1e-40, 3e38,
                           std::numeric_limits<double>::quiet_NaN()}) {
      values.push_back(Scalar::real(x).to(dtype));
    }
  } else {
    const std::int64_t bits = 8 * size_of(dtype);
    for (const std::int64_t x :
         std::to_array<std::int64_t>({0, 1, -1, 3, -7, 100, bits - 1, bits})) {
      values.push_back(Scalar::integer(x).to(dtype));
    }
  }
  return values;
}

/// A function of operands that are loaded, or else constant.
struct Case {
  std::string name;
  std::vector<DType> inputs;
  std::function<Val(const Vals&)> build;
  /// Nothing where any result will do.
  std::function<std::optional<Scalar>(const Scalars&)> expect;
};

/// Values cross as int64 or float64, which hold those of every other type.
DType carrier(DType dtype) { return is_float(dtype) ? F64 : I64; }

/// Every combination of awkward values, repeated up to a whole number of vectors.
std::vector<Scalars> rows_for(const Case& test, int lanes) {
  std::vector<Scalars> rows{{}};
  for (const DType dtype : test.inputs) {
    std::vector<Scalars> longer;
    for (const Scalars& row : rows) {
      for (const Scalar value : awkward_values(dtype)) longer.emplace_back(row).push_back(value);
    }
    rows = std::move(longer);
  }
  while (rows.size() % lanes != 0) rows.push_back(rows[0]);
  return rows;
}

/// Runs all the cases in one kernel, over an array that holds each one's operands and then results.
void check(const std::vector<Case>& cases, int lanes) {
  Builder b;
  const Val base = b.parameter(kPointer);
  std::vector<std::int64_t> memory;
  std::vector<std::pair<std::size_t, DType>> results;
  for (const Case& test : cases) {
    const std::vector<Scalars> rows = rows_for(test, lanes);
    b.loop(b.index(0), b.index(std::ssize(rows)), lanes, [&](Val i) {
      const auto next_column = [&] { return b.offset(base, i + memory.size(), 8); };
      Vals operands;
      for (const DType dtype : test.inputs) {
        const Val wide = b.load(next_column(), {carrier(dtype), lanes});
        for (const Scalars& row : rows) memory.push_back(row[operands.size()].bits());
        operands.push_back(b.cast(wide, dtype));
      }
      const Val result = test.build(operands);
      b.store(next_column(), b.cast(result, carrier(result.dtype())));
      results.emplace_back(memory.size(), result.dtype());
      memory.resize(memory.size() + rows.size());
    });
  }
  testing::CompiledKernel(std::move(b),
                          testing::target_of_width(std::max(16, 4 * lanes)))(memory.data());

  for (std::size_t index = 0; const Case& test : cases) {
    auto [position, dtype] = results[index++];
    for (const Scalars& row : rows_for(test, lanes)) {
      const std::int64_t bits = memory[position++];
      const Scalar actual =
          is_float(dtype) ? Scalar::real(std::bit_cast<double>(bits)) : Scalar::integer(bits);
      const std::optional<Scalar> expected = test.expect(row);
      if (!expected || (std::isnan(expected->as_real()) && std::isnan(actual.as_real()))) continue;
      ASSERT_EQ(actual, expected->to(dtype)) << test.name << " of " << join(row) << " as "
                                             << join(test.inputs) << " at " << lanes << " lanes";
    }
  }
}

bool has_instruction(const ir::MathInfo& about, DType dtype) {
  if ((about.math >= Math::Exp && about.math <= Math::Cos) || about.math == Math::Pow ||
      about.math == Math::Atan2) {
    return false;
  }
  try {
    if (about.math != Math::Select) ir::result_type(about.math, std::vector(about.arity, dtype));
    return true;
  } catch (const Error&) {
    return false;
  }
}

Case math_case(const ir::MathInfo& about, DType dtype, std::optional<Scalar> last = {}) {
  const Math math = about.math;
  std::vector inputs(about.arity - (last ? 1 : 0), dtype);
  if (math == Math::Select) inputs[0] = Bool;
  const auto build = [=](Vals operands) {
    Builder& b = operands[0].builder();
    if (last) operands.push_back(b.constant(*last, {dtype}));
    return b.math(math, operands);
  };
  const auto expect = [=](Scalars row) {
    if (last) row.push_back(*last);
    if (math == Math::Fma && !testing::host_target().fma) {
      return ir::evaluate(Math::Add, dtype,
                          std::array{ir::evaluate(Math::Mul, dtype, row).to(dtype), row[2]});
    }
    if (math == Math::Fma && dtype == F32) {  // By way of float64 it would be rounded twice.
      const auto single = [&](int i) { return static_cast<float>(row[i].as_real()); };
      return Scalar::real(std::fma(single(0), single(1), single(2)));
    }
    return ir::evaluate(math, dtype, row);
  };
  return {cat(about.name, last ? cat(" with ", *last) : ""), inputs, build, expect};
}

Case cast_case(DType from, DType to) {
  const auto expect = [=](const Scalars& row) -> std::optional<Scalar> {
    const double whole = std::trunc(row[0].as_real());
    const bool fits =
        whole >= Scalar::lowest(to).as_real() && whole <= Scalar::highest(to).as_real();
    return is_float(from) && is_integer(to) && !fits ? std::nullopt : std::optional(row[0]);
  };
  return {cat("cast to ", to),
          {from},
          [=](const Vals& x) { return x[0].builder().cast(x[0], to); },
          expect};
}

class LlvmMath : public ::testing::TestWithParam<DType> {};

TEST_P(LlvmMath, MeansWhatTheInterpreterDoes) {
  std::vector<Case> cases;
  for (const ir::MathInfo& about : ir::all_math()) {
    if (has_instruction(about, GetParam())) cases.push_back(math_case(about, GetParam()));
  }
  for (const DType to : kDTypes) cases.push_back(cast_case(GetParam(), to));
  for (const int lanes : {1, 3, 8, 16}) check(cases, lanes);
}

TEST_P(LlvmMath, StaysRightWhereAConstantRemovesAGuardOrAnInstruction) {
  std::vector<Case> cases;
  for (const Math math : {Math::Mul, Math::Div, Math::Rem, Math::Max, Math::And, Math::Or,
                          Math::ShiftLeft, Math::ShiftRight}) {
    if (!has_instruction(ir::info(math), GetParam())) continue;
    for (const Scalar last : awkward_values(GetParam())) {
      cases.push_back(math_case(ir::info(math), GetParam(), last));
    }
  }
  check(cases, 2);
}

INSTANTIATE_TEST_SUITE_P(, LlvmMath, ::testing::ValuesIn(kDTypes),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace tiga::cpu
