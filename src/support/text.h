// Building messages and listings.
#pragma once

#include <functional>
#include <locale>
#include <sstream>
#include <string>
#include <string_view>

namespace tiga {

/// Writes 1024.5 as that under any global locale, since generated code is made of such text.
class TextStream : public std::ostringstream {
 public:
  TextStream() { imbue(std::locale::classic()); }
};

/// The arguments, streamed one after another.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  TextStream out;
  (out << ... << parts);
  return out.str();
}

/// `show(item)` for every item, with a separator between them.
template <typename Range, typename Show = std::identity>
std::string join(const Range& items, std::string_view separator = ", ", Show show = {}) {
  TextStream out;
  std::string_view before;
  for (const auto& item : items) {
    out << before << std::invoke(show, item);
    before = separator;
  }
  return out.str();
}

}  // namespace tiga
