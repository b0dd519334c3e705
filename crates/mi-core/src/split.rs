//! Putting a new block on an edge.
//!
//! The block is laid out right after the edge's source, whose branches are rewritten to fall into it.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::desc::Traits;
use crate::ir::{Block, BlockFlags, Cursor, Function, Inst, InstInfo, JumpTable, Payload, Position};
use crate::target::BranchKind;

/// Splits edges of one function.
///
/// It remembers where the entries of jump tables are, so that splitting all edges of a switch takes time in
/// proportion to its size. Between its calls, nothing else may change the function's edges or tables.
#[derive(Default)]
pub struct EdgeSplitter {
    switches: HashMap<Block, Switch>,
}

/// A block that ends with a jump through a table of its own.
struct Switch {
    table: JumpTable,
    /// For each successor: its position among the block's edges, and its entries in the table.
    targets: HashMap<Block, (usize, SmallVec<[usize; 2]>)>,
}

impl Switch {
    fn of(function: &Function, block: Block) -> Option<Self> {
        let table = private_table(function, block)?;
        let mut targets: HashMap<_, _> =
            function.successors(block).enumerate().map(|(at, to)| (to, (at, SmallVec::new()))).collect();
        for (at, entry) in function.jump_table(table).iter().enumerate() {
            targets.entry(*entry).and_modify(|(_, entries)| entries.push(at));
        }
        Some(Self { table, targets })
    }
}

/// A block's terminators, when they are all plain branches.
struct Exit {
    /// The last conditional branch, and its destination.
    test: Option<(Inst, Block)>,
    /// Only the first can run. AVR's selection leaves a second one.
    jumps: SmallVec<[Inst; 4]>,
    /// Where control goes if no test is taken.
    otherwise: Option<Block>,
}

fn terminators(function: &Function, block: Block) -> SmallVec<[Inst; 4]> {
    let first = function.first_terminator(block);
    let all = std::iter::successors(first, |&inst| function.next_inst(inst));
    all.filter(|&inst| !function.is_debug(inst)).collect()
}

fn destination(function: &Function, branch: Inst) -> Option<Block> {
    function.operands(branch).iter().find_map(|operand| operand.as_block())
}

fn retarget(function: &mut Function, branch: Inst, old: Block, new: Block) {
    if let Some(index) = function.operands(branch).iter().position(|operand| operand.as_block() == Some(old))
    {
        function.set_operand(branch, index, new);
    }
}

impl Exit {
    fn of(function: &Function, block: Block) -> Option<Self> {
        let hooks = function.target().hooks();
        let is = |inst: Inst, kind: BranchKind| hooks.branch_kind(function, inst) == Some(kind);
        let mut tests = terminators(function, block);
        let test_count =
            tests.iter().rposition(|&inst| !is(inst, BranchKind::Jump)).map_or(0, |last| last + 1);
        let jumps: SmallVec<[Inst; 4]> = tests.drain(test_count..).collect();
        let otherwise = match jumps.first() {
            Some(&jump) => Some(destination(function, jump)?),
            None => {
                function.next_block(block).filter(|&next| function.successors(block).any(|to| to == next))
            }
        };
        let test = match tests[..] {
            _ if !tests.iter().all(|&test| is(test, BranchKind::Conditional)) => return None,
            [] => None,
            [last] => Some((last, destination(function, last)?)),
            [first, last] if hooks.tests_one_condition(function, first, last) => {
                Some((last, destination(function, last)?))
            }
            _ => return None,
        };
        Some(Self { test, jumps, otherwise })
    }
}

fn table_of(function: &Function, block: Block) -> Option<JumpTable> {
    function.target().hooks().jump_table(function, function.first_terminator(block)?)
}

/// The jump table of `block`, if no other block can be using it.
fn private_table(function: &Function, block: Block) -> Option<JumpTable> {
    let table = table_of(function, block)?;
    // Every user of the table leads to its first entry.
    let mut others =
        function.predecessors(*function.jump_table(table).first()?).iter().filter(|&&from| from != block);
    others
        .all(|&from| {
            Exit::of(function, from).is_some() || table_of(function, from).is_some_and(|other| other != table)
        })
        .then_some(table)
}

/// The debug location that the branches of `block` share.
fn branch_location(function: &Function, block: Block) -> Option<Payload> {
    let identity = |location: Payload| (function.payload_text(location), function.payload_handle(location));
    let branches =
        terminators(function, block).into_iter().filter(|&inst| function.has_trait(inst, Traits::BRANCH));
    let locations = branches.map(|branch| function.info(branch).location);
    locations.reduce(|first, other| first.filter(|_| first.map(identity) == other.map(identity))).flatten()
}

fn write_jump(function: &mut Function, from: Block, to: Block, location: Option<Payload>) {
    if let Some((opcode, rest)) = function.target().hooks().jump(function.subtarget()) {
        let mut cursor = Cursor::at(function, Position::End(from));
        let jump = cursor.build(opcode).operand(to).operands(rest.iter().copied()).finish();
        function.info_mut(jump).location = location;
    }
}

impl EdgeSplitter {
    /// Puts a new block on the edge from `from` to `to`, and mends branches, edges and PHIs.
    ///
    /// It changes nothing and gives `None` if there is no such edge, or if its branch cannot be redirected.
    pub fn split(&mut self, function: &mut Function, from: Block, to: Block) -> Option<Block> {
        let middle = self.branch_through_new_block(function, from, to)?;
        self.connect(function, &[(from, middle)], to);
        for phi in function.phis(to).collect::<Vec<_>>() {
            let inputs: Vec<usize> =
                function.phi_inputs(phi).filter(|input| input.2 == from).map(|input| input.0).collect();
            for index in inputs {
                function.set_operand(phi, index + 1, middle);
            }
        }
        Some(middle)
    }

    /// The first half of [`EdgeSplitter::split`], for a caller with many edges into one block. It must be
    /// followed by [`EdgeSplitter::connect`], and PHIs are the caller's to mend.
    pub fn branch_through_new_block(
        &mut self,
        function: &mut Function,
        from: Block,
        to: Block,
    ) -> Option<Block> {
        function.target().hooks().jump(function.subtarget())?;
        if function.block(to).flags.intersects(BlockFlags::LANDING_PAD | BlockFlags::ASM_GOTO_TARGET) {
            return None;
        }
        if !self.switches.contains_key(&from) {
            self.switches.extend(Switch::of(function, from).map(|switch| (from, switch)));
        }
        let location = branch_location(function, from);
        let middle = if let Some(switch) = self.switches.get_mut(&from) {
            let target = switch.targets.remove(&to)?;
            let middle = function.insert_block_after(from);
            for &entry in target.1.iter() {
                function.jump_table_mut(switch.table)[entry] = middle;
            }
            switch.targets.insert(middle, target);
            middle
        } else {
            let exit = Exit::of(function, from)?;
            // Exactly one arm must lead along the edge.
            if (exit.test.map(|(_, taken)| taken) == Some(to)) == (exit.otherwise == Some(to)) {
                return None;
            }
            let middle = function.insert_block_after(from);
            fall_into(function, from, &exit, (to, middle), location);
            middle
        };

        function.block_mut(middle).live_ins = function.block(to).live_ins.clone();
        function.block_mut(middle).call_frame_size = function.block(to).call_frame_size;
        if function.next_block(middle) != Some(to) {
            write_jump(function, middle, to, location);
        }
        Some(middle)
    }

    /// Routes edges into `to` through their new blocks. Each pair names an edge's source and its new block.
    pub fn connect(&self, function: &mut Function, detours: &[(Block, Block)], to: Block) {
        let position = |&(from, middle): &(Block, Block)| {
            let known = self.switches.get(&from).and_then(|switch| Some(switch.targets.get(&middle)?.0));
            Some((from, known.or_else(|| function.successors(from).position(|next| next == to))?, middle))
        };
        function.interpose(&detours.iter().filter_map(position).collect::<Vec<_>>(), to);
    }
}

/// Rewrites the branches of `from`, so that what went to `to` falls through to `middle`.
fn fall_into(
    function: &mut Function,
    from: Block,
    exit: &Exit,
    (to, middle): (Block, Block),
    location: Option<Payload>,
) {
    let branches = terminators(function, from);
    for &branch in branches.iter() {
        retarget(function, branch, to, middle);
    }
    if let (Some((test, _)), Some(otherwise)) =
        (exit.test, exit.otherwise.filter(|&otherwise| otherwise != to))
    {
        if !function.target().hooks().invert_branch(function, test) {
            if exit.jumps.is_empty() {
                write_jump(function, from, otherwise, location);
            }
            return;
        }
        retarget(function, test, middle, otherwise);
    } else if exit.jumps.is_empty() {
        return;
    }
    for &jump in exit.jumps.iter() {
        function.remove_inst(jump);
    }
    // What remains stands for all the old branches, and has only what they had in common.
    for branch in branches {
        let info = function.info_mut(branch);
        let source_offset = info.source_offset;
        *info = InstInfo::default();
        (info.location, info.source_offset) = (location, source_offset);
    }
}
