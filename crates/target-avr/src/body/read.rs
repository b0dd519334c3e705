//! From MIR to a body. A MIR block is cut wherever control may leave it, and after a skipped instruction.

use std::sync::Arc;

use mi_core::desc::Traits;
use mi_core::ir::{self, Function, Inst, InstFlags, Probability};
use mi_core::pass::Context;

use super::{Block, BlockId, Body, Exit, Goal, Item, Note};
use crate::isa::device::port;
use crate::isa::{Abi, Asm, Regs, byte, most_bytes, most_padding};
use crate::op;
use crate::semantics::Effects;

/// An instruction that no body can hold, and why.
type Refusal = (Inst, &'static str);

impl Body {
    /// The body of `function`. Where there is none, a missed remark says why.
    pub fn read(function: &Function, goal: Goal, context: &mut Context<'_>) -> Option<Self> {
        function.entry()?;
        let abi = Abi::of(function);
        let blocks =
            Reader { function, abi, blocks: Vec::new(), starts: Vec::new(), skip: None, bytes: 0 }.read();
        let (blocks, bytes) = blocks
            .map_err(|(inst, why)| context.missed(inst, || format!("function left alone: {why}")))
            .ok()?;
        let mut body = Self {
            abi,
            goal,
            blocks,
            order: Vec::new(),
            is_final: false,
            is_changed: false,
            is_stale: true,
            is_untidy: true,
            bytes,
            subtarget: Arc::clone(function.subtarget()),
        };
        for block in 0..body.blocks.len() {
            body.link(block);
        }
        body.tidy();
        super::windows::mark_windows(&mut body.blocks);
        Some(body)
    }
}

struct Reader<'f> {
    function: &'f Function,
    abi: Abi,
    blocks: Vec<Block>,
    /// By MIR block: the block that starts it.
    starts: Vec<BlockId>,
    /// The block that ends in a skip whose instruction is still to come.
    skip: Option<BlockId>,
    bytes: i64,
}

impl Reader<'_> {
    fn read(mut self) -> Result<(Vec<Block>, i64), Refusal> {
        let function = self.function;
        self.starts = vec![0; function.block_limit()];
        for origin in function.blocks() {
            let info = function.block(origin);
            self.starts[origin.as_u32() as usize] = self.blocks.len();
            self.blocks.push(Block {
                is_pinned: function.entry() == Some(origin)
                    || !info.flags.is_empty()
                    || info.address_taken_as.is_some()
                    || info.alignment > 2,
                padding: most_padding(function, origin),
                origin: Some(origin),
                ..Block::default()
            });
        }
        for entry in function.jump_tables().flat_map(|table| function.jump_table(table)) {
            self.blocks[self.starts[entry.as_u32() as usize]].is_pinned = true;
        }
        for origin in function.blocks() {
            self.read_block(origin)?;
        }
        match self.skip.and_then(|block| self.blocks[block].items.last()) {
            Some(skip) => Err((skip.origin, "it ends in a skip")),
            None => Ok((self.blocks, self.bytes)),
        }
    }

    fn start(&self, origin: ir::Block) -> BlockId {
        self.starts[origin.as_u32() as usize]
    }

    /// Ends `block`, and gives the one that control falls into. `exit` is told which that is.
    fn cut(&mut self, block: BlockId, exit: impl FnOnce(BlockId) -> Exit) -> BlockId {
        let next = self.blocks.len();
        self.blocks.push(Block::default());
        (self.blocks[block].exit, self.blocks[block].next) = (exit(next), Some(next));
        next
    }

    fn read_block(&mut self, origin: ir::Block) -> Result<(), Refusal> {
        let (function, mut block) = (self.function, self.start(origin));
        self.blocks[block].items.reserve_exact(function.insts(origin).count());
        for inst in function.insts(origin) {
            if function.is_debug(inst) {
                let note = Note::read(function, inst, self.blocks[block].items.len());
                self.blocks[block].notes.push(note);
            // An uninitialised variable keeps what its register held: firmware that reads one behaves as before.
            } else if !matches!(function.opcode(inst), op::KILL | op::IMPLICIT_DEF) {
                block = self.read_inst(origin, block, inst)?;
            }
        }
        let next = function.next_block(origin);
        let falls_through =
            !function.edges(origin).is_empty() || self.skip.is_some() || block != self.start(origin);
        self.blocks[block].next = next.map(|next| self.start(next));
        self.blocks[block].exit =
            self.blocks[block].next.filter(|_| falls_through).map_or(Exit::Leave, Exit::Goto);
        let is_landing_pad = |to| function.block(to).flags.contains(ir::BlockFlags::LANDING_PAD);
        match function.last_inst(origin).filter(|_| function.successors(origin).any(is_landing_pad)) {
            Some(inst) => Err((inst, "it has a landing pad")),
            None => Ok(()),
        }
    }

    /// Adds `inst` to `block`, and gives the block that the next instruction goes to.
    fn read_inst(&mut self, origin: ir::Block, block: BlockId, inst: Inst) -> Result<BlockId, Refusal> {
        let function = self.function;
        let (opcode, traits) = (function.opcode(inst), function.desc(inst).traits());
        if function.is_bundled(inst) {
            return Err((inst, "it has bundles"));
        }
        if matches!(opcode, op::PHI | op::COPY | op::BUNDLE)
            || !opcode.is_shared() && traits.contains(Traits::PSEUDO)
        {
            return Err((inst, "it has pseudos, which `avr-expand-pseudo` must expand first"));
        }
        let is_indirect = matches!(opcode, op::IJMP | op::EIJMP) && !function.edges(origin).is_empty();
        let mut asm = if is_indirect { Asm::Other } else { Asm::decode(opcode, function.operands(inst)) };
        // No pass may take a copy for equal to a global register variable, which a handler can change.
        if let Asm::Mov(target, source) = asm
            && self.abi.fixed.intersects(byte(target) | byte(source))
        {
            asm = Asm::Other;
        }
        if !asm.is_encodable() {
            return Err((inst, "it has an instruction that cannot take its registers"));
        }
        let mut item = self.item(inst, asm);
        if matches!(asm, Asm::Assembly) {
            // A statement can count on no flag, unless the statement before it left that.
            let setter = self.blocks[block]
                .items
                .iter()
                .rfind(|earlier| earlier.effects.writes.intersects(Regs::FLAGS));
            item.effects.reads -=
                Regs::FLAGS.only_if(setter.is_none_or(|setter| setter.asm != Asm::Assembly));
        }
        self.bytes += if matches!(asm, Asm::Assembly) { 0 } else { item.bytes.into() };
        self.blocks[block].is_pinned |= function.is_position(inst);
        let named = || function.operands(inst).iter().filter_map(|operand| operand.as_block());
        let target = if asm.is_complete() && !item.effects.transfers { None } else { named().next() };
        let is_jump = matches!(opcode, op::RJMPk | op::JMPk) && target.is_some();
        if !is_jump {
            self.blocks[block].items.push(item);
        }
        let skip = self.skip.take();
        let next = match (asm, target.map(|target| (target, self.start(target)))) {
            (_, Some((_, target))) if is_jump => self.cut(block, |_| Exit::Goto(target)),
            (Asm::Branch(..), Some((target, taken))) => {
                let edge = function.edges(origin).iter().find(|edge| edge.to == target);
                self.blocks[block].likelihood =
                    edge.map(|edge| edge.probability).filter(|&chance| chance <= Probability::ALWAYS);
                self.cut(block, |other| Exit::Branch { taken, other })
            }
            _ if is_indirect || opcode == op::INLINEASM_BR => {
                let is_label = |&to: &ir::Block| is_indirect || !function.block(to).flags.is_empty();
                let labels = function.successors(origin).filter(is_label).chain(named());
                let labels: Vec<BlockId> = labels.map(|label| self.start(label)).collect();
                for &label in labels.iter() {
                    self.blocks[label].is_pinned = true;
                }
                self.blocks[block].labels = labels;
                self.cut(block, |next| Exit::Indirect { next: (!is_indirect).then_some(next) })
            }
            _ if asm.is_exit() => self.cut(block, |_| Exit::Leave),
            _ if asm.is_skip() => {
                self.skip = Some(block);
                self.cut(block, |other| Exit::Branch { taken: other, other })
            }
            (_, target) if target.is_some() || traits.intersects(Traits::TERMINATOR | Traits::BRANCH) => {
                return Err((inst, "it has a transfer of control that is not understood"));
            }
            _ if skip.is_some() => self.cut(block, Exit::Goto),
            _ => block,
        };
        if let Some(Exit::Branch { taken, .. }) = skip.map(|skip| &mut self.blocks[skip].exit) {
            if opcode.is_shared() {
                return Err((inst, "it skips what may not be one instruction"));
            }
            *taken = next;
        }
        Ok(next)
    }

    fn item(&self, inst: Inst, asm: Asm) -> Item {
        let (function, info, desc) = (self.function, self.function.info(inst), self.function.desc(inst));
        // The prologue keeps its shape, but a handler's `clr r1` must be seen for what it is.
        let is_fixed = match asm {
            Asm::In(_, port) | Asm::Out(port, _) if i64::from(port) >= port::SPL => true,
            Asm::Clr(_) | Asm::Push(_) | Asm::Pop(_) => false,
            _ => info.flags.contains(InstFlags::FRAME_SETUP),
        };
        // Further implicit operands tell of registers as the allocator saw them.
        let has_extras = function.operands(inst).len()
            > desc.operands().len() + desc.implicit_defs().len() + desc.implicit_uses().len();
        let bytes = most_bytes(function, inst);
        Item {
            asm,
            effects: Effects::of(function, &self.abi, inst, asm),
            live: Regs::ALL,
            has_zero: false,
            window: 0,
            leads_into_window: false,
            bytes,
            is_fixed: is_fixed || info.attachments.is_some(),
            is_unique: matches!(asm, Asm::Assembly | Asm::Other)
                || info.attachments.is_some()
                || info.flags.contains(InstFlags::NO_MERGE),
            flags: info.flags,
            origin: inst,
            is_new: has_extras && asm.is_complete() && info.attachments.is_none(),
            listed: 0,
            location: info.location,
        }
    }
}
