#include "bindings.h"

NB_MODULE(_core, module) {
  // A tensor that outlives the interpreter holds its backward program, which is no leak to report.
  nanobind::set_leak_warnings(false);
  using namespace tiga::python;
  module.doc() = "Tiga's compiler, runtime and graph algorithms. Private.";
  bind_support(module);
  bind_program(module);
  bind_mistakes(module);
  bind_graph(module);
  bind_batch(module);
  bind_files(module);
  bind_partition(module);
  bind_index_graph(module);
  bind_implicit(module);
  bind_toolchain(module);
  bind_cuda(module);
  bind_search(module);
  bind_split_graph(module);
  bind_function(module);
  bind_flow(module);
}
