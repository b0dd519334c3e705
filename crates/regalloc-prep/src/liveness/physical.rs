//! The flags of physical registers, which before allocation live within one block.
//!
//! A walk down the block remembers the last write and the last read of each register and of its parts. A
//! value ends when it is overwritten, clobbered by a call or left at the end of the block; its last read is
//! then marked, or else its write. Where a register is written whole and read in part, or the reverse,
//! implicit operands are added so that each read has a write of exactly its register.

use std::num::NonZeroU32;

use mi_core::desc::{Reg, RegSet, Tables};
use mi_core::ir::{Block, BlockFlags, Function, Inst, Operand, RegFlags, RegMask, RegOperand, inline_asm};
use smallvec::SmallVec;

/// Sets and clears the kill and dead flags of all physical registers that are not reserved.
///
/// `insts` are those with a physical register or a mask: by block, each from its end up.
pub fn mark(function: &mut Function, mut insts: &[Inst]) {
    let (tables, reserved) = (function.tables(), function.reserved_registers());
    let values = vec![Value::default(); tables.register_count()];
    let (touched, written) = (Vec::with_capacity(64), Vec::with_capacity(16));
    let mut walk = Walk { function, tables, reserved, values, touched, written };
    while let Some(&last) = insts.first() {
        let block = walk.function.block_of(last);
        let count = insts.iter().take_while(|&&inst| walk.function.block_of(inst) == block).count();
        walk.block(block, &insts[..count]);
        insts = &insts[count..];
    }
}

/// Takes the kill flags off all that overlaps a register which is live into the function or into a landing pad.
pub fn clear_kills_of_arrivals(function: &mut Function) {
    let (tables, reserved) = (function.tables(), function.reserved_registers());
    let is_entered = |&block: &Block| {
        Some(block) == function.entry() || function.block(block).flags.contains(BlockFlags::LANDING_PAD)
    };
    let arrivals = function.blocks().filter(is_entered).flat_map(|block| &function.block(block).live_ins);
    let aliases: RegSet = arrivals
        .filter(|live_in| !reserved.contains(live_in.reg))
        .flat_map(|live_in| tables.aliases(live_in.reg))
        .collect();
    for reg in aliases.iter() {
        function.clear_kills(reg);
    }
}

/// An instruction with its place among those of the block that matter, by which points are ordered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    place: NonZeroU32,
    inst: Inst,
}

/// What a register holds.
#[derive(Clone, Copy, Default)]
struct Value {
    write: Option<Point>,
    /// The last read since that write.
    read: Option<Point>,
    /// The register that the last read or write named: this one, or one around it.
    named: Reg,
    /// Whether it has no parts and was ended, which a second time would change nothing.
    is_ended: bool,
    /// Whether its write still has the dead flag that it came with, which most writes of the CPU's flags keep.
    is_presumed_dead: bool,
}

impl Value {
    fn exists(self) -> bool {
        self.named.is_some()
    }

    fn is_like(self, other: Self) -> bool {
        (self.write, self.read, self.named) == (other.write, other.read, other.named)
    }
}

struct Walk<'f> {
    function: &'f mut Function,
    tables: &'static Tables,
    reserved: RegSet,
    values: Vec<Value>,
    /// The registers that have a value.
    touched: Vec<Reg>,
    /// The registers that the current instruction writes.
    written: Vec<Reg>,
}

impl Walk<'_> {
    fn block(&mut self, block: Block, insts: &[Inst]) {
        let mut place = NonZeroU32::MIN;
        for &inst in insts.iter().rev() {
            if !self.function.is_inside_bundle(inst) {
                self.step(Point { place, inst });
                place = place.saturating_add(1);
            }
        }
        if !self.touched.is_empty() {
            self.leave(block);
        }
    }

    #[inline(never)]
    fn step(&mut self, point: Point) {
        const FLAGS: RegFlags = RegFlags::KILL.union(RegFlags::DEAD);
        let mut masks: SmallVec<[RegMask; 2]> = SmallVec::new();
        let operands = self.function.operands(point.inst);
        let may_matter = |operand: &Operand| match operand {
            Operand::Reg(operand) => operand.reg.is_physical() && !self.reserved.contains(operand.reg),
            _ => matches!(operand, Operand::RegMask(_)),
        };
        let Some(first) = operands.iter().position(may_matter) else { return };
        // Most instructions come here for the CPU's flags alone.
        if let [Operand::Reg(def)] = operands[first..]
            && def.is_def()
            && !def.is_kill()
            && self.is_lone(def.reg)
        {
            self.end(def.reg);
            return self.write(def.reg, point, def.is_dead());
        }
        let (count, mut presumed_dead) = (operands.len(), Reg::NONE);
        self.written.clear();
        for index in first..count {
            match self.function.operands(point.inst)[index] {
                Operand::RegMask(mask) => masks.push(mask),
                Operand::Reg(operand)
                    if operand.reg.is_physical() && !self.reserved.contains(operand.reg) =>
                {
                    if index + 1 == count && self.can_presume_dead(operand) {
                        presumed_dead = operand.reg;
                    } else if operand.flags.intersects(FLAGS) {
                        self.function.set_reg_flags(point.inst, index, FLAGS, false);
                    }
                    if operand.is_def() {
                        self.written.push(operand.reg);
                    } else if operand.reads() {
                        self.read(operand.reg, point);
                    }
                }
                _ => {}
            }
        }
        for &mask in masks.iter() {
            self.clobber(mask);
        }
        for index in 0..self.written.len() {
            self.end_with_parts(self.written[index]);
        }
        for index in 0..self.written.len() {
            self.write(self.written[index], point, self.written[index] == presumed_dead);
        }
    }

    #[inline]
    fn write(&mut self, reg: Reg, point: Point, is_presumed_dead: bool) {
        self.update(reg, |_| Value { write: Some(point), named: reg, is_presumed_dead, ..Value::default() });
    }

    /// Whether `reg` overlaps no other register.
    #[inline]
    fn is_lone(&self, reg: Reg) -> bool {
        self.tables.sub_registers(reg).len() + self.tables.super_registers(reg).len() == 0
    }

    /// Whether `operand` is a dead write, the only write in its instruction so far of a register that overlaps no other.
    fn can_presume_dead(&self, operand: RegOperand) -> bool {
        operand.flags & (RegFlags::DEF | RegFlags::DEAD | RegFlags::KILL) == RegFlags::DEF | RegFlags::DEAD
            && self.is_lone(operand.reg)
            && !self.written.contains(&operand.reg)
    }

    /// Takes the dead flag off the write of `reg`, if that was only presumed.
    #[inline]
    fn revive(&mut self, reg: Reg) {
        let value = &mut self.values[reg.index()];
        if std::mem::take(&mut value.is_presumed_dead)
            && let Some(write) = value.write
        {
            let def = self.function.reg_operands(write.inst).find(|(_, def)| def.is_def() && def.reg == reg);
            if let Some((index, _)) = def {
                self.function.set_reg_flags(write.inst, index, RegFlags::DEAD, false);
            }
        }
    }

    #[inline]
    fn value(&self, reg: Reg) -> Value {
        self.values[reg.index()]
    }

    /// Changes the value of `reg` and of each of its parts.
    #[inline]
    fn update(&mut self, reg: Reg, change: impl Fn(Value) -> Value) {
        let parts = self.tables.sub_registers(reg);
        let mut update_one = |reg: Reg| {
            let value = &mut self.values[reg.index()];
            if !value.exists() {
                self.touched.push(reg);
            }
            *value = change(*value);
        };
        update_one(reg);
        for part in parts {
            update_one(part);
        }
    }

    fn read(&mut self, reg: Reg, point: Point) {
        self.revive(reg);
        if let Value { read: None, write, .. } = self.value(reg) {
            match write {
                Some(_) if self.is_lone(reg) => {}
                Some(write) => self.show_write(write.inst, reg),
                // Put together from parts: the last of them completes it. LLVM overlooks the first instruction.
                None => {
                    let last = self.tables.sub_registers(reg).filter_map(|part| self.value(part).write).max();
                    if let Some(last) = last.filter(|last| {
                        self.function.insts_before(last.inst).any(|inst| !self.function.is_debug(inst))
                    }) {
                        self.function.push_operand(last.inst, RegOperand::def(reg).with(RegFlags::IMPLICIT));
                    }
                }
            }
        }
        self.update(reg, |value| Value { read: Some(point), named: reg, is_ended: false, ..value });
    }

    /// Makes sure that an operand of `inst` writes exactly `reg`.
    fn show_write(&mut self, inst: Inst, reg: Reg) {
        if !self.function.reg_operands(inst).any(|(_, operand)| operand.is_def() && operand.reg == reg) {
            self.function.push_operand(inst, RegOperand::def(reg).with(RegFlags::IMPLICIT));
        }
    }

    /// Ends what a call does not preserve, each value under its widest name.
    fn clobber(&mut self, mask: RegMask) {
        self.touched.sort_unstable();
        let is_lost = |reg: Reg| self.value(reg).exists() && self.function.clobbers(mask, reg);
        let mut widest: SmallVec<[Reg; 16]> = SmallVec::new();
        for &reg in self.touched.iter().filter(|&&reg| is_lost(reg)) {
            let whole = self.tables.super_registers(reg).rfind(|&whole| is_lost(whole)).unwrap_or(reg);
            if !widest.contains(&whole) {
                widest.push(whole);
            }
        }
        for &reg in widest.iter() {
            self.end(reg);
        }
    }

    /// Whether `reg` is one that the allocator ignores, such as the flags, and a successor of `block` lists it.
    fn is_passed_on(&self, block: Block, reg: Reg) -> bool {
        let lists_it = |successor: Block| {
            let info = self.function.block(successor);
            info.live_ins.iter().any(|live_in| live_in.reg == reg)
                && !info.flags.contains(BlockFlags::LANDING_PAD)
        };
        !self.tables.is_in_allocatable_class(reg) && self.function.successors(block).any(lists_it)
    }

    /// Ends all values but those that are passed on.
    #[inline(never)]
    fn leave(&mut self, block: Block) {
        if let [reg] = self.touched[..] {
            if self.is_passed_on(block, reg) {
                self.revive(reg)
            } else {
                self.end(reg)
            }
            self.values[reg.index()] = Value::default();
            return self.touched.clear();
        }
        let mut touched = std::mem::take(&mut self.touched);
        touched.sort_unstable();
        // The parts of a register that was only used whole end with it.
        let mut wholes: SmallVec<[Reg; 16]> = SmallVec::new();
        for &reg in &touched {
            if self.value(reg).named == reg && self.is_uniform(reg) && !self.is_passed_on(block, reg) {
                wholes.push(reg);
            }
        }
        for &reg in &touched {
            let named = self.value(reg).named;
            if wholes.contains(&named) {
                if named == reg {
                    self.end(reg);
                }
            } else if self.is_passed_on(block, reg) {
                self.revive(reg);
            } else {
                self.end_with_parts(reg);
            }
        }
        for reg in touched.drain(..) {
            self.values[reg.index()] = Value::default();
        }
        self.touched = touched;
    }

    /// Whether nothing was done to a part of `reg` alone.
    #[inline]
    fn is_uniform(&self, reg: Reg) -> bool {
        self.tables.sub_registers(reg).all(|part| self.value(part).is_like(self.value(reg)))
    }

    #[inline]
    fn end_with_parts(&mut self, reg: Reg) {
        self.end(reg);
        if !self.is_uniform(reg) {
            for part in self.tables.sub_registers(reg) {
                self.end(part);
            }
        }
    }

    /// The reads of those parts of `reg` that were not written again since.
    fn part_reads(&self, reg: Reg) -> impl Iterator<Item = (Reg, Point)> {
        let write = self.value(reg).write;
        self.tables.sub_registers(reg).filter_map(move |part| {
            let value = self.value(part);
            Some((part, value.read.filter(|_| value.write.is_none() || value.write == write)?))
        })
    }

    /// Marks the last instruction that touched the value of `reg`, or any part of it, as its killer.
    fn kill(&mut self, reg: Reg) {
        let value = self.value(reg);
        let mut last = value.read.or(value.write);
        for (_, read) in self.part_reads(reg) {
            last = last.max(Some(read));
        }
        if let Some(last) = last {
            self.flag(last.inst, RegOperand::read(reg), RegFlags::KILL);
        }
    }

    #[inline]
    fn end(&mut self, reg: Reg) {
        let value = &mut self.values[reg.index()];
        if !value.exists() || value.is_ended {
            return;
        }
        let has_parts = self.tables.sub_registers(reg).len() > 0;
        value.is_ended = !has_parts;
        if std::mem::take(&mut value.is_presumed_dead) {
            return;
        }
        match *value {
            Value { read: Some(_), .. } => self.kill(reg),
            Value { write: Some(write), .. } => {
                self.flag(write.inst, RegOperand::def(reg), RegFlags::DEAD);
                if has_parts {
                    self.kill_parts(reg, write.inst);
                }
            }
            _ => {}
        }
    }

    /// The whole of `reg` is dead after `write`. The widest parts that were read live on under their own names.
    #[inline(never)]
    fn kill_parts(&mut self, reg: Reg, write: Inst) {
        let read: SmallVec<[Reg; 8]> = self.part_reads(reg).map(|(part, _)| part).collect();
        for (index, &part) in read.iter().enumerate() {
            if !read[..index].iter().any(|&wider| self.tables.covers(wider, part)) {
                self.show_write(write, part);
                self.kill(part);
            }
        }
    }

    /// Puts `flag` on the operand of `inst` that is like `wanted`, which is added if need be. A flag on a
    /// register speaks for its parts, so only the widest keeps it.
    #[inline(always)]
    fn flag(&mut self, inst: Inst, wanted: RegOperand, flag: RegFlags) {
        // As a rule, one operand names a physical register in this direction.
        let is_candidate = |operand: &Operand| matches!(operand, Operand::Reg(operand) if operand.reg.is_physical() && operand.is_def() == wanted.is_def());
        let operands = self.function.operands(inst);
        if let Some(index) = operands.iter().position(is_candidate)
            && !operands[index + 1..].iter().any(is_candidate)
            && let Operand::Reg(only) = operands[index]
            && only.reg == wanted.reg
            && (only.is_def() || !only.is_undef() && self.function.tied_operand(inst, index).is_none())
        {
            return self.function.set_reg_flags(inst, index, flag, true);
        }
        self.flag_among_others(inst, wanted, flag);
    }

    #[inline(never)]
    fn flag_among_others(&mut self, inst: Inst, wanted: RegOperand, flag: RegFlags) {
        let (mut alike, mut narrower): (SmallVec<[usize; 4]>, SmallVec<[usize; 4]>) = Default::default();
        let mut is_settled = false;
        for (index, operand) in self.function.operands(inst).iter().enumerate() {
            let &Operand::Reg(operand) = operand else { continue };
            if !operand.reg.is_physical()
                || operand.is_def() != wanted.is_def()
                || operand.is_use() && operand.is_undef()
            {
                continue;
            }
            if operand.reg != wanted.reg {
                if operand.flags.contains(flag) {
                    is_settled = self.tables.covers(operand.reg, wanted.reg);
                    if !is_settled && self.tables.covers(wanted.reg, operand.reg) {
                        narrower.push(index);
                    }
                }
            } else if operand.is_def() || alike.is_empty() {
                // A tied input lives on in the result.
                is_settled = operand.is_use()
                    && (operand.is_kill() || self.function.tied_operand(inst, index).is_some());
                if !is_settled {
                    alike.push(index);
                }
            }
            if is_settled {
                break;
            }
        }
        for &index in &alike {
            self.function.set_reg_flags(inst, index, flag, true);
        }
        if is_settled {
            return;
        }
        for &index in narrower.iter().rev() {
            if self.is_removable(inst, index) {
                self.function.remove_operand(inst, index);
            } else {
                self.function.set_reg_flags(inst, index, flag, false);
            }
        }
        if alike.is_empty() {
            self.function.push_operand(inst, wanted.with(flag | RegFlags::IMPLICIT));
        }
    }

    fn is_removable(&self, inst: Inst, index: usize) -> bool {
        let operands = self.function.operands(inst);
        let in_group = || inline_asm::groups(operands).any(|group| group.operands().contains(&index));
        operands[index].is_implicit() && !(self.function.is_inline_asm(inst) && in_group())
    }
}
