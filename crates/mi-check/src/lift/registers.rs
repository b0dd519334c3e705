//! Reading and writing slots and registers.

use mi_core::desc::{Reg, Traits};
use mi_core::ir::RegOperand;
use mi_core::op;
use mi_core::semantics::{Expr, MAX_WIDTH, Value};
use smallvec::SmallVec;

use super::{Held, Lifter, Refusal};
use crate::names::Signature;
use crate::program::Action;
use crate::slots::{Field, Fields, Slot};

/// A value of any width, in pieces of [`MAX_WIDTH`] bits, lowest first.
pub type Chunks<'t> = SmallVec<[Expr<'t>; 2]>;

impl<'t> Lifter<'_, 't> {
    pub(super) fn get(&mut self, slot: Slot) -> Expr<'t> {
        if let Some(held) = self.values[slot] {
            return held.value;
        }
        let value = self.tape.push(Action::Read(slot), &[], self.shared.slots[slot].width);
        self.hold(slot, Held { value, is_assigned: false, inst: None });
        value
    }

    pub(super) fn set(&mut self, slot: Slot, value: Expr<'t>) {
        self.hold(slot, Held { value, is_assigned: true, inst: self.inst });
    }

    fn hold(&mut self, slot: Slot, held: Held<'t>) {
        let earlier = self.values[slot].replace(held);
        self.touched.extend(earlier.is_none().then_some(slot));
        self.overwritten.push((slot, earlier));
    }

    pub(super) fn set_field(&mut self, field: Field, value: Expr<'t>) {
        let is_whole = field.width == self.shared.slots[field.slot].width;
        let value = if is_whole { value } else { self.get(field.slot).with_bits(field.low, value) };
        self.set(field.slot, value);
    }

    pub(super) fn undefined_value(&self, width: u32) -> Expr<'t> {
        self.tape.push(Action::Undefined, &[], width)
    }

    pub(super) fn interrupt_flag(&self) -> Option<Slot> {
        self.shared.slots.flag(self.shared.convention.interrupt_flag?)
    }

    pub(super) fn fields(&mut self, operand: RegOperand) -> Result<Fields, Refusal> {
        let fields = self.shared.slots.fields(self.side, self.function, operand.reg, operand.sub);
        fields
            .filter(|fields| !fields.is_empty())
            .ok_or("has a register without a class, or a part that it lacks")
    }

    /// The widths of the chunks of an operand.
    pub(super) fn chunk_widths(&mut self, operand: RegOperand) -> Result<SmallVec<[u32; 2]>, Refusal> {
        let width: u32 = self.fields(operand)?.iter().map(|field| field.width).sum();
        Ok((0..width).step_by(MAX_WIDTH as usize).map(|low| (width - low).min(MAX_WIDTH)).collect())
    }

    pub(super) fn undefined_chunks(&mut self, operand: RegOperand) -> Result<Chunks<'t>, Refusal> {
        Ok(self.chunk_widths(operand)?.iter().map(|&width| self.undefined_value(width)).collect())
    }

    /// A read that is marked `undef` sees no definite value, since a later pass may give it any register.
    pub(super) fn read_register(&mut self, operand: RegOperand) -> Result<Chunks<'t>, Refusal> {
        let (function, reg) = (self.function, operand.reg);
        if function.tables().is_constant(reg) && self.is_zero_register(operand) {
            return Ok(self.chunk_widths(operand)?.iter().map(|&width| self.tape.number(width, 0)).collect());
        }
        let is_never_set = || function.defs(reg).all(|def| function.opcode(def.inst) == op::IMPLICIT_DEF);
        if reg.is_virtual() && (operand.is_undef() || is_never_set()) {
            let chunks = self.undefined_chunks(operand)?;
            return Ok(self.seen_once(operand, chunks));
        }
        let mut chunks = Chunks::new();
        for field in self.fields(operand)? {
            let whole = if operand.is_undef() {
                self.undefined_slot(operand, field.slot)
            } else {
                self.get(field.slot)
            };
            let piece = whole.bits(field.low, field.width);
            let room = chunks.last().map_or(0, |last| MAX_WIDTH - last.width()).min(field.width);
            if let Some(last) = chunks.last_mut().filter(|_| room > 0) {
                *last = piece.bits(0, room).concat(*last);
            }
            chunks.extend((room < field.width).then(|| piece.bits(room, field.width - room)));
        }
        Ok(if operand.is_undef() { self.seen_once(operand, chunks) } else { chunks })
    }

    /// What an `undef` read sees of one slot. Another operand may say that this part is live.
    fn undefined_slot(&mut self, operand: RegOperand, slot: Slot) -> Expr<'t> {
        let (function, held) = (self.function, self.get(slot));
        let mut operands = self.inst.into_iter().flat_map(|inst| function.reg_operands(inst));
        if operands.any(|(_, other)| {
            other.is_use() && !other.is_undef() && self.shared.slots.of(other.reg).contains(&slot)
        }) {
            held
        } else if self.side == 0 && !self.interface.undef_reads.contains(&slot) {
            // Two reads see one value, so that it cancels out of `a - a`.
            if self.is_read_twice(operand) {
                held
            } else {
                self.tape.push(Action::Undefined, &[held], held.width())
            }
        } else if self.is_read_twice(operand) {
            // The value is not known, but it cancels out of `a - a`.
            let name = self.shared.names.intern(Signature::plain("an undefined register"));
            self.tape.push(Action::Apply(name, 0), &[held], held.width())
        } else {
            self.undefined_value(held.width())
        }
    }

    fn is_read_twice(&self, operand: RegOperand) -> bool {
        let operands = self.inst.map_or(&[][..], |inst| self.function.explicit_operands(inst));
        let reads = operands
            .iter()
            .filter_map(|other| other.as_reg())
            .filter(|other| other.is_use() && other.is_undef());
        reads.filter(|other| other.reg == operand.reg).count() > 1
    }

    /// One instruction sees one value in one register, even an undefined one.
    fn seen_once(&mut self, operand: RegOperand, chunks: Chunks<'t>) -> Chunks<'t> {
        let name = (operand.reg, operand.sub);
        if let Some((_, seen)) = self.undefined_reads.iter().find(|(other, _)| *other == name) {
            return seen.clone();
        }
        self.undefined_reads.push((name, chunks.clone()));
        chunks
    }

    /// Some constant registers, such as AArch64's vector length, are not in any class of values.
    fn is_zero_register(&self, operand: RegOperand) -> bool {
        self.function.tables().is_in_allocatable_class(operand.reg)
    }

    /// Writes the result of a real instruction.
    pub(super) fn write_register(&mut self, operand: RegOperand, value: &[Expr<'t>]) -> Result<(), Refusal> {
        match (value, self.chunk_widths(operand)?.as_slice()) {
            (&[narrow], &[width]) if self.shared.convention.narrows_registers && narrow.width() < width => {
                self.move_into(operand, &[self.undefined_value(width - narrow.width()).concat(narrow)])?;
            }
            _ => self.move_into(operand, value)?,
        }
        self.note_upper_bits(operand, self.tape.number(1, (!operand.sub.is_some()).into()));
        self.fill_above(operand, self.tape.number(1, 1))
    }

    /// Where the hardware clears the bits above `part`: makes them zero if `are_clear`, and else undefined.
    pub(super) fn fill_above(&mut self, part: RegOperand, are_clear: Expr<'t>) -> Result<(), Refusal> {
        for field in self.fields_above(part)? {
            let zeros = self.tape.number(field.width, 0);
            self.set_field(field, are_clear.select(zeros, self.undefined_value(field.width)));
        }
        Ok(())
    }

    /// The bits that a real instruction clears when it writes `part`.
    fn fields_above(&mut self, part: RegOperand) -> Result<Fields, Refusal> {
        let tables = self.function.tables();
        if !self.tracks_upper_bits || tables.is_constant(part.reg) {
            return Ok(Fields::new());
        }
        if part.reg.is_virtual() {
            if !part.sub.is_some() || !self.semantics.clears_above(part.sub) {
                return Ok(Fields::new());
            }
            let (whole, low) = (self.fields(RegOperand::def(part.reg))?, self.chunk_widths(part)?[0]);
            let mut above: Fields =
                whole.into_iter().take(if self.is_one_register(part.reg) { usize::MAX } else { 1 }).collect();
            above[0] = Field { low, width: above[0].width.saturating_sub(low), ..above[0] };
            above.retain(|field| field.width > 0);
            return Ok(above);
        }
        let (slots, mut above) = (&self.shared.slots, Fields::new());
        for whole in tables.super_registers(part.reg).filter(|&whole| !slots.of(whole).is_empty()) {
            let is_cleared = tables
                .parts(whole)
                .any(|(index, inner)| inner == part.reg && self.semantics.clears_above(index));
            // In a tuple of vectors, the rest is other registers.
            let is_one = slots.total(slots.of(whole)) <= MAX_WIDTH
                && tables.units(whole).len() <= tables.units(part.reg).len() + 4;
            let rest = slots
                .of(whole)
                .iter()
                .filter(|slot| is_cleared && is_one && !slots.of(part.reg).contains(slot));
            above.extend(rest.map(|&slot| Field { slot, low: 0, width: slots[slot].width }));
        }
        let vector = self.inst.and_then(|inst| self.semantics.cleared_vector(self.function, inst, part.reg));
        for whole in vector.into_iter().flat_map(|vector| tables.sub_registers(vector).chain([vector])) {
            let rest = slots.of(whole).iter().filter(|slot| !slots.of(part.reg).contains(slot));
            above.extend(rest.map(|&slot| Field { slot, low: 0, width: slots[slot].width }));
        }
        Ok(above)
    }

    /// Whether a virtual register of several slots is one wide vector, and no tuple. A target that narrows registers has no tuples.
    pub(super) fn is_one_register(&self, reg: Reg) -> bool {
        let (function, tables) = (self.function, self.function.tables());
        let member = function.class(reg).and_then(|class| tables.members(class).next());
        self.shared.convention.narrows_registers
            || member.zip(self.inst).is_some_and(|(whole, inst)| {
                tables
                    .sub_registers(whole)
                    .all(|part| self.semantics.cleared_vector(function, inst, part) == Some(whole))
            })
    }

    pub(super) fn move_into(&mut self, operand: RegOperand, value: &[Expr<'t>]) -> Result<(), Refusal> {
        if !self.chunk_widths(operand)?.into_iter().eq(value.iter().map(|chunk| chunk.width())) {
            return Err("moves a value into a register of another width");
        }
        if self.function.tables().is_constant(operand.reg) {
            return Ok(());
        }
        // Two results may be parts of one register, and both say that the rest is undefined.
        let earlier = self.results.iter().rev().take_while(|&&(_, inst, _)| Some(inst) == self.inst);
        let is_first = || earlier.clone().all(|(.., other)| other.reg != operand.reg);
        if operand.sub.is_some() && operand.is_undef() && operand.reg.is_virtual() && is_first() {
            self.undefine(RegOperand::def(operand.reg))?;
        }
        self.results.extend(self.inst.map(|inst| (value[0].id(), inst, operand)));
        let mut start = 0;
        for field in self.fields(operand)? {
            let (chunk, low) = ((start / MAX_WIDTH) as usize, start % MAX_WIDTH);
            let first = value[chunk].bits(low, field.width.min(MAX_WIDTH - low));
            let rest = field.width - first.width();
            self.set_field(
                field,
                if rest == 0 { first } else { value[chunk + 1].bits(0, rest).concat(first) },
            );
            start += field.width;
        }
        Ok(())
    }

    pub(super) fn undefine(&mut self, operand: RegOperand) -> Result<(), Refusal> {
        for field in self.fields(operand)? {
            self.set_field(field, self.undefined_value(field.width));
        }
        self.note_upper_bits(operand, self.tape.number(1, 0));
        Ok(())
    }

    /// Whether the bits above `operand`, in the register that will hold it, are sure to be zero.
    pub(super) fn upper_bits_clear(&mut self, operand: RegOperand) -> Expr<'t> {
        if operand.is_undef() || !operand.reg.is_virtual() {
            return self.tape.number(1, (!operand.is_undef() && self.is_fixed_result(operand.reg)).into());
        }
        match (self.upper_bits_slot(operand), self.fields_above(operand).as_deref()) {
            (Some(slot), _) if !operand.sub.is_some() => self.get(slot),
            (_, Ok(&[above])) => self.get(above.slot).bits(above.low, above.width).is_zero(),
            _ => self.tape.number(1, 0),
        }
    }

    /// Whether the physical `reg` holds what a real instruction has left there, as x86's divisions do.
    fn is_fixed_result(&self, reg: Reg) -> bool {
        let function = self.function;
        let mut earlier = self
            .inst
            .filter(|_| self.tracks_upper_bits)
            .into_iter()
            .flat_map(|inst| function.insts_before(inst));
        earlier.find(|&inst| function.writes_reg(inst, reg)).is_some_and(|writer| {
            !function.desc(writer).is(Traits::CALL | Traits::PSEUDO)
                && function.desc(writer).implicit_defs().any(|implied| implied == reg)
        })
    }

    pub(super) fn note_upper_bits(&mut self, operand: RegOperand, are_clear: Expr<'t>) {
        // A write of x86's low byte leaves all that lies above it alone.
        let keeps_them =
            operand.sub.is_some() && !operand.is_undef() && !self.semantics.clears_above(operand.sub);
        if let Some(slot) = self.upper_bits_slot(operand).filter(|_| !keeps_them) {
            self.set(slot, are_clear);
        }
    }

    fn upper_bits_slot(&mut self, operand: RegOperand) -> Option<Slot> {
        let is_tracked = self.tracks_upper_bits && operand.reg.is_virtual();
        is_tracked.then(|| self.shared.slots.clears_above(self.side, self.function, operand.reg))?
    }
}
