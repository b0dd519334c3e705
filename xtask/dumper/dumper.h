// What the parts of the table dumper share.
#pragma once

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/JSON.h"
#include "llvm/Target/TargetMachine.h"

/// An empty machine function for one CPU, through which LLVM's tables and hooks are reached.
class Probe {
public:
  Probe(llvm::StringRef triple, llvm::StringRef cpu);

  llvm::MachineFunction &function() { return *machineFunction; }
  const llvm::TargetSubtargetInfo &subtarget() { return machineFunction->getSubtarget(); }
  const llvm::TargetInstrInfo &instructions() { return *subtarget().getInstrInfo(); }
  const llvm::TargetRegisterInfo &registers() { return *subtarget().getRegisterInfo(); }

private:
  llvm::LLVMContext context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
  std::unique_ptr<llvm::MachineModuleInfo> moduleInfo;
  llvm::MachineFunction *machineFunction;
};

/// The descriptor tables that every target has.
llvm::json::Object dumpDescriptors(Probe &probe);

/// The latencies of Arm's CPUs.
llvm::json::Array dumpItineraries(Probe &probe);

/// How x86 commutes, unfolds and converts its tied instructions.
llvm::json::Object dumpX86Hooks(Probe &probe);
