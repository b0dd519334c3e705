// Sits between a target's pass configuration and the pass manager, and asks Rust about each pass.
#include "mirror.h"

#include "llvm/CodeGen/MIRPrinter.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;

namespace mi {

struct Pipeline;
/// A step is the number of a stage, or this.
constexpr uint32_t HostPass = UINT32_MAX;
/// Marks the number of a stage that needs all functions at once.
constexpr uint32_t OverUnit = 1u << 31;

// unit.cpp
void addUnitStage(legacy::PassManagerBase &manager, Pipeline &pipeline, uint32_t number);

// debug.cpp and ir.cpp, which only a build for AVR has.
void widenDebugAddresses(const TargetMachine &machine, StringRef next);
void addIrStage(legacy::PassManagerBase &manager, const TargetMachine &machine, StringRef next);

// In `src/bridge`. A function that fails leaves a message in `error`.
// They are hidden, so that two plug-ins in one host never call into each other.
#pragma GCC visibility push(hidden)
extern "C" {
Pipeline *mi_pipeline_open(const TargetMachine &machine, Text triple, uint8_t level, Text &error);
void mi_pipeline_meet(Pipeline &pipeline, Text pass, Slice<uint32_t> &steps);
void mi_pipeline_run(Pipeline &pipeline, uint32_t stage, Mirror &mirror, Text &error);
void mi_pipeline_finish(Pipeline &pipeline, const Module &module, Text name, Text &error);
void mi_pipeline_close(Pipeline *pipeline);
void mi_append_text(void *buffer, Text text);
}
#pragma GCC visibility pop

/// Of LLVM's diagnostics that need no function, this is the one that rustc does not drop.
void report(LLVMContext &context, Text error) {
  context.diagnose(DiagnosticInfoInlineAsm(/*LocCookie=*/0, StringRef(error.data, error.size)));
}

/// Leaves an empty body, which LLVM's remaining passes can take wherever ours failed.
void discardBody(MachineFunction &function) {
  MachineFunctionProperties properties = function.getProperties();
  function.reset();
  function.initTargetMachineFunctionInfo(function.getSubtarget());
  function.getTarget().registerMachineRegisterInfoCallback(function);
  function.getProperties() = properties.setNoPHIs().setNoVRegs();
  function.push_back(function.CreateMachineBasicBlock(&function.getFunction().getEntryBlock()));
  function.getRegInfo().freezeReservedRegs();
}

namespace {

/// A run of adjacent Rust passes. It preserves no machine analysis, so LLVM recomputes those it needs.
class Stage : public MachineFunctionPass {
public:
  static inline char ID;
  Stage(Pipeline &pipeline, uint32_t number) : MachineFunctionPass(ID), pipeline(pipeline), number(number) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    Text error;
    {
      Mirror mirror(function, getAnalysis<MachineModuleInfoWrapperPass>().getMMI());
      mi_pipeline_run(pipeline, number, mirror, error);
    }
    if (error.size) {
      report(function.getFunction().getContext(), error);
      discardBody(function);
    }
    return true;
  }

private:
  Pipeline &pipeline;
  uint32_t number;
};

/// It is a pass so that the pass manager owns it, and tells it when the module is done.
class Interposer : public ImmutablePass, public legacy::PassManagerBase {
public:
  static inline char ID;
  Interposer(Pipeline &pipeline, PassManagerBase &manager, const TargetMachine &machine)
      : ImmutablePass(ID), pipeline(pipeline), manager(manager), machine(machine) {}
  ~Interposer() override { mi_pipeline_close(&pipeline); }

  void add(Pass *pass) override {
    const PassInfo *info = lookupPassInfo(pass->getPassID());
    StringRef name = info ? info->getPassArgument() : "";
#ifdef MI_AVR
    addIrStage(manager, machine, name);
    widenDebugAddresses(machine, name);
#endif
    Slice<uint32_t> steps;
    mi_pipeline_meet(pipeline, name, steps);
    for (uint32_t step : steps)
      if (step == HostPass)
        manager.add(std::exchange(pass, nullptr));
      else if (step & OverUnit)
        addUnitStage(manager, pipeline, step - OverUnit);
      else
        manager.add(new Stage(pipeline, step));
    delete pass;
  }

  bool doFinalization(Module &module) override {
    Text error;
    mi_pipeline_finish(pipeline, module, module.getName(), error);
    if (error.size)
      report(module.getContext(), error);
    return false;
  }

private:
  Pipeline &pipeline;
  PassManagerBase &manager;
  [[maybe_unused]] const TargetMachine &machine;
};

/// Holds the reason why a pipeline cannot be ours, until there is a module to report it on.
class Refusal : public ImmutablePass {
public:
  static inline char ID;
  explicit Refusal(Text error) : ImmutablePass(ID), error(error) {}

  bool doInitialization(Module &module) override {
    report(module.getContext(), error);
    return false;
  }

private:
  Text error;
};

} // namespace

static void interpose(TargetMachine &machine, legacy::PassManagerBase &manager, TargetPassConfig *config) {
  Text error;
  Pipeline *pipeline =
      mi_pipeline_open(machine, machine.getTargetTriple().str(), uint8_t(machine.getOptLevel()), error);
  if (error.size)
    manager.add(new Refusal(error));
  if (!pipeline)
    return;
  // Targets add their passes by instance, which `substitutePass` does not reach.
  auto *interposer = new Interposer(*pipeline, *config->PM, machine);
  manager.add(interposer);
  config->PM = interposer;
}

template <typename... Arguments> static void print(void *buffer, const Arguments &...arguments) {
  std::string text;
  raw_string_ostream out(text);
  printMIR(out, arguments...);
  mi_append_text(buffer, text);
}

extern "C" {
/// Nothing here is ever freed, since LLVM's registries may outlive the library's statics.
void mi_install() {
  PassRegistry &registry = *PassRegistry::getPassRegistry();
  registry.registerPass(*new PassInfo("mi-plugin passes", "mi-passes", &Stage::ID, nullptr, false, false));
  registry.registerPass(*new PassInfo("mi-plugin", "mi-plugin", &Interposer::ID, nullptr, false, true));
  new RegisterTargetPassConfigCallback(interpose);
}

bool mi_is_host_pass(Text name) { return Pass::lookupPassInfo(StringRef(name.data, name.size)); }

void mi_print_function(const Mirror &mirror, void *buffer) { print(buffer, mirror.module, mirror.function); }

void mi_print_module(const Module &module, void *buffer) { print(buffer, module); }
}

} // namespace mi
