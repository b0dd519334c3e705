//! Turns a dense `switch` into a jump into a row of `rjmp`s. LLVM makes no tables for AVR.
//!
//! The row needs no `lpm`, so it also works in a boot loader. `rjmp` must reach each case.

use target_avr::{Device, JUMP_TABLE, feature};

use super::cost::{Goal, words};
use crate::bridge::ir::{Block, Builder, Module, Opcode, Predicate, Value};

/// The words that `rjmp` reaches.
const JUMP_REACH: f32 = 2048.0;
/// The words of the test of the range and of the jump.
const DISPATCH: usize = 8;
/// For speed: the fewest cases that are quicker by a table, and the most entries for each.
const FEWEST_FOR_SPEED: usize = 8;
const SPARSEST: usize = 3;

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    if !device.0.has(feature::IJMPCALL) || device.has_wide_program_counter() {
        return;
    }
    for function in module.definitions() {
        let is_barred =
            ["optnone", "no-jump-tables", "naked"].iter().any(|name| function.has_attribute(name));
        // A device without `jmp` has so little flash that `rjmp` reaches all of it.
        let is_near = || {
            !device.has_long_jumps()
                || function.instructions().into_iter().map(most_words).sum::<f32>() < JUMP_REACH
        };
        let switches = function.blocks().into_iter().map(Block::terminator);
        let tables: Vec<Table<'_>> =
            switches.filter_map(|switch| Table::of(switch, Goal::of(function))).collect();
        if !tables.is_empty() && !is_barred && is_near() {
            for table in tables {
                table.write();
            }
        }
    }
}

/// A generous guess at the words of `inst`, with its spills.
fn most_words(inst: Value<'_>) -> f32 {
    use Opcode::*;
    match (inst.opcode(), inst.callee().and_then(Value::assembly)) {
        // A directive can stand for any amount of code.
        (_, Some((text, ..))) if text.contains('.') && !text.starts_with("rjmp .") => JUMP_REACH,
        // For speed, these may be written out.
        (Some(LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem), _) => 12.0 * words(inst),
        _ => 3.0 * words(inst),
    }
}

struct Table<'m> {
    switch: Value<'m>,
    /// The value of the first entry.
    first: i64,
    entries: Vec<Block<'m>>,
}

impl<'m> Table<'m> {
    /// The table for `switch`, if it pays.
    fn of(switch: Value<'m>, goal: Goal) -> Option<Self> {
        let cases =
            switch.cases().into_iter().map(|(value, to)| Some((i64::try_from(value.unsigned()?).ok()?, to)));
        let mut cases: Vec<(i64, Block<'m>)> = cases.collect::<Option<_>>()?;
        cases.sort_by_key(|&(value, _)| value);
        let (first, last) = (cases.first()?.0, cases.last()?.0);
        let length = usize::from(u8::try_from(last - first).ok().filter(|&distance| distance < 0xff)?) + 1;
        let tests = cases.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1).count();
        // A comparison takes two words, and three where its branch does not reach.
        let pays = match goal {
            Goal::Speed => tests >= FEWEST_FOR_SPEED && length <= SPARSEST * tests,
            _ => 4 * (DISPATCH + length) < 9 * tests,
        };
        let mut entries = vec![switch.operand(1).as_block()?; length];
        for (value, to) in cases {
            entries[(value - first) as usize] = to;
        }
        (pays && switch.operand(0).ty().size() <= 4).then_some(Self { switch, first, entries })
    }

    fn write(self) {
        let Self { switch, first, entries } = self;
        let Some(otherwise) = switch.operand(1).as_block() else { return };
        let (out, head, value) = (Builder::before(switch), switch.block(), switch.operand(0));
        let (module, edges) =
            (switch.module(), switch.operands().filter_map(Value::as_block).collect::<Vec<_>>());
        // The switch moves to a block of its own, whose edges the new ones copy, and which then goes.
        let old = Block::split_before(switch);
        let copy_edge = |from: Block<'m>, to: Block<'m>| {
            for phi in to.instructions() {
                if let Some(value) = phi.incoming(old) {
                    phi.add_incoming(value, from);
                }
            }
        };
        let jump = old.insert_before();
        out.go_to(head);
        let index = out.sub(value, value.ty().number(first));
        if otherwise.first().has_opcode(Opcode::LLVMUnreachable) {
            out.jump(jump);
        } else {
            let is_inside =
                out.compare(Predicate::LLVMIntULT, index, index.ty().number(entries.len() as i64));
            out.branch(is_inside, jump, otherwise);
            copy_edge(head, otherwise);
        }

        // No move fits on the way from the table, so each target gets a block that only the table leads to.
        let mut landings: Vec<(Block<'m>, Block<'m>)> = Vec::new();
        let mut text = String::from(JUMP_TABLE);
        for to in entries {
            let known = landings.iter().position(|&(target, _)| target == to);
            text += &format!("\n\trjmp ${{{}:l}}", known.unwrap_or(landings.len()) + 1);
            if known.is_none() {
                let landing = old.insert_before();
                out.go_to(landing);
                // It makes no code, and keeps LLVM from dropping the block.
                out.call("llvm.sideeffect", module.tuple(&[]), &[]);
                out.jump(to);
                copy_edge(landing, to);
                landings.push((to, landing));
            }
        }
        let labels: Vec<Block<'m>> = landings.into_iter().map(|(_, landing)| landing).collect();
        out.go_to(jump);
        let index = out.convert(out.convert(index, module.int(8)), module.int(16));
        out.assembly_jump(&text, "z", index, old, &labels);
        for to in edges {
            to.forget_predecessor(old);
        }
        switch.erase();
        out.go_to(old);
        out.unreachable();
    }
}
