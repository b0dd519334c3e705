// What the host's LLVM is, and what its tables hold.
#include "records.h"

#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/Target/TargetMachine.h"

#include <dlfcn.h>

using namespace llvm;

namespace mi {

struct Build {
  uint32_t major, minor;
  bool abiChecks;
};

extern "C" {
/// Defined by a program that has both LLVM and this library linked in.
extern const bool mi_built_in __attribute__((weak, visibility("hidden")));

bool mi_is_built_in() { return &mi_built_in; }

void mi_expected_build(Build &build) {
  build = {LLVM_VERSION_MAJOR, LLVM_VERSION_MINOR, LLVM_ENABLE_ABI_BREAKING_CHECKS};
}

/// Relies on nothing of LLVM's C++ interface. The version stays 0 before LLVM 16, which cannot tell it.
void mi_host_build(Build &build) {
  build = {0, 0, dlsym(RTLD_DEFAULT, "_ZN4llvm23EnableABIBreakingChecksE") != nullptr};
  using GetVersion = void(unsigned *, unsigned *, unsigned *);
  unsigned patch;
  if (auto *getVersion = reinterpret_cast<GetVersion *>(dlsym(RTLD_DEFAULT, "LLVMGetVersion")))
    getVersion(&build.major, &build.minor, &patch);
}

// These return false after the last entry.

bool mi_host_opcode(const TargetMachine &machine, uint32_t index, OpcodeRecord &opcode) {
  const MCInstrInfo &info = *machine.getMCInstrInfo();
  if (index >= info.getNumOpcodes())
    return false;
  opcode = {info.getName(index), info.get(index).getFlags(), info.get(index).getNumOperands()};
  return true;
}

bool mi_host_register(const TargetMachine &machine, uint32_t index, Text &name) {
  const MCRegisterInfo &info = *machine.getMCRegisterInfo();
  if (index >= info.getNumRegs())
    return false;
  name = StringRef(info.getName(index));
  return true;
}

bool mi_host_class(const TargetMachine &machine, uint32_t index, Text &name) {
  const MCRegisterInfo &info = *machine.getMCRegisterInfo();
  if (index >= info.getNumRegClasses())
    return false;
  name = StringRef(info.getRegClassName(&info.getRegClass(index)));
  return true;
}

bool mi_host_feature(const TargetSubtargetInfo &subtarget, uint32_t index, Text &name, bool &on) {
  ArrayRef<SubtargetFeatureKV> features = subtarget.getAllProcessorFeatures();
  if (index >= features.size())
    return false;
  name = StringRef(features[index].Key);
  on = subtarget.hasFeature(features[index].Value);
  return true;
}

void mi_host_cpu(const TargetSubtargetInfo &subtarget, Text &name) { name = subtarget.getCPU(); }
}

} // namespace mi
