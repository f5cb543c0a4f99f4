// Public arrays, in the library's terms.
#pragma once

#include <string_view>

#include "ir/type.h"
#include "tiga/array.h"

namespace tiga::api {

/// As PyTorch and the stored format spell it: "float32".
std::string_view full_name(DType dtype);

inline ir::Shape extents_of(const v1::Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace tiga::api
