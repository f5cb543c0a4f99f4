#include "rewrite/hoist.h"

#include <algorithm>
#include <optional>

#include "autodiff/pull_back.h"
#include "ir/cost.h"
#include "support/text.h"

namespace tiga::rewrite {
namespace {

using namespace ir;

/// For each edge value that depends on one endpoint alone, the map to that endpoint.
using Endpoints = PerValue<std::optional<Map>>;

Endpoints find_endpoints(const Program& program) {
  Endpoints endpoints(program);
  for (const Value value : program.values()) {
    const Node& node = program[value];
    if (node.op == Op::Gather) endpoints[value] = node.attrs.map;
    if (!is_itemwise(node.op) || node.op == Op::Check) continue;
    std::optional<Map> common;
    const auto agrees = [&](Value operand) {
      if (program.type(operand).domain == kUniform || program[operand].op == Op::Spread) return true;
      if (!common) common = endpoints[operand];
      return endpoints[operand] && endpoints[operand] == common;
    };
    if (std::ranges::all_of(node.operands, agrees)) endpoints[value] = common;
  }
  return endpoints;
}

class Hoister {
 public:
  Hoister(const Program& program, Context& context)
      : program_(program),
        context_(context),
        endpoints_(find_endpoints(program)),
        active_(autodiff::active_values(program, context.wanted)),
        on_edges_(program),
        moved_(program),
        on_nodes_(program) {}

  Program run() {
    choose();
    return transform(program_, [&](Builder& builder, Value value, std::span<const Value> operands) {
      if (!endpoints_[value]) return Value();
      on_nodes_[value] = node_twin(builder, value, operands);
      return moved_[value] ? builder.gather(on_nodes_[value], *endpoints_[value]) : Value();
    });
  }

 private:
  /// Users come first, so the largest expressions are tried first and their parts only afterwards.
  void choose() {
    for (const Value output : program_.outputs()) on_edges_[output] = true;
    for (const Value value : program_.values()) {
      if (endpoints_[value]) continue;
      for (const Value operand : program_[value].operands) on_edges_[operand] = true;
    }
    for (const Value value : program_.values() | std::views::reverse) {
      const Node& node = program_[value];
      if (!endpoints_[value] || !on_edges_[value] || node.op == Op::Gather) continue;
      moved_[value] = class_of(node.op) != OpClass::View && pays(value);
      if (moved_[value]) continue;
      for (const Value operand : node.operands) on_edges_[operand] = true;
    }
  }

  bool pays(Value root) {
    const auto stop = [&](Value x) { return !endpoints_[x] || program_[x].op == Op::Gather; };
    const PerValue<bool> cone = reachable(program_, {&root, 1}, stop);
    Cost work = 0;
    Cost widening = static_cast<Cost>(program_.type(root).size());
    for (const Value value : program_.values()) {
      if (!cone[value] || !endpoints_[value]) continue;
      work += work_of(program_, value);
      if (program_[value].op == Op::Gather && !on_edges_[value]) {
        widening -= static_cast<Cost>(program_.type(value).size());
      }
    }
    const Cost on_nodes = work + (2 * kMemoryCost * static_cast<Cost>(program_.type(root).size()));
    const bool pays = work > (on_nodes / kTypicalDegree) + (kMemoryCost * widening);
    if (pays) {
      remark(root, "moved from the edges to the nodes: it reads one endpoint alone");
    } else if (work > on_nodes / kTypicalDegree) {
      remark(root, "stays on the edges: gathering its result would cost more than computing it");
    }
    return pays;
  }

  void remark(Value value, std::string_view what) {
    context_.remarks.push_back(cat(mnemonic(program_[value]), " ",
                                   to_string(program_.type(value).shape), " of ",
                                   to_string(program_.sets(), *endpoints_[value]), " ", what));
  }

  /// The same operation on the nodes. Twins that no moved value needs are dead, and are dropped.
  Value node_twin(Builder& builder, Value value, std::span<const Value> images) {
    const Node& node = program_[value];
    const Map map = *endpoints_[value];
    std::vector<Value> operands;
    for (std::size_t i = 0; i < images.size(); ++i) {
      const Value operand = node.operands[i];
      if (node.op != Op::Gather && endpoints_[operand]) {
        operands.push_back(on_nodes_[operand]);
        continue;
      }
      Value entering = images[i];
      if (builder.program()[entering].op == Op::Spread) {
        entering = builder.program()[entering].operands[0];
      }
      if (active_[operand]) entering = where_connected(builder, entering, map);
      operands.push_back(builder.spread(entering, program_.sets().nodes(map)));
    }
    return node.op == Op::Gather ? operands[0] : builder.apply(node.op, operands, node.attrs);
  }

  const Program& program_;
  Context& context_;
  Endpoints endpoints_;
  PerValue<bool> active_;
  PerValue<bool> on_edges_;  // needed by something that stays on the edges
  PerValue<bool> moved_;
  PerValue<Value> on_nodes_;
};

}  // namespace

Program hoist(const Program& program, Context& context) { return Hoister(program, context).run(); }

}  // namespace tiga::rewrite
