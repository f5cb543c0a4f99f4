#include "plan/bundle.h"

#include <algorithm>
#include <bit>
#include <map>

#include "ir/builder.h"
#include "support/arithmetic.h"

namespace tiga::plan {
namespace {

using namespace ir;

/// Lines that follow each other come from memory together. With three of five arrays of one line
/// each side by side, a traversal takes 41 ms and not 56.
constexpr std::int64_t kMostLines = 4;

/// Node values of one element type.
struct Bundle {
  std::vector<Value> members;
  std::int64_t bytes = 0;
};

/// What follows from the inputs with no pass over a graph. Joining only such values keeps every
/// traversal from waiting for another.
PerValue<bool> find_early(const Program& program) {
  PerValue<bool> early(program);
  for (const Value value : program.values()) {
    const Node& node = program[value];
    early[value] = (node.op == Op::Spread || class_of(node.op) != OpClass::Relational) &&
                   std::ranges::all_of(node.operands, [&](Value x) { return early[x]; });
  }
  return early;
}

std::vector<Bundle> find_bundles(const Plan& plan, std::int64_t line) {
  const Program& program = plan.program;
  PerValue<bool> free = find_early(program);
  std::vector<Bundle> bundles;
  for (const Step& step : plan.steps) {
    std::map<std::pair<DType, bool>, Bundle> by_kind;
    for (const Value value : step.computes) {
      const Node& node = program[value];
      if (node.op != Op::Gather || node.attrs.map == step.map || !free[node.operands[0]]) continue;
      if (program.sets().relation(step.map).is_implicit()) continue;  // which reads them in order
      const std::int64_t bytes = node.type.bytes();
      const bool shares_line = 2 * bytes <= line;
      Bundle& bundle = by_kind[{node.type.dtype, shares_line}];
      if (bytes > line || bundle.bytes + bytes > (shares_line ? 1 : kMostLines) * line) continue;
      bundle.members.push_back(node.operands[0]);
      bundle.bytes += bytes;
    }
    for (const auto& [kind, bundle] : by_kind) {
      // A bundle of arrays that the caller made would cost a step of its own.
      const auto is_written = [&](Value x) {
        return !is_given(program[x]) && std::ranges::binary_search(step.reads, x);
      };
      if (bundle.members.size() < 2 || std::ranges::none_of(bundle.members, is_written)) continue;
      for (const Value member : bundle.members) free[member] = false;
      bundles.push_back(bundle);
    }
  }
  return bundles;
}

/// The same values, as windows on one whose rows take as few lines as they can.
std::vector<Value> side_by_side(Builder& b, std::vector<Value> values, std::int64_t line) {
  std::vector<Value> parts;
  Type padding = b.type(values[0]);
  std::int64_t size = 0;
  for (const Value value : values) {
    parts.push_back(b.reshape(value, {b.type(value).size()}));
    size += b.type(value).size();
  }
  const auto whole_powers = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(size));
  padding.shape = {std::min(whole_powers, round_up(size, line / size_of(padding.dtype))) - size};
  parts.push_back(b.filled({}, padding));
  // The builder would see through a slice of a bare concatenation.
  const Value whole = b.stop_gradient(b.concat(parts, 0));
  std::int64_t start = 0;
  for (Value& value : values) {
    const Type type = b.type(value);
    value = b.reshape(b.slice(whole, 0, start, type.size()), type.shape);
    start += type.size();
  }
  return values;
}

}  // namespace

std::optional<Program> bundle_gathers(const Plan& plan, std::int64_t line) {
  const std::vector<Bundle> bundles = find_bundles(plan, line);
  if (bundles.empty()) return std::nullopt;
  const Program& program = plan.program;
  Builder builder(program.sets(), program.inputs());
  PerValue<Value> window(program);
  for (const Bundle& bundle : bundles) {
    const std::vector<Value> windows =
        side_by_side(builder, copy(builder, program, bundle.members), line);
    for (std::size_t i = 0; i < windows.size(); ++i) window[bundle.members[i]] = windows[i];
  }
  const auto gather_windows = [&](Builder& b, Value value, const Image&) {
    const Node& node = program[value];
    const bool is_bundled = node.op == Op::Gather && window[node.operands[0]];
    return is_bundled ? b.gather(window[node.operands[0]], node.attrs.map) : Value();
  };
  return builder.finish(copy(builder, program, program.outputs(), gather_windows));
}

}  // namespace tiga::plan
