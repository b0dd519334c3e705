//! Replaces an instruction that sets the flags, and the branch on them, by a skip.
//!
//! A skip and a jump take the bytes and the cycles of a compare and a branch, and reach further. The gain
//! comes where one instruction is skipped, and where a mask, a copy or an `in` goes too.

use crate::body::{At, BlockId, Body, Editor, Exit};
use crate::isa::Asm::{self, *};
use crate::isa::Constant::Number;
use crate::isa::{Byte, Regs, byte, flag};
use crate::rewrite::{Changes, changes};

/// The most instructions between a compare and its branch.
const FURTHEST: usize = 4;

/// The last item before `user` that touches `places`, and what those between the two write.
fn last_touch(body: &Body, user: At, places: Regs, ignored: &[(At, Asm)]) -> Option<(At, Regs)> {
    let mut written = Regs::NONE;
    let items = body.items_before(user).filter(|&(at, _)| !ignored.contains(&(at, Removed)));
    for (at, item) in items.take(FURTHEST) {
        if item.touches(places) {
            return Some((at, written));
        }
        written |= if item.effects.is_barrier { Regs::ALL } else { item.effects.writes };
    }
    None
}

/// A branch on flags that nothing else reads.
#[derive(Clone, Copy)]
struct Candidate {
    branch: At,
    flag: u32,
    /// The value of the flag at which it is taken.
    value: bool,
    /// What sets the flags.
    setter: At,
    /// What is written between the two.
    written: Regs,
}

impl Candidate {
    fn of(body: &Body, block: BlockId) -> Option<Self> {
        let (test, device) = (body.blocks[block].test()?, body.device());
        let Branch(flag, value) = test.asm else { return None };
        let (setter, written) = last_touch(body, body.end(block), Regs::FLAGS, &[])?;
        // The few old cores that have `jmp` but not `movw` cannot safely skip it.
        let is_possible = test.live_flags().is_empty() && (device.has_movw() || !device.has_long_jumps());
        is_possible.then_some(Self { branch: body.end(block), flag, value, setter, written })
    }

    /// The register and the constant that the setter compares.
    fn compared(&self, body: &Body) -> Option<(Byte, u8)> {
        match body[self.setter].asm {
            Tst(tested) => Some((tested, 0)),
            Or(tested, same) if tested == same => Some((tested, 0)),
            Cpi(tested, Number(value)) => Some((tested, value)),
            Cp(tested, zero) if zero == body.abi.zero && body[self.setter].has_zero => Some((tested, 0)),
            _ => None,
        }
    }
}

/// Forms `sbrc`, `sbrs`, `sbic` and `sbis`.
pub fn test_bits(editor: &mut Editor) {
    for block in editor.walk() {
        // The skip leads to where the branch fell through, so that no path gets slower.
        if test_bit(editor, block).is_some_and(|changes| editor.rewrite("bit tests formed", &changes)) {
            editor.swap_targets(block);
        }
    }
}

/// `mov r18, r24; andi r18, 4; cpi r18, 0; breq` => `sbrc r24, 2`
fn test_bit(body: &Body, block: BlockId) -> Option<Changes> {
    let found @ Candidate { branch, flag, value, setter, mut written } = Candidate::of(body, block)?;
    let (compared, mut changes, mut mask) = (found.compared(body), changes([(setter, Removed)])?, setter);
    if let (Some((tested, 0)), flag::Z) = (compared, flag)
        && let Some((earlier, more)) = last_touch(body, setter, byte(tested) | Regs::FLAGS, &[])
        && matches!(body[earlier].asm, Andi(masked, _) if masked == tested)
    {
        (mask, written) = (earlier, written | more);
        changes.push((mask, Removed));
    }
    // The register, its bit, and whether the branch is taken if that is set.
    let (tested, bit, if_set) = match (body[mask].asm, compared, flag) {
        (Andi(tested, Number(bits)), _, flag::Z)
            if bits.is_power_of_two() && !body[setter].live.has(tested) =>
        {
            (tested, bits.trailing_zeros() as u8, !value)
        }
        (_, Some((tested, 0)), flag::N | flag::S) => (tested, 7, value),
        (_, Some((tested, 0x80)), flag::C) => (tested, 7, !value),
        _ => return None,
    };
    if written.has(tested) {
        return None;
    }
    let on_register = |tested: Byte| if if_set { Sbrc(tested, bit) } else { Sbrs(tested, bit) };
    let source = last_touch(body, branch, byte(tested), &changes).filter(|_| !body[branch].live.has(tested));
    let is_last =
        |source: At| body.items_before(branch).take_while(|&(at, _)| at != source).count() == changes.len();
    let (skip, source) = match source.map(|(at, written)| (at, body[at].asm, written)) {
        Some((at, Mov(to, from), written)) if to == tested && !written.has(from) => {
            (on_register(from), Some(at))
        }
        Some((at, In(_, port @ ..32), _)) if is_last(at) => {
            (if if_set { Sbic(port, bit) } else { Sbis(port, bit) }, Some(at))
        }
        _ => (on_register(tested), None),
    };
    changes.extend(source.map(|at| (at, Removed)));
    changes.insert(0, (branch, skip));
    Some(changes)
}

/// Forms `cpse`. It has no opposite, so the order of blocks must be final.
pub fn compare_bytes(editor: &mut Editor) {
    for block in editor.walk() {
        if let Some((changes, is_swapped)) = compare_and_skip(editor, block)
            && editor.rewrite("compares merged with their branches", &changes)
            && is_swapped
        {
            editor.swap_targets(block);
        }
    }
}

/// `cp r24, r22; breq` => `cpse r24, r22`, with whether the targets change places
fn compare_and_skip(body: &Body, block: BlockId) -> Option<(Changes, bool)> {
    let found @ Candidate { branch, flag: flag::Z, value, setter, written } = Candidate::of(body, block)?
    else {
        return None;
    };
    let Exit::Branch { taken, other } = body.blocks[block].exit else { return None };
    let (equal, unequal) = if value { (taken, other) } else { (other, taken) };
    let fits = (body.blocks[block].next == Some(equal) || body.skips_over(block, unequal, equal))
        && !body.skips_over(block, equal, unequal);
    let (first, second) = match (found.compared(body), body[setter].asm) {
        (Some((tested, 0)), _) if body[branch].has_zero => (tested, body.abi.zero),
        (None, Cp(first, second)) => (first, second),
        _ => return None,
    };
    let changes = changes([(branch, Cpse(first, second)), (setter, Removed)])?;
    (fits && !written.intersects(byte(first) | byte(second))).then_some((changes, !value))
}
