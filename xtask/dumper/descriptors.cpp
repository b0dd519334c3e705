// The tables that every target has: opcodes, registers, classes, masks, CPUs and features.
#include "dumper.h"

#include "llvm/CodeGen/RegisterBank.h"
#include "llvm/CodeGen/RegisterBankInfo.h"

using namespace llvm;
using json::Array;
using json::Object;

namespace {

template <typename Range> Array numbers(const Range &range) {
  Array array;
  for (auto number : range)
    array.push_back(static_cast<unsigned>(number));
  return array;
}

Array opcodes(const TargetInstrInfo &info) {
  Array rows;
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode) {
    const MCInstrDesc &desc = info.get(opcode);
    Array operands;
    for (auto [index, operand] : enumerate(desc.operands()))
      operands.push_back(Object{{"class", info.getOpRegClassID(operand)},
                                {"kind", operand.OperandType},
                                {"predicate", operand.isPredicate()},
                                {"optional_def", operand.isOptionalDef()},
                                {"early_clobber", desc.getOperandConstraint(index, MCOI::EARLY_CLOBBER) != -1},
                                {"tied_to", desc.getOperandConstraint(index, MCOI::TIED_TO)}});
    rows.push_back(Object{{"name", info.getName(opcode)},
                          {"defs", desc.getNumDefs()},
                          {"size", desc.getSize()},
                          {"flags", desc.Flags},
                          {"target_flags", desc.TSFlags},
                          {"operands", std::move(operands)},
                          {"implicit_defs", numbers(desc.implicit_defs())},
                          {"implicit_uses", numbers(desc.implicit_uses())}});
  }
  return rows;
}

Array registers(Probe &probe) {
  const TargetRegisterInfo &info = probe.registers();
  BitVector reserved = info.getReservedRegs(probe.function());
  Array rows;
  for (unsigned reg = 0; reg < info.getNumRegs(); ++reg) {
    Array units, subs, indices, supers;
    if (reg) {
      units = numbers(info.regunits(reg));
      supers = numbers(info.superregs(reg));
      for (MCSubRegIndexIterator sub(reg, &info); sub.isValid(); ++sub) {
        subs.push_back(sub.getSubReg().id());
        indices.push_back(sub.getSubRegIndex());
      }
    }
    rows.push_back(Object{{"name", reg ? info.getName(reg) : "NOREG"},
                          {"encoding", info.getEncodingValue(reg)},
                          {"units", std::move(units)},
                          {"subs", std::move(subs)},
                          {"sub_indices", std::move(indices)},
                          {"supers", std::move(supers)},
                          {"reserved", reserved.test(reg)},
                          {"allocatable", reg && info.isInAllocatableClass(reg)},
                          {"constant", reg && info.isConstantPhysReg(reg)}});
  }
  return rows;
}

Array classes(const TargetRegisterInfo &info) {
  Array rows;
  for (const TargetRegisterClass *registerClass : info.regclasses()) {
    Array subclasses;
    for (const TargetRegisterClass *other : info.regclasses())
      if (registerClass->hasSubClassEq(other))
        subclasses.push_back(other->getID());
    rows.push_back(Object{{"name", info.getRegClassName(registerClass)},
                          {"members", numbers(*registerClass)},
                          {"subclasses", std::move(subclasses)},
                          {"bits", info.getRegSizeInBits(*registerClass).getKnownMinValue()},
                          {"lanes", registerClass->getLaneMask().getAsInteger()},
                          {"allocatable", registerClass->isAllocatable()}});
  }
  return rows;
}

Array subRegisterIndices(const TargetRegisterInfo &info) {
  Array rows;
  for (unsigned index = 0; index < info.getNumSubRegIndices(); ++index) {
    Array composed;
    for (unsigned inner = 0; inner < info.getNumSubRegIndices(); ++inner)
      composed.push_back(info.composeSubRegIndices(index, inner));
    rows.push_back(Object{{"name", index ? info.getSubRegIndexName(index) : ""},
                          {"offset", index ? info.getSubRegIdxOffset(index) : 0},
                          {"bits", index ? info.getSubRegIdxSize(index) : 0},
                          {"lanes", info.getSubRegIndexLaneMask(index).getAsInteger()},
                          {"composed", std::move(composed)}});
  }
  return rows;
}

Array masks(const TargetRegisterInfo &info) {
  Array rows;
  for (auto [name, words] : zip(info.getRegMaskNames(), info.getRegMasks()))
    rows.push_back(Object{{"name", name},
                          {"words", numbers(ArrayRef(words, MachineOperand::getRegMaskSize(info.getNumRegs())))}});
  return rows;
}

Array banks(const TargetSubtargetInfo &subtarget) {
  Array names;
  if (const RegisterBankInfo *info = subtarget.getRegBankInfo())
    for (unsigned bank = 0; bank < info->getNumRegBanks(); ++bank)
      names.push_back(info->getRegBank(bank).getName());
  return names;
}

/// The positions in the feature list of `bits` and of all that they imply.
Array featureClosure(ArrayRef<SubtargetFeatureKV> features, FeatureBitset bits) {
  for (FeatureBitset before; before != bits;) {
    before = bits;
    for (const SubtargetFeatureKV &feature : features)
      if (bits.test(feature.Value))
        bits |= feature.Implies.getAsBitset();
  }
  Array positions;
  for (auto [position, feature] : enumerate(features))
    if (bits.test(feature.Value))
      positions.push_back(position);
  return positions;
}

Array features(const TargetSubtargetInfo &subtarget) {
  ArrayRef<SubtargetFeatureKV> all = subtarget.getAllProcessorFeatures();
  Array rows;
  for (const SubtargetFeatureKV &feature : all)
    rows.push_back(Object{{"name", feature.Key}, {"implies", featureClosure(all, {feature.Value})}});
  return rows;
}

Array cpus(const TargetSubtargetInfo &subtarget) {
  ArrayRef<SubtargetFeatureKV> all = subtarget.getAllProcessorFeatures();
  Array rows;
  for (const SubtargetSubTypeKV &cpu : subtarget.getAllProcessorDescriptions())
    rows.push_back(Object{{"name", cpu.Key},
                          {"implies", featureClosure(all, cpu.Implies.getAsBitset())},
                          {"tuning", featureClosure(all, cpu.TuneImplies.getAsBitset())}});
  return rows;
}

Array operandFlags(ArrayRef<std::pair<unsigned, const char *>> flags) {
  Array rows;
  for (auto [value, name] : flags)
    rows.push_back(Object{{"name", name}, {"value", value}});
  return rows;
}

} // namespace

Object dumpDescriptors(Probe &probe) {
  const TargetInstrInfo &info = probe.instructions();
  return Object{{"generic_opcodes", TargetOpcode::GENERIC_OP_END + 1},
                {"opcodes", opcodes(info)},
                {"registers", registers(probe)},
                {"units", probe.registers().getNumRegUnits()},
                {"classes", classes(probe.registers())},
                {"sub_registers", subRegisterIndices(probe.registers())},
                {"masks", masks(probe.registers())},
                {"banks", banks(probe.subtarget())},
                {"features", features(probe.subtarget())},
                {"cpus", cpus(probe.subtarget())},
                {"direct_flag_mask", info.decomposeMachineOperandsTargetFlags(0xfff).first},
                {"direct_flags", operandFlags(info.getSerializableDirectMachineOperandTargetFlags())},
                {"bitmask_flags", operandFlags(info.getSerializableBitmaskMachineOperandTargetFlags())}};
}
