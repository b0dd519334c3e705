//! What the header of the second frame gets wrong, whatever the code does.

use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Function, Operand, StackKind, StackObject, StackSlot};

use super::{Frames, Stage, overlap, stack_size};
use crate::verdict::Difference;

impl Frames<'_> {
    /// A promise of the first frame that the second breaks.
    pub fn fault(&self) -> Option<Difference> {
        let [before, after] = self.functions;
        let is_placed = match self.stage {
            Stage::Open => has_offsets(before) || has_offsets(after),
            Stage::BeingLaidOut => true,
            Stage::LaidOut => has_offsets(before),
        };
        let had_places = self.stage != Stage::BeingLaidOut && has_offsets(before);
        after.stack_objects().find_map(|(slot, new)| {
            let partner = self.partners[1][slot].filter(|_| after.is_on_plain_stack(slot))?;
            let old = before.stack_object(partner);
            // An object that nothing names may go.
            if new.size == 0 && self.stage == Stage::BeingLaidOut && users(before, partner).next().is_none() {
                return None;
            }
            let fault = |what: &str, [first, second]: [String; 2]| {
                Difference::of_declarations(format!("the {what} of {}", name(old)), first, second)
            };
            // Colouring gives the number of a spill slot to other values.
            let is_same_object =
                || new.kind != StackKind::Spill || users(before, partner).eq(users(after, slot));
            for (what, bytes) in
                [("size", [old.size, new.size]), ("alignment", [old.alignment, new.alignment])]
            {
                if bytes[1] < bytes[0] && is_same_object() {
                    return Some(fault(what, bytes.map(|count| format!("{count} bytes"))));
                }
            }
            let has_moved = !had_places || (old.offset, old.size) != (new.offset, new.size);
            let has_moved_in_block = before.local_offset(partner) != after.local_offset(slot);
            let flaw = (is_placed && has_moved).then(|| self.misplacement(slot, old)).flatten();
            let flaw = flaw.or_else(|| has_moved_in_block.then(|| misplacement_in_block(after, slot))?)?;
            Some(fault("place", ["aligned, and its own".to_owned(), flaw]))
        })
    }

    /// What is wrong with the offset of an object of the second frame, which was `old` in the first.
    fn misplacement(&self, slot: StackSlot, old: &StackObject) -> Option<String> {
        let after = self.functions[1];
        let new = Some(after.stack_object(slot)).filter(|new| new.size > 0)?;
        let bytes = self.extent(new);
        let alignment = if self.convention.stack_alignment == 0 { 1 } else { old.alignment.max(1) };
        let red_zone = if after.frame_info("hasCalls").is_some() { 0 } else { self.convention.red_zone };
        let overlaps = |&(other_slot, other): &(StackSlot, &StackObject)| {
            other_slot != slot
                && other.size > 0
                && after.is_on_plain_stack(other_slot)
                && overlap(&bytes, &self.extent(other))
        };
        let flaw = if let Some((_, other)) = after.stack_objects().find(overlaps) {
            format!("overlaps {}", name(other))
        } else if !new.offset.unsigned_abs().is_multiple_of(alignment) {
            format!("is no multiple of {alignment}")
        } else if self.stage == Stage::BeingLaidOut
            && bytes.start.saturating_add(red_zone.into()) < stack_size(after).wrapping_neg()
        {
            "lies below the stack pointer".to_owned()
        } else {
            return None;
        };
        Some(format!("offset {}, which {flaw}", new.offset))
    }

    /// Why a new frame may lack its alignment, though every address is where the layout puts it.
    ///
    /// That is no proof of a fault, as a module can agree on another alignment than the usual one.
    pub fn misalignment(&self) -> Option<&'static str> {
        let ([before, after], usual) = (self.functions, self.convention.stack_alignment);
        if self.stage != Stage::BeingLaidOut || usual == 0 {
            return None;
        }
        let needs_more = |(slot, object): (StackSlot, &StackObject)| {
            object.alignment > usual && !object.fixed && users(before, slot).next().is_some()
        };
        let calls = |inst| after.desc(inst).is(Traits::CALL) && !after.desc(inst).is(Traits::RETURN);
        let depth = stack_size(after).wrapping_add(self.convention.frame_origin).unsigned_abs();
        if before.stack_objects().any(needs_more) {
            Some("an object needs more alignment than the stack has")
        } else {
            (!depth.is_multiple_of(usual) && after.all_insts().any(calls))
                .then_some("the size of the frame leaves the stack pointer misaligned at a call")
        }
    }
}

/// What is wrong with the place of an object in the block of locals.
fn misplacement_in_block(function: &Function, slot: StackSlot) -> Option<String> {
    let extent = |slot: StackSlot| {
        let start = function.local_offset(slot)?;
        Some(start..start.saturating_add_unsigned(function.stack_object(slot).size))
            .filter(|it| !it.is_empty())
    };
    let (bytes, alignment) = (extent(slot)?, function.stack_object(slot).alignment.max(1));
    let overlaps = |&(other, _): &(StackSlot, &StackObject)| {
        other != slot && extent(other).is_some_and(|other| overlap(&bytes, &other))
    };
    let flaw = match function.stack_objects().find(overlaps) {
        Some((_, other)) => format!("overlaps {}", name(other)),
        None if bytes.start.unsigned_abs().is_multiple_of(alignment) => return None,
        None => format!("is no multiple of {alignment}"),
    };
    Some(format!("offset {} among the locals, which {flaw}", bytes.start))
}

/// The positions and the opcodes of the instructions that name `slot`.
fn users(function: &Function, slot: StackSlot) -> impl Iterator<Item = (usize, Opcode)> {
    let code = function.blocks().flat_map(|block| function.code(block)).enumerate();
    code.filter(move |&(_, inst)| function.operands(inst).contains(&Operand::Stack(slot)))
        .map(|(position, inst)| (position, function.opcode(inst)))
}

fn name(object: &StackObject) -> String {
    format!("%{}stack.{}", if object.fixed { "fixed-" } else { "" }, object.number)
}

fn has_offsets(function: &Function) -> bool {
    function.stack_objects().any(|(_, object)| !object.fixed && object.offset != 0)
}
