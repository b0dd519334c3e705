//! Reaching neighbouring bytes of a global, or neighbouring device registers, through a pointer that is free.
//!
//! `ldd` and `std` are half the size of `lds` and `sts`, and as fast. Loading the pointer takes four bytes and
//! two cycles, so it pays from the third access on, and only where size is the goal. It serves every access
//! that all paths reach with the pointer intact; Y outlasts calls too. The largest groups are served first.

use hashbrown::HashSet;
use mi_core::ir::{Address, AddressBase, Operand};
use smallvec::SmallVec;

use crate::analysis::Loops;
use crate::body::{At, BlockId, Body, Editor, Goal, Item};
use crate::frame::Saves;
use crate::isa::selector;
use crate::isa::{Asm, Byte, Constant, Location, Y, Z, pair};

/// Accesses, each with its offset from one symbol.
type Accesses = Vec<(At, i64)>;

const LEAST_ACCESSES: usize = 3;
/// The fewest that are worth the saves of a pointer that nothing else uses.
const LEAST_FOR_SAVES: usize = 7;
/// At `-Os`, the fewest that are worth a handler's time. Everything else waits while it runs.
const LEAST_IN_HANDLER: usize = 12;
/// How many instructions are searched for the accesses of one group.
const FURTHEST: usize = 1024;
/// Each round serves the groups that the round before cut short.
const ROUNDS: usize = 3;
/// Below this address lie the stack pointer and SREG, which are only recognised by it.
const LOWEST_DEVICE: i64 = 0x60;

/// The port that unlocks protected registers on XMEGA and newer cores.
const CCP: u8 = 0x34;

/// Accesses that one value of a pointer serves.
struct Group {
    /// The pointer is loaded before this item.
    start: At,
    symbol: Option<Address>,
    /// Each with its offset, lowest first.
    accesses: Vec<(At, i64)>,
}

/// `lds r24, g; lds r25, g+1; sts g+4, r22` => `ldi r30, lo8(g); ldi r31, hi8(g); ld r24, Z; ldd r25, Z+1; std Z+4, r22`
pub fn run(editor: &mut Editor) {
    if editor.goal < Goal::Size || editor.device().is_reduced() {
        return;
    }
    if editor.items().filter(|&(at, _)| accessed(editor, at).is_some()).count() < LEAST_ACCESSES {
        return;
    }
    // Debuggers find the frame through Y.
    let has_frame = editor.function.stack_objects().any(|(_, object)| object.size > 0 && !object.fixed);
    for pointer in [Y, Z].into_iter().skip(has_frame.into()) {
        for _ in 0..ROUNDS {
            let least = match () {
                _ if editor.abi.is_handler && editor.goal == Goal::Size => LEAST_IN_HANDLER,
                _ if Saves::find(editor).unused().contains(pair(pointer)) => LEAST_FOR_SAVES,
                _ => LEAST_ACCESSES,
            };
            if !share(editor, pointer, least) {
                break;
            }
        }
    }
}

/// Whether the item at `at` is one of two writes in a row to one register, or follows a write to CCP.
fn is_protected(body: &Body, at: At) -> bool {
    let Asm::St(location, _) = body[at].asm else { return false };
    let is_barrier = |(_, item): &(At, &Item)| item.effects.is_barrier;
    let before = body.items_before(at).take(4).find(is_barrier).map(|(_, item)| item.asm);
    let after = body.items_from((at.0, at.1 + 1)).take(4).find(is_barrier).map(|(_, item)| item.asm);
    let writes_same = |asm: Asm| matches!(asm, Asm::St(other, _) if other == location);
    before.is_some_and(|asm| writes_same(asm) || matches!(asm, Asm::Out(CCP, _)))
        || after.is_some_and(writes_same)
}

/// The symbol that the item at `at` accesses, or none for a device register, and the offset from that.
fn accessed(body: &Body, at: At) -> Option<(Option<Address>, i64)> {
    let item = &body[at];
    match item.asm.location().filter(|_| !item.is_fixed)? {
        Location::Direct(Operand::Address(address))
            if address.flags == 0 && matches!(address.base(), AddressBase::Global(_)) =>
        {
            Some((Some(Address::new(address.base())), address.offset))
        }
        // A protected write stays as the data sheet spells it.
        Location::Direct(Operand::Imm(address @ LOWEST_DEVICE..=0xffff)) if !is_protected(body, at) => {
            Some((None, address))
        }
        _ => None,
    }
}

/// Serves as many groups as do not overlap, and tells whether any were left over.
fn share(editor: &mut Editor, pointer: Byte, least: usize) -> bool {
    let (order, loops) = (editor.walk(), &Loops::new(editor));
    let (body, mut groups, mut served) = (&**editor, Vec::new(), HashSet::new());
    let mut passed = vec![false; body.blocks.len()];
    let is_tight = loops.tight_blocks(body);
    for block in order.into_iter().filter(|&block| body.goal == Goal::MinSize || !is_tight[block]) {
        // A group that starts within another would be a part of that.
        for (at, _) in body.items_from((block, 0)) {
            if let Some(group) = Group::at(body, loops, at, pointer, &served) {
                served.extend(group.accesses.iter().map(|&(at, _)| at));
                groups.push(group);
            }
        }
        groups.extend(Group::after(body, loops, block, pointer, &mut passed));
    }
    groups.retain(|group| group.accesses.len() >= least);
    groups.sort_by_key(|group| std::cmp::Reverse(group.accesses.len()));
    let (count, mut taken) = (groups.len(), HashSet::new());
    groups.retain(|group| {
        let span = group.span(body);
        let is_free = span.is_disjoint(&taken);
        taken.extend(span.into_iter().filter(|_| is_free));
        is_free
    });
    // Loads move what follows them in their block.
    for group in groups.iter() {
        group.rewrite_accesses(editor, pointer);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.start));
    for group in groups.iter() {
        group.load(editor, pointer);
    }
    groups.len() < count
}

impl Group {
    /// The group that starts with the item at `at`, unless that is `served` already.
    fn at(body: &Body, loops: &Loops, at: At, pointer: Byte, served: &HashSet<At>) -> Option<Self> {
        let (symbol, first) = accessed(body, at)
            .filter(|_| !body[at].live.intersects(pair(pointer)) && !served.contains(&at))?;
        let mut accesses = Vec::new();
        for_each_reached(body, loops, at, pointer, |at| {
            let is_near = |&(accessed_symbol, offset): &(Option<Address>, i64)| {
                accessed_symbol == symbol && offset.abs_diff(first) < 64
            };
            accesses.extend(accessed(body, at).filter(is_near).map(|(_, offset)| (at, offset)));
        });
        Self::best(body, at, pointer, symbol, accesses)
    }

    /// The largest group that the end of `block` leads to, as where each arm of a branch has a few accesses.
    ///
    /// A block that such a search has `passed` would only find a part of the same.
    fn after(body: &Body, loops: &Loops, block: BlockId, pointer: Byte, passed: &mut [bool]) -> Option<Self> {
        let (start, last) = body.items_from((block, 0)).last().filter(|_| !passed[block])?;
        if last.live.intersects(pair(pointer)) || last.touches(pair(pointer)) {
            return None;
        }
        let mut by_symbol: Vec<(Option<Address>, Accesses)> = Vec::new();
        for_each_reached(body, loops, start, pointer, |at| {
            passed[at.0] |= at.0 != block && at.1 + 1 == body.blocks[at.0].items.len();
            if let Some((symbol, offset)) = accessed(body, at) {
                match by_symbol.iter_mut().find(|(known, _)| *known == symbol) {
                    Some((_, accesses)) => accesses.push((at, offset)),
                    None => by_symbol.push((symbol, vec![(at, offset)])),
                }
            }
        });
        let groups = by_symbol
            .into_iter()
            .filter_map(|(symbol, accesses)| Self::best(body, start, pointer, symbol, accesses));
        groups.max_by_key(|group| group.accesses.len())
    }

    /// The most of `accesses` that one pointer reaches, which is loaded before `at`.
    fn best(
        body: &Body,
        at: At,
        pointer: Byte,
        symbol: Option<Address>,
        mut accesses: Accesses,
    ) -> Option<Self> {
        // That is before the timed window that `at` may lie in.
        let mut free =
            body.items_before((at.0, at.1 + 1)).take_while(|(_, item)| !item.touches(pair(pointer)));
        let (start, _) = free.find(|(_, item)| item.window == 0)?;
        accesses.sort_by_key(|&(_, offset)| offset);
        let end = |lowest: usize| accesses.partition_point(|&(_, offset)| offset < accesses[lowest].1 + 64);
        let ranges = (0..accesses.len()).map(|lowest| lowest..end(lowest));
        let best = ranges.max_by_key(|range| range.len()).filter(|range| range.len() >= LEAST_ACCESSES)?;
        Some(Self { start, symbol, accesses: accesses[best].to_vec() })
    }

    /// The positions on the ways from the start to the accesses. That after a block's last item stands for its exit.
    fn span(&self, body: &Body) -> HashSet<At> {
        let mut span = HashSet::from([self.start]);
        let mut pending: Vec<At> = self.accesses.iter().map(|&(at, _)| at).collect();
        while let Some(at @ (block, index)) = pending.pop() {
            match (span.insert(at), index) {
                (false, _) => {}
                (true, 0) => pending.extend(
                    body.blocks[block].predecessors.iter().map(|&from| (from, body.blocks[from].items.len())),
                ),
                (true, _) => pending.push((block, index - 1)),
            }
        }
        span
    }

    fn rewrite_accesses(&self, editor: &mut Editor, pointer: Byte) {
        for &(at, offset) in &self.accesses {
            let location = Location::Displaced(pointer, (offset - self.accesses[0].1) as u8);
            editor.rewrite("accesses made through a pointer", &[(at, editor[at].asm.at(location))]);
        }
    }

    fn load(&self, editor: &mut Editor, pointer: Byte) {
        let ((block, index), offset) = (self.start, self.accesses[0].1);
        let loads = [(0, selector::LOW), (1, selector::HIGH)].map(|(half, selector)| {
            let number = Constant::Number(offset.to_le_bytes()[usize::from(half)]);
            let constant = self
                .symbol
                .map_or(number, |symbol| Constant::Symbol(symbol.plus(offset).with_flags(selector)));
            editor.item_like(self.start, Asm::Ldi(pointer + half, constant))
        });
        let is_loaded = editor.splice(block, index..index, &loads);
        assert!(is_loaded, "a group starts outside timed windows");
    }
}

/// Shows `visit` the items from `start` on that every path reaches through `start`, with `pointer` untouched since.
fn for_each_reached(body: &Body, loops: &Loops, start: At, pointer: Byte, mut visit: impl FnMut(At)) {
    let (mut pending, mut room) = (vec![start], FURTHEST);
    let mut passed = SmallVec::<[BlockId; 16]>::new();
    'blocks: while let Some(from @ (block, _)) = pending.pop() {
        for (at, item) in body.items_from(from) {
            if room == 0 || item.touches(pair(pointer)) {
                continue 'blocks;
            }
            room -= 1;
            visit(at);
        }
        passed.push(block);
        for next in body.blocks[block].exit.targets() {
            let successor = &body.blocks[next];
            let keeps_pointer =
                loops.rewritten[next].is_some_and(|written| !written.intersects(pair(pointer)));
            let is_reached = successor
                .predecessors
                .iter()
                .all(|&from| passed.contains(&from) || keeps_pointer && loops.leads_back(from, next));
            if is_reached && !successor.is_pinned && !passed.contains(&next) && !pending.contains(&(next, 0))
            {
                pending.push((next, 0));
            }
        }
    }
}
