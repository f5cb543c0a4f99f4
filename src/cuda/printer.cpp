#include "cuda/printer.h"

#include <algorithm>

#include "cuda/expressions.h"
#include "cuda/target.h"
#include "support/error.h"
#include "support/indented_text.h"

namespace tiga::cuda {
namespace {

using namespace kernel;
/// What stands for each lane of a register: a constant's name, or a literal.
using Names = std::vector<std::string>;

Type scalar_of(Type type) { return {type.dtype, 1, type.pointer}; }

class Printer : IndentedText {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel), names_(kernel.types.size()) {}

  std::string text(std::string_view name, int threads, int resident_threads) && {
    const std::string parameters = join(kernel_.body.parameters, ", ", [&](Reg reg) {
      names_[reg.index()] = {fresh()};
      return cat(type_name(type(reg)), ' ', scalar(reg));
    });
    line("extern \"C\" __global__ void __launch_bounds__(", threads, ", ",
         resident_threads / threads, ") ", name, '(', parameters, ") {");
    print(kernel_.body, {});
    line("}");
    return str();
  }

 private:
  [[nodiscard]] Type type(Reg reg) const { return kernel_.types[reg.index()]; }
  [[nodiscard]] const Names& names(Reg reg) const { return names_[reg.index()]; }
  [[nodiscard]] const std::string& scalar(Reg reg) const { return names(reg).at(0); }
  std::string fresh() { return cat('v', defined_++); }

  std::string define(Type of, const std::string& expression) {
    std::string name = fresh();
    line("const ", type_name(of), ' ', name, " = ", expression, ';');
    return name;
  }

  /// The lanes of one value of a scalar or vector type.
  Names define_lanes(Type of, const std::string& expression) {
    const std::string name = define(of, expression);
    if (of.lanes == 1) return {name};
    Names lanes;
    for (int lane = 0; lane < of.lanes; ++lane) lanes.push_back(cat(name, ".at[", lane, ']'));
    return lanes;
  }

  static std::string joined(DType dtype, std::span<const std::string> lanes) {
    if (lanes.size() == 1) return lanes[0];
    return cat(type_name({dtype, static_cast<int>(lanes.size())}), "{{", join(lanes), "}}");
  }

  void print(const Block& block, std::span<const Reg> results) {
    indent();
    for (const Instruction& in : block.instructions) print(in);
    for (std::size_t i = 0; i < results.size(); ++i) {
      for (int lane = 0; lane < type(results[i]).lanes; ++lane) {
        line(names(results[i])[lane], " = ", names(block.yields[i])[lane], ';');
      }
    }
    outdent();
  }

  void print(const Instruction& in) {
    if (!in.blocks.empty()) return print_structure(in);
    if (!in.results.empty()) {
      names_[in.results[0].index()] = value_of(in, type(in.results[0]));
    } else if (in.opcode == Opcode::Store) {
      print_store(in);
    } else if (in.opcode == Opcode::Intrinsic) {
      line(call_of(in), ';');
    } else {
      invariant(in.opcode == Opcode::Note, "a GPU's kernel does not prefetch");
      line("// ", in.text);
    }
  }

  [[nodiscard]] std::string call_of(const Instruction& in) const {
    return cat(
        in.text, '(',
        join(in.operands, ", ", [&](Reg reg) { return joined(type(reg).dtype, names(reg)); }), ')');
  }

  Names value_of(const Instruction& in, Type result) {
    Names all;
    for (const Reg reg : in.operands) std::ranges::copy(names(reg), std::back_inserter(all));
    Names lanes;
    switch (in.opcode) {
      case Opcode::Constant:
        lanes.assign(result.lanes, literal(in.scalar, result.dtype));
        return lanes;
      case Opcode::Splat: lanes.assign(result.lanes, all[0]); return lanes;
      case Opcode::Pack: return all;
      case Opcode::LaneIds:
        for (int lane = 0; lane < result.lanes; ++lane)
          lanes.push_back(literal(Scalar::integer(lane).to(result.dtype), result.dtype));
        return lanes;
      case Opcode::Shuffle:
        for (const std::int64_t lane : in.numbers) lanes.push_back(all[lane]);
        return lanes;
      case Opcode::Any: return {define(result, join(all, " || "))};
      case Opcode::Offset:
        return {define(result, cat(all[0], " + ", all[1],
                                   in.numbers[0] == 1 ? "" : cat(" * ", in.numbers[0])))};
      case Opcode::Call:
      case Opcode::Intrinsic: return define_lanes(result, call_of(in));
      case Opcode::Load: return print_load(in, result);
      default: return lane_by_lane(in, result);
    }
  }

  Names lane_by_lane(const Instruction& in, Type result) {
    const DType from = type(in.operands.back()).dtype;
    Names lanes;
    for (int lane = 0; lane < result.lanes; ++lane) {
      Names operands;
      for (const Reg reg : in.operands) operands.push_back(names(reg)[lane]);
      std::string expression =
          cat("bit_cast<", type_name(scalar_of(result)), ">(", operands[0], ')');
      if (in.opcode == Opcode::Math) expression = math_expression(in.math, from, operands);
      if (in.opcode == Opcode::Cast) expression = cast_expression(from, result.dtype, operands[0]);
      lanes.push_back(define(scalar_of(result), expression));
    }
    return lanes;
  }

  /// The most of a value that one instruction moves. A bool is a byte.
  static Type piece_of(Type whole) {
    return {
        whole.dtype == DType::Bool ? DType::U8 : whole.dtype,
        static_cast<int>(std::min<std::int64_t>(whole.lanes, kVectorBytes / size_of(whole.dtype)))};
  }

  [[nodiscard]] std::string address_of(const Instruction& in, Type whole, int lane) const {
    return cat(scalar(in.operands[0]), lane == 0 ? "" : cat(" + ", lane * size_of(whole.dtype)));
  }

  Names print_load(const Instruction& in, Type whole) {
    invariant(in.operands.size() == 1, "a GPU's loads have no mask");
    const Type piece = piece_of(whole);
    Names lanes;
    for (int lane = 0; lane < whole.lanes; lane += piece.lanes) {
      const std::string load = cat(in.read_only ? "read<" : "load<", type_name(piece), ">(",
                                   address_of(in, whole, lane), ')');
      for (const std::string& name : define_lanes(piece, load)) {
        lanes.push_back(piece.dtype == whole.dtype ? name : define({DType::Bool}, name + " != 0"));
      }
    }
    return lanes;
  }

  void print_store(const Instruction& in) {
    invariant(in.operands.size() == 2, "a GPU's stores have no mask");
    const Type whole = type(in.operands[1]);
    const Type piece = piece_of(whole);
    for (int lane = 0; lane < whole.lanes; lane += piece.lanes) {
      line("store<", type_name(piece), ">(", address_of(in, whole, lane), ", ",
           joined(piece.dtype, std::span(names(in.operands[1])).subspan(lane, piece.lanes)), ");");
    }
  }

  /// A structure's results are its only variables. Its blocks read them through constants.
  void declare(const Instruction& in) {
    for (std::size_t i = 0; i < in.results.size(); ++i) {
      const Type of = type(in.results[i]);
      for (int lane = 0; lane < of.lanes; ++lane) {
        const std::string start =
            in.opcode == Opcode::If
                ? ""
                : " = " + names(std::span(in.operands).last(in.results.size())[i])[lane];
        line(type_name(scalar_of(of)), ' ', names_[in.results[i].index()].emplace_back(fresh()),
             start, ';');
      }
    }
  }

  void enter(const Block& block, std::span<const Reg> variables) {
    indent();
    const auto parameters = std::span(block.parameters).last(variables.size());
    for (std::size_t i = 0; i < variables.size(); ++i) {
      for (const std::string& lane : names(variables[i])) {
        names_[parameters[i].index()].push_back(define(scalar_of(type(variables[i])), lane));
      }
    }
    outdent();
  }

  void print_structure(const Instruction& in) {
    declare(in);
    const Block& last = in.blocks.back();
    if (in.opcode == Opcode::If) {
      line("if (", scalar(in.operands[0]), ") {");
      print(in.blocks[0], in.results);
      if (!last.instructions.empty() || !last.yields.empty()) line("} else {");
    } else {
      // The schedule has unrolled what should be, within its budget of registers.
      line("#pragma unroll 1");
      open_loop(in);
      enter(last, in.results);
    }
    print(last, in.results);
    line("}");
  }

  void open_loop(const Instruction& in) {
    const Block& first = in.blocks.front();
    if (in.opcode == Opcode::For) {
      const std::string counter = names_[first.parameters[0].index()].emplace_back(fresh());
      return line("for (", type_name(type(in.operands[0])), ' ', counter, " = ",
                  scalar(in.operands[0]), "; ", counter, " < ", scalar(in.operands[1]), "; ",
                  counter, " += ", scalar(in.operands[2]), ") {");
    }
    line("for (;;) {");
    enter(first, in.results);
    print(first, {});
    line("  if (!", scalar(first.yields[0]), ") break;");
  }

  const Kernel& kernel_;
  std::vector<Names> names_;
  int defined_ = 0;
};

}  // namespace

std::string print_cuda(const Kernel& kernel, std::string_view name, int threads,
                       int resident_threads) {
  return Printer(kernel).text(name, threads, resident_threads);
}

}  // namespace tiga::cuda
