// The files of sources/, which the build embeds as text.
#pragma once

#include <string_view>

namespace tiga::cuda::sources {

std::string_view prelude();
std::string_view graph();
std::string_view sums();
std::string_view rows();
/// tree.cu and search.cu.
std::string_view search();
/// With graph/rule.h before it.
std::string_view implicit();

}  // namespace tiga::cuda::sources
