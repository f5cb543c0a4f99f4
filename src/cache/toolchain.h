// The library prints code, and a compiler that is found at run time compiles it. So building Tiga
// needs neither LLVM nor CUDA.
#pragma once

#include <memory>
#include <string>

namespace tiga::cache {

/// Loaded kernels, which can be called for as long as this object lives.
class Code {
 public:
  Code() = default;
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  virtual ~Code() = default;

  /// What a launcher needs to call one: its address on the CPU, and the driver's handle on a GPU.
  [[nodiscard]] virtual void* entry(const char* symbol) const = 0;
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

  /// The bytes of an object file.
  [[nodiscard]] virtual std::string compile(const std::string& source) const = 0;
  /// The code may outlive the toolchain.
  [[nodiscard]] virtual std::shared_ptr<const Code> load(const std::string& object) const = 0;
  /// What `compile` makes, as text.
  [[nodiscard]] virtual std::string assembly(const std::string& source) const = 0;
};

}  // namespace tiga::cache
