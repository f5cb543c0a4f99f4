// The refusals that Python shares with the C++ interface.
#include "ir/mistakes.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "support/text.h"

namespace nb = nanobind;

namespace tiga::python {

void bind_mistakes(nb::module_& module) {
  module.def("describe_rows", &ir::describe_rows);
  const auto refusal = [&](const char* name, auto* function, std::string_view parameters) {
    const std::string signature = cat("def ", name, "(", parameters, ") -> typing.NoReturn");
    module.def(name, function, nb::sig(signature.c_str()));
  };
  refusal("refuse_count", ir::refuse_count, "name: str, count: int, /");
  refusal("refuse_field", ir::refuse_field,
          "label: str, name: str, shape: collections.abc.Sequence[int], rows: int, /");
  refusal("refuse_ndata_beside", ir::refuse_ndata_beside, "label: str, /");
  refusal("refuse_ndata_on", ir::refuse_ndata_on, "num_src: int, num_dst: int, /");
  refusal("refuse_ended", ir::refuse_ended, "method: str, /");
  refusal("refuse_broadcast", ir::refuse_broadcast, "method: str, narrow: str, wide: str, /");
  refusal("refuse_dim", ir::refuse_dim, "dim: str, rank: int, /");
  refusal("refuse_position", ir::refuse_position, "position: str, extent: int, /");
  refusal("refuse_empty_extreme", ir::refuse_empty_extreme, "");
  refusal("refuse_fill", ir::refuse_fill, "size: int, shape: str, /");
  refusal("refuse_join", ir::refuse_join, "shapes: str, dim: int, /");
  refusal("refuse_product", ir::refuse_product, "shapes: str, left: int, right: int, /");
  refusal("refuse_term", ir::refuse_term, "term: str, product: str, /");
  refusal("refuse_mask", ir::refuse_mask, "name: str, dtype: str, /");
  refusal("refuse_setting", ir::refuse_setting, "name: str, value: str, dtype: str, /");
  refusal("refuse_score", ir::refuse_score,
          "score: collections.abc.Sequence[int], value: collections.abc.Sequence[int], /");
}

}  // namespace tiga::python
