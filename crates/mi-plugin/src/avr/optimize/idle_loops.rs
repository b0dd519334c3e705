//! Removes counted loops that leave nothing behind, or only a count, as avr-gcc does.
//!
//! LLVM keeps one that fills a local array through a pointer, and a nest with a way out of several levels.

use target_avr::Device;

use super::pointers::moved;
use super::results;
use crate::avr::loops::{Loop, loops, successors};
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Block, Builder, Evolution, Module, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for change in [results::drop_unread_variables, cut_short] {
        let functions = module.optimized();
        let changed: Vec<String> = functions.filter(|&function| change(function)).map(Value::name).collect();
        for name in changed {
            module.run_passes_on(Some(&name), "adce,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg");
        }
    }
}

/// Makes each idle loop of `function` end in its first round, and says whether there was one.
fn cut_short(function: Value<'_>) -> bool {
    let all = loops(function);
    let quiet: Vec<&Loop<'_>> = all.iter().filter(|body| !body.instructions().any(has_effect)).collect();
    let Some(evolution) = quiet.first().map(|_| Evolution::of(function)) else { return false };
    let mut ends: Vec<(&Loop<'_>, Block<'_>)> = Vec::new();
    for &body in &quiet {
        let nest = quiet.iter().filter(|inner| body.contains(inner.header));
        if let Some(more) =
            nest.map(|&inner| Some((inner, counted_exit(inner, &evolution)?))).collect::<Option<Vec<_>>>()
            && settle_results(body, &evolution).is_some()
        {
            ends.extend(more);
        }
    }
    for &(body, block) in &ends {
        // The last operand is where a true condition leads.
        let leaves_if_true = block.terminator().operand(2).as_block().is_some_and(|to| !body.contains(to));
        block.terminator().set_operand(0, function.module().int(1).number(leaves_if_true.into()));
    }
    !ends.is_empty()
}

fn has_effect(inst: Value<'_>) -> bool {
    inst.is_volatile()
        || inst.is_atomic()
        || inst.callee().is_some()
        || matches!(
            inst.opcode(),
            Some(LLVMStore | LLVMFence | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMVAArg | LLVMAlloca)
        )
}

/// A block that leaves the loop after a number of rounds that is settled on entry.
fn counted_exit<'m>(body: &Loop<'m>, evolution: &Evolution<'m>) -> Option<Block<'m>> {
    body.blocks.iter().copied().find(|&block| {
        block.terminator().has_opcode(LLVMBr)
            && successors(block).any(|to| !body.contains(to))
            && evolution.stays(block, body.header).is_some()
    })
}

/// Lets what follows the loop do without it. Gives nothing, and changes nothing, if that needs more than a count.
fn settle_results<'m>(body: &Loop<'m>, evolution: &Evolution<'m>) -> Option<()> {
    let onward =
        |&from: &Block<'m>| successors(from).filter(|&to| !body.contains(to)).map(move |to| (from, to));
    let exits: Vec<(Block<'m>, Block<'m>)> = body.blocks.iter().flat_map(onward).collect();
    let (&(first, after), others) = exits.split_first()?;
    let phis = after.instructions().into_iter().take_while(|inst| inst.has_opcode(LLVMPHI));
    let is_alike = |&(from, to): &(Block<'m>, Block<'m>)| {
        to == after && phis.clone().all(|phi| phi.incoming(from) == phi.incoming(first))
    };
    if !others.iter().all(is_alike) {
        return None;
    }
    let later = |inst: Value<'m>| inst.users().into_iter().filter(|&user| !body.defines(user));
    let mut counts: Vec<(Value<'m>, i64)> = Vec::new();
    for result in body.instructions().filter(|&inst| later(inst).next().is_some()) {
        let stays =
            evolution.stays(first, body.header).filter(|stays| stays.is_exact && others.is_empty())?;
        let is_number = result.ty().space().is_some() || result.ty().bits().is_some_and(|bits| bits <= 64);
        if !is_number || body.edges().is_none() || body.add_formula(result, &mut Vec::new()).is_none() {
            return None;
        }
        counts.push((result, evolution.step(result, body.header)?.wrapping_mul(stays.most as i64)));
    }
    for (result, distance) in counts {
        let (entry, _) = body.edges()?;
        let start = body.first(result, entry)?;
        let last = moved(&Builder::before(entry.terminator()), start, distance);
        for user in later(result) {
            for (index, _) in user.operands().enumerate().filter(|&(_, operand)| operand == result) {
                user.set_operand(index, last);
            }
        }
    }
    Some(())
}
