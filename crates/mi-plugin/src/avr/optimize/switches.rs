//! Turns a small `switch` into a row of comparisons of one byte.
//!
//! A comparison that fails takes two words and two cycles. LLVM's tree of them is longer, and only quicker
//! when there are many.

use target_avr::Device;

use super::cost::Goal;
use crate::bridge::ir::{Block, Builder, Module, Opcode, Predicate, Value};

/// From so many cases on, the upper bytes are tested once for all.
const FEWEST_CASES: usize = 3;

/// Cases from the first number to the last, which all lead to one block.
type Span<'m> = (u64, u64, Block<'m>);

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.optimized() {
        let most = match Goal::of(function) {
            Goal::Speed => 8,
            Goal::Size => 16,
            Goal::MinSize => usize::MAX,
        };
        for switch in function.blocks().into_iter().map(Block::terminator) {
            if let Some(spans) = spans(switch) {
                lower(switch, &spans, most);
            }
        }
    }
}

fn spans(switch: Value<'_>) -> Option<Vec<Span<'_>>> {
    let cases = switch.cases().into_iter().map(|(value, to)| Some((value.unsigned()?, to)));
    let mut cases: Vec<(u64, Block<'_>)> = cases.collect::<Option<_>>()?;
    cases.sort_by_key(|&(value, _)| value);
    let rows = cases.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1);
    // A test of a range takes as long as two of a number.
    let spans = rows.flat_map(|row| row.chunks(if row.len() > 2 { row.len() } else { 1 }));
    (cases.len() >= FEWEST_CASES)
        .then(|| spans.map(|row| (row[0].0, row[row.len() - 1].0, row[0].1)).collect())
}

fn lower<'m>(switch: Value<'m>, spans: &[Span<'m>], most: usize) {
    let Some(mut otherwise) = switch.operand(1).as_block() else { return };
    let (out, head, mut value) = (Builder::before(switch), switch.block(), switch.operand(0));
    let is_complete = otherwise.first().has_opcode(Opcode::LLVMUnreachable);
    let narrows = value.ty().size() > 1 && spans.iter().all(|&(_, last, _)| last < 0x100);
    let is_byte = value.has_opcode(Opcode::LLVMZExt) && value.operand(0).ty().size() == 1;
    let mut edges: Vec<(Block<'m>, Block<'m>)> = Vec::new();
    let targets: Vec<Block<'m>> = switch.operands().filter_map(Value::as_block).collect();
    // The switch moves to a block of its own, whose edges the new ones copy, and which then goes.
    let old = Block::split_before(switch);
    let mut current = head;
    out.go_to(head);
    let mut test = |edges: &mut Vec<_>, condition: Value<'m>, to: Block<'m>| {
        let next = old.insert_before();
        out.branch(condition, to, next);
        edges.push((std::mem::replace(&mut current, next), to));
        out.go_to(next);
        next
    };
    let mut last = head;
    if narrows {
        if !is_byte && !is_complete {
            last = test(
                &mut edges,
                out.compare(Predicate::LLVMIntUGT, value, value.ty().number(0xff)),
                otherwise,
            );
        }
        value = out.convert(value, out.module.int(8));
    }
    let mut spans = spans;
    if let Some((&(.., to), rest)) = spans.split_last().filter(|_| is_complete) {
        (otherwise, spans) = (to, rest);
    }
    let number = |number: u64| value.ty().number(number as i64);
    if spans.len() > most {
        let cases: Vec<(i64, Block<'m>)> = spans
            .iter()
            .flat_map(|&(first, last, to)| (first..=last).map(move |case| (case as i64, to)))
            .collect();
        out.switch(value, otherwise, &cases);
        edges.extend(cases.iter().map(|&(_, to)| (last, to)));
    } else {
        for &(first, end, to) in spans {
            let condition = match end - first {
                0 => out.compare(Predicate::LLVMIntEQ, value, number(first)),
                more => out.compare(Predicate::LLVMIntULE, out.sub(value, number(first)), number(more)),
            };
            last = test(&mut edges, condition, to);
        }
        out.jump(otherwise);
    }
    edges.push((last, otherwise));
    for (from, to) in edges {
        for phi in to.instructions() {
            if let Some(value) = phi.incoming(old) {
                phi.add_incoming(value, from);
            }
        }
    }
    for to in targets {
        to.forget_predecessor(old);
    }
    switch.erase();
    out.go_to(old);
    out.unreachable();
}
