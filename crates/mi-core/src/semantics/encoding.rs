//! Instructions that a CPU would not run as their operands say.

use std::collections::HashSet;

use crate::desc::Traits;
use crate::ir::{Function, Inst};

/// An instruction whose definition does not hold where it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodingFault {
    /// The instruction.
    pub inst: Inst,
    /// What is wrong, as words that follow the instruction in a sentence.
    pub reason: &'static str,
}

/// The stores between an exclusive load and its exclusive store, which may make that fail for ever.
///
/// The opcodes of the two kinds are known by how their names start.
pub fn stores_under_monitor(function: &Function, loads: &[&str], stores: &[&str]) -> Vec<EncodingFault> {
    let is_among = |inst: Inst, prefixes: &[&str]| {
        let name = function.tables().opcode_name(function.opcode(inst));
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    };
    let may_store = |inst: Inst| function.desc(inst).is(Traits::MAY_STORE);
    let mut pending: Vec<Inst> =
        function.all_insts().filter(|&inst| may_store(inst) && is_among(inst, stores)).collect();
    let (mut seen, mut faults) = (HashSet::new(), Vec::new());
    while let Some(later) = pending.pop() {
        let mut earlier = Vec::from_iter(function.previous_inst(later));
        let mut blocks = if earlier.is_empty() { vec![function.block_of(later)] } else { Vec::new() };
        while let Some(block) = blocks.pop() {
            for &predecessor in function.predecessors(block) {
                match function.last_inst(predecessor) {
                    Some(last) => earlier.push(last),
                    None if predecessor != block => blocks.push(predecessor),
                    None => {}
                }
            }
        }
        for inst in earlier {
            if !seen.insert(inst) || is_among(inst, loads) {
                continue;
            }
            if may_store(inst) && !is_among(inst, stores) {
                faults.push(EncodingFault { inst, reason: "may clear the monitor of an exclusive load" });
            }
            pending.push(inst);
        }
    }
    faults
}
