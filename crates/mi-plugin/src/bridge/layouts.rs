//! The size of each record and the offsets of its fields. `bridge/layouts.h` asserts the same numbers.

use super::records::*;

macro_rules! layouts {
    ($($record:ident = $size:literal: $($field:ident $offset:literal),*;)*) => {$(
        const _: () = assert!(size_of::<$record>() == $size $(&& std::mem::offset_of!($record, $field) == $offset)*);
    )*};
}

layouts! {
    OperandRecord = 24: flags 1, detail 2, index 4, value 8, handle 16;
    MemoryRecord = 16: flags 8, alignment_log2 9;
    InstRecord = 40: flags 4, debug_number 8, operands 12, memory 16, location 24, attachments 32;
    Code = 64: insts 16, operands 32, memory 48;
    BlockRecord = 56: number 4, flags 8, call_frame_size 12, edges 16, predecessors 20, live_ins 24,
        alignment 32, ir_block 40, address_taken_as 48;
    EdgeRecord = 8: probability 4;
    LiveInRecord = 16: lanes 8;
    VRegRecord = 12: hint_kind 4, hint_reg 8;
    JoinRecord = 8: index 4;
    SubstitutionRecord = 20: new 8, sub 16;
    DebugPhiRecord = 12: block 4, reg 8;
    Body = 216: last_debug_number 4, block_limit 8, inst_limit 12, operand_count 16, stack_size 24,
        offset_adjustment 32, blocks 40, removed_insts 56, edges 72, predecessors 88, live_ins 104, vregs 120,
        joins 136, table_sizes 152, table_entries 168, substitutions 184, debug_phis 200;
    AttributeRecord = 32: value 16;
    ArgumentRecord = 8: copy 4;
    StackRecord = 32: size 8, alignment 16, fixed 24, spill 25, variable_sized 26;
    FrameRecord = 24: value 16;
    Facts = 112: subtarget 16, calling_convention 24, returns_twice 28, frame 32, attributes 48, reserved 64,
        arguments 80, stack 96;
    LinkageRecord = 8: is_replaceable 1, in_comdat 2, padding 4;
    OpcodeRecord = 32: traits 16, operands 24;
}
