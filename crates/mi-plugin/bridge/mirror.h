// LLVM's side of a function that Rust is working on.
#pragma once

#include "records.h"

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

#include <deque>
#include <forward_list>
#include <memory>

namespace llvm {
class MachineModuleInfo;
}

namespace mi {

template <typename T> T *pointer(const void *handle) { return static_cast<T *>(const_cast<void *>(handle)); }

/// How many instructions ahead memory is asked for. In a stage over the module, none is still in the cache.
constexpr size_t Ahead = 8;

/// Gives the blocks and instructions of a machine function the ids that `mi-core` knows them by.
/// Handles in records stay valid as long as it lives.
class Mirror {
public:
  Mirror(llvm::MachineFunction &function, const llvm::MachineModuleInfo &module);
  ~Mirror();

  // capture.cpp
  void capture(Body &body, Facts &facts, bool ordersUses);
  /// The next few instructions of `block`, or none at its end. The blocks have their turns in order.
  Code captureCode(uint32_t block);
  /// Frees what the captured slices point into.
  void endCapture() { captured.reset(); }
  // apply.cpp. Each block has its turn between the start and the end. All may be repeated after more edits.
  void startApplying(const Body &body);
  void applyCode(uint32_t block, Code code);
  void endApplying(Body body);

  llvm::MachineFunction &function;
  const llvm::MachineModuleInfo &module;

private:
  // capture.cpp
  void captureBlock(llvm::MachineBasicBlock &block);
  void captureRegisters();
  void captureUseOrder();
  void captureFacts(Facts &facts);

  // apply.cpp
  void applyRegisters(Slice<VRegRecord> records);
  llvm::MachineMemOperand *plainAccess(uint8_t flags);
  void applyDetails(llvm::MachineInstr &inst, const InstRecord &record, Slice<MemoryRecord> memory);
  void applyBlock(llvm::MachineBasicBlock &block, const BlockRecord &record, Body &rest);
  void applyTables(Body &rest);

  // operands.cpp
  void captureOperands(const llvm::MachineInstr &inst);
  OperandRecord encode(const llvm::MachineOperand &operand);
  OperandRecord encodeReference(const llvm::MachineOperand &operand);
  llvm::MachineOperand decode(const OperandRecord &record);
  bool same(const OperandRecord &old, const OperandRecord &wanted) const;
  void applyOperands(llvm::MachineInstr &inst, unsigned opcode, Slice<OperandRecord> records);
  void rebuildOperands(llvm::MachineInstr &inst, unsigned opcode, Slice<OperandRecord> records);
  const uint32_t *lastingMask(const uint32_t *words);

  uint32_t id(const llvm::MachineBasicBlock *block) const { return blockIds[block->getNumber()]; }

  llvm::MachineRegisterInfo &registers;
  const unsigned maskWords;
  /// By id. Null once removed.
  std::vector<llvm::MachineBasicBlock *> blocks;
  std::vector<llvm::MachineInstr *> insts;
  uint32_t operandCount = 0;
  bool hasBundles = false;
  /// Whether blocks were added, removed or moved.
  bool isRearranged = false;
  /// By LLVM's block number.
  std::vector<uint32_t> blockIds;
  /// Removed instructions, whose attachments others may still take.
  std::vector<llvm::MachineInstr *> removed;
  /// By their flags. Null until one is needed.
  llvm::MachineMemOperand *plainAccesses[8] = {};
  /// One copy of each operand that Rust does not model.
  llvm::DenseMap<llvm::MachineOperand, const llvm::MachineOperand *> opaqueHandles;
  std::forward_list<llvm::MachineOperand> opaque;

  /// What the captured slices point into.
  struct Captured {
    std::vector<BlockRecord> blocks;
    /// The id of the next instruction.
    size_t next = 0;
    /// These three hold one batch at a time.
    std::vector<InstRecord> insts;
    std::vector<OperandRecord> operands;
    std::vector<MemoryRecord> memory;
    std::vector<EdgeRecord> edges;
    std::vector<LiveInRecord> liveIns;
    std::vector<VRegRecord> vregs;
    std::vector<JoinRecord> joins;
    std::vector<uint32_t> predecessors, tableSizes, tableEntries, reserved;
    std::vector<SubstitutionRecord> substitutions;
    std::vector<AttributeRecord> attributes;
    std::vector<ArgumentRecord> arguments;
    std::vector<StackRecord> stack;
    std::vector<FrameRecord> frame;
  };
  std::unique_ptr<Captured> captured;
};

/// LLVM's properties with the bits of `mi_core::ir::Properties`.
using Property = llvm::MachineFunctionProperties::Property;
constexpr std::pair<Property, uint32_t> PropertyBits[] = {
    {Property::IsSSA, 1},          {Property::NoPHIs, 2},            {Property::NoVRegs, 4},
    {Property::TracksLiveness, 8}, {Property::TiedOpsRewritten, 16}, {Property::FailsVerification, 64}};
constexpr uint32_t DebugInstrRefBit = 32;

/// The members of a block in the order of the bits of `mi_core::ir::BlockFlags`.
constexpr bool llvm::MachineBasicBlock::*BlockFlags[] = {
    &llvm::MachineBasicBlock::MachineBlockAddressTaken, &llvm::MachineBasicBlock::IsEHPad,
    &llvm::MachineBasicBlock::IsInlineAsmBrIndirectTarget, &llvm::MachineBasicBlock::IsEHFuncletEntry,
    &llvm::MachineBasicBlock::IsEHScopeEntry};

/// The handle of the symbols, metadata and call-site information of `inst`: itself, if it has any.
inline const void *attachments(const llvm::MachineInstr &inst) {
  bool any = inst.getPreInstrSymbol() || inst.getPostInstrSymbol() || inst.getHeapAllocMarker() ||
             inst.getPCSections() || inst.getMMRAMetadata() || inst.getCFIType() ||
             inst.getDeactivationSymbol() ||
             (inst.isCall(llvm::MachineInstr::IgnoreBundle) &&
              (inst.getMF()->CallSitesInfo.contains(&inst) || inst.getMF()->CalledGlobalsInfo.contains(&inst)));
  return any ? &inst : nullptr;
}

} // namespace mi
