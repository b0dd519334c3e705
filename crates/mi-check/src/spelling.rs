//! Text for operands that does not depend on how one function happens to number its tables.

use std::fmt::Write;

use cranelift_entity::{EntityRef, SecondaryMap};
use mi_core::ir::{Address, AddressBase, Function, Operand, Payload, StackSlot};

pub struct Speller<'f> {
    function: &'f Function,
    /// llc closes the gaps in the numbers of stack objects, so they go by their rank.
    ranks: SecondaryMap<StackSlot, usize>,
}

impl<'f> Speller<'f> {
    pub fn new(function: &'f Function) -> Self {
        let mut locals: Vec<_> = function.stack_objects().filter(|(_, object)| !object.fixed).collect();
        locals.sort_by_key(|(_, object)| object.number);
        let mut ranks = SecondaryMap::new();
        locals.iter().enumerate().for_each(|(rank, &(slot, _))| ranks[slot] = rank);
        Self { function, ranks }
    }

    /// Appends any operand but a register, a block or a mask.
    pub fn spell(&self, operand: Operand, out: &mut String) {
        _ = match operand {
            Operand::Imm(value) => write!(out, "{value}"),
            // llc reverses the numbers of fixed objects, so they go by their place.
            Operand::Stack(slot) => match self.function.stack_object(slot) {
                object if object.fixed => {
                    write!(out, "%fixed-stack({} bytes at {})", object.size, object.offset)
                }
                object => write!(out, "%stack.{}({} bytes)", self.ranks[slot], object.size),
            },
            Operand::Address(address) => self.address(address, out),
            // Metadata does not change what code does, and llc renumbers it.
            Operand::Opaque(payload) if self.function.payload_text(payload).starts_with('!') => Ok(()),
            Operand::Opaque(payload) => self.payload(payload, out),
            _ => Ok(()),
        };
    }

    fn address(&self, address: Address, out: &mut String) -> std::fmt::Result {
        match address.base() {
            AddressBase::Global(name)
            | AddressBase::External(name)
            | AddressBase::IrBlock(name)
            | AddressBase::Symbol(name) => self.payload(name, out)?,
            AddressBase::Constant(number) => write!(out, "%const.{number}")?,
            AddressBase::JumpTable(table) => write!(out, "%jump-table.{}", table.index())?,
            AddressBase::Block(block) => write!(out, "%bb.{}", self.function.block(block).number)?,
            other => write!(out, "{other:?}")?,
        }
        if address.offset != 0 {
            write!(out, "{:+}", address.offset)?;
        }
        if address.flags != 0 {
            write!(out, "(flags {})", address.flags)?;
        }
        Ok(())
    }

    fn payload(&self, payload: Payload, out: &mut String) -> std::fmt::Result {
        out.push_str(self.function.payload_text(payload));
        match self.function.payload_handle(payload) {
            0 => Ok(()),
            handle => write!(out, "<{handle:#x}>"),
        }
    }
}
