// The library prints code and its host compiles it, so that building Tiga needs no LLVM.
#pragma once

#include <memory>
#include <string>

#include "cpu/target.h"

namespace tiga::runtime {

/// A loaded kernel, which can be called for as long as this object lives.
class Code {
 public:
  Code() = default;
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  virtual ~Code() = default;

  /// The address of the function `cpu::kKernelSymbol`.
  [[nodiscard]] virtual void* entry() const = 0;
};

/// Any thread may call it. It may take an interpreter's lock, so hold no lock while calling.
class Toolchain {
 public:
  Toolchain() = default;
  Toolchain(const Toolchain&) = delete;
  Toolchain& operator=(const Toolchain&) = delete;
  virtual ~Toolchain() = default;

  /// All that shapes an object besides its source: the compiler's version and options, and the
  /// processor's name and features.
  [[nodiscard]] virtual std::string identity() const = 0;
  [[nodiscard]] virtual cpu::Target target() const = 0;

  /// The bytes of an object file.
  [[nodiscard]] virtual std::string compile(const std::string& source) const = 0;
  /// Links an object against the C library. The code may outlive the toolchain.
  [[nodiscard]] virtual std::shared_ptr<const Code> load(const std::string& object) const = 0;
  /// What `compile` makes, as text.
  [[nodiscard]] virtual std::string assembly(const std::string& source) const = 0;
};

}  // namespace tiga::runtime
