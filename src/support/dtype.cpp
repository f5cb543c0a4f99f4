#include "support/dtype.h"

#include <array>
#include <ostream>

namespace tiga {
namespace {

struct Description {
  std::string_view name;
  std::int64_t bytes;
};

constexpr std::array<Description, 10> kTypes{{{"bool", 1},
                                              {"u8", 1},
                                              {"i8", 1},
                                              {"i16", 2},
                                              {"i32", 4},
                                              {"i64", 8},
                                              {"f16", 2},
                                              {"bf16", 2},
                                              {"f32", 4},
                                              {"f64", 8}}};

}  // namespace

std::int64_t size_of(DType dtype) { return kTypes.at(static_cast<std::size_t>(dtype)).bytes; }
std::string_view name_of(DType dtype) { return kTypes.at(static_cast<std::size_t>(dtype)).name; }
std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name_of(dtype); }

}  // namespace tiga
