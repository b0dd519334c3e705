//! The code of a unit as a text, in which instructions that can stand for each other are the same letter.

use hashbrown::HashMap;
use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Address, AddressBase, Function, Inst, InstFlags, Operand};
use mi_core::pass::{Section, Unit};
use smallvec::SmallVec;

use super::addresses::Addresses;
use super::repeats::BREAK;
use crate::analysis::{Goal, is_skip, size};
use crate::branches::{Timing, as_jump, in_loops, with_offsets};
use crate::device::{Device, port};
use crate::op::*;

/// What an instruction allows of a sequence that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// A sequence that ends in it can jump to its callee.
    Call,
    /// It would meet a return address on the stack, so the sequence must be jumped to.
    Stack,
    /// It leaves the function, so the sequence can be jumped to.
    Exit,
}

/// What stands behind a letter of the text.
#[derive(Clone, Copy)]
pub struct Slot {
    pub member: usize,
    pub inst: Inst,
    pub role: Role,
    /// Where it starts in its section.
    pub offset: i64,
    /// The bytes of all slots in front, once near calls have been shortened.
    pub bytes_before: u32,
}

#[derive(PartialEq, Eq, Hash)]
enum Part {
    Number(i64),
    Symbol { number: u32, flags: u16, offset: i64 },
}

#[derive(Default)]
pub struct Text<'u> {
    pub letters: Vec<u32>,
    /// One for each letter. That of a break only counts bytes.
    pub slots: Vec<Slot>,
    alphabet: HashMap<(Opcode, SmallVec<[Part; 3]>), u32>,
    /// By spelling, by handle, and by the comdat that may own them.
    symbols: HashMap<(&'u str, u64, Option<usize>), u32>,
    bytes: u32,
}

impl<'u> Text<'u> {
    /// Adds a function.
    pub fn add(&mut self, unit: &'u Unit, addresses: &Addresses<'_>, member: usize, goal: Goal) {
        let function = &unit.members()[member].function;
        let looping = if goal == Goal::Size { in_loops(function) } else { Vec::new() };
        let timing = Timing::new(function);
        // A callee finds its arguments, and `setjmp` the way back, at a fixed distance from its return address.
        let calls_are_last = function.exposes_returns_twice()
            || function.frame_info("maxCallFrameSize").is_some_and(|bytes| bytes > 0);
        let (mut block, mut is_skipped) = (None, false);
        for (inst, offset) in with_offsets(function, addresses.spans[member].start) {
            if function.is_debug(inst) || matches!(function.opcode(inst), KILL | IMPLICIT_DEF) {
                continue;
            }
            let mut slot = Slot { member, inst, role: Role::Plain, offset, bytes_before: self.bytes };
            let own = function.block_of(inst);
            if block.replace(own) != Some(own) {
                self.interrupt(slot);
            }
            let is_allowed = !std::mem::replace(&mut is_skipped, is_skip(function, inst))
                && !timing.is_timed(inst)
                && looping.get(own.as_u32() as usize) != Some(&true);
            let found = role(function, inst).filter(|_| is_allowed);
            let Some((role, letter)) = found.and_then(|role| Some((role, self.letter(unit, member, inst)?)))
            else {
                self.interrupt(slot);
                continue;
            };
            slot.role = role;
            self.letters.push(letter);
            self.slots.push(slot);
            let shrinks = matches!(function.opcode(inst), CALLk | JMPk)
                && addresses.near_callee(member, inst, offset).is_some();
            self.bytes += if shrinks { 2 } else { size(function, inst) };
            let moves_stack =
                function.info(inst).flags.intersects(InstFlags::FRAME_SETUP | InstFlags::FRAME_DESTROY);
            if role == Role::Exit || role == Role::Call && (calls_are_last || moves_stack) {
                self.interrupt(slot);
            }
        }
        self.slots.last().copied().into_iter().for_each(|slot| self.interrupt(slot));
    }

    fn interrupt(&mut self, slot: Slot) {
        if self.letters.last() != Some(&BREAK) {
            self.letters.push(BREAK);
            self.slots.push(Slot { bytes_before: self.bytes, ..slot });
        }
    }

    /// The letter of an instruction that names nothing which only its own function knows.
    fn letter(&mut self, unit: &'u Unit, member: usize, inst: Inst) -> Option<u32> {
        let member = &unit.members()[member];
        let function = &member.function;
        let mut parts: SmallVec<[Part; 3]> = SmallVec::new();
        for operand in function.explicit_operands(inst) {
            parts.push(match *operand {
                Operand::Reg(own) => Part::Number(i64::MIN + i64::from(own.reg.bits())),
                Operand::Imm(value @ -0x8000..=0xffff) if function.opcode(inst) == LDIRdK => {
                    Part::Number(value & 0xff)
                }
                Operand::Imm(value @ -0x8000..=0xffff) => Part::Number(value),
                Operand::RegMask(_) => continue,
                Operand::Address(address) if address.flags & Address::UNKNOWN_FLAGS == 0 => {
                    let (AddressBase::Global(name) | AddressBase::External(name)) = address.base() else {
                        return None;
                    };
                    let owner = match member.linkage.section {
                        _ if !member.linkage.in_comdat
                            || !matches!(address.base(), AddressBase::Global(_)) =>
                        {
                            None
                        }
                        Section::Own(owner) => Some(owner),
                        _ => return None,
                    };
                    let next = self.symbols.len() as u32;
                    let symbol = (function.payload_text(name), function.payload_handle(name), owner);
                    let number = *self.symbols.entry(symbol).or_insert(next);
                    Part::Symbol { number, flags: address.flags, offset: address.offset }
                }
                _ => return None,
            });
        }
        let next = self.alphabet.len() as u32;
        Some(*self.alphabet.entry((function.opcode(inst), parts)).or_insert(next))
    }
}

fn role(function: &Function, inst: Inst) -> Option<Role> {
    let (opcode, info, operands) = (function.opcode(inst), function.info(inst), function.operands(inst));
    if opcode.is_shared() || info.attachments.is_some() || info.flags.contains(InstFlags::NO_MERGE) {
        return None;
    }
    let is_stack_pointer = |operand: Operand| matches!(operand.as_imm(), Some(port::SPL | port::SPH));
    let is_mapped = |operand: Operand| {
        let base = Device(function.subtarget()).io_base();
        operand.as_imm().is_some_and(|address| is_stack_pointer(address.wrapping_sub(base).into()))
    };
    Some(match opcode {
        PUSHRr | POPRd => Role::Stack,
        INRdA if is_stack_pointer(operands[1]) => Role::Stack,
        OUTARr if is_stack_pointer(operands[0]) => Role::Stack,
        LDSRdK if is_mapped(operands[1]) => Role::Stack,
        STSKRr if is_mapped(operands[0]) => Role::Stack,
        RET | RETI => Role::Exit,
        RJMPk | JMPk | IJMP | EIJMP if function.edges(function.block_of(inst)).is_empty() => Role::Exit,
        // `rcall .` makes room on the stack.
        CALLk | RCALLk if !matches!(operands[0], Operand::Address(_)) => return None,
        _ if as_jump(opcode).is_some() => Role::Call,
        _ if function.desc(inst).traits().intersects(Traits::TERMINATOR | Traits::BRANCH) => return None,
        _ => Role::Plain,
    })
}
