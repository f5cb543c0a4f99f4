// Building and interpreting programs.
#include <nanobind/operators.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"
#include "ir/builder.h"
#include "ir/compose.h"
#include "ir/fold.h"
#include "ir/interpreter.h"
#include "ir/reducers.h"
#include "support/error.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace tiga::python {
namespace {

using namespace ir;

using Number = std::variant<std::int64_t, double>;
using Numbers = std::vector<Number>;

Scalar to_scalar(Number number) {
  return number.index() == 0 ? Scalar::integer(std::get<0>(number))
                             : Scalar::real(std::get<1>(number));
}

template <typename IdType>
void bind_id(nb::module_& module, const char* name) {
  nb::class_<IdType>(module, name)
      .def_prop_ro("index", &IdType::index)
      .def("__hash__", &IdType::index)
      .def("__eq__", [](IdType id, nb::handle other) {
        return nb::isinstance<IdType>(other) && id == nb::cast<IdType>(other);
      });
}

void bind_enums(nb::module_& module) {
  nb::enum_<Math> math(module, "Math");
  for (const MathInfo& about : all_math()) {
    std::string name(about.name);
    for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
    math.value(name.c_str(), about.math);
  }
  nb::enum_<Combine>(module, "Combine")
      .value("SUM", Combine::Sum)
      .value("PROD", Combine::Prod)
      .value("MAX", Combine::Max)
      .value("MIN", Combine::Min)
      .value("ARGMAX", Combine::ArgMax)
      .value("ARGMIN", Combine::ArgMin);
  nb::enum_<Fault>(module, "Fault").value("DIVISION_BY_ZERO", Fault::DivisionByZero);
}

void bind_sets(nb::module_& module) {
  bind_id<Domain>(module, "Domain");
  module.attr("UNIFORM") = kUniform;
  const nb::class_<Map> opaque(module, "Map");
  nb::class_<Sets>(module, "Sets")
      .def(nb::init<>())
      .def("add_domain", &Sets::add_domain, "name"_a)
      .def(
          "add_relation",
          [](Sets& sets, Domain edges, Domain src, Domain dst, DType index_type,
             std::optional<int> axes) {
            Form form = Form::Stored;
            if (axes) form = *axes > 0 ? Form::Stencil : Form::Ranges;
            const RelationId id = sets.add_relation({edges, src, dst, index_type, {}, {}, form});
            return std::tuple{Map{id, End::Src}, Map{id, End::Dst}};
          },
          "edges"_a, "src"_a, "dst"_a, "index_type"_a, "axes"_a.none() = nb::none(),
          "Declares a graph, and returns its maps to the sources and to the destinations. "
          "`axes` are those of an implicit graph.");
}

void bind_builder(nb::module_& module) {
  bind_id<Value>(module, "Value");
  nb::class_<Builder>(module, "Builder")
      .def(nb::init<Sets>())
      .def("domain", [](const Builder& b, Value x) { return b.program().type(x).domain; })
      .def("dtype", [](const Builder& b, Value x) { return b.program().type(x).dtype; })
      .def("shape", [](const Builder& b, Value x) { return b.program().type(x).shape; })
      .def("finish", [](const Builder& b, const std::vector<Value>& out) { return b.finish(out); })
      .def(
          "finish_pruned",
          [](const Builder& b, const std::vector<Value>& out) {
            std::vector<std::size_t> used;
            Program program = b.finish(out, used);
            return std::tuple{std::move(program), std::move(used)};
          },
          "The program without its unused inputs, and the old numbers of those that remain.")
      .def("add_input", [](Builder& b, Domain domain, DType dtype,
                           Shape shape) { return b.add_input({domain, dtype, std::move(shape)}); })
      .def("constant", [](Builder& b, Number number,
                          DType dtype) { return b.constant(to_scalar(number), dtype); })
      .def("iota", &Builder::iota)
      .def("item_id", &Builder::item_id)
      .def("degree", &Builder::degree)
      .def("offset",
           [](Builder& b, Domain edges, std::int64_t axes) {
             return b.apply(Op::Offset, {},
                            {.domain = edges, .dtype = DType::I64, .shape = {axes}});
           })
      .def("math", &Builder::math)
      .def("cast", &Builder::cast)
      .def("stop_gradient", &Builder::stop_gradient)
      .def("check",
           [](Builder& b, Value x, Value holds, Fault fault) { return b.check(x, holds, fault); })
      .def("broadcast", &Builder::broadcast)
      .def("reshape", &Builder::reshape)
      .def("transpose", &Builder::transpose)
      .def("slice", &Builder::slice)
      .def("concat", &Builder::concat)
      .def("fold", &Builder::fold)
      .def("spread", &Builder::spread)
      .def("total", &Builder::total)
      .def("gather", &Builder::gather)
      .def("reduce", &Builder::reduce)
      .def("contract", &contract_all)
      .def("checked_index", &checked_index)
      .def("look_up", &look_up)
      .def("random_uniform", &random_uniform)
      .def("reduce_logsumexp", &reduce_logsumexp)
      .def("reduce_variance", &reduce_variance)
      .def("reduce_deviation", &reduce_deviation)
      .def("reduce_softmax", &reduce_softmax)
      .def("edge_softmax", &edge_softmax)
      .def("edge_log_softmax", &edge_log_softmax)
      .def("log_add_exp", &log_add_exp)
      .def("safe_sqrt", &safe_sqrt)
      .def("reduce_fold", &reduce_fold)
      .def("reduce_mean", &reduce_mean)
      .def("reduce_or", &reduce_or);
}

std::vector<Numbers> interpret_numbers(
    const Program& program, std::vector<std::int64_t> sizes,
    const std::vector<std::tuple<std::vector<std::int64_t>, std::vector<std::int64_t>>>& graphs,
    const std::vector<Numbers>& inputs) {
  World world{.sizes = std::move(sizes)};
  for (const auto& [src, dst] : graphs) world.graphs.push_back({src, dst});
  std::vector<Array> arrays;
  for (const Numbers& input : inputs) {
    std::ranges::transform(input, std::back_inserter(arrays.emplace_back()), to_scalar);
  }
  std::vector<Numbers> outputs;
  for (const Array& array : interpret(program, world, arrays)) {
    std::ranges::transform(array, std::back_inserter(outputs.emplace_back()), [](Scalar x) {
      return x.is_real() ? Number(x.as_real()) : Number(x.as_integer());
    });
  }
  return outputs;
}

/// What each output has a row for ("src", "dst", "edge", or "" if uniform), its dtype and shape.
std::vector<std::tuple<std::string, DType, Shape>> output_types(const Program& program) {
  const Relation& graph = program.sets().relations.at(0);
  std::vector<std::tuple<std::string, DType, Shape>> types;
  for (const Value output : program.outputs()) {
    const Type& type = program.type(output);
    std::string role;
    if (type.domain == graph.edges) role = "edge";
    if (type.domain == graph.src) role = "src";
    if (type.domain == graph.dst) role = "dst";
    invariant(!role.empty() || type.domain == kUniform, "an output beside the first graph");
    types.emplace_back(role, type.dtype, type.shape);
  }
  return types;
}

}  // namespace

void bind_program(nb::module_& module) {
  bind_enums(module);
  bind_sets(module);
  nb::class_<Program>(module, "Program")
      .def("__hash__", [](const Program& program) { return hash_of(program) >> 2; })
      .def("__eq__",
           [](const Program& program, nb::handle other) {
             return nb::isinstance<Program>(other) && program == nb::cast<const Program&>(other);
           })
      .def("__str__", [](const Program& program) { return to_string(program); })
      .def(
          "input_is_on_edges",
          [](const Program& program, std::size_t input) {
            return static_cast<bool>(program.sets().relation_of(program.inputs().at(input).domain));
          })
      .def_prop_ro("output_types", output_types)
      .def("interpret", interpret_numbers, "sizes"_a, "graphs"_a, "inputs"_a,
           "The float64 interpreter, for tests: sizes by domain, (src, dst) by graph, flat lists.");
  bind_builder(module);
}

}  // namespace tiga::python
