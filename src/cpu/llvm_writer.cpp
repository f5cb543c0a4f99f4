#include "cpu/llvm_writer.h"

#include <cmath>
#include <iomanip>

namespace tiga::cpu {
namespace {

using kernel::Type;

std::int64_t bits_of(DType dtype) { return dtype == DType::Bool ? 1 : 8 * size_of(dtype); }

bool is_llvm_float(DType dtype) { return is_float(dtype) && !is_half(dtype); }

/// The encoding of a value that the half type holds exactly.
std::int16_t half_bits(double value, DType dtype) {
  const auto bits_as_float = [](double x) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(x));
  };
  const std::uint32_t upper = bits_as_float(value) >> 16;
  if (dtype == DType::BF16) return static_cast<std::int16_t>(upper);
  const std::uint32_t size = std::abs(value) < 0x1p-14
                                 ? static_cast<std::uint32_t>(std::abs(value) * 0x1p24)
                                 : bits_as_float(value * 0x1p-112) >> 13;
  return static_cast<std::int16_t>((upper & 0x8000) | (size & 0x7fff));
}

std::string element_type(DType dtype) {
  if (is_llvm_float(dtype)) return dtype == DType::F32 ? "float" : "double";
  return cat('i', bits_of(dtype));
}

std::string literal(ir::Scalar scalar, DType dtype) {
  scalar = scalar.to(dtype == DType::U8 ? DType::I8 : dtype);
  if (dtype == DType::Bool) return scalar.as_integer() != 0 ? "true" : "false";
  if (is_half(dtype)) return std::to_string(half_bits(scalar.as_real(), dtype));
  if (!is_float(dtype)) return std::to_string(scalar.as_integer());
  // Floats of both sizes are exact only when written as the bits of a double.
  return cat("0x", std::hex, std::uppercase, std::setw(16), std::setfill('0'), scalar.bits());
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const LlvmValue& value) {
  return out << llvm_type(value.type) << ' ' << value.name;
}

std::string llvm_type(Type type) {
  if (type.pointer) return "ptr";
  if (type.lanes == 1) return element_type(type.dtype);
  return cat('<', type.lanes, " x ", element_type(type.dtype), '>');
}

std::string llvm_suffix(Type type) {
  return cat(type.lanes == 1 ? "" : cat('v', type.lanes), is_llvm_float(type.dtype) ? 'f' : 'i',
             bits_of(type.dtype));
}

LlvmValue llvm_constant(ir::Scalar scalar, Type type) {
  scalar = scalar.to(type.dtype);
  const std::string lane = literal(scalar, type.dtype);
  if (type.pointer) return {type, cat("inttoptr (i64 ", lane, " to ptr)"), scalar};
  if (type.lanes == 1) return {type, lane, scalar};
  if (scalar.bits() == 0) return {type, "zeroinitializer", scalar};
  const std::vector lanes(type.lanes, element_type(type.dtype) + ' ' + lane);
  return {type, cat('<', join(lanes), '>'), scalar};
}

LlvmValue llvm_integer(std::int64_t number, Type type) {
  return llvm_constant(ir::Scalar::integer(number), type);
}

LlvmValue llvm_vector(std::span<const std::int64_t> numbers, DType dtype) {
  if (numbers.size() == 1) return llvm_integer(numbers[0], {dtype});
  const auto lane = [&](std::int64_t number) { return llvm_integer(number, {dtype}); };
  return {{dtype, static_cast<int>(numbers.size())}, cat('<', join(numbers, ", ", lane), '>')};
}

LlvmValue LlvmWriter::binary(std::string_view opcode, const LlvmValue& a, const LlvmValue& b) {
  return value(a.type, opcode, ' ', a, ", ", b.name);
}

LlvmValue LlvmWriter::compare(std::string_view predicate, const LlvmValue& a, const LlvmValue& b) {
  return value({DType::Bool, a.type.lanes}, predicate, ' ', a, ", ", b.name);
}

LlvmValue LlvmWriter::select(const LlvmValue& condition, const LlvmValue& a, const LlvmValue& b) {
  return value(a.type, "select ", condition, ", ", a, ", ", b);
}

LlvmValue LlvmWriter::convert(std::string_view opcode, const LlvmValue& from, DType dtype) {
  const Type to{dtype, from.type.lanes};
  if (element_type(dtype) == element_type(from.type.dtype)) return {to, from.name};
  return value(to, opcode, ' ', from, " to ", llvm_type(to));
}

LlvmValue LlvmWriter::splat(const LlvmValue& scalar, int lanes) {
  const Type type{scalar.type.dtype, lanes};
  const LlvmValue poison{type, "poison"};
  const LlvmValue first = value(type, "insertelement ", poison, ", ", scalar, ", i64 0");
  return value(type, "shufflevector ", first, ", ", poison, ", ",
               llvm_integer(0, {DType::I32, lanes}));
}

LlvmValue LlvmWriter::call(std::optional<Type> result, std::string_view function,
                           const std::vector<LlvmValue>& arguments) {
  const std::string callee = cat(result ? llvm_type(*result) : "void", " @", function);
  const auto type_of = [](const LlvmValue& argument) { return llvm_type(argument.type); };
  declarations_.insert(cat("declare ", callee, '(', join(arguments, ", ", type_of), ")\n"));
  if (result) return value(*result, "call ", callee, '(', join(arguments), ')');
  statement("call ", callee, '(', join(arguments), ')');
  return {};
}

void LlvmWriter::start_block(const std::string& label) {
  block_ = label;
  lines_.push_back(label + ":\n");
}

void LlvmWriter::branch(const LlvmValue& condition, std::string_view if_true,
                        std::string_view if_false, std::string_view metadata) {
  statement("br ", condition, ", label %", if_true, ", label %", if_false, metadata);
}

std::size_t LlvmWriter::phi(const LlvmValue& result, const LlvmValue& incoming,
                            std::string_view from) {
  statement(result.name, " = phi ", llvm_type(result.type), " [", incoming.name, ", %", from, ']');
  return lines_.size() - 1;
}

void LlvmWriter::add_edge(std::size_t phi, const LlvmValue& incoming, std::string_view from) {
  std::string& line = lines_.at(phi);
  line.insert(line.size() - 1, cat(", [", incoming.name, ", %", from, ']'));
}

}  // namespace tiga::cpu
