#include "rewrite/hoist.h"

#include "autodiff/pull_back.h"
#include "ir/cost.h"
#include "rewrite/analysis.h"
#include "support/text.h"

namespace tiga::rewrite {
namespace {

using namespace ir;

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
    return transform(program_, [&](Builder& builder, Value value, const Image& image) {
      if (!endpoints_[value]) return Value();
      on_nodes_[value] = node_twin(builder, value, image);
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
    context_.remarks.push_back(
        cat(mnemonic(program_[value]), " ", to_string(program_.type(value).shape), " of ",
            to_string(program_.sets(), endpoints_[value].value()), " ", what));
  }

  /// The same operation on the nodes. Twins that no moved value needs are dead, and are dropped.
  Value node_twin(Builder& builder, Value value, const Image& image) {
    const Node& node = program_[value];
    const Map map = endpoints_[value].value();
    if (node.op ==
        Op::Product) {  // the matrix's gradient sums over the nodes, so mask both factors
      const auto masked = [&](Value x) {
        return active_[node.operands[1]] ? where_connected(builder, x, map) : x;
      };
      return masked(builder.product(masked(on_nodes_[node.operands[0]]), image[node.operands[1]]));
    }
    std::vector<Value> operands;
    for (const Value operand : node.operands) {
      if (node.op != Op::Gather && endpoints_[operand]) {
        operands.push_back(on_nodes_[operand]);
        continue;
      }
      Value entering = peel(builder.program(), image[operand], Op::Spread);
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
