//! Names for operands that do not depend on how one function happens to number its tables.

use std::fmt::Write;

use cranelift_entity::EntityRef;
use mi_core::ir::{Address, AddressBase, Function, Operand, Payload};

use crate::frame::Frames;
use crate::ir::{Ir, constants};
use crate::names::{Object, Referent};

#[derive(Clone, Copy)]
pub struct Speller<'f> {
    pub function: &'f Function,
    pub side: usize,
    pub frames: &'f Frames<'f>,
    /// The IR of both sides.
    pub irs: [&'f Ir<'f>; 2],
}

impl Speller<'_> {
    /// Appends any operand but a register, a block or a mask.
    pub fn spell(&self, operand: Operand, out: &mut String) {
        match operand {
            Operand::Imm(value) => _ = write!(out, "{value}"),
            Operand::Stack(_) | Operand::Address(_) => {
                let (place, offset) = self.place(operand);
                _ = write!(out, "{}{offset:+}", place.name);
            }
            // Metadata does not change what code does, and llc renumbers it.
            Operand::Opaque(payload) if self.function.payload_text(payload).starts_with('!') => {}
            Operand::Opaque(payload) => out.push_str(&self.payload(payload)),
            _ => {}
        }
    }

    /// The symbol that an address or a stack object is relative to, and its offset.
    pub fn place(&self, operand: Operand) -> (Referent, i64) {
        match operand {
            Operand::Stack(slot) => self.frames.address(self.side, slot),
            Operand::Address(address) if address.flags == 0 => (self.base(address), address.offset),
            Operand::Address(address) => {
                let name = format!("{}(flags {})", self.base(address).name, address.flags);
                (Referent { name, object: Object::Unknown }, address.offset)
            }
            other => (Referent { name: format!("{other:?}"), object: Object::Unknown }, 0),
        }
    }

    /// The bytes that a variable or a global is declared to be aligned to.
    pub fn alignment(&self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Stack(slot) => {
                let (object, (place, _)) = (self.function.stack_object(slot), self.place(operand));
                (place.name.starts_with("%stack") && !object.fixed).then_some(object.alignment)
            }
            Operand::Address(address)
                if let (AddressBase::Global(name), 0) = (address.base(), address.flags) =>
            {
                let definition = self.irs[self.side].definition(self.function.payload_text(name))?;
                let after_strings = definition.rsplit('"').next()?;
                after_strings.rsplit_once(", align ")?.1.split([',', ' ']).next()?.parse().ok()
            }
            _ => None,
        }
    }

    fn base(&self, address: Address) -> Referent {
        let is_little_endian =
            !["_be", "eb"].iter().any(|mark| self.function.subtarget().architecture().contains(mark));
        let constant = |text: &str| Object::Constant(constants::bytes(text).filter(|_| is_little_endian));
        let (name, object) = match address.base() {
            AddressBase::Global(name) => {
                let (text, ir) = (self.function.payload_text(name), self.irs[self.side]);
                match self.irs.map(|ir| ir.constant(text)) {
                    // With another value it is another object.
                    [Some(first), Some(second)] if constant(first) != constant(second) && self.side == 1 => {
                        (format!("the new {text}"), constant(second))
                    }
                    [Some(first), Some(second)] if constant(first) != constant(second) => {
                        (text.to_owned(), constant(first))
                    }
                    // Selection folds copies from a constant.
                    [Some(first), _]
                        if self.frames.functions[0].is_generic() && constants::bytes(first).is_some() =>
                    {
                        (self.payload(name), constant(first))
                    }
                    _ if ir.definition(text).is_some_and(|it| it.contains("alias ")) => {
                        (self.payload(name), Object::Unknown)
                    }
                    _ => (self.payload(name), Object::Global),
                }
            }
            AddressBase::External(name) | AddressBase::IrBlock(name) | AddressBase::Symbol(name) => {
                (self.payload(name), Object::Unknown)
            }
            AddressBase::Constant(number) => match self.function.constant(number) {
                Some(value) => (format!("the constant `{value}`"), constant(value)),
                None => (format!("%const.{number}"), Object::Constant(None)),
            },
            AddressBase::JumpTable(table) => {
                (format!("%jump-table.{}", table.index()), Object::Constant(None))
            }
            AddressBase::Block(block) => {
                (format!("%bb.{}", self.function.block(block).number), Object::Unknown)
            }
            other => (format!("{other:?}"), Object::Unknown),
        };
        Referent { name, object }
    }

    fn payload(&self, payload: Payload) -> String {
        match (self.function.payload_text(payload), self.function.payload_handle(payload)) {
            // A global that has a name needs no more.
            (text, handle) if handle == 0 || text.len() > 1 && text.starts_with('@') => text.to_owned(),
            (text, handle) => format!("{text}<{handle:#x}>"),
        }
    }
}
