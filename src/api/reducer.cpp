#include "api/reducer.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "api/array.h"
#include "api/traced.h"
#include "ir/mistakes.h"
#include "ir/reducers.h"
#include "support/text.h"

namespace tiga::v1 {
namespace {

using ir::Combine;
using ir::Expr;
using ir::Map;

template <typename Reduce>
Reducer reducer_of(Reduce reduce, bool is_per_edge = false) {
  return Reducer(std::make_shared<const api::Reduction>(
      api::Reduction{.reduce = [reduce](const Values& messages, Map map) -> ir::Value {
                       return reduce(api::expr_of(messages[0]), map);
                     },
                     .is_per_edge = is_per_edge}));
}

Expr as_count(Expr x) { return x.type().dtype == DType::Bool ? x.to(DType::I64) : x; }
Expr as_real(Expr x) { return is_float(x.type().dtype) ? x : x.to(DType::F32); }

/// A reducer's setting, as a constant of the messages' type.
Expr held_by(Expr message, std::string_view name, double setting) {
  const DType dtype = message.type().dtype;
  const bool fits = is_float(dtype) ? dtype == DType::F64 || !std::isfinite(setting) ||
                                          std::abs(setting) <= std::numeric_limits<float>::max()
                                    : ir::Scalar::real(setting).to(dtype).as_real() == setting;
  if (!fits) ir::refuse_setting(name, cat(setting), api::full_name(dtype));
  return message.with(setting);
}

Reducer extreme_of(Combine combine, double empty) {
  return reducer_of([=](Expr x, Map map) {
    return ir::reduce_or(x.builder(), combine, x, map, held_by(x, "empty", empty));
  });
}

Reducer winner_of(Combine combine) {
  return reducer_of(
      [=](Expr x, Map map) { return x.with(x.builder().reduce(combine, x, map)).to(DType::I64); });
}

ir::Value attend(const Values& messages, Map map) {
  const ir::Shape& of_score = messages[0].impl().features;
  const ir::Shape& of_value = messages[1].impl().features;
  ir::Shape leading = of_score;
  while (!leading.empty() && leading.back() == 1) leading.pop_back();
  if (std::ranges::mismatch(leading, of_value).in1 != leading.end())
    ir::refuse_score(of_score, of_value);
  leading.resize(of_value.size(), 1);
  const DType dtype = api::common_type(messages, api::Kind::Float);
  const Expr score = api::expr_of(messages[0]).to(dtype);
  return ir::reduce_softmax(score.builder(), score.builder().reshape(score, leading),
                            api::expr_of(messages[1]).to(dtype), map);
}

}  // namespace

Reducer sum(double identity) {
  return reducer_of([=](Expr x, Map map) {
    const Expr total = x.with(x.builder().reduce(Combine::Sum, as_count(x), map));
    return identity == 0 ? total : total + held_by(total, "identity", identity);
  });
}

Reducer mean(double empty) {
  return reducer_of([=](Expr x, Map map) {
    return ir::reduce_mean(x.builder(), as_real(x), map, held_by(as_real(x), "empty", empty));
  });
}

Reducer max(double empty) { return extreme_of(Combine::Max, empty); }
Reducer min(double empty) { return extreme_of(Combine::Min, empty); }
Reducer argmax() { return winner_of(Combine::ArgMax); }
Reducer argmin() { return winner_of(Combine::ArgMin); }

Reducer prod() {
  return reducer_of(
      [](Expr x, Map map) { return x.builder().reduce(Combine::Prod, as_count(x), map); });
}

Reducer logsumexp() {
  return reducer_of(
      [](Expr x, Map map) { return ir::reduce_logsumexp(x.builder(), as_real(x), map); });
}

Reducer var(bool unbiased) {
  return reducer_of(
      [=](Expr x, Map map) { return ir::reduce_variance(x.builder(), as_real(x), map, unbiased); });
}

Reducer stddev(bool unbiased) {
  return reducer_of([=](Expr x, Map map) {
    return ir::reduce_deviation(x.builder(), as_real(x), map, unbiased);
  });
}

Reducer online_softmax() {
  return Reducer(std::make_shared<const api::Reduction>(
      api::Reduction{.reduce = attend, .takes_score = true}));
}

Reducer per_edge() {
  return reducer_of([](Expr x, Map /*map*/) { return x; }, true);
}

Reducer edge_softmax() {
  return reducer_of([](Expr x, Map map) { return ir::edge_softmax(x.builder(), as_real(x), map); },
                    true);
}

}  // namespace tiga::v1
