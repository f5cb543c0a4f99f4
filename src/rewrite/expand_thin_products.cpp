#include "rewrite/expand_thin_products.h"

namespace tiga::rewrite {
namespace {

using namespace ir;

constexpr std::int64_t kThin = 4;

}  // namespace

Program expand_thin_products(const Program& program, Context& /*context*/) {
  return transform(program, [&](Builder& b, Value value, const Image& image) {
    if (program[value].op != Op::Product) return Value();
    const Value operand = image[program[value].operands[0]];
    const Value weights = image[program[value].operands[1]];
    const Shape matrix = b.type(weights).shape;
    if (matrix[0] > kThin && matrix[1] > kThin) return Value();
    // The longer side of the matrix goes last, where the lanes are.
    const bool few_columns = matrix[1] < matrix[0];
    const std::int64_t leading = b.type(operand).size() / matrix[0];
    const Value x = b.reshape(
        operand, few_columns ? Shape{leading, 1, matrix[0]} : Shape{leading, matrix[0], 1});
    const Value terms =
        b.math(Math::Mul, {x, few_columns ? b.transpose(weights, {1, 0}) : weights});
    return b.reshape(b.fold(Combine::Sum, terms, {few_columns ? 2U : 1U}),
                     program.type(value).shape);
  });
}

}  // namespace tiga::rewrite
