// Prints the tables of one LLVM target as JSON. Usage: dumper TRIPLE CPU
#include "dumper.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

Probe::Probe(StringRef tripleName, StringRef cpu) {
  Triple triple(tripleName);
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    reportFatalUsageError(Twine(error));
  machine.reset(target->createTargetMachine(triple, cpu, "", TargetOptions(), std::nullopt));
  module = std::make_unique<Module>("probe", context);
  module->setTargetTriple(triple);
  module->setDataLayout(machine->createDataLayout());
  FunctionType *type = FunctionType::get(Type::getVoidTy(context), false);
  Function *empty = Function::Create(type, Function::ExternalLinkage, "probe", *module);
  moduleInfo = std::make_unique<MachineModuleInfo>(machine.get());
  machineFunction = &moduleInfo->getOrCreateMachineFunction(*empty);
}

int main(int count, char **arguments) {
  if (count != 3) {
    errs() << "usage: dumper TRIPLE CPU\n";
    return 2;
  }
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  Probe probe(arguments[1], arguments[2]);
  json::Object tables = dumpDescriptors(probe);
  const Triple &triple = probe.subtarget().getTargetTriple();
  if (triple.isARM())
    tables["itineraries"] = dumpItineraries(probe);
  if (triple.isX86())
    tables["x86"] = dumpX86Hooks(probe);
  tables["llvm_major"] = LLVM_VERSION_MAJOR;
  outs() << json::Value(std::move(tables)) << "\n";
}
