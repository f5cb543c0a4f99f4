#include "kernel/builder.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "kernel/dead_code.h"
#include "kernel/scopes.h"
#include "support/error.h"

namespace tiga::kernel {
namespace {

std::vector<Reg> regs_of(const Vals& values) {
  std::vector<Reg> regs;
  for (const Val value : values) {
    invariant(value.present(), "an absent value was used in a kernel");
    regs.push_back(value.reg());
  }
  return regs;
}

bool is_constant(Val value, std::int64_t number) {
  return value.builder().constant_of(value) == Scalar::integer(number).to(value.dtype());
}

/// The result of a function of two integers or bools, where it needs no instruction.
Val integer_identity(Math math, Val a, Val b) {
  using enum Math;
  const bool same = a.reg() == b.reg();
  switch (math) {
    case Sub:
    case Xor:
      if (same) return a.with(0);
      [[fallthrough]];
    case Add:
    case ShiftLeft:
    case ShiftRight: return is_constant(b, 0) ? a : Val();
    case Mul:
    case Div:
      if (is_constant(b, 0)) return b;
      return is_constant(b, 1) ? a : Val();
    case And:
    case Or:
      if (is_constant(b, math == And ? 0 : -1)) return b;
      return same || is_constant(b, math == And ? -1 : 0) ? a : Val();
    case Max:
    case Min: return same ? a : Val();
    default: return {};
  }
}

/// The result of `math`, where it needs no instruction.
Val fold(Math math, const Vals& operands, Type type) {
  Builder& builder = operands[0].builder();
  if (math == Math::Select) {
    if (is_constant(operands[0], 0)) return operands[2];
    const bool first = is_constant(operands[0], 1) || operands[1].reg() == operands[2].reg();
    return first ? operands[1] : Val();
  }
  if (is_float(operands[0].dtype())) return {};
  std::vector<Scalar> scalars;
  for (const Val operand : operands) {
    if (const auto scalar = builder.constant_of(operand)) scalars.push_back(*scalar);
  }
  if (scalars.size() == operands.size()) {
    return builder.constant(ir::evaluate(math, operands[0].dtype(), scalars), type);
  }
  return operands.size() == 2 ? integer_identity(math, operands[0], operands[1]) : Val();
}

std::vector<std::int64_t> first_lanes(std::int64_t count) {
  std::vector<std::int64_t> lanes(count);
  std::iota(lanes.begin(), lanes.end(), 0);
  return lanes;
}

/// The operands of a load or store, with `count` unless it is sure to cover every lane.
std::vector<Reg> with_count(Vals operands, Val count, int lanes) {
  if (count.present() && lanes > 1) {
    const auto known = count.builder().constant_of(count);
    if (!known || known->as_integer() < lanes) {
      operands.push_back(count.builder().cast(count, kIndex.dtype));
    }
  }
  return regs_of(operands);
}

}  // namespace

Type Val::type() const { return builder_->type(reg_); }
Val Val::with(double number) const { return builder_->constant(Scalar::real(number), type()); }
Val Val::with_integer(std::int64_t number) const {
  return builder_->constant(Scalar::integer(number), type());
}

struct Builder::State {
  Scopes scopes;
  /// By register.
  std::unordered_map<std::size_t, Scalar> constants;
};

Builder::Builder(DType index_type) : index_type_(index_type), state_(std::make_unique<State>()) {}
Builder::~Builder() = default;

Kernel Builder::finish() && {
  Kernel kernel = std::move(state_->scopes).finish();
  verify(kernel);
  remove_dead_code(kernel);
  return kernel;
}

Val Builder::pure(Instruction instruction, Type type) {
  return {*this, state_->scopes.intern(std::move(instruction), type)};
}

Vals Builder::fresh_like(const Vals& values) {
  Vals fresh;
  for (const Reg reg : regs_of(values)) {
    fresh.emplace_back(*this, state_->scopes.new_register(type(reg)));
  }
  return fresh;
}

Block Builder::block(const Vals& parameters, FunctionRef<Vals()> body) {
  state_->scopes.open(regs_of(parameters));
  return state_->scopes.close(regs_of(body()));
}

Vals Builder::structure(Opcode opcode, const Vals& operands, std::vector<Block> blocks) {
  Vals yields;
  for (const Reg reg : blocks.back().yields) yields.emplace_back(*this, reg);
  Vals results = fresh_like(yields);
  state_->scopes.append({.opcode = opcode,
                         .operands = regs_of(operands),
                         .results = regs_of(results),
                         .blocks = std::move(blocks)});
  return results;
}

Val Builder::parameter(Type type) {
  const Reg reg = state_->scopes.new_register(type);
  state_->scopes.root().parameters.push_back(reg);
  return {*this, reg};
}

Type Builder::type(Reg reg) const { return state_->scopes.type(reg); }

std::optional<Scalar> Builder::constant_of(Val value) const {
  const auto found = state_->constants.find(value.reg().index());
  return found == state_->constants.end() ? std::nullopt : std::optional(found->second);
}

Val Builder::constant(Scalar scalar, Type type) {
  scalar = scalar.to(type.dtype);
  const Val value = pure({.opcode = Opcode::Constant, .scalar = scalar}, type);
  state_->constants.try_emplace(value.reg().index(), scalar);
  return value;
}

Val Builder::lane_ids(Type type) {
  return type.lanes == 1 ? constant({}, type) : pure({Opcode::LaneIds}, type);
}

Val Builder::math(Math math, Vals operands) {
  int lanes = 1;
  std::vector<DType> dtypes;
  for (const Reg reg : regs_of(operands)) {
    lanes = std::max(lanes, type(reg).lanes);
    dtypes.push_back(type(reg).dtype);
  }
  const Type result{ir::result_type(math, dtypes), lanes,
                    math == Math::Select && operands[1].type().pointer};
  for (Val& operand : operands) operand = splat(operand, lanes);
  if (ir::info(math).commutative) {
    const auto rank = [&](Val x) { return std::pair(constant_of(x).has_value(), x.reg()); };
    if (rank(operands[1]) < rank(operands[0])) std::swap(operands[0], operands[1]);
  }
  if (const Val folded = fold(math, operands, result); folded.present()) return folded;
  return pure({.opcode = Opcode::Math, .operands = regs_of(operands), .math = math}, result);
}

Val Builder::cast(Val value, DType dtype) {
  if (value.dtype() == dtype) return value;
  const Type type{dtype, value.lanes()};
  if (const auto scalar = constant_of(value)) return constant(*scalar, type);
  return pure({Opcode::Cast, {value.reg()}}, type);
}

Val Builder::bitcast(Val value, DType dtype) {
  if (value.dtype() == dtype) return value;
  return pure({Opcode::Bitcast, {value.reg()}}, {dtype, value.lanes()});
}

Val Builder::splat(Val value, int lanes) {
  if (value.lanes() == lanes) return value;
  invariant(value.lanes() == 1, "vectors of different lengths meet in a kernel");
  const Type type{value.dtype(), lanes};
  if (const auto scalar = constant_of(value)) return constant(*scalar, type);
  return pure({Opcode::Splat, {value.reg()}}, type);
}

Val Builder::pack(const Vals& scalars) {
  const std::vector<Reg> regs = regs_of(scalars);
  const int lanes = static_cast<int>(regs.size());
  invariant(lanes > 0, "a vector was packed from nothing");
  if (std::ranges::count(regs, regs[0]) == lanes) return splat(scalars[0], lanes);
  return pure({Opcode::Pack, regs}, {scalars[0].dtype(), lanes});
}

Val Builder::shuffle(const Vals& operands, std::vector<std::int64_t> lanes) {
  const Type from = operands.at(0).type();
  const Type to{from.dtype, static_cast<int>(lanes.size())};
  if (from.lanes == 1) {
    Vals scalars;
    for (const std::int64_t lane : lanes) scalars.push_back(operands.at(lane));
    return pack(scalars);
  }
  if (operands.size() == 2) {
    const auto firsts = std::ranges::count_if(lanes, [&](auto lane) { return lane < from.lanes; });
    if (firsts == to.lanes) return shuffle({operands[0]}, std::move(lanes));
    if (firsts == 0) {
      for (std::int64_t& lane : lanes) lane -= from.lanes;
      return shuffle({operands[1]}, std::move(lanes));
    }
  } else if (const auto scalar = constant_of(operands[0])) {
    return constant(*scalar, to);
  } else if (lanes == first_lanes(from.lanes)) {
    return operands[0];
  }
  return pure(
      {.opcode = Opcode::Shuffle, .operands = regs_of(operands), .numbers = std::move(lanes)}, to);
}

Val Builder::any(Val mask) {
  if (mask.lanes() == 1 || constant_of(mask)) return extract(mask, 0);
  return pure({Opcode::Any, {mask.reg()}}, {DType::Bool});
}

Val Builder::call(std::string function, const Vals& operands) {
  return pure({.opcode = Opcode::Call, .operands = regs_of(operands), .text = std::move(function)},
              operands.at(0).type());
}

Val Builder::intrinsic(std::string name, const Vals& operands, Type result) {
  const Reg reg = state_->scopes.new_register(result);
  state_->scopes.append({.opcode = Opcode::Intrinsic,
                         .operands = regs_of(operands),
                         .results = {reg},
                         .text = std::move(name)});
  return {*this, reg};
}

void Builder::intrinsic(std::string name, const Vals& operands) {
  state_->scopes.append(
      {.opcode = Opcode::Intrinsic, .operands = regs_of(operands), .text = std::move(name)});
}

Val Builder::offset(Val address, Val index, std::int64_t bytes) {
  index = cast(index, kIndex.dtype);
  if (bytes == 0 || constant_of(index)) {
    index = index * bytes;
    bytes = 1;
  }
  if (is_constant(index, 0)) return address;
  return pure({.opcode = Opcode::Offset, .operands = regs_of({address, index}), .numbers = {bytes}},
              kPointer);
}

Val Builder::load(Val address, Type type, Val count) {
  const Reg result = state_->scopes.new_register(type);
  state_->scopes.append({Opcode::Load, with_count({address}, count, type.lanes), {result}});
  return {*this, result};
}

Val Builder::read(Val address, Type type, Val count) {
  return pure({.opcode = Opcode::Load,
               .operands = with_count({address}, count, type.lanes),
               .read_only = true},
              type);
}

void Builder::store(Val address, Val value, Val count) {
  // A shorter vector is stored by a few plain moves, which beat one masked move.
  if (const auto known = count.present() ? constant_of(count) : std::nullopt) {
    value =
        shuffle({value}, first_lanes(std::min<std::int64_t>(known->as_integer(), value.lanes())));
  }
  state_->scopes.append({Opcode::Store, with_count({address, value}, count, value.lanes())});
}

void Builder::prefetch(Val address, CacheLevel level) {
  state_->scopes.append({.opcode = Opcode::Prefetch,
                         .operands = regs_of({address}),
                         .numbers = {static_cast<std::int64_t>(level)}});
}

Vals Builder::loop(Val begin, Val end, std::int64_t step, Vals initial,
                   const std::function<Vals(Val, const Vals&)>& body) {
  invariant(step > 0, "a loop's step must be positive");
  begin = to_index(begin);
  end = to_index(end);
  if (const auto length = constant_of(end - begin); length && length->as_integer() <= step) {
    return length->as_integer() <= 0 ? initial : body(begin, initial);
  }
  const Val counter = fresh_like({begin})[0];
  const Vals carried = fresh_like(initial);
  Vals parameters = carried;
  parameters.insert(parameters.begin(), counter);
  initial.insert(initial.begin(), {begin, end, index(step)});
  std::vector<Block> blocks;
  blocks.push_back(block(parameters, [&] { return body(counter, carried); }));
  return structure(Opcode::For, initial, std::move(blocks));
}

void Builder::loop(Val begin, Val end, std::int64_t step, const std::function<void(Val)>& body) {
  loop(begin, end, step, {}, [&](Val counter, const Vals&) {
    body(counter);
    return Vals{};
  });
}

Vals Builder::repeat(const Vals& initial, const std::function<Val(const Vals&)>& condition,
                     const std::function<Vals(const Vals&)>& body) {
  const Vals tested = fresh_like(initial);
  const Vals carried = fresh_like(initial);
  std::vector<Block> blocks;
  blocks.push_back(block(tested, [&] { return Vals{condition(tested)}; }));
  blocks.push_back(block(carried, [&] { return body(carried); }));
  return structure(Opcode::While, initial, std::move(blocks));
}

Vals Builder::branch(Val condition, const std::function<Vals()>& if_true,
                     const std::function<Vals()>& if_false) {
  if (constant_of(condition)) return is_constant(condition, 0) ? if_false() : if_true();
  std::vector<Block> blocks;
  blocks.push_back(block({}, if_true));
  blocks.push_back(block({}, if_false));
  return structure(Opcode::If, {condition}, std::move(blocks));
}

void Builder::when(Val condition, const std::function<void()>& body) {
  const auto run = [&] {
    body();
    return Vals{};
  };
  branch(condition, run, [] { return Vals{}; });
}

void Builder::note(std::string text) {
  state_->scopes.append({.opcode = Opcode::Note, .text = std::move(text)});
}

}  // namespace tiga::kernel
