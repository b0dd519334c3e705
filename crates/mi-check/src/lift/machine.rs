//! The lifter as the machine that definitions drive.

use mi_core::ir::{Operand, RegOperand};
use mi_core::semantics::{Access, Builder, Expr, MAX_WIDTH, Machine, Transfer, Value};

use super::Lifter;
use crate::names::{Label, Signature};
use crate::program::{Action, Space};
use crate::slots::{Slot, TOKEN_WIDTH};

impl<'t> Lifter<'_, 't> {
    /// Gives up on the definition, and lets it run on with a stand-in.
    fn rejected(&self) -> Expr<'t> {
        self.tape.reject();
        self.undefined_value(1)
    }

    fn leaf(&self, action: Action, inputs: &[Expr<'t>], width: u32) -> Expr<'t> {
        if (1..=MAX_WIDTH).contains(&width) { self.tape.push(action, inputs, width) } else { self.rejected() }
    }

    fn is_observed(&self, access: Access) -> bool {
        let is_ordered = || self.inst.is_some_and(|inst| self.function.has_ordered_access(inst));
        access == Access::Device || access == Access::Data && is_ordered()
    }
}

impl<'t> Machine for Lifter<'_, 't> {
    type Value = Expr<'t>;

    fn constant(&mut self, width: u32, bits: u128) -> Expr<'t> {
        self.tape.number(width, bits)
    }

    fn undefined(&mut self, width: u32) -> Expr<'t> {
        self.leaf(Action::Undefined, &[], width)
    }

    fn symbol(&mut self, mut operand: Operand, width: u32) -> Expr<'t> {
        let offset = if let Operand::Address(address) = &mut operand {
            std::mem::take(&mut address.offset)
        } else {
            0
        };
        let mut name = String::new();
        self.speller.spell(operand, &mut name);
        let symbol = self.shared.symbols.intern(name);
        let base = self.leaf(Action::Symbol(symbol), &[], width);
        if offset == 0 { base } else { base + base.like(offset as u128) }
    }

    fn uninterpreted(&mut self, name: &'static str, inputs: &[Expr<'t>], width: u32) -> Expr<'t> {
        let name = self.shared.names.intern(Signature::plain(name));
        self.leaf(Action::Apply(name, 0), inputs, width)
    }

    fn read(&mut self, operand: RegOperand) -> Expr<'t> {
        match self.read_register(operand).as_deref() {
            Ok(&[value]) => value,
            _ => self.rejected(),
        }
    }

    fn write(&mut self, operand: RegOperand, value: Expr<'t>) {
        if self.write_register(operand, &[value]).is_err() {
            self.tape.reject();
        }
    }

    fn flag(&mut self, flag: u32) -> Expr<'t> {
        match self.shared.slots.flag(flag) {
            Some(slot) => self.get(slot),
            None => self.rejected(),
        }
    }

    fn set_flag(&mut self, flag: u32, value: Expr<'t>) {
        match self.shared.slots.flag(flag).filter(|_| value.width() == 1) {
            Some(slot) => self.set(slot, value),
            None => self.tape.reject(),
        }
    }

    fn load(&mut self, access: Access, address: Expr<'t>, width: u32) -> Expr<'t> {
        let is_invariant = self.inst.is_some_and(|inst| self.function.is_invariant_load(inst));
        let (space, state) = match access {
            Access::Program => (Space::Flash, None),
            Access::Stack => (Space::Stack, Some(self.get(Slot::STACK))),
            Access::Data if is_invariant => (Space::Invariant, None),
            _ => (Space::Data, Some(self.get(Slot::MEMORY))),
        };
        let inputs: Vec<Expr<'t>> = std::iter::once(address).chain(state).collect();
        let stored = self.leaf(Action::Load(space), &inputs, if width.is_multiple_of(8) { width } else { 0 });
        if !self.is_observed(access) {
            return stored;
        }
        // A device may answer anything, but plain memory must hold the same on both sides by now.
        let inputs = vec![(Label::Role("the address"), address), (Label::Role("the memory"), stored)];
        let token = self.emit(Signature::plain("a volatile load"), inputs);
        self.outcome(token, 0, stored.width())
    }

    fn store(&mut self, access: Access, address: Expr<'t>, value: Expr<'t>) {
        let Some(inst) = self.inst.filter(|_| access != Access::Program && value.width().is_multiple_of(8))
        else {
            return self.tape.reject();
        };
        if self.is_observed(access) {
            let inputs = vec![(Label::Role("the address"), address), (Label::Role("the value"), value)];
            self.emit(Signature::plain("a volatile store"), inputs);
        }
        let (space, slot) =
            if access == Access::Stack { (Space::Stack, Slot::STACK) } else { (Space::Data, Slot::MEMORY) };
        let inputs = [address, self.get(slot), value];
        self.set(slot, self.tape.push(Action::Store(space, inst), &inputs, TOKEN_WIDTH));
    }

    fn event(&mut self, name: &'static str, inputs: &[Expr<'t>]) {
        let inputs = inputs.iter().map(|&input| (Label::Role("an input"), input)).collect();
        self.emit(Signature::plain(name), inputs);
    }

    fn transfer(&mut self, transfer: Transfer<Expr<'t>>) {
        if matches!(transfer, Transfer::Branch(condition, _) | Transfer::Skip(condition) if condition.width() != 1)
        {
            self.tape.reject();
        }
        self.transfer = Some(transfer);
    }
}
