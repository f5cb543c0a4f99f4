#include "rewrite/sink_scales.h"

#include "rewrite/analysis.h"

namespace tiga::rewrite {
namespace {

using namespace ir;

/// A factor is gathered by itself if it has at most this share of the elements that it scales.
constexpr std::int64_t kNarrower = 4;

/// A product of `wide` and a broadcast of `scale`.
struct Scaled {
  Value wide, scale;
};

std::optional<Scaled> as_scaled(const Program& program, Value value) {
  const Node& node = program[value];
  for (std::size_t i = 0; node.is(Math::Mul) && i < 2; ++i) {
    const Value scale = peel(program, node.operands[i], Op::Broadcast);
    if (program.type(scale).size() * kNarrower <= node.type.size())
      return Scaled{node.operands[1 - i], scale};
  }
  return std::nullopt;
}

/// The input and the factor, if `value` is an input times a uniform value.
std::optional<Scaled> as_uniformly_scaled(const Program& program, Value value) {
  const Node& node = program[value];
  for (std::size_t i = 0; node.is(Math::Mul) && i < 2; ++i) {
    const Scaled made{node.operands[1 - i], node.operands[i]};
    if (program[made.wide].op == Op::Input && program.type(made.wide).domain != kUniform &&
        program.type(made.scale).domain == kUniform)
      return made;
  }
  return std::nullopt;
}

}  // namespace

Program sink_scales(const Program& program, Context& /*context*/) {
  const PerValue<int> uses = count_uses(program);
  PerValue<std::optional<Scaled>> sunk(program);  // the two gathers, in the new program
  return transform(program, [&](Builder& b, Value value, const Image& image) {
    const Node& node = program[value];
    if (node.op == Op::Gather) {
      const Form form = program.sets().relation(node.attrs.map).form;
      // With all pairs, an array on the nodes is nothing beside one more product on the edges.
      if (form == Form::Ranges) return Value();
      // On a stencil it costs as much as the traversal.
      const std::optional<Scaled> by_uniform = as_uniformly_scaled(program, node.operands[0]);
      if (form == Form::Stencil && by_uniform) {
        return b.math(Math::Mul, {b.gather(image[by_uniform->wide], node.attrs.map),
                                  image[by_uniform->scale]});
      }
      const std::optional<Scaled> made = as_scaled(program, node.operands[0]);
      if (!made || uses[node.operands[0]] > 1 || program[made->wide].op != Op::Input)
        return Value();
      const Scaled apart{b.gather(image[made->wide], node.attrs.map),
                         b.gather(image[made->scale], node.attrs.map)};
      sunk[value] = apart;
      return b.math(Math::Mul, {apart.wide, apart.scale});
    }
    const std::optional<Scaled> weighted = as_scaled(program, value);
    if (!weighted) return Value();
    const std::optional<Scaled>& apart = sunk[weighted->wide];
    if (!apart) return Value();
    return b.math(Math::Mul,
                  {apart->wide, b.math(Math::Mul, {apart->scale, image[weighted->scale]})});
  });
}

}  // namespace tiga::rewrite
