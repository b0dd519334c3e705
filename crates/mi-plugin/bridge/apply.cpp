// From records back to the machine function. What did not change is not touched.
#include "mirror.h"

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;

namespace mi {

void Mirror::startApplying(const Body &body) {
  applyRegisters(body.vregs);
  // LLVM numbers blocks as they join the function, so they join in the order of their creation.
  while (blocks.size() < body.blockLimit) {
    MachineBasicBlock *block = function.CreateMachineBasicBlock();
    function.push_back(block);
    blockIds.resize(function.getNumBlockIDs());
    blockIds[block->getNumber()] = blocks.size();
    blocks.push_back(block);
    isRearranged = true;
  }
  insts.resize(body.instLimit);
  // Bundles are dissolved, so that instructions move one by one. `applyDetails` restores them.
  if (hasBundles)
    for (MachineInstr *inst : insts)
      if (inst)
        inst->clearFlags(MachineInstr::BundledPred | MachineInstr::BundledSucc);
  // What nothing can refer to any more goes at once, so that new instructions get its memory.
  for (uint32_t id : body.removedInsts) {
    MachineInstr *inst = std::exchange(insts[id], nullptr);
    if (inst && (inst->isCall() || attachments(*inst)))
      removed.push_back(inst->removeFromParent());
    else if (inst)
      function.deleteMachineInstr(inst->removeFromParent());
  }
}

void Mirror::endApplying(Body body) {
  MachineFunction::iterator next = function.begin();
  for (const BlockRecord &record : body.blocks) {
    MachineBasicBlock *block = blocks[record.id];
    if (next == block->getIterator()) {
      ++next;
    } else {
      function.splice(next, block);
      isRearranged = true;
    }
    applyBlock(*block, record, body);
  }
  applyTables(body);
  for (const MachineInstr *inst : removed)
    if (inst->isCandidateForAdditionalCallInfo())
      function.eraseAdditionalCallInfo(inst);
  // The blocks that are left over were removed.
  for (MachineBasicBlock &block : make_early_inc_range(make_range(next, function.end()))) {
    for (auto phi = function.DebugPHIPositions.begin(); phi != function.DebugPHIPositions.end(); ++phi)
      if (phi->second.MBB == &block)
        function.DebugPHIPositions.erase(phi);
    blocks[id(&block)] = nullptr;
    function.erase(&block);
    isRearranged = true;
  }

  for (auto [inst, index] : body.joins) {
    registers.removeRegOperandFromUseList(&insts[inst]->getOperand(index));
    registers.addRegOperandToUseList(&insts[inst]->getOperand(index));
  }
  for (auto [property, bit] : PropertyBits)
    body.properties & bit ? function.getProperties().set(property) : function.getProperties().reset(property);
  function.getFrameInfo().setStackSize(body.stackSize);
  function.getFrameInfo().setOffsetAdjustment(body.offsetAdjustment);
}

void Mirror::applyRegisters(Slice<VRegRecord> records) {
  for (auto [index, record] : enumerate(records)) {
    Register reg = Register::index2VirtReg(index);
    if (index == registers.getNumVirtRegs())
      registers.createIncompleteVirtualRegister();
    if (record.regClass != NoClass)
      registers.setRegClass(reg, registers.getTargetRegisterInfo()->getRegClass(record.regClass));
    if (registers.getRegAllocationHint(reg) != std::pair(record.hintKind, Register(record.hintReg)))
      registers.setRegAllocationHint(reg, record.hintKind, record.hintReg);
  }
}

/// Whatever is left after the last instruction of `code` moves to another block when that has its turn.
void Mirror::applyCode(uint32_t blockId, Code code) {
  MachineBasicBlock &block = *blocks[blockId];
  MachineBasicBlock::instr_iterator next = block.instr_begin();
  for (auto [index, id] : enumerate(code.ids)) {
    if (index + Ahead < code.ids.size)
      __builtin_prefetch(insts[code.ids.data[index + Ahead] & ~Unchanged]);
    MachineInstr *&inst = insts[id & ~Unchanged];
    if (!inst) {
      const MCInstrDesc &desc = function.getSubtarget().getInstrInfo()->get(code.insts[0].opcode);
      inst = function.CreateMachineInstr(desc, DebugLoc(), /*NoImplicit=*/true);
      block.insert(next, inst);
    } else if (next == inst->getIterator()) {
      ++next;
    } else {
      block.splice(next, inst->getParent(), inst);
    }
    if (id & Unchanged)
      continue;
    const InstRecord &record = code.insts.take(1)[0];
    applyOperands(*inst, record.opcode, code.operands.take(record.operands));
    applyDetails(*inst, record, code.memory.take(record.memory));
  }
}

/// A memory operand that a pass made says only what kind of access it is. Load, store and volatile have LLVM's bits.
MachineMemOperand *Mirror::plainAccess(uint8_t flags) {
  flags %= std::size(plainAccesses);
  if (!plainAccesses[flags])
    plainAccesses[flags] = function.getMachineMemOperand(MachinePointerInfo(), MachineMemOperand::Flags(flags),
                                                         LocationSize::beforeOrAfterPointer(), Align(1));
  return plainAccesses[flags];
}

void Mirror::applyDetails(MachineInstr &inst, const InstRecord &record, Slice<MemoryRecord> memory) {
  inst.Flags = record.flags;
  hasBundles |= inst.isBundled();
  inst.setDebugInstrNum(record.debugNumber);
  if (inst.getDebugLoc().getAsMDNode() != record.location)
    inst.setDebugLoc(DebugLoc(pointer<MDNode>(record.location)));

  SmallVector<MachineMemOperand *, 2> accesses;
  for (const MemoryRecord &access : memory)
    accesses.push_back(access.handle ? pointer<MachineMemOperand>(access.handle) : plainAccess(access.flags));
  if (inst.memoperands() != ArrayRef(accesses))
    inst.setMemRefs(function, accesses);

  if (attachments(inst) != record.attachments) {
    const MachineInstr *source = pointer<MachineInstr>(record.attachments);
    if (!source)
      source = removed.emplace_back(function.CreateMachineInstr(inst.getDesc(), DebugLoc(), true));
    inst.cloneInstrSymbols(function, *source);
    inst.setCFIType(function, source->getCFIType());
    inst.setDeactivationSymbol(function, source->getDeactivationSymbol());
    if (source->isCandidateForAdditionalCallInfo() && inst.isCandidateForAdditionalCallInfo())
      function.copyAdditionalCallInfo(source, &inst);
  }
}

void Mirror::applyBlock(MachineBasicBlock &block, const BlockRecord &record, Body &rest) {
  for (auto [bit, member] : enumerate(BlockFlags))
    block.*member = record.flags >> bit & 1;
  block.BB = pointer<BasicBlock>(record.irBlock);
  block.setAddressTakenIRBlock(pointer<BasicBlock>(record.addressTakenAs));
  block.setAlignment(MaybeAlign(record.alignment).valueOrOne());
  block.setCallFrameSize(record.callFrameSize);
  block.clearLiveIns();
  block.LiveIns.reserve(record.liveIns);
  for (auto [reg, lanes] : rest.liveIns.take(record.liveIns))
    block.addLiveIn(reg, LaneBitmask(lanes));

  // At -O0 blocks have edges without probabilities, which is not the same as unknown ones.
  bool weighted = !block.Probs.empty() || block.succ_empty();
  block.Successors.clear();
  block.Probs.clear();
  for (auto [to, probability] : rest.edges.take(record.edges)) {
    block.Successors.push_back(blocks[to]);
    weighted |= !block.Probs.emplace_back(BranchProbability::getRaw(probability)).isUnknown();
  }
  if (!weighted)
    block.Probs.clear();
  block.Predecessors.clear();
  for (uint32_t from : rest.predecessors.take(record.predecessors))
    block.Predecessors.push_back(blocks[from]);
}

void Mirror::applyTables(Body &rest) {
  for (auto [index, size] : enumerate(rest.tableSizes)) {
    std::vector<MachineBasicBlock *> &entries = function.getJumpTableInfo()->JumpTables[index].MBBs;
    entries.clear();
    for (uint32_t entry : rest.tableEntries.take(size))
      entries.push_back(blocks[entry]);
  }
  function.setDebugInstrNumberingCount(rest.lastDebugNumber);
  function.DebugValueSubstitutions.clear();
  for (auto [oldNumber, oldIndex, newNumber, newIndex, sub] : rest.substitutions)
    function.makeDebugValueSubstitution({oldNumber, oldIndex}, {newNumber, newIndex}, sub);
  for (auto [number, block, reg] : rest.debugPhis)
    function.DebugPHIPositions.try_emplace(number, blocks[block], reg, 0);
}

extern "C" {
void mi_start_applying(Mirror &mirror, const Body &body) { mirror.startApplying(body); }

void mi_apply_code(Mirror &mirror, uint32_t block, const Code &code) { mirror.applyCode(block, code); }

void mi_end_applying(Mirror &mirror, const Body &body) { mirror.endApplying(body); }
}

} // namespace mi
