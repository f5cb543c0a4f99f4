#include "cpu/llvm_printer.h"

#include "cpu/llvm_half.h"
#include "cpu/llvm_math.h"
#include "cpu/llvm_memory.h"
#include "cpu/llvm_writer.h"
#include "support/error.h"

namespace tiga::cpu {
namespace {

using kernel::Block;
using kernel::Instruction;
using kernel::Opcode;
using kernel::Reg;
using kernel::Type;
using Values = std::vector<LlvmValue>;

/// The schedule has shaped every loop already: LLVM is to neither unroll nor vectorise one.
constexpr std::string_view kLoopHints =
    "!0 = !{!\"llvm.loop.unroll.disable\"}\n"
    "!1 = !{!\"llvm.loop.isvectorized\", i32 1}\n";
constexpr int kFirstLoopId = 2;

class Printer {
 public:
  Printer(const kernel::Kernel& kernel, const Target& target)
      : kernel_(kernel), target_(target), values_(kernel.types.size()) {}

  std::string module() && {
    const Values parameters = define(kernel_.body.parameters);
    out_.start_block("entry");
    print(kernel_.body);
    out_.statement("ret void");
    // Without "no-builtins", a loop that fills or copies could become a call to the C library.
    const int bits = 8 * target_.vector_bytes;
    const std::string attributes = cat(R"(nounwind "no-builtins" "prefer-vector-width"=")", bits,
                                       R"(" "min-legal-vector-width"=")", bits, '"');
    return cat("define void @", kKernelSymbol, '(', join(parameters), ") #0 {\n", out_.body(),
               "}\n\n", out_.declarations(), "\nattributes #0 = { ", attributes, " }\n\n",
               kLoopHints, join(loops_, ""));
  }

 private:
  [[nodiscard]] Values values_of(std::span<const Reg> regs) const {
    Values values;
    for (const Reg reg : regs) values.push_back(values_[reg.index()]);
    return values;
  }

  Values define(std::span<const Reg> regs) {
    for (const Reg reg : regs) values_[reg.index()] = out_.fresh(kernel_.types[reg.index()]);
    return values_of(regs);
  }

  void bind(std::span<const Reg> regs, const Values& values) {
    for (std::size_t i = 0; i < regs.size(); ++i) values_[regs[i].index()] = values[i];
  }

  /// Returns what the block yields.
  Values print(const Block& block) {
    for (const Instruction& in : block.instructions) print(in);
    return values_of(block.yields);
  }

  void print(const Instruction& in) {
    const Values operands = values_of(in.operands);
    switch (in.opcode) {
      case Opcode::Store: write_store(out_, operands); break;
      case Opcode::Prefetch: print_prefetch(operands[0], in.numbers[0]); break;
      case Opcode::For: print_for(in, operands); break;
      case Opcode::While: print_while(in, operands); break;
      case Opcode::If: print_if(in, operands[0]); break;
      case Opcode::Note: break;
      default: {
        const std::size_t result = in.results[0].index();
        values_[result] = compute(in, operands, kernel_.types[result]);
      }
    }
  }

  LlvmValue compute(const Instruction& in, const Values& x, Type type) {
    switch (in.opcode) {
      case Opcode::Constant: return llvm_constant(in.scalar, type);
      case Opcode::LaneIds: return write_lane_ids(type);
      case Opcode::Math: return write_math(out_, target_, in.math, x);
      case Opcode::Cast:
        return is_half(x[0].type.dtype) || is_half(type.dtype)
                   ? write_half_cast(out_, target_, x[0], type.dtype)
                   : write_cast(out_, x[0], type.dtype);
      case Opcode::Bitcast: return out_.convert("bitcast", x[0], type.dtype);
      case Opcode::Splat: return out_.splat(x[0], type.lanes);
      case Opcode::Pack: return pack(x, type);
      case Opcode::Shuffle: return shuffle(x, in.numbers, type);
      case Opcode::Any:
        if (x[0].type.lanes == 1) return x[0];
        return out_.call(type, "llvm.vector.reduce.or." + llvm_suffix(x[0].type), x);
      case Opcode::Call: return out_.call(type, in.text, x);
      case Opcode::Intrinsic:
        invariant(in.text == kScale, "an intrinsic of another target");
        return write_scale(out_, x);
      case Opcode::Offset: return offset(x[0], x[1], in.numbers[0]);
      case Opcode::Load: return write_load(out_, x, type, in.read_only);
      default: bug("the instruction computes no value");
    }
  }

  LlvmValue pack(const Values& scalars, Type type) {
    LlvmValue vector{type, "poison"};
    for (int lane = 0; lane < type.lanes; ++lane) {
      vector = out_.value(type, "insertelement ", vector, ", ", scalars[lane], ", i64 ", lane);
    }
    return vector;
  }

  LlvmValue shuffle(const Values& x, std::span<const std::int64_t> lanes, Type type) {
    const Type from = x[0].type;
    if (type.lanes == 1) {
      return out_.value(type, "extractelement ", x[lanes[0] / from.lanes], ", i64 ",
                        lanes[0] % from.lanes);
    }
    const LlvmValue second = x.size() == 2 ? x[1] : LlvmValue{from, "poison"};
    return out_.value(type, "shufflevector ", x[0], ", ", second, ", ",
                      llvm_vector(lanes, DType::I32));
  }

  /// Not `inbounds`: a prefetch may look beyond its array.
  LlvmValue offset(const LlvmValue& address, const LlvmValue& index, std::int64_t bytes) {
    const LlvmValue distance =
        bytes == 1 ? index : out_.binary("mul", index, llvm_integer(bytes, index.type));
    return out_.value(address.type, "getelementptr i8, ", address, ", ", distance);
  }

  void print_prefetch(const LlvmValue& address, std::int64_t level) {
    const auto flag = [](std::int64_t number) { return llvm_integer(number, {DType::I32}); };
    // For reading, as data. The locality is 3 for the first level, and 2 for the second.
    out_.call(std::nullopt, "llvm.prefetch.p0", {address, flag(0), flag(4 - level), flag(1)});
  }

  /// Defines `regs` as phis, with a first edge each.
  std::vector<std::size_t> start_phis(std::span<const Reg> regs, const Values& incoming,
                                      std::string_view from) {
    std::vector<std::size_t> phis;
    for (const LlvmValue& result : define(regs)) {
      phis.push_back(out_.phi(result, incoming[phis.size()], from));
    }
    return phis;
  }

  void add_edges(const std::vector<std::size_t>& phis, const Values& incoming,
                 std::string_view from) {
    for (std::size_t i = 0; i < phis.size(); ++i) out_.add_edge(phis[i], incoming[i], from);
  }

  /// What to attach to the branch that closes a loop.
  std::string loop_metadata() {
    const std::size_t id = kFirstLoopId + loops_.size();
    loops_.push_back(cat('!', id, " = distinct !{!", id, ", !0, !1}\n"));
    return cat(", !llvm.loop !", id);
  }

  /// Tested once before it and then at its end, the form that LLVM's loop passes want.
  void print_for(const Instruction& in, const Values& operands) {
    const LlvmValue& begin = operands[0];
    const LlvmValue& end = operands[1];
    const Values initial(operands.begin() + 3, operands.end());
    const std::span parameters(in.blocks[0].parameters);
    const std::string before = out_.current_block();
    const std::string body = out_.fresh_label("for");
    const std::string after = out_.fresh_label("done");
    out_.branch(out_.compare("icmp slt", begin, end), body, after);

    out_.start_block(body);
    const auto counter = start_phis(parameters.first(1), {begin}, before);
    const auto carried = start_phis(parameters.subspan(1), initial, before);
    const Values yields = print(in.blocks[0]);
    const LlvmValue next = out_.binary("add nsw", values_[parameters[0].index()], operands[2]);
    const std::string latch = out_.current_block();
    add_edges(counter, {next}, latch);
    add_edges(carried, yields, latch);
    out_.branch(out_.compare("icmp slt", next, end), body, after, loop_metadata());

    out_.start_block(after);
    add_edges(start_phis(in.results, initial, before), yields, latch);
  }

  void print_while(const Instruction& in, const Values& initial) {
    const std::string before = out_.current_block();
    const std::string test = out_.fresh_label("while");
    const std::string body = out_.fresh_label("do");
    const std::string after = out_.fresh_label("done");
    out_.jump(test);

    out_.start_block(test);
    const auto carried = start_phis(in.results, initial, before);
    for (const Block& block : in.blocks) bind(block.parameters, values_of(in.results));
    out_.branch(print(in.blocks[0])[0], body, after);

    out_.start_block(body);
    const Values yields = print(in.blocks[1]);
    add_edges(carried, yields, out_.current_block());
    out_.statement("br label %", test, loop_metadata());
    out_.start_block(after);
  }

  void print_if(const Instruction& in, const LlvmValue& condition) {
    const std::string if_true = out_.fresh_label("then");
    const std::string if_false = out_.fresh_label("else");
    const std::string after = out_.fresh_label("joined");
    out_.branch(condition, if_true, if_false);
    const auto arm = [&](const std::string& label, const Block& block) {
      out_.start_block(label);
      const Values yields = print(block);
      out_.jump(after);
      return std::pair(yields, out_.current_block());
    };
    const auto [true_yields, true_end] = arm(if_true, in.blocks[0]);
    const auto [false_yields, false_end] = arm(if_false, in.blocks[1]);
    out_.start_block(after);
    add_edges(start_phis(in.results, true_yields, true_end), false_yields, false_end);
  }

  const kernel::Kernel& kernel_;
  Target target_;
  LlvmWriter out_;
  /// By register.
  Values values_;
  /// The metadata node of each loop.
  std::vector<std::string> loops_;
};

}  // namespace

std::string print_llvm(const kernel::Kernel& kernel, const Target& target) {
  return Printer(kernel, target).module();
}

}  // namespace tiga::cpu
