// What x86's two-address hooks answer, found by asking them about a sample of each tied opcode.
#include "dumper.h"

#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

#include <set>

using namespace llvm;
using json::Array;
using json::Object;

namespace {

/// Small enough to be a condition code, and large enough to show every dependence on an immediate.
constexpr int64_t SampledImmediates = 8;

/// The CPUs that differ in the loads that they use: SSE, AVX, AVX-512, and AVX-512 with VL.
constexpr const char *LoadLevels[] = {"x86-64", "haswell", "knl", "skylake-avx512"};

bool isTied(const MCInstrDesc &desc) {
  for (unsigned index = 0; index < desc.getNumOperands(); ++index)
    if (desc.getOperandConstraint(index, MCOI::TIED_TO) >= 0)
      return true;
  return false;
}

/// LLVM only recognises an address whose scale is a valid one, such as 1.
bool isAddress(const MCInstrDesc &desc, unsigned index) {
  return desc.operands()[index].OperandType == MCOI::OPERAND_MEMORY;
}

/// Appends an instruction with a fresh register for each register operand, and `immediate` for the others.
MachineInstr &sample(Probe &probe, unsigned opcode, int64_t immediate) {
  MachineFunction &function = probe.function();
  if (function.empty())
    function.push_back(function.CreateMachineBasicBlock());
  const MCInstrDesc &desc = probe.instructions().get(opcode);
  MachineInstrBuilder builder = BuildMI(&function.front(), DebugLoc(), desc);
  for (unsigned index = 0; index < desc.getNumOperands(); ++index) {
    const TargetRegisterClass *regClass = probe.instructions().getRegClass(desc, index);
    if (regClass)
      builder.addReg(function.getRegInfo().createVirtualRegister(regClass),
                     getDefRegState(index < desc.getNumDefs()));
    else
      builder.addImm(isAddress(desc, index) ? 1 : immediate);
  }
  return *builder;
}

std::set<unsigned> commutableOperands(Probe &probe, MachineInstr &instruction) {
  std::set<unsigned> operands;
  const MCInstrDesc &desc = instruction.getDesc();
  for (unsigned second = desc.getNumDefs(); second < desc.getNumOperands(); ++second)
    for (unsigned first = desc.getNumDefs(); first < second; ++first)
      if (instruction.getOperand(first).isReg() && instruction.getOperand(second).isReg() &&
          probe.instructions().findCommutedOpIndices(instruction, first, second))
        operands.insert({first, second});
  return operands;
}

/// The operands that commute, and the opcode after swapping the first of them with each of the others.
Object commute(Probe &probe, unsigned opcode) {
  std::set<unsigned> all;
  std::map<unsigned, unsigned> swapped;
  bool plain = true;
  for (int64_t immediate = 0; immediate < SampledImmediates; ++immediate) {
    std::set<unsigned> operands = commutableOperands(probe, sample(probe, opcode, immediate));
    plain &= immediate == 0 || operands == all;
    all.insert(operands.begin(), operands.end());
    for (unsigned other : operands) {
      if (other == *operands.begin())
        continue;
      MachineInstr &instruction = sample(probe, opcode, immediate);
      unsigned count = instruction.getNumOperands();
      bool done = probe.instructions().commuteInstruction(instruction, false, *operands.begin(), other);
      plain &= done && instruction.getNumOperands() == count;
      for (const MachineOperand &operand : instruction.explicit_operands())
        if (operand.isImm() && !isAddress(instruction.getDesc(), operand.getOperandNo()))
          plain &= operand.getImm() == immediate;
      swapped[other] = instruction.getOpcode();
    }
  }
  return Object{{"opcode", opcode},
                {"operands", Array(all)},
                {"swapped", Array(make_second_range(swapped))},
                {"plain", plain}};
}

/// The load that unfolding writes for an access with this alignment.
unsigned unfoldedLoad(Probe &probe, unsigned opcode, const TargetRegisterClass *regClass, Align alignment) {
  MachineFunction &function = probe.function();
  MachineInstr &instruction = sample(probe, opcode, 1);
  instruction.addMemOperand(function, function.getMachineMemOperand(
                                          MachinePointerInfo(), MachineMemOperand::MOLoad, 1, alignment));
  SmallVector<MachineInstr *, 2> parts;
  Register loaded = function.getRegInfo().createVirtualRegister(regClass);
  if (!probe.instructions().unfoldMemoryOperand(function, instruction, loaded, true, false, parts))
    reportFatalInternalError("an opcode with an unfolded form did not unfold");
  return parts.front()->getOpcode();
}

} // namespace

Object dumpX86Hooks(Probe &probe) {
  const TargetInstrInfo &info = probe.instructions();
  std::vector<std::unique_ptr<Probe>> levels;
  for (const char *cpu : LoadLevels)
    levels.push_back(std::make_unique<Probe>(probe.subtarget().getTargetTriple().str(), cpu));

  Array commutes, unfolds, blends;
  for (unsigned opcode = TargetOpcode::GENERIC_OP_END + 1; opcode < info.getNumOpcodes(); ++opcode) {
    const MCInstrDesc &desc = info.get(opcode);
    if (!isTied(desc))
      continue;
    if (desc.isCommutable())
      commutes.push_back(commute(probe, opcode));
    // The conversions of vector instructions are all from a masked move to a blend.
    if (desc.isConvertibleTo3Addr() && info.getName(opcode).starts_with("V"))
      if (MachineInstr *blend = info.convertToThreeAddress(sample(probe, opcode, 1), nullptr, nullptr))
        blends.push_back(Array{opcode, blend->getOpcode()});

    unsigned index = 0;
    unsigned operation = info.getOpcodeAfterMemoryUnfold(opcode, true, false, &index);
    if (operation && desc.getNumDefs() == 1 && info.get(operation).getNumDefs() == 1) {
      const TargetRegisterClass *regClass = info.getRegClass(info.get(operation), index);
      Array loads;
      for (std::unique_ptr<Probe> &level : levels)
        for (Align alignment : {Align(1), Align(64)})
          loads.push_back(unfoldedLoad(*level, opcode, regClass, alignment));
      unfolds.push_back(
          Object{{"opcode", opcode}, {"operation", operation}, {"index", index}, {"loads", std::move(loads)}});
    }
  }
  return Object{{"commutes", std::move(commutes)}, {"unfolds", std::move(unfolds)}, {"blends", std::move(blends)}};
}
