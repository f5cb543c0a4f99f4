#include "ir/fold.h"

#include <algorithm>
#include <optional>

#include "support/error.h"

namespace tiga::ir {
namespace {

struct Plain {
  Combine combine;
  Value message;
};

std::optional<Plain> as_plain(const Program& program, Value before, Value after,
                              const PerValue<bool>& needs_state) {
  const Node& node = program[after];
  for (const Combine combine : {Combine::Sum, Combine::Prod, Combine::Max, Combine::Min}) {
    if (!node.is(math_of(combine))) continue;
    const Value other = node.operands[node.operands[0] == before ? 1 : 0];
    if (std::ranges::count(node.operands, before) == 1 && !needs_state[other])
      return Plain{combine, other};
  }
  return std::nullopt;
}

Value make_scan(Builder& builder, Map map, std::vector<Value> operands,
                std::span<const Value> before, std::span<const Value> after,
                const PerValue<bool>& needs_state) {
  const Program& outer = builder.program();
  Builder body(outer.sets());
  PerValue<Value> image(outer);
  for (const Value state : before) image[state] = body.add_input(outer.type(state));
  const auto inside = [&](Value value) {
    const Node& node = outer[value];
    if (!image[value] && node.op == Op::Constant)
      image[value] = body.apply(node.op, {}, node.attrs);
    if (!image[value]) {
      image[value] = body.add_input(node.type);
      operands.push_back(value);
    }
    return image[value];
  };
  const PerValue<bool> needed = reachable(outer, after);
  for (const Value value : outer.values()) {
    if (!needed[value] || !needs_state[value] || image[value]) continue;
    std::vector<Value> arguments = outer[value].operands;
    for (Value& argument : arguments) argument = inside(argument);
    image[value] = body.apply(outer[value].op, arguments, outer[value].attrs);
  }
  std::vector<Value> next(after.size());
  std::ranges::transform(after, next.begin(), inside);
  return builder.scan(body.finish(next), map, false, operands);
}

}  // namespace

std::vector<Value> reduce_fold(Builder& builder, Map map, const std::vector<Value>& first,
                               const std::vector<Value>& before, const std::vector<Value>& after) {
  invariant(first.size() == before.size() && after.size() == before.size(),
            "the states differ in number");
  std::vector<Value> starts = first;
  std::vector<Value> next = after;
  for (std::size_t k = 0; k < next.size(); ++k) {
    const Type type = builder.type(before[k]);
    starts[k] = builder.broadcast(starts[k], type.shape);
    next[k] = builder.spread(builder.broadcast(next[k], type.shape), type.domain);
  }
  const Program& program = builder.program();
  PerValue<bool> needs_state(program);
  for (const Value state : before) needs_state[state] = true;
  for (const Value value : program.values()) {
    for (const Value operand : program[value].operands) needs_state[value] |= needs_state[operand];
  }

  std::vector<std::optional<Plain>> plain(next.size());
  for (std::size_t k = 0; k < next.size(); ++k)
    plain[k] = as_plain(program, before[k], next[k], needs_state);
  const bool general = std::ranges::count(plain, false, &std::optional<Plain>::has_value) > 0;
  const Value scan = general ? make_scan(builder, map, starts, before, next, needs_state) : Value();
  std::vector<Value> last(next.size());
  for (std::size_t k = 0; k < next.size(); ++k) {
    const std::optional<Plain>& how = plain[k];
    last[k] = general || !how
                  ? builder.scan_final(scan, k)
                  : builder.math(math_of(how->combine),
                                 {starts[k], builder.reduce(how->combine, how->message, map)});
  }
  return last;
}

}  // namespace tiga::ir
