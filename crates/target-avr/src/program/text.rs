//! The code of a unit as a text, in which instructions that can stand for each other are the same letter.

use hashbrown::HashMap;
use mi_core::ir::{Address, AddressBase, InstFlags, Operand};
use mi_core::pass::{Member, Section, Unit};

use super::addresses::Addresses;
use super::heat::{Heat, Heats};
use super::repeats::BREAK;
use crate::analysis::Loops;
use crate::body::{At, Body, Goal, Item};
use crate::frame::Prologue;
use crate::isa::device::port;
use crate::isa::{Asm, Callee, Location, Regs};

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

/// What a letter of the text stands for.
#[derive(Clone, Copy)]
pub struct Slot {
    pub member: usize,
    pub at: At,
    pub role: Role,
    /// Whether a sequence may start with it, and end with it, without cutting a timed window.
    pub may_start: bool,
    pub may_end: bool,
    /// Whether nothing but `ret` follows it.
    pub is_before_return: bool,
    /// About where it starts in its section.
    pub offset: i64,
    /// At `-Oz` nothing counts as hot.
    pub heat: Heat,
    /// The bytes of all slots before it, once near calls have been shortened.
    pub bytes_before: u32,
}

#[derive(Default)]
pub struct Text<'u> {
    pub letters: Vec<u32>,
    /// One for each letter. That of a break only counts bytes.
    pub slots: Vec<Slot>,
    /// By the instruction with its symbol as a number, whether it is a barrier, and what a callee touches.
    alphabet: HashMap<(Asm, bool, [Regs; 2]), u32>,
    /// By spelling, and by the comdat that may own them.
    symbols: HashMap<(&'u str, Option<usize>), u32>,
    bytes: u32,
}

impl<'u> Text<'u> {
    /// An empty text with room for all of `bodies`.
    pub fn with_room_for<'b>(bodies: impl Iterator<Item = &'b Body>) -> Self {
        let length = bodies.flat_map(|body| &body.blocks).map(|block| block.items.len() + 1).sum();
        Self {
            letters: Vec::with_capacity(length),
            slots: Vec::with_capacity(length),
            alphabet: HashMap::with_capacity(length / 4),
            ..Self::default()
        }
    }

    /// Adds a function.
    pub fn add(
        &mut self,
        unit: &'u Unit,
        addresses: &Addresses<'_>,
        heats: &Heats,
        member: usize,
        body: &Body,
    ) {
        let (function, tight) = (
            &unit.members()[member].function,
            (body.goal == Goal::Size).then(|| Loops::new(body).tight_blocks(body)),
        );
        // A callee finds its arguments, and `setjmp` the way back, at a fixed distance from its return address.
        let calls_are_last = function.exposes_returns_twice() || Prologue::of(body, function).passes_on_stack;
        let mut offset = addresses.spans[member].start;
        for block in body.layout() {
            let spares_cycles = tight.as_ref().is_some_and(|tight| tight[block]);
            for (at, item) in body.items_from((block, 0)) {
                let (may_start, may_end) = (item.window == 0, !item.leads_into_window);
                let heat = if body.goal == Goal::Size {
                    heats.of(member, function, item.origin)
                } else {
                    Heat::COLD
                };
                let found = role(body, at).filter(|_| !spares_cycles);
                if let Some((role, letter)) =
                    found.and_then(|role| Some((role, self.letter(&unit.members()[member], item)?)))
                {
                    self.letters.push(letter);
                    self.slots.push(Slot {
                        member,
                        at,
                        role,
                        may_start,
                        may_end,
                        is_before_return: body
                            .items_from((block, at.1 + 1))
                            .next()
                            .is_some_and(|(_, next)| next.asm == Asm::Ret),
                        offset,
                        heat,
                        bytes_before: self.bytes,
                    });
                    let shrinks = matches!(item.asm, Asm::Call(Callee::Direct(callee)) | Asm::Jump(Callee::Direct(callee))
                        if addresses.near_target(member, callee, offset).is_some());
                    self.bytes += if shrinks { 2 } else { item.bytes.into() };
                    let moves_stack =
                        item.flags.intersects(InstFlags::FRAME_SETUP | InstFlags::FRAME_DESTROY);
                    if role == Role::Call && (calls_are_last || moves_stack) {
                        self.interrupt();
                    }
                } else {
                    self.interrupt();
                }
                offset += i64::from(item.bytes);
            }
            self.interrupt();
        }
    }

    fn interrupt(&mut self) {
        if let Some(&last) = self.slots.last().filter(|_| self.letters.last() != Some(&BREAK)) {
            self.letters.push(BREAK);
            self.slots.push(Slot { bytes_before: self.bytes, ..last });
        }
    }

    /// The letter of an instruction that names nothing which only its own function knows.
    fn letter(&mut self, Member { function, linkage, .. }: &'u Member, item: &Item) -> Option<u32> {
        let mut asm = item.asm;
        if let Some(address) = asm.address_mut() {
            let (AddressBase::Global(name) | AddressBase::External(name)) = address.base() else {
                return None;
            };
            let owner = match linkage.section {
                _ if !linkage.in_comdat || matches!(address.base(), AddressBase::External(_)) => None,
                Section::Own(owner) => Some(owner),
                _ => return None,
            };
            let (name, next) = (function.payload_text(name), self.symbols.len() as u32);
            // Globals without names cannot be told apart.
            let number =
                *self.symbols.entry((Some(name).filter(|&name| name != "@\"\"")?, owner)).or_insert(next);
            *address =
                Address::new(AddressBase::Constant(number)).with_flags(address.flags).plus(address.offset);
        }
        let is_call = matches!(asm, Asm::Call(_) | Asm::Jump(_));
        let callee = [item.effects.reads, item.effects.writes].map(|places| places.only_if(is_call));
        let next = self.alphabet.len() as u32;
        Some(*self.alphabet.entry((asm, item.effects.is_barrier, callee)).or_insert(next))
    }
}

fn role(body: &Body, at: At) -> Option<Role> {
    let item = &body[at];
    let is_stack_pointer = |port: i64| matches!(port, port::SPL | port::SPH);
    Some(match item.asm {
        _ if item.is_unique => return None,
        Asm::Push(_) | Asm::Pop(_) => Role::Stack,
        // Interrupts stay off no longer than a write of the stack pointer takes.
        Asm::Bclr(_) if body.items_from((at.0, at.1 + 1)).next().is_some_and(|(_, next)| next.is_fixed) => {
            Role::Stack
        }
        Asm::In(_, port) | Asm::Out(port, _) if is_stack_pointer(port.into()) => Role::Stack,
        Asm::Ld(_, Location::Direct(address)) | Asm::St(Location::Direct(address), _) => match address {
            Operand::Imm(address) if is_stack_pointer(address.wrapping_sub(body.device().io_base())) => {
                Role::Stack
            }
            Operand::Imm(_) | Operand::Address(_) => Role::Plain,
            _ => return None,
        },
        Asm::Call(_) => Role::Call,
        asm if asm.is_exit() => Role::Exit,
        _ if item.effects.transfers => return None,
        _ => Role::Plain,
    })
}
