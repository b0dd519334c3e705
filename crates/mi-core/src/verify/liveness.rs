//! No register is read after its kill, after a dead definition, or before any definition.

use cranelift_entity::SecondaryMap;

use crate::analysis::{LiveUnits, VirtualLiveness};
use crate::desc::{Reg, VReg};
use crate::ir::{Block, Function, Inst, Operand};
use crate::op;
use crate::refusal::Error;

/// Walks each block upwards with the set of registers that are still needed.
pub fn virtual_registers(function: &Function) -> Result<(), Error> {
    let liveness = VirtualLiveness::new(function);
    let fault = |inst: Inst, reg: Reg, complaint: &str| {
        Err(Error::at(inst, format!("{} {complaint}", function.display_reg(reg))))
    };
    if let Some(reg) = function.entry().and_then(|entry| liveness.live_in(entry).next())
        && let Some(read) =
            function.references(reg).find(|read| read.operand.reads() && !function.is_debug(read.inst))
    {
        return fault(read.inst, reg, "can be read before it is defined");
    }
    // The block in which each register is live at the current point.
    let mut live: SecondaryMap<VReg, Option<Block>> = SecondaryMap::new();
    for block in function.blocks() {
        for vreg in liveness.live_out(block).filter_map(|reg| reg.vreg()) {
            live[vreg] = Some(block);
        }
        for inst in function.code(block).rev().filter(|&inst| function.opcode(inst) != op::BUNDLE) {
            let virtuals =
                function.reg_operands(inst).filter_map(|(_, operand)| Some((operand.reg.vreg()?, operand)));
            for (vreg, def) in virtuals.clone().filter(|(_, operand)| operand.is_def()) {
                if live[vreg].take() == Some(block) && def.is_dead() && !def.sub.is_some() {
                    return fault(inst, def.reg, "is marked dead, but is read later");
                }
            }
            let reads = virtuals.filter(|(_, operand)| operand.reads() && function.opcode(inst) != op::PHI);
            if let Some((_, read)) =
                reads.clone().find(|&(vreg, read)| read.is_kill() && live[vreg] == Some(block))
                && !function.is_inside_bundle(inst)
            {
                return fault(inst, read.reg, "is killed here, but is read later");
            }
            for (vreg, _) in reads {
                live[vreg] = Some(block);
            }
        }
    }
    Ok(())
}

/// Walks each block downwards from its live-in list. As in LLVM, a read is fine if any part is live.
pub fn physical_registers(function: &Function) -> Result<(), Error> {
    let (tables, reserved) = (function.tables(), function.reserved_registers());
    for block in function.blocks() {
        let mut live = LiveUnits::listed_on_entry(function, block);
        for head in function.code(block).filter(|&inst| !function.is_inside_bundle(inst)) {
            let insts = function.bundle(head).filter(|&inst| !function.is_debug(inst));
            let operands =
                insts.flat_map(|inst| function.operands(inst).iter().map(move |&operand| (inst, operand)));
            let physical = operands.clone().filter_map(|(inst, operand)| {
                Some((inst, operand.as_reg().filter(|operand| operand.reg.is_physical())?))
            });
            for (inst, read) in physical.clone().filter(|(_, operand)| operand.reads()) {
                let is_covered = || {
                    let mut others = physical
                        .clone()
                        .map(|(_, other)| other)
                        .filter(|other| other.is_implicit() && other.is_use());
                    others.any(|other| other.reg != read.reg && tables.covers(other.reg, read.reg))
                };
                if !live.overlaps(tables, read.reg)
                    && !reserved.contains(read.reg)
                    && !tables.is_constant(read.reg)
                    && !is_covered()
                {
                    let name = function.display_reg(read.reg);
                    return Err(Error::at(
                        inst,
                        format!("{name} is read here, but it is undefined or was killed"),
                    ));
                }
            }
            for (_, operand) in physical.clone().filter(|(_, operand)| operand.is_kill() || operand.is_dead())
            {
                live.remove(tables, operand.reg);
            }
            for (_, operand) in operands {
                if let Operand::RegMask(mask) = operand {
                    live.remove_clobbered(function, mask);
                }
            }
            for (_, operand) in physical.filter(|(_, operand)| operand.is_def() && !operand.is_dead()) {
                live.insert(tables, operand.reg);
            }
        }
    }
    Ok(())
}
