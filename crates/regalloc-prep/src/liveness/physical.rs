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
pub fn mark(function: &mut Function) {
    let (tables, reserved) = (function.tables(), function.reserved_registers());
    let values = vec![Value::default(); tables.register_count()];
    let mut walk = Walk { function, tables, reserved, values, touched: Vec::new(), ended: RegSet::default() };
    let mut next = walk.function.entry();
    while let Some(block) = next {
        walk.block(block);
        next = walk.function.next_block(block);
    }
}

/// An instruction with its place in the block, by which points are ordered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    place: NonZeroU32,
    inst: Inst,
}

/// What a register holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Value {
    write: Option<Point>,
    /// The last read since that write.
    read: Option<Point>,
    /// The register that the last read or write named: this one, or one around it.
    named: Reg,
}

impl Value {
    fn exists(self) -> bool {
        self.named.is_some()
    }
}

struct Walk<'f> {
    function: &'f mut Function,
    tables: &'static Tables,
    reserved: RegSet,
    values: Vec<Value>,
    /// The registers that have a value.
    touched: Vec<Reg>,
    /// The registers without parts whose value was ended, which a second time would change nothing.
    ended: RegSet,
}

impl Walk<'_> {
    fn block(&mut self, block: Block) {
        let (mut next, mut place) = (self.function.first_inst(block), NonZeroU32::MIN);
        while let Some(inst) = next {
            if !self.function.is_debug(inst) && !self.function.is_inside_bundle(inst) {
                self.step(Point { place, inst });
                place = place.saturating_add(1);
            }
            next = self.function.next_inst(inst);
        }
        self.leave(block);
    }

    fn step(&mut self, point: Point) {
        let matters = |operand: &Operand| match operand.as_reg() {
            Some(operand) => operand.reg.is_physical() && !self.reserved.contains(operand.reg),
            None => matches!(operand, Operand::RegMask(_)),
        };
        let Some(first) = self.function.operands(point.inst).iter().position(matters) else { return };
        let mut written: SmallVec<[Reg; 8]> = SmallVec::new();
        let mut masks: SmallVec<[RegMask; 2]> = SmallVec::new();
        for index in first..self.function.operands(point.inst).len() {
            match self.function.operands(point.inst)[index] {
                Operand::RegMask(mask) => masks.push(mask),
                Operand::Reg(operand)
                    if operand.reg.is_physical() && !self.reserved.contains(operand.reg) =>
                {
                    self.function.set_reg_flags(point.inst, index, RegFlags::KILL | RegFlags::DEAD, false);
                    if operand.is_def() {
                        written.push(operand.reg);
                    } else if operand.reads() {
                        self.read(operand.reg, point);
                    }
                }
                _ => {}
            }
        }
        for mask in masks {
            self.clobber(mask);
        }
        for &reg in written.iter() {
            self.end_with_parts(reg);
        }
        for reg in written {
            self.update(reg, |_| Value { write: Some(point), read: None, named: reg });
        }
    }

    fn value(&self, reg: Reg) -> Value {
        self.values[reg.index()]
    }

    /// Changes the value of `reg` and of each of its parts.
    fn update(&mut self, reg: Reg, change: impl Fn(Value) -> Value) {
        for part in std::iter::once(reg).chain(self.tables.sub_registers(reg)) {
            let value = &mut self.values[part.index()];
            if !value.exists() {
                self.touched.push(part);
            }
            *value = change(*value);
            self.ended.remove(part);
        }
    }

    fn read(&mut self, reg: Reg, point: Point) {
        if let Value { read: None, write, .. } = self.value(reg) {
            match write {
                Some(write) => self.show_write(write.inst, reg),
                // Put together from parts: the last of them completes it. LLVM overlooks the first instruction.
                None => {
                    let last = self.tables.sub_registers(reg).filter_map(|part| self.value(part).write).max();
                    if let Some(last) = last.filter(|last| last.place > NonZeroU32::MIN) {
                        self.function.push_operand(last.inst, RegOperand::def(reg).with(RegFlags::IMPLICIT));
                    }
                }
            }
        }
        self.update(reg, |value| Value { read: Some(point), named: reg, ..value });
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
            let whole =
                self.tables.super_registers(reg).filter(|&whole| is_lost(whole)).last().unwrap_or(reg);
            if !widest.contains(&whole) {
                widest.push(whole);
            }
        }
        for reg in widest {
            self.end(reg);
        }
    }

    /// Ends all values but those, such as the flags, that the allocator ignores and a successor lists.
    fn leave(&mut self, block: Block) {
        if self.touched.is_empty() {
            return;
        }
        let successors = self.function.successors(block).map(|successor| self.function.block(successor));
        let passed_on: SmallVec<[Reg; 4]> = successors
            .filter(|successor| !successor.flags.contains(BlockFlags::LANDING_PAD))
            .flat_map(|successor| successor.live_ins.iter().map(|live_in| live_in.reg))
            .filter(|&reg| !self.tables.is_in_allocatable_class(reg))
            .collect();
        self.touched.sort_unstable();
        let ending = self.touched.iter().copied().filter(|reg| !passed_on.contains(reg));
        let wholes: SmallVec<[Reg; 16]> =
            ending.clone().filter(|&reg| self.value(reg).named == reg && self.is_uniform(reg)).collect();
        // The parts of a register that was only used whole end with it.
        let ends_alone =
            |&reg: &Reg| self.value(reg).named == reg || !wholes.contains(&self.value(reg).named);
        for reg in ending.filter(ends_alone).collect::<SmallVec<[Reg; 16]>>() {
            if wholes.contains(&reg) { self.end(reg) } else { self.end_with_parts(reg) }
        }
        for reg in self.touched.drain(..) {
            self.values[reg.index()] = Value::default();
        }
    }

    /// Whether nothing was done to a part of `reg` alone.
    fn is_uniform(&self, reg: Reg) -> bool {
        self.tables.sub_registers(reg).all(|part| self.value(part) == self.value(reg))
    }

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
        if let Some(last) = self.part_reads(reg).map(|(_, read)| read).chain(value.read.or(value.write)).max()
        {
            self.flag(last.inst, RegOperand::read(reg), RegFlags::KILL);
        }
    }

    fn end(&mut self, reg: Reg) {
        if self.ended.contains(reg) {
            return;
        } else if self.tables.sub_registers(reg).len() == 0 {
            self.ended.insert(reg);
        }
        match self.value(reg) {
            Value { read: Some(_), .. } => self.kill(reg),
            Value { write: Some(write), .. } => {
                // The whole is dead. The widest parts that were read live on under their own names.
                self.flag(write.inst, RegOperand::def(reg), RegFlags::DEAD);
                let read: SmallVec<[Reg; 8]> = self.part_reads(reg).map(|(part, _)| part).collect();
                for (index, &part) in read.iter().enumerate() {
                    if !read[..index].iter().any(|&wider| self.tables.covers(wider, part)) {
                        self.show_write(write.inst, part);
                        self.kill(part);
                    }
                }
            }
            _ => {}
        }
    }

    /// Puts `flag` on the operand of `inst` that is like `wanted`, which is added if need be. A flag on a
    /// register speaks for its parts, so only the widest keeps it.
    fn flag(&mut self, inst: Inst, wanted: RegOperand, flag: RegFlags) {
        let mut found = false;
        let mut narrower: SmallVec<[usize; 4]> = SmallVec::new();
        for index in 0..self.function.operands(inst).len() {
            let Some(operand) = self.function.reg_operand(inst, index) else { continue };
            if operand.is_def() != wanted.is_def() || operand.is_use() && operand.is_undef() {
                continue;
            }
            if operand.reg != wanted.reg {
                if operand.flags.contains(flag) && self.tables.covers(operand.reg, wanted.reg) {
                    return;
                } else if operand.flags.contains(flag) && self.tables.covers(wanted.reg, operand.reg) {
                    narrower.push(index);
                }
            } else if operand.is_def() || !found {
                // A tied input lives on in the result.
                if operand.is_use()
                    && (operand.is_kill() || self.function.tied_operand(inst, index).is_some())
                {
                    return;
                }
                self.function.set_reg_flags(inst, index, flag, true);
                found = true;
            }
        }
        for index in narrower.into_iter().rev() {
            if self.is_removable(inst, index) {
                self.function.remove_operand(inst, index);
            } else {
                self.function.set_reg_flags(inst, index, flag, false);
            }
        }
        if !found {
            self.function.push_operand(inst, wanted.with(flag | RegFlags::IMPLICIT));
        }
    }

    fn is_removable(&self, inst: Inst, index: usize) -> bool {
        let operands = self.function.operands(inst);
        let in_group = || inline_asm::groups(operands).any(|group| group.operands().contains(&index));
        operands[index].is_implicit() && !(self.function.is_inline_asm(inst) && in_group())
    }
}
