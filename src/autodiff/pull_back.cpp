#include "autodiff/pull_back.h"

#include <algorithm>
#include <map>

#include "autodiff/rules.h"
#include "autodiff/scan.h"
#include "autodiff/slices.h"

namespace tiga::autodiff {
namespace {

using namespace ir;

class Sweep {
 public:
  Sweep(Builder& builder, const Program& program, const PerValue<Value>& image, const Mask& wanted)
      : builder_(builder),
        program_(program),
        image_(image),
        active_(active_values(program, wanted)),
        cotangent_(program),
        slices_(program) {}

  Cotangents run(std::span<const Value> seeds) {
    Cotangents result{std::vector<Value>(program_.inputs().size()), PerValue<bool>(program_)};
    for (std::size_t i = 0; i < seeds.size(); ++i) add(program_.outputs()[i], seeds[i]);
    for (const Value value : program_.values() | std::views::reverse) {
      const Node& node = program_[value];
      if (scans_.contains(value)) through_scan(node, image_[value], scans_[value]);
      for (const Value part : join_slices(builder_, std::move(slices_[value]), node.type.shape)) {
        add(value, part);
      }
      const Value cotangent = cotangent_[value];
      if (!cotangent) continue;
      result.reached[value] = true;
      if (node.op == Op::Input) {
        result.inputs[node.attrs.index] = builder_.cast(cotangent, node.type.dtype);
      } else if (node.op == Op::ScanState) {
        scans_[node.operands[0]].states[node.attrs.index] = cotangent;
      } else if (node.op == Op::ScanFinal) {
        scans_[node.operands[0]].finals[node.attrs.index] = cotangent;
      } else if (node.op == Op::Slice) {
        slices_[node.operands[0]].push_back({node.attrs.axis, node.attrs.index, cotangent});
      } else {
        through(node, image_[value], cotangent);
      }
    }
    return result;
  }

 private:
  /// The cotangent of a half float is a float32, and is rounded only where it leaves as a gradient.
  void add(Value value, Value part) {
    if (!part || !active_[value]) return;
    part = builder_.cast(part, working_type(program_.type(value).dtype));
    if (builder_.type(part).domain != program_.type(value).domain) part = builder_.total(part);
    Value& sum = cotangent_[value];
    sum = sum ? builder_.math(Math::Add, {sum, part}) : part;
  }

  void through(const Node& node, Value result, Value cotangent) {
    Site site{node, {}, {builder_, result}, {builder_, cotangent}};
    for (const Value operand : node.operands) site.operands.emplace_back(builder_, image_[operand]);
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (active_[node.operands[i]]) add(node.operands[i], adjoint(site, i));
    }
  }

  void through_scan(const Node& node, Value scan, const ScanCotangents& cotangents) {
    Mask wanted;
    for (const Value operand : node.operands) wanted.push_back(active_[operand]);
    const std::vector<Value> parts = scan_adjoints(builder_, scan, cotangents, wanted);
    for (std::size_t i = 0; i < parts.size(); ++i) add(node.operands[i], parts[i]);
  }

  Builder& builder_;
  const Program& program_;
  const PerValue<Value>& image_;
  PerValue<bool> active_;
  PerValue<Value> cotangent_;
  PerValue<std::vector<SliceCotangent>> slices_;
  std::map<Value, ScanCotangents> scans_;
};

}  // namespace

PerValue<bool> active_values(const Program& program, const Mask& wanted) {
  PerValue<bool> active(program);
  for (const Value value : program.values()) {
    const Node& node = program[value];
    if (node.op == Op::StopGradient || (node.op != Op::Scan && !is_float(node.type.dtype)))
      continue;
    active[value] = node.op == Op::Input
                        ? wanted.at(node.attrs.index)
                        : std::ranges::any_of(node.operands, [&](Value x) { return active[x]; });
  }
  return active;
}

Cotangents pull_back(Builder& builder, const Program& program, const PerValue<Value>& image,
                     std::span<const Value> seeds, const Mask& wanted) {
  return Sweep(builder, program, image, wanted).run(seeds);
}

}  // namespace tiga::autodiff
