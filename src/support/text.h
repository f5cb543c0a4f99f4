// Building messages and listings.
#pragma once

#include <functional>
#include <sstream>
#include <string>
#include <string_view>

namespace tiga {

/// The arguments, streamed one after another.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

/// `show(item)` for every item, with a separator between them.
template <typename Range, typename Show = std::identity>
std::string join(const Range& items, std::string_view separator = ", ", Show show = {}) {
  std::ostringstream out;
  std::string_view before;
  for (const auto& item : items) {
    out << before << std::invoke(show, item);
    before = separator;
  }
  return out.str();
}

}  // namespace tiga
