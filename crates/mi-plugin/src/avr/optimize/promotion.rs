//! Keeps a sum in registers while a small loop adds to it, where LLVM would otherwise store it in each round.
//!
//! LLVM's promotion takes every variable of every loop, and most then end up in the frame as well as in memory. So it is
//! off, and runs here only on functions in which all that it could take will fit.

use hashbrown::HashMap;
use target_avr::Device;

use super::cost::Goal;
use crate::avr::loops::{Loop, loops};
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Module, Value, swap_flag};
use crate::bridge::is_built_in;

/// The registers that the values which go round a loop may take. The others are for what it works out on the way.
const MOST_BYTES: u64 = 12;
/// Marks a function that has `optnone` for the time being.
const SKIPPED: &str = "avr-skipped";
const OPTION: &str = "disable-licm-promotion";

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    // The option holds for the whole process, in which another host may have several threads.
    if !is_built_in() {
        return;
    }
    let (chosen, others): (Vec<Value<'_>>, Vec<Value<'_>>) =
        module.optimized().partition(|&function| gains(function));
    if chosen.is_empty() {
        return;
    }
    // Only passes on the module know which variables no pointer reaches, and those skip what has `optnone`.
    for function in others {
        function.set_attribute("optnone", "");
        function.set_attribute(SKIPPED, "");
    }
    let was_off = swap_flag(OPTION, false);
    module.run_passes("require<globals-aa>,function(loop-mssa(licm),instcombine<no-verify-fixpoint>)");
    swap_flag(OPTION, was_off);
    for function in module.definitions().filter(|function| function.has_attribute(SKIPPED)) {
        function.remove_attribute("optnone");
        function.remove_attribute(SKIPPED);
    }
}

fn gains(function: Value<'_>) -> bool {
    if Goal::of(function) == Goal::MinSize {
        return false;
    }
    let all = loops(function);
    let candidates: Vec<(&Loop<'_>, u64)> =
        all.iter().map(|body| (body, promotable_bytes(body))).filter(|&(_, bytes)| bytes > 0).collect();
    let fits = |&(body, bytes): &(&Loop<'_>, u64)| {
        let phis = body.header.instructions().into_iter().filter(|inst| inst.has_opcode(LLVMPHI));
        body.is_innermost(&all) && bytes + phis.map(|phi| phi.ty().size()).sum::<u64>() <= MOST_BYTES
    };
    !candidates.is_empty() && candidates.iter().all(fits)
}

/// The bytes that the loop stores at the same addresses in each round.
fn promotable_bytes(body: &Loop<'_>) -> u64 {
    let stores = body.instructions().filter(|inst| inst.has_opcode(LLVMStore) && !inst.is_volatile());
    let fixed = stores.filter(|store| !body.defines(store.operand(1)));
    let sizes: HashMap<Value<'_>, u64> =
        fixed.map(|store| (store.operand(1), store.operand(0).ty().size())).collect();
    sizes.values().sum()
}
