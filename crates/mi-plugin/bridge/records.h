// The plain data that crosses between C++ and Rust. `src/bridge/records.rs` has the same layouts,
// and documents them. `layouts.h` and `src/bridge/layouts.rs` hold both to the same numbers.
#pragma once

#include "mi/slice.h"

#include <cstdint>

namespace mi {

enum class Kind : uint8_t {
  Reg, Imm, Block, Stack, RegMask, Opaque, Global, External, IrBlock, Symbol, Constant, JumpTable
};

enum RegFlag : uint8_t {
  Def = 1, Implicit = 2, Kill = 4, Dead = 8, Undef = 16, EarlyClobber = 32, Internal = 64, Renamable = 128
};
constexpr int64_t Untied = -1;
constexpr uint32_t NoClass = UINT32_MAX;

struct OperandRecord {
  Kind kind;
  uint8_t flags;
  uint16_t detail;
  uint32_t index;
  int64_t value;
  const void *handle;
};

struct MemoryRecord {
  const void *handle;
  uint8_t flags, alignmentLog2;
};

struct InstRecord {
  uint32_t opcode, flags, debugNumber, operands, memory;
  const void *location, *attachments;
};

constexpr uint32_t Unchanged = 1u << 31;

struct Code {
  Slice<uint32_t> ids;
  Slice<InstRecord> insts;
  Slice<OperandRecord> operands;
  Slice<MemoryRecord> memory;
};

struct BlockRecord {
  uint32_t id, number, flags, callFrameSize, edges, predecessors, liveIns;
  uint64_t alignment;
  const void *irBlock, *addressTakenAs;
};

struct EdgeRecord {
  uint32_t to, probability;
};

struct LiveInRecord {
  uint32_t reg;
  uint64_t lanes;
};

struct VRegRecord {
  uint32_t regClass, hintKind, hintReg;
};

struct JoinRecord {
  uint32_t inst, index;
};

struct SubstitutionRecord {
  uint32_t oldNumber, oldIndex, newNumber, newIndex, sub;
};

struct DebugPhiRecord {
  uint32_t number, block, reg;
};

struct Body {
  uint32_t properties, lastDebugNumber, blockLimit, instLimit, operandCount;
  int64_t stackSize, offsetAdjustment;
  Slice<BlockRecord> blocks;
  Slice<uint32_t> removedInsts;
  Slice<EdgeRecord> edges;
  Slice<uint32_t> predecessors;
  Slice<LiveInRecord> liveIns;
  Slice<VRegRecord> vregs;
  Slice<JoinRecord> joins;
  Slice<uint32_t> tableSizes, tableEntries;
  Slice<SubstitutionRecord> substitutions;
  Slice<DebugPhiRecord> debugPhis;
};

struct AttributeRecord {
  Text name, value;
};

struct ArgumentRecord {
  uint32_t physical, copy;
};

struct StackRecord {
  int64_t offset;
  uint64_t size, alignment;
  bool fixed, spill, variableSized;
};

struct FrameRecord {
  Text key;
  int64_t value;
};

struct Facts {
  Text name;
  const void *subtarget;
  uint32_t callingConvention;
  bool returnsTwice;
  Slice<FrameRecord> frame;
  Slice<AttributeRecord> attributes;
  Slice<uint32_t> reserved;
  Slice<ArgumentRecord> arguments;
  Slice<StackRecord> stack;
};

enum class SectionKind : uint8_t { Common, Own, Named, Unknown };

struct LinkageRecord {
  SectionKind section;
  bool replaceable, inComdat;
  uint32_t padding;
};

struct OpcodeRecord {
  Text name;
  uint64_t traits;
  uint32_t operands;
};

} // namespace mi
