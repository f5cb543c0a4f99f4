#include "cpu/row_copy.h"

#include <algorithm>
#include <cstring>

#include "support/arithmetic.h"

namespace tiga::cpu {
namespace {

/// Calls `use(i, indices[i])`.
void for_each_row(const kernel::RowCopy& rows, const Workers& workers, const auto& use) {
  const IndexSpan ids = rows.indices;
  parallel_ranges(ids.size(), ceil_div(kIndexGrain, rows.width), workers,
                  [&](std::int64_t first, std::int64_t end) {
                    for (std::int64_t i = first; i < end; ++i)
                      use(i, ids.data() == nullptr ? i : ids[i]);
                  });
}

template <typename Real>
void add_rows_of(const kernel::RowCopy& rows, const Workers& workers) {
  for_each_row(rows, workers, [&](std::int64_t i, std::int64_t picked) {
    const Real* terms = static_cast<const Real*>(rows.from) + (i * rows.width);
    Real* sums = static_cast<Real*>(rows.to) + (picked * rows.width);
    std::transform(terms, terms + rows.width, sums, sums, std::plus{});
  });
}

}  // namespace

void take_rows(const kernel::RowCopy& rows, const Workers& workers) {
  const std::int64_t bytes = rows.width * size_of(rows.dtype);
  for_each_row(rows, workers, [&](std::int64_t i, std::int64_t picked) {
    std::memcpy(static_cast<std::byte*>(rows.to) + (i * bytes),
                static_cast<const std::byte*>(rows.from) + (picked * bytes), bytes);
  });
}

void add_rows(const kernel::RowCopy& rows, const Workers& workers) {
  (rows.dtype == DType::F32 ? add_rows_of<float> : add_rows_of<double>)(rows, workers);
}

}  // namespace tiga::cpu
