//! Finds the loops of a function, and writes new ones.

use hashbrown::{HashMap, HashSet};

use crate::bridge::ir::{Block, Builder, Opcode, Predicate, Value};

/// A byte counts so many rounds.
pub const MOST_ROUNDS: u64 = 256;

/// The most instructions in a row that a formula may have.
const DEEPEST_FORMULA: u32 = 12;

/// A loop with one way in.
pub struct Loop<'m> {
    pub header: Block<'m>,
    /// In the order of the function.
    pub blocks: Vec<Block<'m>>,
    /// The blocks that lead back to the header, and those that lead there from outside.
    pub latches: Vec<Block<'m>>,
    pub entries: Vec<Block<'m>>,
    members: HashSet<Block<'m>>,
}

pub fn successors(block: Block<'_>) -> impl Iterator<Item = Block<'_>> {
    block.terminator().operands().filter_map(Value::as_block)
}

/// Whether `inst` is a sum, a product or a conversion, which can run anywhere.
fn is_term(inst: Value<'_>) -> bool {
    use Opcode::*;
    matches!(
        inst.opcode(),
        Some(
            LLVMAdd
                | LLVMSub
                | LLVMMul
                | LLVMShl
                | LLVMOr
                | LLVMXor
                | LLVMAnd
                | LLVMGetElementPtr
                | LLVMZExt
                | LLVMSExt
                | LLVMTrunc
                | LLVMPtrToInt
        )
    )
}

/// `starts`, and all that `next` leads to from them.
fn closure<'m, I: IntoIterator<Item = Block<'m>>>(
    starts: impl IntoIterator<Item = Block<'m>>,
    next: impl Fn(Block<'m>) -> I,
) -> HashSet<Block<'m>> {
    let (mut seen, mut work) = (HashSet::new(), Vec::from_iter(starts));
    while let Some(block) = work.pop() {
        if seen.insert(block) {
            work.extend(next(block));
        }
    }
    seen
}

/// Whether control can leave `block` and come back to it.
pub fn is_in_loop(block: Block<'_>) -> bool {
    closure(successors(block), successors).contains(&block)
}

/// The loops of a function that has a body, the outer ones first.
pub fn loops(function: Value<'_>) -> Vec<Loop<'_>> {
    let blocks = function.blocks();
    let positions: HashMap<Block<'_>, usize> = blocks.iter().copied().zip(0..).collect();
    // Each edge as its target and its source, and the same for those that lead back.
    let (mut edges, mut back_edges) = (Vec::<(usize, usize)>::with_capacity(2 * blocks.len()), Vec::new());
    let mut is_open: Vec<Option<bool>> = vec![None; blocks.len()];
    is_open[0] = Some(true);
    let mut path = vec![(0, successors(blocks[0]))];
    while let Some(&mut (from, ref mut rest)) = path.last_mut() {
        let Some(to) = rest.next().map(|to| positions[&to]) else {
            is_open[from] = Some(false);
            path.pop();
            continue;
        };
        edges.push((to, from));
        match is_open[to] {
            Some(true) => back_edges.push((to, from)),
            Some(false) => {}
            None => {
                is_open[to] = Some(true);
                path.push((to, successors(blocks[to])));
            }
        }
    }
    edges.sort_by_key(|&(to, _)| to);
    back_edges.sort_by_key(|&(to, _)| to);
    let predecessors = |block: usize| {
        let rest = &edges[edges.partition_point(|&(to, _)| to < block)..];
        rest.iter().take_while(move |&&(to, _)| to == block).map(|&(_, from)| from)
    };
    // By block: the header of the last loop that it was found in.
    let (mut found, mut headers) = (Vec::<Loop<'_>>::new(), vec![None; blocks.len()]);
    for latches in back_edges.chunk_by(|a, b| a.0 == b.0) {
        let (header, mut inside) = (latches[0].0, Vec::new());
        let mut work: Vec<usize> = latches.iter().map(|&(_, latch)| latch).collect();
        while let Some(block) = work.pop() {
            if headers[block].replace(header) != Some(header) {
                inside.push(block);
                work.extend(predecessors(block).filter(|_| block != header));
            }
        }
        if headers[0] != Some(header) {
            inside.sort_unstable();
            let entries = predecessors(header).filter(|&block| headers[block] != Some(header));
            found.push(Loop {
                header: blocks[header],
                blocks: inside.iter().map(|&block| blocks[block]).collect(),
                latches: latches.iter().map(|&(_, latch)| blocks[latch]).collect(),
                entries: entries.map(|block| blocks[block]).collect(),
                members: inside.iter().map(|&block| blocks[block]).collect(),
            });
        }
    }
    found.sort_by_key(|body| std::cmp::Reverse(body.blocks.len()));
    found
}

impl<'m> Loop<'m> {
    pub fn contains(&self, block: Block<'m>) -> bool {
        self.members.contains(&block)
    }

    /// Its entry and its latch, if those are all that a new phi needs and code can go at the end of the entry.
    pub fn edges(&self) -> Option<(Block<'m>, Block<'m>)> {
        let (&[entry], &[latch]) = (&self.entries[..], &self.latches[..]) else { return None };
        let first = self.header.first();
        let has_two_ways_in = first.has_opcode(Opcode::LLVMPHI) && first.operands().len() == 2;
        (has_two_ways_in && entry.terminator().has_opcode(Opcode::LLVMBr)).then_some((entry, latch))
    }

    /// Whether `value` is made in the loop.
    pub fn defines(&self, value: Value<'m>) -> bool {
        value.opcode().is_some() && self.contains(value.block())
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value<'m>> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    /// Whether none of `all`, the loops of its function, lies inside it.
    pub fn is_innermost(&self, all: &[Self]) -> bool {
        all.iter().all(|other| other.header == self.header || !self.contains(other.header))
    }

    /// Adds the instructions that work `value` out from the phis of the header, each after its inputs.
    ///
    /// Gives nothing unless they are a few sums, products and conversions.
    pub fn add_formula(&self, value: Value<'m>, formula: &mut Vec<Value<'m>>) -> Option<()> {
        self.add_terms(value, formula, DEEPEST_FORMULA)
    }

    /// Whether `value` has such a formula.
    pub fn has_formula(&self, value: Value<'m>) -> bool {
        self.add_formula(value, &mut Vec::new()).is_some()
    }

    fn add_terms(&self, value: Value<'m>, formula: &mut Vec<Value<'m>>, depth: u32) -> Option<()> {
        let is_given =
            !self.defines(value) || value.has_opcode(Opcode::LLVMPHI) && value.block() == self.header;
        if !is_given && !formula.contains(&value) {
            for operand in Some(value).filter(|&value| is_term(value))?.operands() {
                self.add_terms(operand, formula, depth.checked_sub(1)?)?;
            }
            formula.push(value);
        }
        Some(())
    }

    /// Works out at the end of `entry` what `value` is in the first round, if it has a [formula](Self::add_formula).
    pub fn first(&self, value: Value<'m>, entry: Block<'m>) -> Option<Value<'m>> {
        let (mut formula, mut firsts) = (Vec::new(), HashMap::<Value<'m>, Value<'m>>::new());
        self.add_formula(value, &mut formula)?;
        let first = |firsts: &HashMap<Value<'m>, Value<'m>>, value: Value<'m>| match self.defines(value) {
            true => firsts.get(&value).copied().or_else(|| value.incoming(entry)),
            false => Some(value),
        };
        for inst in formula {
            let inputs: Vec<Value<'m>> =
                inst.operands().map(|input| first(&firsts, input)).collect::<Option<_>>()?;
            firsts.insert(inst, Builder::before(entry.terminator()).redo(inst, &inputs));
        }
        first(&firsts, value)
    }

    /// Erases the phis and the terms of formulas that nothing needs, even where they read each other in a ring.
    pub fn erase_unused(&self) {
        let is_removable = |inst: &Value<'m>| is_term(*inst) || inst.has_opcode(Opcode::LLVMPHI);
        let mut unused: HashSet<Value<'m>> = self.instructions().filter(is_removable).collect();
        let mut needed: Vec<Value<'m>> = unused
            .iter()
            .copied()
            .filter(|inst| inst.users().iter().any(|user| !unused.contains(user)))
            .collect();
        while let Some(inst) = needed.pop() {
            if unused.remove(&inst) {
                needed.extend(inst.operands());
            }
        }
        for inst in self.instructions().filter(|inst| unused.contains(inst)) {
            inst.erase();
        }
    }

    /// The bytes of the phis of the header, and of what it reads from before.
    pub fn carried_bytes(&self) -> u64 {
        let mut carried: HashSet<Value<'m>> = HashSet::new();
        let is_carried = |&value: &Value<'m>| {
            let ty = value.ty();
            !value.is_constant()
                && value.allocated_type().is_none()
                && !self.defines(value)
                && (ty.bits().or(ty.space()).is_some() || ty.is_float())
        };
        for inst in self.instructions() {
            if inst.has_opcode(Opcode::LLVMPHI) {
                carried.extend((inst.block() == self.header).then_some(inst));
            } else {
                carried.extend(inst.operands().filter(is_carried));
            }
        }
        carried.into_iter().map(|value| value.ty().size()).sum()
    }

    /// Whether every way round passes through `block`.
    pub fn always_runs(&self, block: Block<'m>) -> bool {
        let onward = |from| successors(from).filter(move |&to| from != block && self.contains(to));
        !closure(onward(self.header), onward).contains(&self.header)
    }
}

/// Writes a loop before `place` that moves `starts` over `count` bytes, `step` at a time, and gives where they end.
///
/// `each` writes the code for one byte, at an offset from the pointers. A constant count must not be zero.
pub fn walk<'m>(
    place: Value<'m>,
    starts: &[Value<'m>],
    count: Value<'m>,
    step: u64,
    each: impl Fn(&Builder<'m>, &[Value<'m>], u64),
) -> Vec<Value<'m>> {
    let out = Builder::before(place);
    let rounds = count.unsigned().map(|number| number / step);
    let ty = place.module().int(if rounds > Some(MOST_ROUNDS) { 16 } else { 8 });
    let end = rounds.is_none().then(|| out.offset(starts[0], count));
    let (head, rest) = (place.block(), Block::split_before(place));
    let body = rest.insert_before();
    out.go_to(head);
    match count.unsigned() {
        Some(_) => out.jump(body),
        None => out.branch(out.compare(Predicate::LLVMIntEQ, count, count.ty().number(0)), rest, body),
    }
    out.go_to(body);
    let firsts: Vec<Value<'m>> =
        starts.iter().copied().chain(rounds.map(|rounds| ty.number(rounds as i64))).collect();
    let phis: Vec<Value<'m>> = firsts.iter().map(|first| out.phi(first.ty())).collect();
    let (pointers, counter) = phis.split_at(starts.len());
    for offset in 0..step {
        each(&out, pointers, offset);
    }
    let mut nexts: Vec<Value<'m>> =
        pointers.iter().map(|&pointer| out.offset(pointer, count.ty().number(step as i64))).collect();
    nexts.extend(counter.iter().map(|&left| out.add(left, ty.number(-1))));
    for ((phi, first), &next) in phis.iter().zip(firsts).zip(&nexts) {
        phi.add_incoming(first, head);
        phi.add_incoming(next, body);
    }
    let (tested, last) = end.map_or_else(|| (nexts[starts.len()], ty.number(0)), |end| (nexts[0], end));
    out.branch(out.compare(Predicate::LLVMIntEQ, tested, last), rest, body);
    nexts.truncate(starts.len());
    nexts
}
