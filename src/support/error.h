// A user's mistake and a fault in Tiga are different things, and have different types.
#pragma once

#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/text.h"

namespace tiga {

/// What went wrong. A host language maps these to its own exceptions.
enum class ErrorKind : std::uint8_t {
  Value,
  Type,
  Index,
  Memory,
  ZeroDivision,
  Unsupported,
  Device
};

/// A mistake in the input. The message names the argument, the value received and the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

/// A broken invariant: a bug in Tiga, whatever the input was.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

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
