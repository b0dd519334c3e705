// Operands, in both directions.
#include "mirror.h"

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;

namespace mi {

static uint8_t registerFlags(const MachineOperand &operand) {
  return operand.isDef() * Def | operand.isImplicit() * Implicit | operand.isKill() * Kill |
         operand.isDead() * Dead | operand.isUndef() * Undef | operand.isEarlyClobber() * EarlyClobber |
         operand.isInternalRead() * Internal | operand.IsRenamable * Renamable;
}

/// Keeps the operand's place in its use list, unless the register or the direction changes.
static void setRegister(MachineOperand &operand, const OperandRecord &record) {
  if (operand.getReg() != record.index)
    operand.setReg(record.index);
  operand.setSubReg(record.detail);
  operand.IsDeadOrKill = false;
  if (operand.isDef() != bool(record.flags & Def))
    operand.setIsDef(record.flags & Def);
  operand.IsDeadOrKill = bool(record.flags & (record.flags & Def ? Dead : Kill));
  operand.IsImp = bool(record.flags & Implicit);
  operand.IsUndef = bool(record.flags & Undef);
  operand.IsEarlyClobber = bool(record.flags & EarlyClobber);
  operand.IsInternalRead = bool(record.flags & Internal);
  operand.IsRenamable = bool(record.flags & Renamable);
}

/// Only a far partner needs a search.
static int64_t tiedPartner(const MachineOperand &operand) {
  constexpr unsigned Far = 15;
  if (operand.TiedTo < Far)
    return int64_t(operand.TiedTo) - 1;
  return operand.getParent()->findTiedOperandIdx(operand.getOperandNo());
}

/// The width of a variable or of a part of one, for `src/bridge/metadata.rs`.
static int64_t describedBits(const MachineOperand &operand) {
  const MDNode *node = operand.isMetadata() ? operand.getMetadata() : nullptr;
  if (auto *variable = dyn_cast_or_null<DIVariable>(node))
    return variable->getSizeInBits().value_or(0);
  auto *expression = dyn_cast_or_null<DIExpression>(node);
  if (expression && expression->isComplex())
    return -1;
  return expression && expression->isFragment() ? expression->getFragmentInfo()->SizeInBits : 0;
}

/// The expression for one byte of what `whole` describes.
static MachineOperand describeByte(const MachineOperand &whole, unsigned byte) {
  auto *expression = whole.isMetadata() ? dyn_cast<DIExpression>(whole.getMetadata()) : nullptr;
  auto part = expression ? DIExpression::createFragmentExpression(expression, 8 * byte, 8) : std::nullopt;
  return part ? MachineOperand::CreateMetadata(*part) : whole;
}

void Mirror::captureOperands(const MachineInstr &inst) {
  for (const MachineOperand &operand : inst.operands())
    captured->operands.push_back(encode(operand));
}

inline OperandRecord Mirror::encode(const MachineOperand &operand) {
  if (operand.isReg())
    return {Kind::Reg, registerFlags(operand), uint16_t(operand.getSubReg()), operand.getReg().id(),
            tiedPartner(operand), nullptr};
  if (operand.isImm() && !operand.getTargetFlags())
    return {Kind::Imm, 0, 0, 0, operand.getImm(), nullptr};
  return encodeReference(operand);
}

OperandRecord Mirror::encodeReference(const MachineOperand &operand) {
  uint16_t flags = operand.getTargetFlags();
  auto address = [&](Kind kind, uint32_t number, const void *handle) {
    return OperandRecord{kind, 0, flags, number, operand.getOffset(), handle};
  };
  switch (operand.getType()) {
  case MachineOperand::MO_FrameIndex:
    if (flags)
      break;
    return {Kind::Stack, 0, 0, uint32_t(operand.getIndex() - function.getFrameInfo().getObjectIndexBegin()),
            0, nullptr};
  case MachineOperand::MO_MachineBasicBlock:
    return {Kind::Block, 0, flags, id(operand.getMBB()), 0, nullptr};
  case MachineOperand::MO_JumpTableIndex:
    return {Kind::JumpTable, 0, flags, uint32_t(operand.getIndex()), 0, nullptr};
  case MachineOperand::MO_RegisterMask:
    return {Kind::RegMask, 0, 0, maskWords, 0, operand.getRegMask()};
  case MachineOperand::MO_GlobalAddress:
    return address(Kind::Global, 0, operand.getGlobal());
  case MachineOperand::MO_ExternalSymbol:
    return address(Kind::External, strlen(operand.getSymbolName()), operand.getSymbolName());
  case MachineOperand::MO_BlockAddress:
    return address(Kind::IrBlock, 0, operand.getBlockAddress());
  case MachineOperand::MO_MCSymbol:
    return address(Kind::Symbol, 0, operand.getMCSymbol());
  case MachineOperand::MO_ConstantPoolIndex:
    return address(Kind::Constant, operand.getIndex(), nullptr);
  default:
    break;
  }
  const MachineOperand *&handle = opaqueHandles[operand];
  if (!handle)
    handle = &opaque.emplace_front(operand);
  return {Kind::Opaque, 0, 0, 0, describedBits(operand), handle};
}

static StringRef externalName(const OperandRecord &record) {
  return {pointer<const char>(record.handle), record.index};
}

/// LLVM's own copy of a mask, since it tells some masks apart by their address.
const uint32_t *Mirror::lastingMask(const uint32_t *words) {
  for (const uint32_t *known : registers.getTargetRegisterInfo()->getRegMasks())
    if (std::equal(words, words + maskWords, known))
      return known;
  uint32_t *copy = function.allocateRegMask();
  std::copy_n(words, maskWords, copy);
  return copy;
}

MachineOperand Mirror::decode(const OperandRecord &record) {
  auto offset = [&](MachineOperand operand) {
    operand.setOffset(record.value);
    return operand;
  };
  switch (record.kind) {
  case Kind::Reg:
    return MachineOperand::CreateReg(record.index, record.flags & Def, record.flags & Implicit);
  case Kind::Imm:
    return MachineOperand::CreateImm(record.value);
  case Kind::Stack:
    return MachineOperand::CreateFI(int(record.index) + function.getFrameInfo().getObjectIndexBegin());
  case Kind::Block:
    return MachineOperand::CreateMBB(blocks[record.index], record.detail);
  case Kind::JumpTable:
    return MachineOperand::CreateJTI(record.index, record.detail);
  case Kind::RegMask:
    return MachineOperand::CreateRegMask(lastingMask(pointer<const uint32_t>(record.handle)));
  case Kind::Global:
    return MachineOperand::CreateGA(pointer<GlobalValue>(record.handle), record.value, record.detail);
  case Kind::External:
    return offset(
        MachineOperand::CreateES(function.createExternalSymbolName(externalName(record)), record.detail));
  case Kind::IrBlock:
    return MachineOperand::CreateBA(pointer<BlockAddress>(record.handle), record.value, record.detail);
  case Kind::Symbol:
    return offset(MachineOperand::CreateMCSymbol(pointer<MCSymbol>(record.handle), record.detail));
  case Kind::Constant:
    return offset(MachineOperand::CreateCPI(record.index, 0, record.detail));
  case Kind::Opaque:
    if (record.index)
      return describeByte(*pointer<MachineOperand>(record.handle), record.index - 1);
  }
  return *pointer<MachineOperand>(record.handle);
}

bool Mirror::same(const OperandRecord &old, const OperandRecord &wanted) const {
  if (old.kind != wanted.kind || old.flags != wanted.flags || old.detail != wanted.detail ||
      old.index != wanted.index || (old.value != wanted.value && old.kind != Kind::Opaque))
    return false;
  if (old.kind == Kind::External)
    return externalName(old) == externalName(wanted);
  if (old.kind == Kind::RegMask)
    return !memcmp(old.handle, wanted.handle, maskWords * sizeof(uint32_t));
  return old.handle == wanted.handle;
}

/// Most edits only touch registers and their flags, and are made in place.
void Mirror::applyOperands(MachineInstr &inst, unsigned opcode, Slice<OperandRecord> records) {
  if (inst.getOpcode() != opcode || inst.getNumOperands() != records.size)
    return rebuildOperands(inst, opcode, records);
  for (unsigned index = 0; index < records.size; index++) {
    const OperandRecord old = encode(inst.getOperand(index)), &wanted = records[index];
    if (same(old, wanted))
      continue;
    if (old.kind != Kind::Reg || wanted.kind != Kind::Reg || old.value != wanted.value)
      return rebuildOperands(inst, opcode, records);
    setRegister(inst.getOperand(index), wanted);
  }
}

void Mirror::rebuildOperands(MachineInstr &inst, unsigned opcode, Slice<OperandRecord> records) {
  auto untieAll = [&] {
    for (MachineOperand &operand : inst.operands())
      operand.TiedTo = 0;
  };
  untieAll();
  while (inst.getNumOperands())
    inst.removeOperand(inst.getNumOperands() - 1);
  if (inst.getOpcode() != opcode) {
    const MCInstrDesc &desc = function.getSubtarget().getInstrInfo()->get(opcode);
    if (!desc.isCall() && inst.isCandidateForAdditionalCallInfo())
      function.eraseAdditionalCallInfo(&inst);
    inst.setDesc(desc);
  }
  // `addOperand` sorts implicit operands to the back, and adds ties and flags of its own. So operands
  // are added as explicit ones, and get their flags afterwards.
  for (OperandRecord record : records) {
    record.flags &= ~Implicit;
    inst.addOperand(function, decode(record));
  }
  untieAll();
  for (unsigned index = 0; index < records.size; index++)
    if (records[index].kind == Kind::Reg)
      setRegister(inst.getOperand(index), records[index]);
    else if (records[index].kind == Kind::RegMask && function.getProperties().hasNoVRegs())
      registers.addPhysRegsUsedFromRegMask(inst.getOperand(index).getRegMask());
  for (unsigned index = 0; index < records.size; index++)
    if (records[index].kind == Kind::Reg && records[index].value != Untied && records[index].flags & Def)
      inst.tieOperands(index, records[index].value);
}

} // namespace mi
