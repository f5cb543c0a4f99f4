#include "rewrite/exchange_halos.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace tiga::rewrite {
namespace {

using namespace ir;

bool by_source(const Node& node, Op op) { return node.op == op && node.attrs.map.end == End::Src; }

/// Whether a gather can read the value in its operand's memory, which is no larger.
bool renames(const Program& program, const Node& node) {
  return node.op == Op::Reshape || node.op == Op::StopGradient ||
         (node.op == Op::Cast && is_half(program.type(node.operands[0]).dtype));
}

/// The values that travel as their operands do: those that rename one, and slices that between
/// them use all of one.
PerValue<bool> find_windows(const Program& program) {
  PerValue<std::int64_t> used(program);  // elements
  for (const Value value : program.values() | std::views::reverse) {
    const Node& node = program[value];
    if (by_source(node, Op::Gather)) used[node.operands[0]] += node.type.size();
    if (node.op == Op::Slice || renames(program, node)) used[node.operands[0]] += used[value];
  }
  PerValue<bool> windows(program);
  for (const Value value : program.values()) {
    const Node& node = program[value];
    windows[value] =
        renames(program, node) ||
        (node.op == Op::Slice && used[node.operands[0]] >= program.type(node.operands[0]).size());
  }
  return windows;
}

Sets sets_of_part(Sets sets) {
  for (Relation& relation : sets.relations) {
    relation.halo = sets.add_domain("halo");
    relation.owned = std::exchange(relation.src, sets.add_domain("copy"));
  }
  return sets;
}

}  // namespace

Program exchange_halos(const Program& program, Context& /*context*/) {
  const auto is_part = [](const Relation& relation) { return static_cast<bool>(relation.owned); };
  if (std::ranges::any_of(program.sets().relations, is_part)) return program;

  const PerValue<bool> windows = find_windows(program);
  Builder b(sets_of_part(program.sets()), program.inputs());
  const std::function<Value(Value, Map, const Image&)> copied = [&](Value value, Map map,
                                                                    const Image& image) {
    const Node& node = program[value];
    return windows[value] ? b.apply(node.op, {copied(node.operands[0], map, image)}, node.attrs)
                          : b.with_halo(image[value], map);
  };
  const auto rule = [&](Builder&, Value value, const Image& image) {
    const Node& node = program[value];
    const Map map = node.attrs.map;
    if (by_source(node, Op::Gather)) return b.gather(copied(node.operands[0], map, image), map);
    if (by_source(node, Op::Degree))
      return b.apply(Op::Degree, {}, {.map = map, .domain = node.type.domain});
    if (!by_source(node, Op::Reduce) && !by_source(node, Op::Scan)) return Value();
    if (node.op == Op::Scan || node.attrs.combine != Combine::Sum || !is_float(node.type.dtype)) {
      fail(ErrorKind::Unsupported,
           "on a part of a graph, only sums of floats can go to the sources; reduce to the "
           "destinations of the transposed graph");
    }
    return b.deliver(b.reduce(Combine::Sum, image[node.operands[0]], map), map);
  };
  return b.finish(copy(b, program, program.outputs(), rule));
}

}  // namespace tiga::rewrite
