//! A function as flat lists of decoded instructions, with liveness. Edits go straight to the function.

use mi_core::analysis::postorder;
use mi_core::desc::{Opcode, Reg, Traits};
use mi_core::ir::{Cursor, Function, Inst, InstFlags, Operand, Position, Properties, RegFlags};
use mi_core::pass::{Context, Error};
use smallvec::SmallVec;

use super::asm::{Asm, Byte, byte, number};
use crate::analysis::{Abi, Effects, Goal, StaleMarkers, is_skip, refresh_markers_in_time, size};
use crate::device::{Device, port};
use crate::semantics::Places;
use crate::{feature, op};

/// One instruction. Debug instructions have none, so that they cannot change the code.
#[derive(Clone, Copy)]
pub struct Item {
    pub inst: Inst,
    pub asm: Asm,
    pub effects: Effects,
    /// What was live behind it at the last [`Code::sweep_dead_code`].
    pub live: Places,
}

impl Item {
    fn new(function: &Function, abi: &Abi, inst: Inst) -> Self {
        let (asm, mut effects) = (Asm::of(function, inst), Effects::of(function, abi, inst));
        if let Asm::Tst(tested) = asm {
            effects.writes = effects.writes & !byte(tested);
        }
        Self { inst, asm, effects, live: !Places::NONE }
    }

    /// Whether it does nothing but write registers and flags.
    pub fn is_removable(&self) -> bool {
        let Effects { stores, transfers, is_barrier, writes, .. } = self.effects;
        !(stores || transfers || is_barrier || writes == Places::NONE)
    }

    pub fn is_removed(&self) -> bool {
        matches!(self.asm, Asm::Removed)
    }

    /// Whether it is the compiler's own `in` from SREG, or its `out` of a register that then dies.
    pub fn accesses_status(&self, function: &Function, opcode: Opcode) -> bool {
        let is_spent = || function.reg_operand(self.inst, 1).is_some_and(|source| source.is_kill());
        matches!(self.asm, Asm::Other)
            && function.opcode(self.inst) == opcode
            && function.operands(self.inst).contains(&Operand::Imm(port::SREG))
            && function.memory(self.inst).is_empty()
            && (opcode == op::INRdA || is_spent())
    }

    /// Makes it seem to leave the flags alone, as part of a sequence that restores them.
    pub fn hide_flags(&mut self) {
        self.effects.reads = self.effects.reads & !Places::FLAGS;
        self.effects.writes = self.effects.writes & !Places::FLAGS;
    }

    pub fn touches(&self, places: Places) -> bool {
        (self.effects.reads | self.effects.writes).intersects(places)
    }

    pub fn live_flags(&self) -> Places {
        self.live & Places::FLAGS
    }
}

/// One block. Blocks are known by their position in reverse postorder.
#[derive(Default)]
pub struct Run {
    pub items: Vec<Item>,
    pub predecessors: SmallVec<[usize; 4]>,
    pub successors: SmallVec<[usize; 2]>,
    pub live_in: Places,
    pub live_out: Places,
}

/// The position of an item: its block, and its index there.
pub type At = (usize, usize);

pub struct Code<'a, 's> {
    pub function: &'a mut Function,
    pub context: &'a mut Context<'s>,
    pub abi: Abi,
    pub goal: Goal,
    pub blocks: Vec<Run>,
    pub zero: Byte,
    pub temporary: Byte,
    progress: Progress,
    saved_bytes: i64,
    is_changed: bool,
}

/// What need not be done again.
#[derive(Default)]
struct Progress {
    has_no_stale_operands: bool,
    /// Whether nothing was edited since the last sweep for dead code.
    is_swept: bool,
}

/// What one of these passes leaves for the next.
struct Kept(Abi, Vec<Run>, Progress);

/// Runs `pass` on `function`, unless that must be left alone, and counts the bytes that it saves.
pub fn edit(function: &mut Function, context: &mut Context<'_>, pass: fn(&mut Code)) -> Result<(), Error> {
    let was_stale = context.take::<StaleMarkers>().is_some();
    if rewrite(function, context, pass)? || was_stale {
        refresh_markers_in_time(function, context);
    }
    Ok(())
}

/// Tells whether anything changed.
fn rewrite(function: &mut Function, context: &mut Context<'_>, pass: fn(&mut Code)) -> Result<bool, Error> {
    let Some(goal) = Goal::of(function, context) else { return Ok(false) };
    let Some(Kept(abi, blocks, progress)) = open(function, context)? else { return Ok(false) };
    let (zero, temporary) = (number(abi.zero), number(abi.temporary));
    let mut code = Code {
        function,
        context,
        abi,
        goal,
        blocks,
        zero,
        temporary,
        progress,
        saved_bytes: 0,
        is_changed: false,
    };
    pass(&mut code);
    code.context.add("bytes saved", code.saved_bytes.max(0) as u64);
    code.context.add("bytes added", (-code.saved_bytes).max(0) as u64);
    if code.is_changed && !std::mem::replace(&mut code.progress.has_no_stale_operands, true) {
        code.drop_stale_operands();
    }
    code.context.keep(Kept(abi, code.blocks, code.progress));
    Ok(code.is_changed)
}

fn open(function: &Function, context: &mut Context<'_>) -> Result<Option<Kept>, Error> {
    if let Some(kept) = context.take() {
        return Ok(Some(kept));
    }
    let is_virtual = |&inst: &Inst| function.reg_operands(inst).any(|(_, operand)| operand.reg.is_virtual());
    if !function.is(Properties::NO_VREGS)
        && let Some(inst) = function.all_insts().find(is_virtual)
    {
        return Err(Error::at(
            inst,
            "this pass needs physical registers only: it runs after register allocation",
        ));
    }
    let abi = Abi::of(function);
    let blocks = decode(function, &abi)
        .map_err(|(inst, why)| context.missed(inst, || format!("function left alone: {why}")));
    Ok(blocks.ok().map(|blocks| Kept(abi, blocks, Progress::default())))
}

fn decode(function: &Function, abi: &Abi) -> Result<Vec<Run>, (Inst, &'static str)> {
    let order = postorder(function);
    let mut positions = vec![None; function.block_limit()];
    for (position, block) in order.iter().rev().enumerate() {
        positions[block.as_u32() as usize] = Some(position);
    }
    let position = |block: mi_core::ir::Block| positions[block.as_u32() as usize];
    if let Some(inst) =
        function.blocks().filter(|&own| position(own).is_none()).find_map(|own| function.code(own).next())
    {
        return Err((inst, "it has unreachable code"));
    }
    let mut scratch = Vec::new();
    let runs = order.iter().rev().map(|&block| {
        let mut has_left = false;
        scratch.clear();
        for inst in function.code(block) {
            let (opcode, traits) = (function.opcode(inst), function.desc(inst).traits());
            if is_skip(function, inst)
                || opcode == op::INLINEASM_BR
                || has_left && !traits.contains(Traits::TERMINATOR)
            {
                return Err((inst, "control leaves a block before its end"));
            }
            if function.info(inst).flags.intersects(InstFlags::BUNDLED) {
                return Err((inst, "it has bundles"));
            }
            if !opcode.is_shared() && traits.contains(Traits::PSEUDO) {
                return Err((inst, "it has pseudos, which `avr-expand-pseudo` must expand first"));
            }
            has_left |= traits.contains(Traits::TERMINATOR);
            scratch.push(Item::new(function, abi, inst));
        }
        hide_interrupt_guards(function, &mut scratch);
        Ok(Run {
            items: scratch.clone(),
            predecessors: function.predecessors(block).iter().copied().filter_map(position).collect(),
            successors: function.successors(block).filter_map(position).collect(),
            ..Run::default()
        })
    });
    runs.collect()
}

/// SREG is saved and restored around a write of SP for the sake of I alone: that keeps no flag alive.
fn hide_interrupt_guards(function: &Function, items: &mut [Item]) {
    for start in 0..items.len() {
        if items[start].accesses_status(function, op::INRdA) {
            let copy = items[start].effects.writes;
            let end = items[start + 1..].iter().take(4).position(|item| item.touches(copy | Places::FLAGS));
            if let Some(end) = end.map(|count| start + 1 + count)
                && items[end].accesses_status(function, op::OUTARr)
                && items[end].touches(copy)
            {
                items[start].hide_flags();
                items[end].hide_flags();
            }
        }
    }
}

pub struct Following<'a> {
    items: &'a [Item],
    at: At,
}

impl<'a> Iterator for Following<'a> {
    type Item = (At, &'a Item);

    fn next(&mut self) -> Option<Self::Item> {
        self.at.1 += 1 + self.items[self.at.1 + 1..].iter().position(|item| !item.is_removed())?;
        Some((self.at, &self.items[self.at.1]))
    }
}

impl std::ops::Index<At> for Code<'_, '_> {
    type Output = Item;

    fn index(&self, (block, index): At) -> &Item {
        &self.blocks[block].items[index]
    }
}

impl Code<'_, '_> {
    pub fn device(&self) -> Device<'_> {
        Device(self.function.subtarget())
    }

    pub fn has_movw(&self) -> bool {
        self.function.subtarget().has(feature::MOVW)
    }

    /// The items behind `at` in its block that are not removed, with their positions.
    pub fn following(&self, (block, index): At) -> Following<'_> {
        Following { items: &self.blocks[block].items, at: (block, index) }
    }

    /// The next `N` of those, if there are so many.
    pub fn next_items<const N: usize>(&self, at: At) -> Option<[(At, Item); N]> {
        let (mut following, mut items) = (self.following(at), [(at, self[at]); N]);
        for slot in &mut items {
            *slot = following.next().map(|(at, &item)| (at, item))?;
        }
        Some(items)
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> + Clone {
        self.blocks.iter().flat_map(|run| &run.items)
    }

    /// Calls `visit` for every position, in order.
    pub fn for_each(&mut self, mut visit: impl FnMut(&mut Self, At)) {
        for block in 0..self.blocks.len() {
            (0..self.blocks[block].items.len()).for_each(|index| visit(self, (block, index)));
        }
    }

    /// Counts a rewrite at `at`, and remarks on it.
    pub fn note(&mut self, at: At, what: &'static str) {
        self.context.count(what);
        self.context.remark(self[at].inst, || what.to_owned());
    }

    /// Puts `asm` in the place of the item at `at`.
    pub fn replace(&mut self, at: At, asm: Asm) {
        let old = self[at];
        if asm == old.asm {
            return;
        }
        if asm == Asm::Removed {
            return self.remove(at);
        }
        let (opcode, operands) = asm.encode(self.device());
        let item = if opcode == self.function.opcode(old.inst) {
            for (index, operand) in operands.into_iter().enumerate() {
                let marker =
                    self.function.reg_operand(old.inst, index).map(|own| own.flags & RegFlags::EARLY_CLOBBER);
                let marked = operand.as_reg().zip(marker).map(|(own, marker)| own.with(marker).into());
                self.function.set_operand(old.inst, index, marked.unwrap_or(operand));
            }
            self.reread(at);
            self[at]
        } else {
            self.build(old.inst, asm)
        };
        self.forget_locations_behind(old.inst, old.effects.writes & !item.effects.writes);
        if item.inst != old.inst {
            self.discard(old.inst);
        }
        self.blocks[at.0].items[at.1] = Item { live: old.live, ..item };
    }

    /// Puts `sequence` in front of the item at `at`, which moves up with all that follow.
    pub fn insert(&mut self, at: At, sequence: &[Asm]) {
        let items: Vec<Item> = sequence.iter().map(|&asm| self.build(self[at].inst, asm)).collect();
        self.blocks[at.0].items.splice(at.1..at.1, items);
    }

    pub fn remove(&mut self, at: At) {
        let item = &mut self.blocks[at.0].items[at.1];
        let Item { inst, effects, .. } = *item;
        (item.asm, item.effects) = (Asm::Removed, Effects::default());
        self.forget_locations_behind(inst, effects.writes);
        self.discard(inst);
    }

    /// Moves the item at `at` behind the one at `last`. Those between move down by one.
    pub fn sink(&mut self, at: At, last: At) {
        self.function.move_inst(self[at].inst, Position::After(self[last].inst));
        self.blocks[at.0].items[at.1..=last.1].rotate_left(1);
        self.touch();
    }

    /// Decodes an item again after its instruction was edited.
    pub fn reread(&mut self, at: At) {
        let Item { inst, live, .. } = self[at];
        self.blocks[at.0].items[at.1] = Item { live, ..Item::new(self.function, &self.abi, inst) };
        self.touch();
    }

    fn touch(&mut self) {
        (self.is_changed, self.progress.is_swept) = (true, false);
    }

    fn build(&mut self, before: Inst, asm: Asm) -> Item {
        let (opcode, operands) = asm.encode(self.device());
        let mut cursor = Cursor::before(self.function, before);
        let builder = cursor.build(opcode).operands(operands);
        let inst = if asm.location().is_some() { builder.memory_of(before) } else { builder }.finish();
        self.saved_bytes -= i64::from(size(self.function, inst));
        self.touch();
        Item::new(self.function, &self.abi, inst)
    }

    fn discard(&mut self, inst: Inst) {
        self.saved_bytes += i64::from(size(self.function, inst));
        self.touch();
        self.function.remove_inst(inst);
    }

    /// The debug values right behind `inst` lose their location if that is among `unwritten`.
    fn forget_locations_behind(&mut self, inst: Inst, unwritten: Places) {
        let mut next = self.function.next_inst(inst);
        while let Some(debug) = next.filter(|&next| self.function.is_debug(next)) {
            self.forget_location(debug, unwritten);
            next = self.function.next_inst(debug);
        }
    }

    /// Takes the location from all debug values that lie in `places`.
    pub fn forget_locations(&mut self, places: Places) {
        if places == Places::NONE {
            return;
        }
        let function = &*self.function;
        for debug in function.all_insts().filter(|&inst| function.is_debug(inst)).collect::<Vec<_>>() {
            self.forget_location(debug, places);
        }
    }

    fn forget_location(&mut self, debug: Inst, places: Places) {
        for index in 0..self.function.operands(debug).len() {
            let reg = self.function.reg_operand(debug, index).map(|operand| operand.reg);
            if reg.is_some_and(|reg| reg.is_physical() && Places::of(reg).intersects(places)) {
                self.function.set_reg(debug, index, Reg::default());
            }
        }
    }

    /// `KILL`, `IMPLICIT_DEF` and extra implicit operands tell of registers as the allocator saw them.
    fn drop_stale_operands(&mut self) {
        for item in self.blocks.iter_mut().flat_map(|run| &mut run.items) {
            match item.asm {
                Asm::Other if matches!(self.function.opcode(item.inst), op::KILL | op::IMPLICIT_DEF) => {
                    self.function.remove_inst(item.inst);
                    (item.asm, self.progress.is_swept) = (Asm::Removed, false);
                }
                Asm::Other | Asm::Removed => {}
                _ => {
                    let desc = self.function.desc(item.inst);
                    let own = desc.operands().len() + desc.implicit_defs().len() + desc.implicit_uses().len();
                    for index in (own..self.function.operands(item.inst).len()).rev() {
                        self.function.remove_operand(item.inst, index);
                    }
                }
            }
        }
    }

    /// Brings liveness up to date. What only dead instructions read is not live.
    pub fn update_liveness(&mut self) {
        self.blocks.iter_mut().for_each(|run| run.live_in = Places::NONE);
        let mut is_stale = vec![true; self.blocks.len()];
        let mut next = self.blocks.len();
        while let Some(block) = is_stale[..next].iter().rposition(|&is_stale| is_stale) {
            (is_stale[block], next) = (false, block);
            let successors = self.blocks[block].successors.iter();
            let mut live = successors.fold(Places::ALWAYS_LIVE, |live, &to| live | self.blocks[to].live_in);
            let run = &mut self.blocks[block];
            run.live_out = live;
            for item in run.items.iter_mut().rev() {
                item.live = live;
                if live.intersects(item.effects.writes) || !item.is_removable() {
                    live = item.effects.live_before(live);
                }
            }
            if std::mem::replace(&mut run.live_in, live) != live {
                for &from in &run.predecessors {
                    (is_stale[from], next) = (true, next.max(from + 1));
                }
            }
        }
    }

    /// Brings liveness up to date, and removes what computes nothing live. Positions change.
    pub fn sweep_dead_code(&mut self) {
        if self.progress.is_swept {
            return;
        }
        self.update_liveness();
        for block in 0..self.blocks.len() {
            let mut kept = 0;
            for index in 0..self.blocks[block].items.len() {
                let item = &self[(block, index)];
                if !item.live.intersects(item.effects.writes) && item.is_removable() {
                    self.note((block, index), "dead instructions removed");
                    self.remove((block, index));
                } else if !item.is_removed() {
                    if kept < index {
                        self.blocks[block].items[kept] = *item;
                    }
                    kept += 1;
                }
            }
            self.blocks[block].items.truncate(kept);
        }
        self.progress.is_swept = true;
    }
}
