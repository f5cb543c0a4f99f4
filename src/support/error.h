// Throwing the two kinds of exception: for a user's mistake, and for a fault in Tiga.
#pragma once

#include <source_location>
#include <string_view>

#include "support/text.h"
#include "tiga/error.h"

namespace tiga {

template <typename... Parts>
[[noreturn]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, cat(parts...));
}

[[noreturn]] void bug(std::string_view what,
                      std::source_location where = std::source_location::current());

inline void invariant(bool holds, std::string_view what,
                      std::source_location where = std::source_location::current()) {
  if (!holds) bug(what, where);
}

}  // namespace tiga
