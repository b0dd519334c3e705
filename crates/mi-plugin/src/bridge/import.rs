//! From records to a [`Function`].

use std::borrow::Cow;
use std::slice;
use std::sync::Arc;

use mi_core::desc::{Opcode, Reg, RegClass, SubReg};
use mi_core::ir::{
    Address, AddressBase, Attributes, Block, BlockFlags, DebugSubstitution, Function, Hint, Inst, InstFlags,
    JumpTable, LiveIn, MemFlags, MemOperand, Operand, Payload, Position, Probability, Properties, RegFlags,
    RegOperand, StackKind, StackObject, StackSlot,
};
use mi_core::target::Subtarget;

use super::handles::{Handles, Pointee};
use super::names::spell;
use super::records::{
    BlockRecord, Body, Code, Facts, Handle, InstRecord, Kind, NO_CLASS, OperandRecord, StackRecord, Text,
    UNTIED,
};

unsafe extern "C" {
    fn mi_global_name(global: Handle, name: &mut Text<'_>);
}

/// # Safety
/// The handles in `body` are valid, and so is what `capture_code` gives for a block, until its next call.
pub unsafe fn function(
    mut body: Body<'_>,
    facts: &Facts<'_>,
    subtarget: Arc<Subtarget>,
    handles: &mut Handles,
    capture_code: impl Fn(u32, &mut Code<'_>),
) -> Function {
    let mut function = Function::new(facts.name.to_str(), subtarget);
    // Without room for what passes add, the first new instruction would move all others.
    let [insts, operands] = [body.inst_limit, body.operand_count].map(|count| count as usize * 3 / 2);
    function.reserve(insts, operands);
    add_facts(&mut function, facts);
    for record in body.vregs.get() {
        let reg =
            function.create_vreg((record.class != NO_CLASS).then(|| RegClass::new(record.class as u16)));
        function.set_hint(reg, Hint { kind: record.hint_kind, reg: Reg::from_bits(record.hint_reg) });
    }
    add_blocks(&mut function, handles, &mut body);

    let mut scratch = Scratch::default();
    for block in body.blocks.get() {
        loop {
            let mut code = Code::default();
            capture_code(block.id, &mut code);
            if code.insts.get().is_empty() {
                break;
            }
            for record in code.insts.get() {
                unsafe {
                    scratch.add_inst(&mut function, handles, Block::from_u32(block.id), record, &mut code)
                };
            }
        }
    }
    for join in body.joins.get() {
        function.rejoin_use_list(Inst::from_u32(join.inst), join.index as usize);
    }
    for &size in body.table_sizes.get() {
        function.add_jump_table(body.table_entries.take(size).iter().copied().map(Block::from_u32).collect());
    }
    for record in body.substitutions.get() {
        let (old, new, sub) = (record.old.into(), record.new.into(), SubReg::new(record.sub as u16));
        function.add_debug_substitution(DebugSubstitution { old, new, sub });
    }
    function.reserve_debug_number(body.last_debug_number);
    function.properties = Properties::from_bits_retain(body.properties);
    function.forget_edits();
    handles.seal(&function);
    function
}

/// The attributes among `facts`, which become the `latest`. Most functions have the same as the one before.
pub fn attributes(facts: &Facts<'_>, latest: &mut Arc<Attributes>) -> Arc<Attributes> {
    let listed = facts.attributes.get().iter().map(|record| (record.name.to_str(), record.value.to_str()));
    let all =
        listed.chain(convention_keyword(facts.calling_convention).map(|keyword| (keyword, Cow::from(""))));
    if !all.clone().eq(latest.iter().map(|(name, value)| (name.into(), value.into()))) {
        *latest = Arc::new(all.collect());
    }
    Arc::clone(latest)
}

fn add_facts(function: &mut Function, facts: &Facts<'_>) {
    if facts.returns_twice {
        function.set_exposes_returns_twice(true);
    }
    function.set_reserved_registers(facts.reserved.get().iter().copied().map(Reg::from_bits).collect());
    for entry in facts.frame.get() {
        function.set_frame_info(&entry.key.to_str(), entry.value);
    }
    for argument in facts.arguments.get() {
        function.add_argument(Reg::from_bits(argument.physical), Reg::from_bits(argument.copy));
    }
    let (fixed, free) = facts.stack.get().split_at(facts.stack.get().partition_point(|object| object.fixed));
    for (number, record) in (0..).zip(fixed).chain((0..).zip(free)) {
        function.add_stack_object(stack_object(number, record));
    }
}

/// How IR spells a calling convention other than the default.
fn convention_keyword(number: u32) -> Option<Cow<'static, str>> {
    Some(Cow::from(match number {
        0 => return None,
        8 => "fastcc",
        9 => "coldcc",
        10 => "ghccc",
        13 => "anyregcc",
        14 => "preserve_mostcc",
        15 => "preserve_allcc",
        16 => "swiftcc",
        17 => "cxx_fast_tlscc",
        18 => "tailcc",
        20 => "swifttailcc",
        21 => "preserve_nonecc",
        66 => "arm_apcscc",
        67 => "arm_aapcscc",
        68 => "arm_aapcs_vfpcc",
        78 => "x86_64_sysvcc",
        79 => "win64cc",
        80 => "x86_vectorcallcc",
        83 => "x86_intrcc",
        84 => "avr_intrcc",
        85 => "avr_signalcc",
        92 => "x86_regcallcc",
        97 => "aarch64_vector_pcs",
        98 => "aarch64_sve_vector_pcs",
        _ => return Some(format!("cc{number}").into()),
    }))
}

fn stack_object(number: u32, record: &StackRecord) -> StackObject {
    let mut object = StackObject::default();
    (object.fixed, object.number) = (record.fixed, number);
    (object.offset, object.size, object.alignment) = (record.offset, record.size, record.alignment);
    if record.variable_sized {
        object.kind = StackKind::VariableSized;
    } else if record.spill {
        object.kind = StackKind::Spill;
    }
    object
}

fn add_blocks(function: &mut Function, handles: &mut Handles, body: &mut Body<'_>) {
    let records: &[BlockRecord] = body.blocks.get();
    function.reserve_blocks(records.len());
    for record in records {
        let block = function.append_block();
        function.set_block_number(block, record.number);
        let ir_blocks = [record.ir_block, record.address_taken_as]
            .map(|handle| payload(function, handles, handle, Pointee::IrBlock));
        let live_ins = body.live_ins.take(record.live_ins).iter();
        let info = function.block_mut(block);
        [info.ir_block, info.address_taken_as] = ir_blocks;
        (info.alignment, info.call_frame_size) = (record.alignment, record.call_frame_size);
        info.flags = BlockFlags::from_bits_retain(record.flags as u8);
        info.live_ins =
            live_ins.map(|live| LiveIn { reg: Reg::from_bits(live.reg), lanes: live.lanes }).collect();
    }
    for record in records {
        for edge in body.edges.take(record.edges) {
            function.add_edge(
                Block::from_u32(record.id),
                Block::from_u32(edge.to),
                Probability(edge.probability),
            );
        }
    }
    let mut order: Vec<Block> = Vec::new();
    for record in records {
        order.clear();
        order.extend(body.predecessors.take(record.predecessors).iter().copied().map(Block::from_u32));
        function.order_predecessors(Block::from_u32(record.id), &order);
    }
}

#[inline]
fn payload(
    function: &mut Function,
    handles: &mut Handles,
    handle: Handle,
    pointee: Pointee,
) -> Option<Payload> {
    (handle != 0).then(|| handles.give(function, "", handle, pointee))
}

#[derive(Default)]
struct Scratch {
    operands: Vec<(Operand, Option<u32>)>,
    memory: Vec<MemOperand>,
}

impl Scratch {
    /// # Safety
    /// The handles in `rest` are valid.
    unsafe fn add_inst(
        &mut self,
        function: &mut Function,
        handles: &mut Handles,
        block: Block,
        record: &InstRecord,
        rest: &mut Code<'_>,
    ) {
        let records = rest.operands.take(record.operands);
        self.operands.clear();
        self.operands.extend(records.iter().map(|record| {
            let is_tied = record.kind == Kind::Reg && record.value != UNTIED;
            (unsafe { operand(function, handles, record) }, is_tied.then_some(record.value as u32))
        }));
        let inst =
            function.insert_verbatim(Position::End(block), Opcode::new(record.opcode as u16), &self.operands);
        if record.memory > 0 {
            self.memory.clear();
            self.memory.extend(rest.memory.take(record.memory).iter().map(|access| {
                let flags = MemFlags::from_bits_retain(access.flags);
                let mut operand =
                    MemOperand::new(flags, handles.give(function, "", access.handle, Pointee::Memory));
                operand.alignment_log2 = Some(access.alignment_log2);
                operand
            }));
            function.set_memory(inst, &self.memory);
        }
        let payloads = (
            payload(function, handles, record.location, Pointee::Location),
            payload(function, handles, record.attachments, Pointee::Attachments),
        );
        let info = function.info_mut(inst);
        (info.location, info.attachments) = payloads;
        (info.flags, info.debug_number) = (InstFlags::from_bits_retain(record.flags), record.debug_number);
    }
}

/// # Safety
/// The record's handle is valid.
#[inline(always)]
unsafe fn operand(function: &mut Function, handles: &mut Handles, record: &OperandRecord) -> Operand {
    let &OperandRecord { kind, flags, detail, index, value, handle } = record;
    let base = match kind {
        Kind::Reg => {
            let flags = RegFlags::from_bits_retain(flags);
            return RegOperand { reg: Reg::from_bits(index), sub: SubReg::new(detail), flags }.into();
        }
        Kind::Imm => return Operand::Imm(value),
        Kind::Block if detail == 0 => return Operand::Block(Block::from_u32(index)),
        Kind::Stack => return Operand::Stack(StackSlot::from_u32(index)),
        Kind::Opaque => {
            return Operand::Opaque(handles.give(
                function,
                &super::metadata::spell(value),
                handle,
                Pointee::Operand,
            ));
        }
        Kind::RegMask => {
            let words = unsafe { slice::from_raw_parts(handle as *const u32, index as usize) };
            return Operand::RegMask(function.intern_mask(words));
        }
        Kind::Block => AddressBase::Block(Block::from_u32(index)),
        Kind::Global => {
            let mut name = Text::default();
            unsafe { mi_global_name(handle, &mut name) };
            AddressBase::Global(handles.give(function, &spell('@', name.get()), handle, Pointee::Global))
        }
        Kind::External => {
            let name = unsafe { slice::from_raw_parts(handle as *const u8, index as usize) };
            // Without a handle, it equals the symbol that a pass makes from the same name.
            AddressBase::External(function.intern(&spell('&', name), 0))
        }
        Kind::IrBlock => AddressBase::IrBlock(handles.give(function, "", handle, Pointee::BlockAddress)),
        Kind::Symbol => AddressBase::Symbol(handles.give(function, "", handle, Pointee::Symbol)),
        Kind::Constant => AddressBase::Constant(index),
        Kind::JumpTable => AddressBase::JumpTable(JumpTable::from_u32(index)),
    };
    Address::new(base).with_flags(detail).plus(value).into()
}
