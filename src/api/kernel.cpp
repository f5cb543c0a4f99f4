#include "tiga/kernel.h"

#include <algorithm>

#include "api/array.h"
#include "api/host.h"
#include "api/trace.h"
#include "plan/inspect.h"
#include "runtime/function.h"

namespace tiga::api {

struct Compiled {
  Compiled(Signature given, runtime::Function whole)
      : signature(std::move(given)), function(std::move(whole)), executable(function.compile()) {}

  Signature signature;
  runtime::Function function;
  runtime::Executable executable;
};

}  // namespace tiga::api

namespace tiga::v1 {

Kernel compile(const MessagePassing& program, const Graph& graph, const Inputs& inputs) {
  api::Recording recording = api::trace(program, graph, inputs);
  return Kernel(std::make_shared<const api::Compiled>(
      std::move(recording.signature),
      runtime::Function(std::move(recording.program), api::host_settings())));
}

void Kernel::operator()(const Graph& graph, const Inputs& inputs,
                        List<MutableArray> results) const {
  (*this)(graph, inputs, {}, results);
}

void Kernel::operator()(const Graph& graph, const Inputs& inputs, List<Array> cotangents,
                        List<MutableArray> results) const {
  const api::Compiled& self = impl();
  const ir::Program& program = self.executable.program();
  const auto sizes = api::sizes_on(graph, self.signature.kind, program.sets());
  const auto slots =
      api::bind_arrays(self.signature, program, sizes, {inputs, cotangents, results});
  api::ArrayHost host(results);
  self.executable.run({std::array{graph.impl().graph.get()}, sizes, slots}, host);
}

Kernel Kernel::gradient(const std::vector<std::string>& wanted) const {
  const ir::Program& program = impl().executable.program();
  const std::vector<std::string> titles = impl().signature.titles(program);
  if (wanted.empty()) fail(ErrorKind::Value, "wanted is empty; name some of ", join(titles));
  std::vector<std::size_t> inputs;
  for (const std::string& title : wanted) {
    const std::size_t input = std::ranges::find(titles, title) - titles.begin();
    if (input == titles.size())
      fail(ErrorKind::Value, "the kernel has no input '", title, "'; name some of ", join(titles));
    if (const DType dtype = program.inputs()[input].dtype; !is_float(dtype)) {
      fail(ErrorKind::Type, title, " is ", api::full_name(dtype),
           ", which has no gradient; bind it as floats");
    }
    inputs.push_back(input);
  }
  return Kernel(
      std::make_shared<const api::Compiled>(impl().signature, impl().function.gradient(inputs)));
}

std::string Kernel::explain(const Graph& graph) const {
  const runtime::Executable& executable = impl().executable;
  const ir::Program& program = executable.program();
  return plan::explain(executable.plan(), impl().signature.titles(program),
                       api::sizes_on(graph, impl().signature.kind, program.sets()), SIZE_MAX);
}

}  // namespace tiga::v1
