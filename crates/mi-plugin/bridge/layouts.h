// The size of each record and the offsets of its fields. `src/bridge/layouts.rs` asserts the same numbers.
#pragma once

#include "records.h"

#if UINTPTR_MAX == UINT64_MAX
#define AT(field, offset) (offsetof(Record, field) == offset)
#define LAYOUT(Name, size, offsets)                                                                          \
  namespace mi::Name##Layout {                                                                               \
  using Record = Name;                                                                                       \
  static_assert(sizeof(Record) == size && offsets);                                                          \
  }

LAYOUT(OperandRecord, 24, AT(flags, 1) && AT(detail, 2) && AT(index, 4) && AT(value, 8) && AT(handle, 16))
LAYOUT(MemoryRecord, 16, AT(flags, 8) && AT(alignmentLog2, 9))
LAYOUT(InstRecord, 40, AT(flags, 4) && AT(debugNumber, 8) && AT(operands, 12) && AT(memory, 16) &&
       AT(location, 24) && AT(attachments, 32))
LAYOUT(Code, 64, AT(insts, 16) && AT(operands, 32) && AT(memory, 48))
LAYOUT(BlockRecord, 56, AT(number, 4) && AT(flags, 8) && AT(callFrameSize, 12) && AT(edges, 16) &&
       AT(predecessors, 20) && AT(liveIns, 24) && AT(alignment, 32) && AT(irBlock, 40) &&
       AT(addressTakenAs, 48))
LAYOUT(EdgeRecord, 8, AT(probability, 4))
LAYOUT(LiveInRecord, 16, AT(lanes, 8))
LAYOUT(VRegRecord, 12, AT(hintKind, 4) && AT(hintReg, 8))
LAYOUT(JoinRecord, 8, AT(index, 4))
LAYOUT(SubstitutionRecord, 20, AT(newNumber, 8) && AT(sub, 16))
LAYOUT(DebugPhiRecord, 12, AT(block, 4) && AT(reg, 8))
LAYOUT(Body, 216, AT(lastDebugNumber, 4) && AT(blockLimit, 8) && AT(instLimit, 12) && AT(operandCount, 16) &&
       AT(stackSize, 24) && AT(offsetAdjustment, 32) && AT(blocks, 40) && AT(removedInsts, 56) &&
       AT(edges, 72) && AT(predecessors, 88) && AT(liveIns, 104) && AT(vregs, 120) && AT(joins, 136) &&
       AT(tableSizes, 152) && AT(tableEntries, 168) && AT(substitutions, 184) && AT(debugPhis, 200))
LAYOUT(AttributeRecord, 32, AT(value, 16))
LAYOUT(ArgumentRecord, 8, AT(copy, 4))
LAYOUT(StackRecord, 32, AT(size, 8) && AT(alignment, 16) && AT(fixed, 24) && AT(spill, 25) &&
       AT(variableSized, 26))
LAYOUT(FrameRecord, 24, AT(value, 16))
LAYOUT(Facts, 112, AT(subtarget, 16) && AT(callingConvention, 24) && AT(returnsTwice, 28) && AT(frame, 32) &&
       AT(attributes, 48) && AT(reserved, 64) && AT(arguments, 80) && AT(stack, 96))
LAYOUT(LinkageRecord, 8, AT(replaceable, 1) && AT(inComdat, 2) && AT(padding, 4))
LAYOUT(OpcodeRecord, 32, AT(traits, 16) && AT(operands, 24))

#undef LAYOUT
#undef AT
#endif
