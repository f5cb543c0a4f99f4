// The mistakes that both front ends refuse, each worded once. `method` is "edge" or "node"; shapes
// and dtypes come as text where the front end spells them its own way, and so do the integers that
// Python may give past 64 bits.
#pragma once

#include <string>
#include <string_view>

#include "ir/type.h"

namespace tiga::ir {

/// A shape as users think of it: "(3,)", "(5, 64)".
std::string describe_shape(std::span<const std::int64_t> shape);
/// Likewise with a row axis in front: "(E, 3)", "(N,)".
std::string describe_rows(std::string_view method, const Shape& features);

[[noreturn]] void refuse_count(std::string_view name, std::int64_t count);
/// `label` is "src", "dst", "edge" or "ndata".
[[noreturn]] void refuse_field(std::string_view label, std::string_view name, const Shape& shape,
                               std::int64_t rows);
[[noreturn]] void refuse_ndata_beside(std::string_view label);
[[noreturn]] void refuse_ndata_on(std::int64_t num_src, std::int64_t num_dst);

[[noreturn]] void refuse_ended(std::string_view method);
[[noreturn]] void refuse_broadcast(std::string_view method, std::string_view narrow,
                                   std::string_view wide);
[[noreturn]] void refuse_dim(std::string_view dim, std::int64_t rank);
[[noreturn]] void refuse_position(std::string_view position, std::int64_t extent);
[[noreturn]] void refuse_empty_extreme();
[[noreturn]] void refuse_fill(std::int64_t size, std::string_view shape);
[[noreturn]] void refuse_join(std::string_view shapes, std::int64_t dim);
[[noreturn]] void refuse_product(std::string_view shapes, std::int64_t left, std::int64_t right);
[[noreturn]] void refuse_term(std::string_view term, std::string_view product);
[[noreturn]] void refuse_mask(std::string_view name, std::string_view dtype);

[[noreturn]] void refuse_setting(std::string_view name, std::string_view value,
                                 std::string_view dtype);
[[noreturn]] void refuse_score(const Shape& score, const Shape& value);

}  // namespace tiga::ir
