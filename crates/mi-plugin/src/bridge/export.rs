//! From a [`Function`] to records. What would leave LLVM with a dangling pointer is an error.

use std::borrow::Cow;

use mi_core::desc::Reg;
use mi_core::ir::{Address, AddressBase, Block, BlockFlags, Function, Inst, Operand, Payload, Properties};

use super::handles::{Handles, Pointee};
use super::names::unspell;
use super::records::{
    BlockRecord, Body, Code, DebugPhiRecord, EdgeRecord, Handle, InstRecord, JoinRecord, Kind, LiveInRecord,
    MemoryRecord, NO_CLASS, OperandRecord, SubstitutionRecord, UNCHANGED, UNTIED, VRegRecord,
};
use crate::Result;

/// The arrays of a [`Body`], and of the [`Code`] of one block.
pub struct Records<'f> {
    function: &'f Function,
    handles: &'f Handles,
    /// Looks a name up in the module.
    find_global: &'f dyn Fn(&[u8]) -> Handle,
    limits: Limits,
    /// By block id: whether it is still in the function.
    present: Vec<bool>,
    /// The names of external symbols, which records point to.
    names: Vec<Cow<'f, [u8]>>,
    blocks: Vec<BlockRecord>,
    removed_insts: Vec<u32>,
    ids: Vec<u32>,
    insts: Vec<InstRecord>,
    operands: Vec<OperandRecord>,
    memory: Vec<MemoryRecord>,
    edges: Vec<EdgeRecord>,
    predecessors: Vec<u32>,
    live_ins: Vec<LiveInRecord>,
    vregs: Vec<VRegRecord>,
    joins: Vec<JoinRecord>,
    table_sizes: Vec<u32>,
    table_entries: Vec<u32>,
    substitutions: Vec<SubstitutionRecord>,
    debug_phis: Vec<DebugPhiRecord>,
}

/// How many numbers LLVM's tables have room for.
struct Limits {
    opcodes: usize,
    registers: usize,
    classes: usize,
}

impl Limits {
    fn of(function: &Function) -> Self {
        let tables = function.tables();
        Self {
            opcodes: tables.opcodes().len(),
            registers: tables.register_count(),
            classes: tables.classes().len(),
        }
    }
}

const BLANK: OperandRecord =
    OperandRecord { kind: Kind::Imm, flags: 0, detail: 0, index: 0, value: 0, handle: 0 };

impl<'f> Records<'f> {
    pub fn new(
        function: &'f Function,
        handles: &'f Handles,
        find_global: &'f dyn Fn(&[u8]) -> Handle,
    ) -> Result<Self> {
        if function.inst_limit() < handles.insts.len() || function.block_limit() < handles.blocks.len() {
            return Err("the function was replaced by another".to_owned());
        }
        let is_removed = |&id: &u32| function.is_removed(Inst::from_u32(id));
        let mut records = Self {
            function,
            handles,
            find_global,
            limits: Limits::of(function),
            present: vec![false; function.block_limit()],
            names: Vec::new(),
            blocks: Vec::with_capacity(function.block_limit()),
            removed_insts: (0..function.inst_limit() as u32).filter(is_removed).collect(),
            ids: Vec::new(),
            insts: Vec::new(),
            operands: Vec::new(),
            memory: Vec::new(),
            edges: Vec::with_capacity(2 * function.block_limit()),
            predecessors: Vec::with_capacity(2 * function.block_limit()),
            live_ins: Vec::with_capacity(
                function.blocks().map(|block| function.block(block).live_ins.len()).sum(),
            ),
            vregs: Vec::with_capacity(function.vregs().len()),
            joins: Vec::new(),
            table_sizes: Vec::new(),
            table_entries: Vec::new(),
            substitutions: Vec::new(),
            debug_phis: Vec::new(),
        };
        for block in function.blocks() {
            records.present[block.as_u32() as usize] = true;
        }
        records.check_removed_blocks()?;
        for block in function.blocks() {
            records.add_block(block)?;
        }
        records.add_registers()?;
        records.add_tables();
        Ok(records)
    }

    /// By id: the instructions and the blocks that LLVM has once these records are applied.
    pub fn into_present(self) -> (Vec<bool>, Vec<bool>) {
        let mut insts = vec![true; self.function.inst_limit()];
        for &id in &self.removed_insts {
            insts[id as usize] = false;
        }
        (insts, self.present)
    }

    pub fn body(&self) -> Body<'_> {
        Body {
            properties: self.function.properties.bits(),
            last_debug_number: self.function.last_debug_number(),
            block_limit: self.function.block_limit() as u32,
            inst_limit: self.function.inst_limit() as u32,
            operand_count: 0,
            stack_size: self.function.frame_info("stackSize").unwrap_or(0),
            offset_adjustment: self.function.frame_info("offsetAdjustment").unwrap_or(0),
            blocks: self.blocks[..].into(),
            removed_insts: self.removed_insts[..].into(),
            edges: self.edges[..].into(),
            predecessors: self.predecessors[..].into(),
            live_ins: self.live_ins[..].into(),
            vregs: self.vregs[..].into(),
            joins: self.joins[..].into(),
            table_sizes: self.table_sizes[..].into(),
            table_entries: self.table_entries[..].into(),
            substitutions: self.substitutions[..].into(),
            debug_phis: self.debug_phis[..].into(),
        }
    }

    pub fn code(&mut self, block: Block) -> Result<Code<'_>> {
        self.ids.clear();
        self.insts.clear();
        self.operands.clear();
        self.memory.clear();
        for inst in self.function.insts(block) {
            if self.needs_record(inst) {
                self.ids.push(inst.as_u32());
                self.add_inst(inst)?;
            } else {
                self.ids.push(inst.as_u32() | UNCHANGED);
            }
        }
        Ok(Code {
            ids: self.ids[..].into(),
            insts: self.insts[..].into(),
            operands: self.operands[..].into(),
            memory: self.memory[..].into(),
        })
    }

    /// LLVM's bundles are built anew, and what may name a removed block has to be checked.
    fn needs_record(&self, inst: Inst) -> bool {
        let may_name_block = |operand: &Operand| matches!(operand, Operand::Block(_) | Operand::Address(_));
        self.function.is_edited(inst)
            || self.handles.insts.get(inst.as_u32() as usize) != Some(&true)
            || self.function.is_bundled(inst)
            || self.blocks.len() < self.present.len()
                && self.function.operands(inst).iter().any(may_name_block)
    }

    fn has(&self, block: Block) -> bool {
        self.present[block.as_u32() as usize]
    }

    /// Exception tables and labels name blocks from outside the function's body.
    fn check_removed_blocks(&self) -> Result<()> {
        let removed = (0..self.present.len() as u32).map(Block::from_u32).filter(|&block| !self.has(block));
        let mut infos = removed.map(|block| self.function.block(block));
        match infos.find(|info| info.flags != BlockFlags::empty() || info.address_taken_as.is_some()) {
            Some(info) => Err(format!("bb.{} was removed, but its address is taken", info.number)),
            None => Ok(()),
        }
    }

    fn block_id(&self, block: Block) -> Result<u32> {
        if self.has(block) {
            Ok(block.as_u32())
        } else {
            Err(format!("bb.{} was removed, but is still referred to", self.function.block(block).number))
        }
    }

    fn handle(&self, payload: Option<Payload>, pointee: Pointee) -> Result<Handle> {
        let given = payload.filter(|&payload| self.function.payload_handle(payload) != 0);
        given.map_or(Ok(0), |payload| self.required_handle(payload, pointee))
    }

    fn required_handle(&self, payload: Payload, pointee: Pointee) -> Result<Handle> {
        let text = self.function.payload_text(payload);
        self.handles.find(self.function, payload, pointee).ok_or_else(|| {
            match self.function.payload_handle(payload) {
                0 => format!("`{text}` is only text, which LLVM cannot take"),
                handle => {
                    format!("`{text}` has the handle {handle:#x}, which LLVM did not give out for this use")
                }
            }
        })
    }

    fn register(&self, reg: Reg) -> Result<u32> {
        let count = if reg.is_virtual() { self.function.vregs().len() } else { self.limits.registers };
        if reg.index() < count { Ok(reg.bits()) } else { Err(format!("there is no register {reg:?}")) }
    }

    fn add_block(&mut self, block: Block) -> Result<()> {
        let (function, info) = (self.function, self.function.block(block));
        if self.handles.blocks.get(block.as_u32() as usize) == Some(&false) {
            return Err(format!("bb.{} was removed, and cannot come back", info.number));
        }
        for edge in function.edges(block) {
            self.edges.push(EdgeRecord { to: self.block_id(edge.to)?, probability: edge.probability.0 });
        }
        for &from in function.predecessors(block) {
            self.predecessors.push(self.block_id(from)?);
        }
        for live in &info.live_ins {
            self.live_ins.push(LiveInRecord { reg: self.register(live.reg)?, lanes: live.lanes });
        }
        self.blocks.push(BlockRecord {
            id: block.as_u32(),
            number: info.number,
            flags: info.flags.bits().into(),
            call_frame_size: info.call_frame_size,
            edges: function.edges(block).len() as u32,
            predecessors: function.predecessors(block).len() as u32,
            live_ins: info.live_ins.len() as u32,
            alignment: info.alignment,
            ir_block: self.handle(info.ir_block, Pointee::IrBlock)?,
            address_taken_as: self.handle(info.address_taken_as, Pointee::IrBlock)?,
        });
        Ok(())
    }

    fn add_inst(&mut self, inst: Inst) -> Result<()> {
        let function = self.function;
        let (info, operands, memory) = (function.info(inst), function.operands(inst), function.memory(inst));
        for (&operand, partner) in operands.iter().zip(function.ties(inst)) {
            let record = match operand {
                Operand::Reg(operand) => OperandRecord {
                    kind: Kind::Reg,
                    flags: operand.flags.bits(),
                    detail: operand.sub.index() as u16,
                    index: self.register(operand.reg)?,
                    value: partner.map_or(UNTIED, |partner| partner as i64),
                    handle: 0,
                },
                Operand::Imm(value) => OperandRecord { value, ..BLANK },
                other => self.reference(other)?,
            };
            self.operands.push(record);
        }
        for access in memory {
            let handle = self.handle(Some(access.payload), Pointee::Memory)?;
            self.memory.push(MemoryRecord { handle, flags: access.flags.bits(), alignment_log2: 0 });
        }
        if function.opcode(inst).index() >= self.limits.opcodes {
            return Err(format!("there is no opcode {}", function.opcode(inst).index()));
        }
        self.insts.push(InstRecord {
            opcode: function.opcode(inst).index() as u32,
            flags: info.flags.bits(),
            debug_number: info.debug_number,
            operands: operands.len() as u32,
            memory: memory.len() as u32,
            location: self.handle(info.location, Pointee::Location)?,
            attachments: self.handle(info.attachments, Pointee::Attachments)?,
        });
        Ok(())
    }

    #[inline(never)]
    fn reference(&mut self, operand: Operand) -> Result<OperandRecord> {
        let (kind, index, handle) = match operand {
            Operand::Address(address) => return self.address(address),
            Operand::Block(block) => (Kind::Block, self.block_id(block)?, 0),
            Operand::Stack(slot) if (slot.as_u32() as usize) < self.function.stack_objects().count() => {
                (Kind::Stack, slot.as_u32(), 0)
            }
            Operand::Opaque(payload) => (
                Kind::Opaque,
                super::metadata::byte_number(self.function, payload),
                self.required_handle(payload, Pointee::Operand)?,
            ),
            Operand::RegMask(mask)
                if self.function.mask_words(mask).len() >= self.limits.registers.div_ceil(32) =>
            {
                let words = self.function.mask_words(mask);
                (Kind::RegMask, words.len() as u32, words.as_ptr() as Handle)
            }
            other => return Err(format!("LLVM cannot take the operand {other:?}")),
        };
        Ok(OperandRecord { kind, index, handle, ..BLANK })
    }

    fn address(&mut self, address: Address) -> Result<OperandRecord> {
        let (kind, index, handle) = match address.base() {
            AddressBase::Global(name) => (Kind::Global, 0, self.global(name)?),
            AddressBase::External(name) => {
                let name = self.names.push_mut(unspell('&', self.function.payload_text(name))?);
                (Kind::External, name.len() as u32, name.as_ptr() as Handle)
            }
            AddressBase::IrBlock(block) => {
                (Kind::IrBlock, 0, self.required_handle(block, Pointee::BlockAddress)?)
            }
            AddressBase::Symbol(symbol) => (Kind::Symbol, 0, self.required_handle(symbol, Pointee::Symbol)?),
            AddressBase::Constant(number) => (Kind::Constant, number, 0),
            AddressBase::Block(block) => (Kind::Block, self.block_id(block)?, 0),
            AddressBase::JumpTable(table) => {
                for &entry in self.function.jump_table(table).iter() {
                    self.block_id(entry).map(drop)?;
                }
                (Kind::JumpTable, table.as_u32(), 0)
            }
            other => return Err(format!("LLVM cannot take the address {other:?}")),
        };
        Ok(OperandRecord { kind, flags: 0, detail: address.flags, index, value: address.offset, handle })
    }

    /// A pass may name a global that the function did not refer to.
    fn global(&self, payload: Payload) -> Result<Handle> {
        let text = self.function.payload_text(payload);
        let handle = match self.handles.find(self.function, payload, Pointee::Global) {
            None => (self.find_global)(&unspell('@', text)?),
            Some(known) => known,
        };
        if handle == 0 { Err(format!("the module has no global `{text}`")) } else { Ok(handle) }
    }

    fn add_registers(&mut self) -> Result<()> {
        let function = self.function;
        for reg in function.vregs() {
            let (class, hint) = (function.class(reg), function.hint(reg));
            if class.is_some_and(|class| class.index() >= self.limits.classes) {
                return Err(format!("{reg:?} has a class that does not exist"));
            }
            let class = class.map_or(NO_CLASS, |class| class.index() as u32);
            self.vregs.push(VRegRecord { class, hint_kind: hint.kind, hint_reg: self.register(hint.reg)? });
            if function.is(Properties::NO_VREGS) {
                continue;
            }
            let (first, mut defs) = (self.joins.len(), 0);
            for reference in function.references(reg) {
                defs += usize::from(reference.operand.is_def());
                self.joins.push(JoinRecord { inst: reference.inst.as_u32(), index: reference.index as u32 });
            }
            if defs <= 1 && self.joins.len() - first - defs <= 1 {
                self.joins.truncate(first);
            } else {
                self.joins[first..first + defs].reverse();
            }
        }
        Ok(())
    }

    fn add_tables(&mut self) {
        let function = self.function;
        // A table that lost entries is no longer used, or `address` would have refused it.
        for table in function.jump_tables() {
            let entries = function.jump_table(table).iter().filter(|&&entry| self.has(entry));
            let entries: Vec<u32> = entries.map(|entry| entry.as_u32()).collect();
            self.table_sizes.push(entries.len() as u32);
            self.table_entries.extend(entries);
        }
        self.substitutions.extend(function.debug_substitutions().iter().map(|entry| SubstitutionRecord {
            old: entry.old.into(),
            new: entry.new.into(),
            sub: entry.sub.index() as u32,
        }));
        let phis = function.debug_phis().iter().filter(|phi| self.has(phi.block));
        self.debug_phis = phis
            .map(|phi| DebugPhiRecord { number: phi.number, block: phi.block.as_u32(), reg: phi.reg.bits() })
            .collect();
    }
}
