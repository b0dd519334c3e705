//! Variables that `stack-coloring` has given one place.
//!
//! The pass renames objects and drops the markers of their lifetimes, so its renaming can be read off the operands.
//! The first function may take it over if no two variables of a place are ever alive together. As in LLVM, a life
//! may be taken to begin at the first use after its marker.

use cranelift_entity::SecondaryMap;
use hashbrown::HashSet;
use mi_core::desc::Traits;
use mi_core::ir::{Block, Function, Inst, Operand, StackSlot};
use mi_core::op;

type Renaming = SecondaryMap<StackSlot, Option<StackSlot>>;

/// For each variable of the first function that may share the place of another: that one.
pub fn stand_ins([before, after]: [&Function; 2], partners: &[Renaming; 2]) -> Renaming {
    let mut stand_ins = Renaming::new();
    if !before.all_insts().any(|inst| before.opcode(inst) == op::LIFETIME_START) {
        return stand_ins;
    }
    let named = |function: &Function| -> Vec<StackSlot> {
        function.all_insts().flat_map(|inst| used(function, inst)).collect()
    };
    let mut groups: SecondaryMap<StackSlot, Vec<StackSlot>> = SecondaryMap::new();
    for (old, new) in named(before).into_iter().zip(named(after)) {
        let Some(keeper) =
            partners[1][new].filter(|_| partners[0][old].is_none() && stand_ins[old].is_none())
        else {
            continue;
        };
        let (object, place) = (before.stack_object(old), after.stack_object(new));
        let fits = object.size <= before.stack_object(keeper).size && object.alignment <= place.alignment;
        if fits
            && !groups[keeper].contains(&old)
            && groups[keeper]
                .iter()
                .chain([&keeper])
                .all(|&other| are_never_alive_together(before, [old, other]))
        {
            groups[keeper].push(old);
            stand_ins[old] = Some(keeper);
        }
    }
    stand_ins
}

fn used(function: &Function, inst: Inst) -> impl Iterator<Item = StackSlot> {
    let is_code = !function.desc(inst).is(Traits::META)
        && !matches!(function.opcode(inst), op::LIFETIME_START | op::LIFETIME_END);
    let operands = if is_code { function.operands(inst) } else { &[] };
    operands.iter().filter_map(|&operand| if let Operand::Stack(slot) = operand { Some(slot) } else { None })
}

/// Follows every path. An address that is taken outside its variable's markers may be used within them, so such a
/// variable lives from its marker.
fn are_never_alive_together(function: &Function, slots: [StackSlot; 2]) -> bool {
    [[false, false], [true, false], [false, true], [true, true]]
        .into_iter()
        .any(|from_marker| follow(function, slots, from_marker))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Life {
    Unborn,
    Over,
    Marked,
    InUse,
}

fn follow(function: &Function, slots: [StackSlot; 2], from_marker: [bool; 2]) -> bool {
    let mut pending: Vec<(Block, [Life; 2])> =
        function.entry().map(|entry| (entry, [Life::Unborn; 2])).into_iter().collect();
    let (mut seen, mut has_marker) = (HashSet::new(), [false; 2]);
    while let Some((block, mut lives)) = pending.pop() {
        for inst in function.insts(block) {
            for which in
                (0..2).filter(|&which| function.operands(inst).contains(&Operand::Stack(slots[which])))
            {
                has_marker[which] |= function.opcode(inst) == op::LIFETIME_START;
                lives[which] = match function.opcode(inst) {
                    // An address from an earlier life may be used in a later one, without being taken again.
                    op::LIFETIME_START if from_marker[which] || lives[which] != Life::Unborn => Life::InUse,
                    op::LIFETIME_START => Life::Marked,
                    op::LIFETIME_END => Life::Over,
                    _ if from_marker[which] || function.desc(inst).is(Traits::META) => lives[which],
                    _ if matches!(lives[which], Life::Unborn | Life::Over) => return false,
                    _ => Life::InUse,
                };
            }
            if lives == [Life::InUse; 2] {
                return false;
            }
        }
        pending
            .extend(function.successors(block).map(|next| (next, lives)).filter(|&state| seen.insert(state)));
    }
    has_marker == [true; 2]
}
