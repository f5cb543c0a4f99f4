// The spelling of LLVM IR: types, constants, instructions and labels, in LLVM 15's syntax.
#pragma once

#include <iosfwd>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "kernel/kernel.h"
#include "support/text.h"

namespace tiga::cpu {

/// A register or constant. It streams with its type, as most operands are written.
struct LlvmValue {
  kernel::Type type;
  std::string name;
  /// Set if every lane is known to hold this.
  std::optional<ir::Scalar> constant;
};

std::ostream& operator<<(std::ostream& out, const LlvmValue& value);

/// A Bool is an i1, and a half float an i16.
std::string llvm_type(kernel::Type type);
/// The part of an intrinsic's name that stands for a type, such as "v8f32".
std::string llvm_suffix(kernel::Type type);
LlvmValue llvm_constant(ir::Scalar scalar, kernel::Type type);
LlvmValue llvm_integer(std::int64_t number, kernel::Type type);
LlvmValue llvm_vector(std::span<const std::int64_t> numbers, DType dtype);

/// The body of one function, and the declarations that it needs.
class LlvmWriter {
 public:
  /// A register that no instruction defines yet.
  LlvmValue fresh(kernel::Type type) { return {type, "%v" + std::to_string(names_++)}; }
  std::string fresh_label(std::string_view stem) { return cat(stem, names_++); }

  template <typename... Parts>
  void statement(const Parts&... parts) {
    lines_.push_back(cat("  ", parts..., '\n'));
  }

  /// An instruction whose result has `type`.
  template <typename... Parts>
  LlvmValue value(kernel::Type type, const Parts&... parts) {
    LlvmValue result = fresh(type);
    statement(result.name, " = ", parts...);
    return result;
  }

  LlvmValue binary(std::string_view opcode, const LlvmValue& a, const LlvmValue& b);
  /// `predicate` is the whole opcode, such as "icmp slt".
  LlvmValue compare(std::string_view predicate, const LlvmValue& a, const LlvmValue& b);
  LlvmValue select(const LlvmValue& condition, const LlvmValue& a, const LlvmValue& b);
  LlvmValue convert(std::string_view opcode, const LlvmValue& from, DType dtype);
  LlvmValue splat(const LlvmValue& scalar, int lanes);
  /// Declares the function too. Without a `result` type it returns nothing.
  LlvmValue call(std::optional<kernel::Type> result, std::string_view function,
                 const std::vector<LlvmValue>& arguments);

  void start_block(const std::string& label);
  [[nodiscard]] const std::string& current_block() const { return block_; }
  void jump(std::string_view label) { statement("br label %", label); }
  void branch(const LlvmValue& condition, std::string_view if_true, std::string_view if_false,
              std::string_view metadata = "");

  /// Defines `result` as a phi. More edges can be added later, through the handle returned.
  std::size_t phi(const LlvmValue& result, const LlvmValue& incoming, std::string_view from);
  void add_edge(std::size_t phi, const LlvmValue& incoming, std::string_view from);

  [[nodiscard]] std::string body() const { return join(lines_, ""); }
  [[nodiscard]] std::string declarations() const { return join(declarations_, ""); }

 private:
  std::vector<std::string> lines_;
  std::set<std::string> declarations_;
  std::string block_;
  int names_ = 0;
};

}  // namespace tiga::cpu
