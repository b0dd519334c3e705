// From a machine function to records.
#include "layouts.h"
#include "mirror.h"

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace mi {

Mirror::Mirror(MachineFunction &function, const MachineModuleInfo &module)
    : function(function), module(module), registers(function.getRegInfo()),
      maskWords(MachineOperand::getRegMaskSize(registers.getTargetRegisterInfo()->getNumRegs())) {}

Mirror::~Mirror() {
  for (MachineInstr *inst : removed)
    function.deleteMachineInstr(inst);
  // Labels must not tell how often the function was written back.
  if (isRearranged && function.getProperties().hasNoVRegs())
    function.RenumberBlocks();
}

/// Reads a function's memory in the order of its addresses, which is quicker than to meet it through its lists.
/// Prefetches in place of these reads gain nothing.
static void loadIntoCache(const BumpPtrAllocator &allocator) {
  constexpr size_t LineBytes = 64;
  // The last slab may be mostly untouched.
  for (auto [index, slab] : enumerate(ArrayRef(allocator.Slabs).drop_back()))
    for (size_t offset = 0; offset < allocator.computeSlabSize(index); offset += LineBytes)
      (void)static_cast<const volatile char *>(slab)[offset];
}

void Mirror::capture(Body &body, Facts &facts, bool ordersUses) {
  captured = std::make_unique<Captured>();
  loadIntoCache(function.Allocator);
  blockIds.resize(function.getNumBlockIDs());
  for (MachineBasicBlock &block : function) {
    blockIds[block.getNumber()] = blocks.size();
    blocks.push_back(&block);
  }
  captured->blocks.reserve(blocks.size());
  for (MachineBasicBlock &block : function)
    captureBlock(block);
  captureRegisters();
  if (ordersUses && registers.getNumVirtRegs())
    captureUseOrder();
  if (const MachineJumpTableInfo *tables = function.getJumpTableInfo())
    for (const MachineJumpTableEntry &table : tables->getJumpTables()) {
      captured->tableSizes.push_back(table.MBBs.size());
      for (const MachineBasicBlock *entry : table.MBBs)
        captured->tableEntries.push_back(id(entry));
    }
  for (const auto &[from, to, sub] : function.DebugValueSubstitutions)
    captured->substitutions.push_back({from.first, from.second, to.first, to.second, sub});

  uint32_t properties = function.useDebugInstrRef() ? DebugInstrRefBit : 0;
  for (auto [property, bit] : PropertyBits)
    properties |= function.getProperties().hasProperty(property) ? bit : 0;
  body = {properties, function.DebugInstrNumberingCount, uint32_t(blocks.size()), uint32_t(insts.size()),
          operandCount, 0, 0, captured->blocks, {}, captured->edges, captured->predecessors, captured->liveIns,
          captured->vregs, captured->joins, captured->tableSizes, captured->tableEntries,
          captured->substitutions, {}};
  captureFacts(facts);
}

void Mirror::captureBlock(MachineBasicBlock &block) {
  for (MachineInstr &inst : block.instrs()) {
    insts.push_back(&inst);
    operandCount += inst.getNumOperands();
    hasBundles |= inst.isBundled();
  }
  for (auto [index, to] : enumerate(block.successors())) {
    BranchProbability chance = block.Probs.empty() ? BranchProbability::getUnknown() : block.Probs[index];
    captured->edges.push_back({id(to), chance.getNumerator()});
  }
  for (const MachineBasicBlock *from : block.predecessors())
    captured->predecessors.push_back(id(from));
  for (auto [reg, lanes] : block.getLiveIns())
    captured->liveIns.push_back({reg.id(), lanes.getAsInteger()});
  uint32_t flags = 0;
  for (auto [bit, member] : enumerate(BlockFlags))
    flags |= block.*member << bit;
  uint64_t alignment = block.getAlignment().value();
  captured->blocks.push_back({id(&block), uint32_t(block.getNumber()), flags, block.getCallFrameSize(),
                             block.succ_size(), block.pred_size(), uint32_t(block.getLiveIns().size()),
                             alignment > 1 ? alignment : 0, block.getBasicBlock(),
                             block.getAddressTakenIRBlock()});
}

/// The bits of `mi_core::ir::MemFlags`.
static uint8_t memoryFlags(const MachineMemOperand &access, const MachineFrameInfo &frame) {
  const PseudoSourceValue *source = access.getPseudoValue();
  return access.isLoad() | access.isStore() << 1 | access.isVolatile() << 2 |
         access.isDereferenceable() << 3 | access.isInvariant() << 4 | access.isAtomic() << 5 |
         isStrongerThanUnordered(access.getSuccessOrdering()) << 6 |
         (source && source->isConstant(&frame)) << 7;
}

Code Mirror::captureCode(uint32_t block) {
  captured->insts.clear();
  captured->operands.clear();
  captured->memory.clear();
  // The records of so many stay in the cache.
  constexpr size_t Batch = 128;
  size_t &next = captured->next;
  while (next < insts.size() && insts[next]->getParent() == blocks[block] && captured->insts.size() < Batch) {
    if (next + Ahead < insts.size())
      __builtin_prefetch(insts[next + Ahead]);
    if (next + Ahead / 2 < insts.size())
      __builtin_prefetch(insts[next + Ahead / 2]->operands_begin());
    const MachineInstr &inst = *insts[next++];
    captureOperands(inst);
    ArrayRef<MachineMemOperand *> accesses = inst.memoperands();
    for (const MachineMemOperand *access : accesses)
      captured->memory.push_back({access, memoryFlags(*access, function.getFrameInfo()),
                                 uint8_t(Log2(access->getAlign()))});
    captured->insts.push_back({inst.getOpcode(), inst.getFlags(), inst.peekDebugInstrNum(),
                              inst.getNumOperands(), uint32_t(accesses.size()),
                              inst.getDebugLoc().getAsMDNode(), attachments(inst)});
  }
  return {{}, captured->insts, captured->operands, captured->memory};
}

void Mirror::captureRegisters() {
  captured->vregs.reserve(registers.getNumVirtRegs());
  for (unsigned index = 0; index < registers.getNumVirtRegs(); index++) {
    Register reg = Register::index2VirtReg(index);
    const TargetRegisterClass *regClass = registers.getRegClassOrNull(reg);
    auto [hintKind, hintReg] = registers.getRegAllocationHint(reg);
    captured->vregs.push_back({regClass ? regClass->getID() : NoClass, hintKind, hintReg.id()});
  }
}

void Mirror::captureUseOrder() {
  DenseMap<const MachineInstr *, uint32_t> ids(insts.size());
  for (uint32_t id = 0; id < insts.size(); id++)
    ids[insts[id]] = id;
  for (unsigned index = 0; index < registers.getNumVirtRegs(); index++) {
    Register reg = Register::index2VirtReg(index);
    auto join = [&](auto operands) {
      if (hasNItemsOrMore(operands, 2))
        for (const MachineOperand &operand : operands)
          captured->joins.push_back({ids[operand.getParent()], operand.getOperandNo()});
    };
    size_t first = captured->joins.size();
    join(registers.def_operands(reg));
    std::reverse(captured->joins.begin() + first, captured->joins.end());
    join(registers.use_operands(reg));
  }
}

/// Machine code does not say which of its calls were `notail`. Only AVR has a pass that makes tail calls of them.
static bool forbidsTailCall(const Function &function) {
  return any_of(instructions(function), [](const Instruction &inst) {
    const auto *call = dyn_cast<CallInst>(&inst);
    return call && call->isNoTailCall();
  });
}

void Mirror::captureFacts(Facts &facts) {
  if (function.getTarget().getTargetTriple().getArch() == Triple::avr && forbidsTailCall(function.getFunction()))
    captured->attributes.push_back({StringRef("disable-tail-calls"), StringRef("true")});
  for (Attribute attribute : function.getFunction().getAttributes().getFnAttrs())
    if (attribute.isStringAttribute())
      captured->attributes.push_back({attribute.getKindAsString(), attribute.getValueAsString()});
    else
      captured->attributes.push_back({Attribute::getNameFromAttrKind(attribute.getKindAsEnum()), {}});
  BitVector reserved = registers.reservedRegsFrozen()
                           ? registers.getReservedRegs()
                           : registers.getTargetRegisterInfo()->getReservedRegs(function);
  for (unsigned reg : reserved.set_bits())
    captured->reserved.push_back(reg);
  for (auto [physical, copy] : registers.liveins())
    captured->arguments.push_back({physical.id(), copy.id()});
  const MachineFrameInfo &frame = function.getFrameInfo();
  for (int index = frame.getObjectIndexBegin(); index < frame.getObjectIndexEnd(); index++)
    if (frame.isDeadObjectIndex(index))
      captured->stack.push_back({0, 0, 1, index < 0, false, false});
    else
      captured->stack.push_back({frame.getObjectOffset(index), uint64_t(frame.getObjectSize(index)),
                                frame.getObjectAlign(index).value(), index < 0,
                                frame.isSpillSlotObjectIndex(index), frame.isVariableSizedObjectIndex(index)});
  const std::pair<StringRef, int64_t> frameInfo[] = {
      {"isFrameAddressTaken", frame.isFrameAddressTaken()},
      {"isReturnAddressTaken", frame.isReturnAddressTaken()},
      {"hasStackMap", frame.hasStackMap()},
      {"hasPatchPoint", frame.hasPatchPoint()},
      {"stackSize", frame.getStackSize()},
      {"offsetAdjustment", frame.getOffsetAdjustment()},
      {"maxAlignment", frame.getMaxAlign().value()},
      {"adjustsStack", frame.adjustsStack()},
      {"hasCalls", frame.hasCalls()},
      {"hasOpaqueSPAdjustment", frame.hasOpaqueSPAdjustment()},
      {"hasVAStart", frame.hasVAStart()},
      {"hasMustTailInVarArgFunc", frame.hasMustTailInVarArgFunc()},
      {"hasTailCall", frame.hasTailCall()},
      {"isCalleeSavedInfoValid", frame.isCalleeSavedInfoValid()},
      {"localFrameSize", frame.getLocalFrameSize()}};
  for (auto [key, value] : frameInfo)
    if (value)
      captured->frame.push_back({key, value});
  if (frame.isMaxCallFrameSizeComputed())
    captured->frame.push_back({StringRef("maxCallFrameSize"), int64_t(frame.getMaxCallFrameSize())});
  facts = {function.getName(), &function.getSubtarget(), function.getFunction().getCallingConv(),
           function.exposesReturnsTwice(), captured->frame, captured->attributes, captured->reserved,
           captured->arguments, captured->stack};
}

extern "C" {
void mi_capture(Mirror &mirror, Body &body, Facts &facts, bool ordersUses) {
  mirror.capture(body, facts, ordersUses);
}

void mi_capture_code(Mirror &mirror, uint32_t block, Code &code) { code = mirror.captureCode(block); }

void mi_end_capture(Mirror &mirror) { mirror.endCapture(); }

bool mi_function_has_attribute(const Mirror &mirror, Text name) {
  StringRef text(name.data, name.size);
  const Function &function = mirror.function.getFunction();
  Attribute::AttrKind kind = Attribute::getAttrKindFromName(text);
  return kind == Attribute::None ? function.hasFnAttribute(text) : function.hasFnAttribute(kind);
}

bool mi_function_has_opcode(const Mirror &mirror, uint32_t opcode) {
  return any_of(mirror.function, [&](const MachineBasicBlock &block) {
    return any_of(block.instrs(), [&](const MachineInstr &inst) { return inst.getOpcode() == opcode; });
  });
}

void mi_global_name(const GlobalValue &global, Text &name) { name = global.getName(); }

const GlobalValue *mi_find_global(const Mirror &mirror, Text name) {
  return mirror.function.getFunction().getParent()->getNamedValue(StringRef(name.data, name.size));
}
}

} // namespace mi
