// Running a kernel that a test has built.
#pragma once

#include "cpu/llvm_printer.h"
#include "kernel/builder.h"
#include "testing/toolchain.h"

namespace tiga::testing {

class CompiledKernel {
 public:
  explicit CompiledKernel(kernel::Builder&& builder, const cpu::Target& target = host_target())
      : code_(system_toolchain()->load(
            system_toolchain()->compile(cpu::print_llvm(std::move(builder).finish(), target)))) {}

  /// Each argument must have exactly the type of its parameter.
  template <typename... Arguments>
  void operator()(Arguments... arguments) const {
    reinterpret_cast<void (*)(Arguments...)>(code_->entry(cpu::kKernelSymbol))(arguments...);
  }

 private:
  std::shared_ptr<const cache::Code> code_;
};

}  // namespace tiga::testing
