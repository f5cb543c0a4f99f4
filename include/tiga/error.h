// A user's mistake and a fault in Tiga are different things, and have different types.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace tiga {

/// What went wrong. Python has an exception for each: ValueError, TypeError and so on.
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

}  // namespace tiga
