//! The one reader of frame code. A MIR file holds a frame as instructions alone, and LLVM may have written those.

use std::ops::Range;

use mi_core::ir::{Function, InstFlags, StackKind};

use crate::body::{At, BlockId, Body, Exit, Item, listed_inputs};
use crate::isa::Asm::{self, *};
use crate::isa::Constant::Number;
use crate::isa::device::port;
use crate::isa::{Byte, Regs, StackPointerCopies, Y, byte};

const SREG: u8 = port::SREG as u8;

/// The registers that a function pushes on entry and pops on its way out.
pub struct Prologue {
    /// The `push`es of the prologue, in their order.
    pub saves: Vec<(At, Byte)>,
    /// The `pop`s of those registers.
    pub restores: Vec<(At, Byte)>,
    /// The registers that it saves.
    pub saved: Regs,
    /// Whether the code may count on its distance from the return address, as it does to reach arguments.
    pub has_fixed_depth: bool,
    /// Whether a callee may look for arguments above its return address.
    pub passes_on_stack: bool,
}

impl Prologue {
    pub fn of(body: &Body, function: &Function) -> Self {
        let saves = body.items().filter_map(|(at, item)| match item.asm {
            Push(saved) if item.flags.contains(InstFlags::FRAME_SETUP) => Some((at, saved)),
            _ => None,
        });
        let saves: Vec<(At, Byte)> = saves.collect();
        let saved: Regs = saves.iter().map(|&(_, saved)| byte(saved)).collect();
        let restores = body.items().filter_map(|(at, item)| match item.asm {
            Pop(restored) if saved.has(restored) => Some((at, restored)),
            _ => None,
        });
        let looks_up = ["isFrameAddressTaken", "isReturnAddressTaken", "hasVAStart"];
        let has_fixed_depth =
            function.stack_objects().any(|(_, object)| object.fixed && object.kind != StackKind::Spill)
                || looks_up.iter().any(|key| function.frame_info(key) == Some(1));
        let pushes = body.items().filter(|(_, item)| matches!(item.asm, Push(_))).count();
        let passes_on_stack =
            pushes > saves.len() || function.frame_info("maxCallFrameSize").is_some_and(|bytes| bytes > 0);
        Self { restores: restores.collect(), saves, saved, has_fixed_depth, passes_on_stack }
    }

    /// Whether the item at `at` saves or restores a register.
    pub fn has(&self, body: &Body, at: At) -> bool {
        match body[at].asm {
            Push(_) => body[at].flags.contains(InstFlags::FRAME_SETUP),
            Pop(restored) => self.saved.has(restored),
            _ => false,
        }
    }
}

/// The whole frame code of a function that starts by saving registers, and restores them before each return.
pub struct FrameCode {
    pub saved: Regs,
    /// The number of its `push`es, and of the instructions that then copy the stack pointer to Y.
    pub saves: usize,
    /// How many of those `push`es only make room for variables.
    pub room: u8,
    /// The bytes of its variables, and where it writes the stack pointer that has room for them.
    pub locals: Option<(u16, Range<usize>)>,
    /// Each block that returns, with the write of the stack pointer if it has one just before its `pop`s.
    pub epilogues: Vec<(BlockId, Range<usize>)>,
    /// The registers that it returns.
    pub results: Regs,
    /// As in [`Prologue`].
    pub has_fixed_depth: bool,
}

impl FrameCode {
    pub fn of(body: &Body, function: &Function, copies: &StackPointerCopies) -> Option<Self> {
        let (frame, entry) = (Prologue::of(body, function), &body.blocks[0].items);
        let registers: Vec<Byte> = frame
            .saves
            .iter()
            .map(|&(_, pushed)| pushed)
            .take_while(|&pushed| pushed != body.abi.zero)
            .collect();
        let (saved, room) =
            (registers.iter().copied().map(byte).collect::<Regs>(), &frame.saves[registers.len()..]);
        let is_plain = frame.saves.iter().enumerate().all(|(index, &(at, _))| at == (0, index))
            && room.iter().all(|&(_, pushed)| pushed == body.abi.zero)
            && saved.bytes().count() == registers.len()
            && body.abi.callee_saved.contains(saved);
        if !is_plain || registers.len() < 2 || !body.blocks[0].predecessors.is_empty() {
            return None;
        }
        let reads_pointer = has_at(entry, frame.saves.len(), &copies.read);
        let saves = frame.saves.len() + if reads_pointer { copies.read.len() } else { 0 };
        let subtraction = match entry[saves..] {
            [Item { asm: Adiw(Y, amount @ ..=0), .. }, ..] => Some((amount.unsigned_abs().into(), saves + 1)),
            [Item { asm: Subi(Y, Number(low)), .. }, Item { asm: Sbci(high_byte, Number(high)), .. }, ..]
                if high_byte == Y + 1 =>
            {
                Some((u16::from_le_bytes([low, high]), saves + 2))
            }
            _ => None,
        };
        let locals = subtraction.filter(|&(_, start)| reads_pointer && has_at(entry, start, &copies.write));
        let locals = locals.map(|(bytes, start)| (bytes, start..start + copies.write.len()));

        let restore: Vec<Asm> = registers.iter().rev().copied().map(Pop).chain([Ret]).collect();
        let (mut epilogues, mut results) = (Vec::new(), Regs::NONE);
        for block in body.layout().filter(|&block| body.blocks[block].exit == Exit::Leave) {
            let items = &body.blocks[block].items;
            // A call that does not return may end a function too.
            let Some(last) = items.last().filter(|last| last.asm.is_exit()) else { continue };
            let pops =
                items.len().checked_sub(restore.len()).filter(|&start| has_at(items, start, &restore))?;
            let release =
                pops.checked_sub(copies.write.len()).filter(|&start| has_at(items, start, &copies.write));
            epilogues.push((block, release.unwrap_or(pops)..pops));
            results |= listed_inputs(function, last);
        }

        let room = u8::try_from(room.len()).ok().filter(|&room| room < 64)?;
        Some(Self { saved, saves, room, locals, epilogues, results, has_fixed_depth: frame.has_fixed_depth })
    }
}

/// Whether `items` has `code` at `start`.
fn has_at(items: &[Item], start: usize, code: &[Asm]) -> bool {
    items
        .get(start..start + code.len())
        .is_some_and(|items| items.iter().map(|item| item.asm).eq(code.iter().copied()))
}

/// A handler's code that saves and restores, from the outside in.
#[derive(Default)]
pub struct Layers {
    /// r0 goes to the stack and back.
    pub temporary: Vec<At>,
    /// SREG goes to r0 and back.
    pub flags: Vec<At>,
    /// That copy goes to the stack and back.
    pub copy: Vec<At>,
    /// r1 goes to the stack and back.
    pub zero: Vec<At>,
}

impl Layers {
    pub fn find(body: &Body) -> Option<Self> {
        let (temporary, zero, mut layers) = (body.abi.temporary, body.abi.zero, Self::default());
        let entry = body.items_from((0, 0)).skip_while(|(_, item)| matches!(item.asm, Bset(_)));
        let depth =
            layers.take(entry, [Push(temporary), In(temporary, SREG), Push(temporary), Push(zero)])?;
        for (at, exit) in body.items().filter(|(_, item)| item.asm.is_exit()) {
            let restore = [Pop(temporary), Out(SREG, temporary), Pop(temporary), Pop(zero)];
            if exit.asm != Reti || layers.take(body.items_before(at), restore)? != depth {
                return None;
            }
        }
        body.blocks[0].predecessors.is_empty().then_some(layers)
    }

    /// Adds the first of `items`, which must be `code`, and tells how many they are.
    fn take<'a>(&mut self, items: impl Iterator<Item = (At, &'a Item)>, code: [Asm; 4]) -> Option<usize> {
        let found: Vec<At> =
            items.zip(code).map_while(|((at, item), asm)| (item.asm == asm).then_some(at)).collect();
        let layers = [&mut self.temporary, &mut self.flags, &mut self.copy, &mut self.zero];
        for (layer, &at) in layers.into_iter().zip(&found) {
            layer.push(at);
        }
        Some(found.len()).filter(|&count| count >= 2)
    }

    /// The other items, without returns.
    pub fn rest<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = &'a Item> + Clone {
        let layers = [&self.temporary, &self.flags, &self.copy, &self.zero];
        let is_layer = move |at: &At| layers.iter().any(|layer| layer.contains(at));
        body.items().filter(move |(at, item)| item.asm != Reti && !is_layer(at)).map(|(_, item)| item)
    }
}
