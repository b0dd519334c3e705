//! From a body back to MIR, with true edges and a true record of liveness.
//!
//! The result depends on the body alone, so writing it early, for someone to look at, changes nothing.
//! No operand is marked `killed` or `dead`: a missing marker is always safe.

use mi_core::desc::Opcode;
use mi_core::ir::{
    Block, Function, Inst, LiveIn, Operand, Position, Probability, Properties, RegFlags, RegOperand,
};
use smallvec::SmallVec;

use super::ending::{Endings, Jump, Label};
use super::{BlockId, Body, Exit, Item};
use crate::isa::device::Device;
use crate::isa::{Asm, Callee, Regs, as_jump, unmarked};
use crate::{op, reg};

/// The opcode and all operands of `item`, which belongs to `function`.
pub fn encode(function: &Function, item: &Item) -> (Opcode, SmallVec<[Operand; 8]>) {
    if !item.is_new {
        let opcode = function.opcode(item.origin);
        let mut operands: SmallVec<[Operand; 8]> =
            function.operands(item.origin).iter().copied().map(unmarked).collect();
        if item.asm == Asm::Jump(Callee::Indirect) {
            // `icall` may have its arguments as explicit operands, but `ijmp` takes none.
            operands.sort_by_key(|operand| operand.as_reg().is_some());
            for operand in operands.iter_mut() {
                *operand = operand.as_reg().map_or(*operand, |reg| reg.with(RegFlags::IMPLICIT).into());
            }
        }
        return (if item.asm.is_exit() { as_jump(opcode) } else { opcode }, operands);
    }
    let encoding = item.asm.encode(Device(function.subtarget()));
    let desc = function.tables().desc(encoding.opcode);
    let clobbers = item.effects.writes.only_if(matches!(item.asm, Asm::Call(_))).registers();
    let implicit = (desc.implicit_defs().map(RegOperand::def))
        .chain(desc.implicit_uses().map(RegOperand::read))
        .chain(Regs(item.listed.into()).registers().map(RegOperand::read))
        .chain(clobbers.map(RegOperand::def))
        .map(|operand| operand.with(RegFlags::IMPLICIT).into());
    (encoding.opcode, encoding.operands().iter().copied().chain(implicit).collect())
}

/// The registers that `item`, which belongs to `function`, lists as read.
pub fn listed_inputs(function: &Function, item: &Item) -> Regs {
    let registers = encode(function, item).1.into_iter().filter_map(Operand::as_reg);
    registers.filter(|operand| operand.reads()).map(|operand| Regs::of(operand.reg) & Regs::BYTES).collect()
}

/// LLVM's verifier takes the operand of every direct jump for a block, so one to a symbol has to be excused.
pub fn mark_jump(function: &mut Function, asm: Asm) {
    if matches!(asm, Asm::Jump(Callee::Direct(_))) {
        function.properties |= Properties::FAILS_VERIFICATION;
    }
}

pub(super) fn complement(likelihood: Probability) -> Probability {
    Probability(Probability::ALWAYS.0 - likelihood.0)
}

/// Whether a jump to `block` is written as a return.
fn is_copied_return(body: &Body, block: BlockId) -> bool {
    body.is_final && body.blocks[block].only_returns()
}

/// The MIR blocks of one block of the body. Parts that nothing branches to share that of the part before.
#[derive(Clone, Copy)]
struct Parts {
    start: Block,
    last_item: Block,
    jumps: [Block; 2],
}

struct Writer<'a> {
    body: &'a Body,
    function: &'a mut Function,
    endings: Endings,
    /// By block of the body.
    parts: Vec<Parts>,
    /// By instruction that the function had at the start: whether it has been given its place.
    is_placed: Vec<bool>,
    /// The block that is being written, the last instruction in it, and what holds a value after that.
    block: Block,
    last: Option<Inst>,
    defined: Regs,
    /// The registers that live-in lists leave out: reserved ones, and saved ones that nothing touches.
    unlisted: Regs,
}

pub(super) fn write(body: &Body, function: &mut Function) {
    let Some(entry) = function.entry() else { return };
    let code = body.items().filter(|(_, item)| !item.asm.is_exit());
    let touched: Regs = code.map(|(_, item)| item.effects.reads | item.effects.writes).collect();
    let exits = body.items().filter(|(_, item)| item.asm.is_exit());
    let passed: Regs = exits.map(|(_, item)| listed_inputs(function, item)).collect();
    let mut writer = Writer {
        body,
        endings: Endings::new(body),
        parts: vec![Parts { start: entry, last_item: entry, jumps: [entry; 2] }; body.blocks.len()],
        is_placed: vec![false; function.inst_limit()],
        block: entry,
        last: None,
        defined: Regs::NONE,
        unlisted: (body.abi.preserved - touched - passed) | body.abi.reserved(),
        function,
    };
    let kept: Vec<BlockId> = body.layout().filter(|&block| !writer.endings.of[block].is_omitted).collect();
    let last = writer.lay_out(&kept);
    for block in kept {
        writer.write_block(block);
    }
    let Writer { function, is_placed, .. } = writer;
    let unplaced = is_placed.into_iter().enumerate().filter(|&(_, is_placed)| !is_placed);
    for (number, _) in unplaced {
        function.remove_inst(Inst::from_u32(number as u32));
    }
    while let Some(block) = function.next_block(last) {
        function.remove_block(block);
    }
}

impl Writer<'_> {
    /// Puts the MIR blocks in order, without edges, and gives the last. Those after it are left over.
    fn lay_out(&mut self, kept: &[BlockId]) -> Block {
        let (body, function) = (self.body, &mut *self.function);
        let mut is_present = vec![false; function.block_limit()];
        for block in function.blocks().collect::<Vec<_>>() {
            is_present[block.as_u32() as usize] = true;
            while let Some(edge) = function.edges(block).last() {
                function.remove_edge(block, edge.to);
            }
        }
        let branches = self.endings.of.iter().filter_map(|ending| ending.branch.map(|(_, label)| label));
        let inner: Vec<Label> = branches.filter(|label| !matches!(label, Label::Start(_))).collect();
        let mut last = self.block;
        for &block in kept {
            let (current, parts) = (&body.blocks[block], &mut self.parts[block]);
            match current.origin.filter(|origin| is_present[origin.as_u32() as usize]) {
                Some(origin) if origin == last || function.next_block(last) == Some(origin) => last = origin,
                Some(origin) => function.move_block_after(origin, std::mem::replace(&mut last, origin)),
                None => last = function.insert_block_after(last),
            }
            parts.start = last;
            let mut part = |is_apart: bool| {
                last = if is_apart { function.insert_block_after(last) } else { last };
                last
            };
            parts.last_item = part(inner.contains(&Label::Return(block)));
            let follows_test = current.test().is_some_and(|test| body.is_final || test.asm.is_skip());
            for index in 0..self.endings.of[block].jumps.len() {
                let is_return = is_copied_return(body, self.endings.of[block].jumps[index].to)
                    && !current.labels.is_empty();
                parts.jumps[index] =
                    part(follows_test || is_return || inner.contains(&Label::Jump(block, index)));
            }
        }
        last
    }

    fn write_block(&mut self, block: BlockId) {
        let (current, parts, ending) =
            (&self.body.blocks[block], self.parts[block], self.endings.of[block].clone());
        self.start(parts.start, current.live_in);
        let mut notes = current.notes.iter().peekable();
        for (index, item) in current.items.iter().enumerate().filter(|(_, item)| !item.is_removed()) {
            let is_last = index + 1 == current.items.len();
            while let Some(note) = notes.next_if(|note| note.position <= index) {
                let inst = self.place_original(note.origin);
                note.write(self.function, inst);
            }
            if is_last {
                self.fall_into(parts.last_item, item.effects.live_before(item.live));
            }
            match item.asm.opposite().filter(|_| ending.is_inverted) {
                Some(asm) => self.write_item(&Item { asm, is_new: true, ..*item }),
                None => self.write_item(item),
            }
        }
        // Nothing may follow a terminator.
        let is_open = current.test().is_none()
            && current.labels.is_empty()
            && !current.code().next_back().is_some_and(|last| last.asm.is_exit());
        for note in notes.filter(|_| is_open) {
            let inst = self.place_original(note.origin);
            note.write(self.function, inst);
        }

        let next = current.next.map(|next| self.parts[next].start);
        let entry = |writer: &Self, index: usize| match ending.jumps.get(index) {
            Some(jump) if parts.jumps[index] == parts.last_item => Some(writer.parts[jump.to].start),
            Some(_) => Some(parts.jumps[index]),
            None => next,
        };
        match current.exit {
            Exit::Branch { taken, other } => {
                let target = match ending.branch.map(|(_, label)| label) {
                    Some(Label::Start(target)) => Some(self.parts[target].start),
                    Some(Label::Return(target)) => Some(self.parts[target].last_item),
                    Some(Label::Jump(target, index)) => Some(self.parts[target].jumps[index]),
                    None if ending.jumps.is_empty() => {
                        Some(self.parts[if ending.is_inverted { other } else { taken }].start)
                    }
                    None => entry(self, 1),
                };
                let likelihood = current.likelihood.unwrap_or(Probability(Probability::ALWAYS.0 / 2));
                let likelihood = if ending.is_inverted { complement(likelihood) } else { likelihood };
                self.write_test(target.expect("a test has a target"), likelihood, entry(self, 0));
            }
            Exit::Goto(_) | Exit::Indirect { next: Some(_) } => {
                let is_return = ending.jumps.first().is_some_and(|jump| is_copied_return(self.body, jump.to));
                let is_inline = is_return && parts.jumps[0] == parts.last_item;
                for to in entry(self, 0).into_iter().filter(|_| !is_inline) {
                    self.add_edge(to, Probability::ALWAYS);
                }
            }
            Exit::Leave | Exit::Indirect { next: None } => {}
        }
        for &label in &current.labels {
            self.add_edge(self.parts[label].start, Probability::UNKNOWN);
        }
        if !current.labels.is_empty() {
            self.function.normalize_probabilities(self.block);
        }
        let model = current.code().next_back();
        for (&jump, part) in ending.jumps.iter().zip(parts.jumps) {
            self.write_jump(jump, part, model);
        }
    }

    /// Points the test that was just written at `target`, and adds the edges.
    fn write_test(&mut self, target: Block, likelihood: Probability, other: Option<Block>) {
        let test = self.last.expect("a block that branches ends in its test");
        if let Some(index) = self
            .function
            .operands(test)
            .iter()
            .position(|operand| operand.as_block().is_some_and(|old| old != target))
        {
            self.function.set_operand(test, index, target);
        }
        self.add_edge(target, if other == Some(target) { Probability::ALWAYS } else { likelihood });
        if let Some(other) = other {
            self.add_edge(other, complement(likelihood));
        }
    }

    fn write_jump(&mut self, Jump { to, is_long }: Jump, part: Block, model: Option<&Item>) {
        let (target, is_apart) = (&self.body.blocks[to], part != self.block);
        if is_apart {
            self.start(part, target.live_in);
        }
        if let Some(ret) = target.lone_item().filter(|_| is_copied_return(self.body, to)) {
            return self.write_item(ret);
        }
        let (opcode, target) = (if is_long { op::JMPk } else { op::RJMPk }, self.parts[to].start);
        let jump = self.function.insert_inst(self.position(), opcode, &[target.into()]);
        self.function.info_mut(jump).location = model.and_then(|model| model.location);
        self.last = Some(jump);
        if is_apart {
            self.add_edge(target, Probability::ALWAYS);
        }
    }

    fn add_edge(&mut self, to: Block, probability: Probability) {
        if !self.function.successors(self.block).any(|old| old == to) {
            self.function.add_edge(self.block, to, probability);
        }
    }

    fn start(&mut self, block: Block, live: Regs) {
        (self.block, self.last, self.defined) = (block, None, live | self.body.abi.reserved());
        let is_tracked = self.function.is(Properties::TRACKS_LIVENESS);
        let listed = (live - self.unlisted).only_if(is_tracked).registers();
        self.function.block_mut(block).live_ins = listed.map(LiveIn::from).collect();
    }

    fn fall_into(&mut self, block: Block, live: Regs) {
        if block != self.block {
            self.add_edge(block, Probability::ALWAYS);
            self.start(block, live);
        }
    }

    fn position(&self) -> Position {
        self.last.map_or(Position::Start(self.block), Position::After)
    }

    /// Moves `origin` here, or a copy of it if it has a place already or had lost it.
    fn place_original(&mut self, origin: Inst) -> Inst {
        let is_taken = std::mem::replace(&mut self.is_placed[origin.as_u32() as usize], true);
        let inst = if is_taken || self.function.is_removed(origin) {
            self.function.insert_copy(self.position(), origin, self.function.info(origin).source_offset)
        } else {
            self.function.move_inst(origin, self.position());
            origin
        };
        *self.last.insert(inst)
    }

    fn write_item(&mut self, item: &Item) {
        let (origin, opcode) = (item.origin, self.function.opcode(item.origin));
        let inst = if item.is_new || item.asm.is_exit() && as_jump(opcode) != opcode {
            let (opcode, operands) = encode(self.function, item);
            let inst = self.function.insert_inst(self.position(), opcode, &operands);
            let source_offset = self.function.info(origin).source_offset;
            let info = self.function.info_mut(inst);
            (info.flags, info.source_offset) = (item.flags, source_offset);
            if item.asm.is_complete() && (item.effects.loads || item.effects.stores) {
                self.function.share_memory(inst, origin);
            }
            *self.last.insert(inst)
        } else {
            self.place_original(origin)
        };
        if self.function.info(inst).location != item.location {
            self.function.info_mut(inst).location = item.location;
        }
        mark_jump(self.function, item.asm);
        self.mark_operands(inst, item);
    }

    /// Takes off the markers that may have become untrue, and marks each read of what holds nothing.
    fn mark_operands(&mut self, inst: Inst, item: &Item) {
        let (is_tracked, mut results) = (self.function.is(Properties::TRACKS_LIVENESS), Regs::NONE);
        for index in 0..self.function.operands(inst).len() {
            let Some(old) =
                self.function.reg_operand(inst, index).filter(|operand| operand.reg.is_physical())
            else {
                continue;
            };
            let (places, mut new) = (Regs::of(old.reg), old.without(RegFlags::KILL | RegFlags::DEAD));
            if old.is_def() {
                results |= places;
            } else if is_tracked && old.reg != reg::SP {
                let valid = (self.defined & item.effects.reads) - Regs::ALWAYS_LIVE;
                new = new.with_if(RegFlags::UNDEF, !valid.intersects(places));
            }
            if new != old {
                self.function.set_operand(inst, index, new);
            }
        }
        let clobbered =
            (item.effects.writes - self.body.abi.reserved()).only_if(matches!(item.asm, Asm::Call(_)));
        self.defined = ((self.defined | item.effects.writes) - clobbered) | results;
    }
}
