#include "api/signature.h"

#include <algorithm>

#include "api/array.h"
#include "ir/mistakes.h"
#include "runtime/executable.h"
#include "support/error.h"

namespace tiga::api {
namespace {

using Named = v1::Inputs::Named;
using Sizes = std::span<const std::int64_t>;

bool has_shape(const v1::Array& array, const ir::Type& type, Sizes sizes) {
  std::span<const std::int64_t> shape = array.shape();
  if (type.domain != ir::kUniform) {
    if (shape.empty() || shape[0] != sizes[type.domain.index()]) return false;
    shape = shape.subspan(1);
  }
  return std::ranges::equal(shape, type.shape);
}

std::string describe_type(const ir::Type& type, Sizes sizes) {
  ir::Shape shape = type.shape;
  if (type.domain != ir::kUniform) shape.insert(shape.begin(), sizes[type.domain.index()]);
  return cat(full_name(type.dtype), " of shape ", ir::describe_shape(shape));
}

[[noreturn]] void refuse_array(std::string_view title, const v1::Array& array, const ir::Type& type,
                               Sizes sizes, std::string_view remedy) {
  fail(array.dtype() != type.dtype ? ErrorKind::Type : ErrorKind::Value, title, " is ",
       full_name(array.dtype()), " of shape ", ir::describe_shape(array.shape()),
       ", but the kernel needs ", describe_type(type, sizes), "; ", remedy);
}

/// A cotangent or a result.
void require_fit(std::string_view list, std::size_t index, const v1::Array& array,
                 const ir::Type& type, Sizes sizes) {
  std::int64_t elements = 0;
  const bool is_flat =
      array.shape().size() == 1 &&
      !__builtin_mul_overflow(sizes[type.domain.index()], type.size(), &elements) &&
      array.size() == elements;
  if (array.dtype() == type.dtype && (is_flat || has_shape(array, type, sizes))) return;
  refuse_array(cat(list, "[", index, "]"), array, type, sizes,
               "pass that, or as many elements in one axis");
}

void require_length(std::string_view list, std::size_t given, std::size_t wanted) {
  if (given == wanted) return;
  fail(ErrorKind::Value, list, " has ", given, " arrays, but the kernel has ", wanted,
       "; pass one for each");
}

[[noreturn]] void refuse_names(const Group& group, std::span<const Named> given,
                               std::span<const std::string> names) {
  const auto listed = [](const auto& items, auto name_of) {
    const auto quoted = [&](const auto& item) { return cat("'", std::invoke(name_of, item), "'"); };
    return items.empty() ? "none" : join(items, ", ", quoted);
  };
  fail(ErrorKind::Value, group.label, "= has ", listed(given, &Named::name),
       ", but the kernel was compiled with ", listed(names, std::identity()),
       "; pass the same names");
}

/// Calls `use(array, title)` for each array that a call reads. `title()` makes its name.
void for_each_read(const Arrays& arrays, const auto& use) {
  for (const Group& group : kGroups) {
    for (const Named& input : arrays.inputs.*group.member)
      use(input.array, [&] { return cat(group.label, "['", input.name, "']"); });
  }
  for (std::size_t i = 0; i < arrays.cotangents.size(); ++i)
    use(arrays.cotangents[i], [&] { return cat("cotangents[", i, "]"); });
}

/// A kernel writes some rows of a result while it still has others to read.
void require_apart(const Arrays& arrays, std::size_t index) {
  const auto bounds = [](const v1::Array& array) {
    const auto first = std::bit_cast<std::intptr_t>(array.data());
    return std::pair(first, first + (array.size() * size_of(array.dtype())));
  };
  const auto result = bounds(arrays.results[index]);
  const auto check = [&](const v1::Array& other, const auto& title) {
    const auto [first, end] = bounds(other);
    if (std::max(first, result.first) >= std::min(end, result.second)) return;
    fail(ErrorKind::Value, "results[", index, "] shares memory with ", title(),
         "; give it an array of its own, and swap the two after the call");
  };
  for_each_read(arrays, check);
  for (std::size_t i = 0; i < index; ++i)
    check(arrays.results[i], [&] { return cat("results[", i, "]"); });
}

}  // namespace

std::vector<std::string> Signature::titles(const ir::Program& program) const {
  std::vector<std::string> all;
  for (std::size_t i = 0; i < kGroups.size(); ++i) {
    for (const std::string& name : names[i]) all.push_back(cat(kGroups[i].label, ".", name));
  }
  for (int i = 0; all.size() < program.inputs().size(); ++i) all.push_back(cat("cotangents.", i));
  return all;
}

ir::Sets sets_for(const GraphKind& kind, const v1::Inputs& inputs) {
  const bool is_shared = !inputs.ndata.empty();
  if (is_shared && !(inputs.src.empty() && inputs.dst.empty()))
    ir::refuse_ndata_beside(inputs.src.empty() ? "dst" : "src");
  ir::Sets sets;
  const ir::Domain src = sets.add_domain(is_shared ? "node" : "src");
  const ir::Domain dst = is_shared ? src : sets.add_domain("dst");
  sets.add_relation({sets.add_domain("edge"), src, dst, kind.index_type, {}, {}, kind.form});
  return sets;
}

std::vector<std::int64_t> sizes_on(const v1::Graph& graph, const GraphKind& kind,
                                   const ir::Sets& sets) {
  if (graph.impl().kind != kind) {
    fail(ErrorKind::Value, "graph is ", graph.impl().kind.describe(),
         ", but the kernel was compiled for ", kind.describe(), "; compile it for this one");
  }
  if (sets.relations[0].src == sets.relations[0].dst && graph.num_src() != graph.num_dst())
    ir::refuse_ndata_on(graph.num_src(), graph.num_dst());
  return runtime::sizes_of(sets, std::array{graph.impl().graph.get()});
}

ir::Type type_of(const Group& group, const Named& input, const ir::Sets& sets, Sizes sizes) {
  const ir::Shape shape = extents_of(input.array.shape());
  if (group.label == "params") return {ir::kUniform, input.array.dtype(), shape};
  const ir::Relation& graph = sets.relations[0];
  const ir::Domain nodes = group.label == "dst" ? graph.dst : graph.src;
  const ir::Domain domain = group.label == "edge" ? graph.edges : nodes;
  if (shape.empty() || shape[0] != sizes[domain.index()])
    ir::refuse_field(group.label, input.name, shape, sizes[domain.index()]);
  return {domain, input.array.dtype(), {shape.begin() + 1, shape.end()}};
}

std::vector<kernel::Slot> bind_arrays(const Signature& signature, const ir::Program& program,
                                      Sizes sizes, const Arrays& arrays) {
  std::vector<kernel::Slot> slots;
  slots.reserve(program.inputs().size());
  for (std::size_t i = 0; i < kGroups.size(); ++i) {
    const Group& group = kGroups[i];
    const std::vector<Named>& given = arrays.inputs.*group.member;
    if (given.size() != signature.names[i].size()) refuse_names(group, given, signature.names[i]);
    for (const std::string& name : signature.names[i]) {
      const auto input = std::ranges::find(given, name, &Named::name);
      if (input == given.end()) refuse_names(group, given, signature.names[i]);
      const ir::Type& type = program.inputs()[slots.size()];
      if (input->array.dtype() != type.dtype || !has_shape(input->array, type, sizes)) {
        type_of(group, *input, program.sets(), sizes);  // refuses other rows in Python's words
        refuse_array(cat(group.label, "['", name, "']"), input->array, type, sizes,
                     "pass that, or compile for these inputs");
      }
      slots.push_back({input->array.data(), type.bytes()});
    }
  }

  require_length("cotangents", arrays.cotangents.size(), program.inputs().size() - slots.size());
  for (std::size_t i = 0; i < arrays.cotangents.size(); ++i) {
    const ir::Type& type = program.inputs()[slots.size()];
    require_fit("cotangents", i, arrays.cotangents[i], type, sizes);
    slots.push_back({arrays.cotangents[i].data(), type.bytes()});
  }

  require_length("results", arrays.results.size(), program.outputs().size());
  for (std::size_t i = 0; i < arrays.results.size(); ++i) {
    require_fit("results", i, arrays.results[i], program.type(program.outputs()[i]), sizes);
    require_apart(arrays, i);
  }
  return slots;
}

}  // namespace tiga::api
