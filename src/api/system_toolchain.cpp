#include "api/system_toolchain.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>

#include <bit>

#include "support/error.h"

namespace tiga::api {
namespace {

constexpr const char* kPasses = "function(simplifycfg,instcombine)";

template <typename T, typename Dispose>
std::unique_ptr<T, Dispose> own(T* handle, Dispose dispose) {
  return {handle, dispose};
}

std::string take(char* message) {
  return message == nullptr ? "" : own(message, LLVMDisposeMessage).get();
}

void check(LLVMErrorRef error) {
  if (error != nullptr) bug(own(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get());
}

/// Runs a function that reports failure by its result and through a last argument.
template <typename Function, typename... Arguments>
void checked(Function function, Arguments... arguments) {
  char* message = nullptr;
  const bool failed = function(arguments..., &message) != 0;
  const std::string text = take(message);
  if (failed) bug("LLVM: " + text);
}

LLVMMemoryBufferRef buffer_of(const std::string& bytes) {
  return LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.data(), bytes.size(), "kernel");
}

/// Each has a JIT of its own, so all may use one symbol, and unloading is disposing of the JIT.
class JitCode final : public cache::Code {
 public:
  explicit JitCode(const std::string& object) {
    LLVMOrcLLJITRef jit = nullptr;
    check(LLVMOrcCreateLLJIT(&jit, nullptr));
    jit_.reset(jit, [](LLVMOrcLLJITRef owned) { LLVMConsumeError(LLVMOrcDisposeLLJIT(owned)); });
    LLVMOrcDefinitionGeneratorRef process = nullptr;
    check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(
        &process, LLVMOrcLLJITGetGlobalPrefix(jit), nullptr, nullptr));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), process);
    check(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), buffer_of(object)));
  }

  [[nodiscard]] void* entry(const char* symbol) const override {
    LLVMOrcExecutorAddress address = 0;
    check(LLVMOrcLLJITLookup(jit_.get(), &address, symbol));
    return std::bit_cast<void*>(address);
  }

 private:
  std::shared_ptr<LLVMOrcOpaqueLLJIT> jit_;
};

class SystemToolchain final : public cache::Toolchain {
 public:
  SystemToolchain() {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    checked(LLVMGetTargetFromTriple, triple_.c_str(), &backend_);
  }

  [[nodiscard]] std::string identity() const override {
    return cat("LLVM " LLVM_VERSION_STRING " ", kPasses, ' ', triple_, ' ', cpu_, ' ', features_);
  }

  [[nodiscard]] std::string compile(const std::string& source) const override {
    return emit(source, LLVMObjectFile);
  }
  [[nodiscard]] std::shared_ptr<const cache::Code> load(const std::string& object) const override {
    return std::make_shared<JitCode>(object);
  }
  [[nodiscard]] std::string assembly(const std::string& source) const override {
    return emit(source, LLVMAssemblyFile);
  }

 private:
  /// Shares no LLVM object with another call, so that threads need no lock.
  [[nodiscard]] std::string emit(const std::string& source, LLVMCodeGenFileType kind) const {
    const auto context = own(LLVMContextCreate(), LLVMContextDispose);
    LLVMModuleRef parsed = nullptr;
    checked(LLVMParseIRInContext, context.get(), buffer_of(source), &parsed);
    const auto module = own(parsed, LLVMDisposeModule);
    checked(LLVMVerifyModule, parsed, LLVMReturnStatusAction);

    const auto machine =
        own(LLVMCreateTargetMachine(backend_, triple_.c_str(), cpu_.c_str(), features_.c_str(),
                                    LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelLarge),
            LLVMDisposeTargetMachine);
    LLVMSetTarget(parsed, triple_.c_str());
    const auto layout = own(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData);
    LLVMSetModuleDataLayout(parsed, layout.get());
    const auto options = own(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
    check(LLVMRunPasses(parsed, kPasses, machine.get(), options.get()));

    LLVMMemoryBufferRef emitted = nullptr;
    checked([&](char** message) {
      return LLVMTargetMachineEmitToMemoryBuffer(machine.get(), parsed, kind, message, &emitted);
    });
    const auto buffer = own(emitted, LLVMDisposeMemoryBuffer);
    return {LLVMGetBufferStart(emitted), LLVMGetBufferSize(emitted)};
  }

  std::string triple_ = take(LLVMGetDefaultTargetTriple());
  std::string cpu_ = take(LLVMGetHostCPUName());
  std::string features_ = take(LLVMGetHostCPUFeatures());
  LLVMTargetRef backend_ = nullptr;
};

}  // namespace

std::shared_ptr<cache::Toolchain> system_toolchain() {
  static const auto toolchain = std::make_shared<SystemToolchain>();
  return toolchain;
}

cpu::Target host_target() { return cpu::target_from_features(take(LLVMGetHostCPUFeatures())); }

}  // namespace tiga::api
