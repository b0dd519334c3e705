// Does what the program `clang` does with a command line that asks for one step.
#include "mi/slice.h"

#include "clang/Basic/DiagnosticFrontend.h"
#include "clang/CodeGen/CodeGenABITypes.h"
#include "clang/CodeGen/CodeGenAction.h"
#include "clang/Driver/Compilation.h"
#include "clang/Driver/Driver.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendActions.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace clang;

/// Debian's LLVM expects Polly to be linked in.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}

extern "C" {
void LLVMInitializeAVRTargetInfo(), LLVMInitializeAVRTarget(), LLVMInitializeAVRTargetMC(), LLVMInitializeAVRAsmPrinter();
void mi_install_plugin();
extern const bool mi_built_in = true;
}

namespace mi {

/// The plug-in's references to clang are weak, which takes nothing from an archive. Nothing else names this one.
[[gnu::used]] auto *const forThePlugin = CodeGen::convertTypeForMemory;

void startLlvm(), writeForGnu();

namespace {

std::unique_ptr<FrontendAction> createAction(frontend::ActionKind kind) {
  switch (kind) {
  case frontend::PrintPreprocessedInput: return std::make_unique<PrintPreprocessedAction>();
  case frontend::RunPreprocessorOnly: return std::make_unique<PreprocessOnlyAction>();
  case frontend::EmitAssembly: return std::make_unique<EmitAssemblyAction>();
  case frontend::EmitBC: return std::make_unique<EmitBCAction>();
  case frontend::EmitLLVM: return std::make_unique<EmitLLVMAction>();
  default: return std::make_unique<SyntaxOnlyAction>();
  }
}

bool compile(Slice<const char *> words) {
  // Without its parser, LLVM leaves all assembly to GNU's assembler.
  LLVMInitializeAVRTargetInfo(), LLVMInitializeAVRTarget(), LLVMInitializeAVRTargetMC(), LLVMInitializeAVRAsmPrinter();
  writeForGnu();
  mi_install_plugin();

  // clang would parse each of the hundreds of leading macros three times, and slowly.
  ArrayRef<const char *> all(words.data + 1, words.size - 1);
  ArrayRef<const char *> macros = all.take_while([](StringRef word) { return word.size() > 2 && (word.starts_with("-D") || word.starts_with("-U")); });
  std::vector<const char *> arguments{words.data[0]};
  llvm::append_range(arguments, all.drop_front(macros.size()));

  DiagnosticOptions &options = *CreateAndPopulateDiagOpts(arguments).release();
  auto &diagnostics = *new DiagnosticsEngine(DiagnosticIDs::create(), options, new TextDiagnosticPrinter(llvm::errs(), options));
  ProcessWarningOptions(diagnostics, options, *llvm::vfs::getRealFileSystem(), /*ReportDiags=*/false);
  // With no files in sight, the driver spends no time on looking for a toolchain.
  auto &driver = *new driver::Driver(arguments[0], "avr", diagnostics, "", new llvm::vfs::InMemoryFileSystem);
  driver.setCheckInputsExist(false);
  driver::Compilation *compilation = driver.BuildCompilation(arguments);
  if (!compilation || diagnostics.hasErrorOccurred() || compilation->getJobs().empty())
    return false;

  auto invocation = std::make_shared<CompilerInvocation>();
  if (!CompilerInvocation::CreateFromArgs(*invocation, ArrayRef(compilation->getJobs().begin()->getArguments()).drop_front(), diagnostics))
    return false;
  auto predefined = llvm::map_range(macros, [](const char *word) { return std::pair(std::string(word + 2), word[1] == 'U'); });
  auto &definitions = invocation->getPreprocessorOpts().Macros;
  definitions.insert(definitions.begin(), predefined.begin(), predefined.end());
  invocation->getCodeGenOpts().PassBuilderCallbacks.push_back(llvmGetPassPluginInfo().RegisterPassBuilderCallbacks);
  FrontendOptions &frontend = invocation->getFrontendOpts();
  std::vector<const char *> tuning{arguments[0]};
  for (const std::string &option : frontend.LLVMArgs)
    tuning.push_back(option.c_str());
  llvm::cl::ParseCommandLineOptions(tuning.size(), tuning.data());

  auto &compiler = *new CompilerInstance(invocation);
  compiler.createVirtualFileSystem();
  compiler.createDiagnostics();
  // The count of warnings is not wanted.
  compiler.setVerboseOutputStream(llvm::nulls());
  return compiler.ExecuteAction(*createAction(frontend.ProgramAction).release());
}

} // namespace

/// Gives the exit status. It works once, as LLVM's options stay set and nothing is freed.
extern "C" int mi_compile(Slice<const char *> words) {
  startLlvm();
  llvm::install_fatal_error_handler([](void *, const char *message, bool) {
    llvm::errs() << "error: " << message << '\n';
    llvm::sys::Process::Exit(1);
  });
  llvm::CrashRecoveryContext::Enable();
  llvm::CrashRecoveryContext &recovery = *new llvm::CrashRecoveryContext;
  if (!recovery.RunSafely([&] { recovery.RetCode = !compile(words); }) && recovery.RetCode > 128)
    llvm::errs() << "error: the compiler has crashed: " << strsignal(recovery.RetCode - 128) << '\n';
  llvm::CrashRecoveryContext::Disable();
  llvm::outs().flush();
  return recovery.RetCode;
}

} // namespace mi
