//! Replaces an instruction that sets the flags, and the branch on them, by a skip.
//!
//! A skip and a jump take the bytes and the cycles of a compare and a branch, and reach further. The gain
//! comes where one instruction is skipped, and where a mask, a copy or an `in` goes too.

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Block, Cursor, Function, Inst, Operand, RegOperand};
use mi_core::pass::Context;

use super::graph::{Exit, Graph};
use super::zero::Zero;
use crate::analysis::{Abi, Effects, Liveness};
use crate::feature;
use crate::op::*;
use crate::semantics::Places;

/// The most instructions between a compare and its branch.
const FURTHEST: usize = 4;

/// An instruction that sets the flags by one byte.
#[derive(Clone, Copy)]
enum Setter {
    /// `andi`.
    Mask(Reg, u8),
    /// `tst`, or a compare with a constant.
    Constant(Reg, u8),
    /// `cp`.
    Compare(Reg, Reg),
}

/// The analyses, which are made when the first candidate turns up.
pub struct Finder {
    liveness: Liveness,
    zero: Zero,
}

impl Finder {
    fn new(function: &Function) -> Self {
        let liveness = Liveness::new(function);
        Self { zero: Zero::new(function, &liveness.abi), liveness }
    }

    fn setter(&self, function: &Function, inst: Inst) -> Option<Setter> {
        let reg = |index: usize| function.reg_operand(inst, index).map(|operand| operand.reg);
        let byte = |index: usize| function.operands(inst).get(index)?.as_imm().map(|value| value as u8);
        Some(match function.opcode(inst) {
            ANDIRdK => Setter::Mask(reg(0)?, byte(2)?),
            ANDRdRr | ORRdRr if reg(1) == reg(2) => Setter::Constant(reg(0)?, 0),
            CPIRdK => Setter::Constant(reg(0)?, byte(1)?),
            CPRdRr if reg(1)? == self.zero.reg && self.zero.holds_before(function, inst) => {
                Setter::Constant(reg(0)?, 0)
            }
            CPRdRr => Setter::Compare(reg(0)?, reg(1)?),
            _ => return None,
        })
    }
}

/// The last instruction in front of `user` that touches `places`, and what those between the two write.
fn last_touch(function: &Function, abi: &Abi, user: Inst, places: Places) -> Option<(Inst, Places)> {
    let mut written = Places::NONE;
    for inst in function.insts_before(user).filter(|&inst| !function.is_debug(inst)).take(FURTHEST) {
        let effects = Effects::of(function, abi, inst);
        if (effects.reads | effects.writes).intersects(places) {
            return Some((inst, written));
        }
        written |= if effects.is_barrier { !Places::NONE } else { effects.writes };
    }
    None
}

/// The blocks that branch on flags that one of `setters` may have set, each with its branch and setter.
fn candidates(graph: &Graph<'_>, setters: &[Opcode]) -> Vec<(Block, Inst, Inst, Places)> {
    let (function, abi) = (&*graph.function, Abi::of(graph.function));
    let candidate = |block: Block| {
        let branch = graph.test(block).filter(|&test| function.operands(test)[0].as_block().is_some())?;
        let (setter, written) = last_touch(function, &abi, branch, Places::FLAGS)?;
        setters.contains(&function.opcode(setter)).then_some((block, branch, setter, written))
    };
    // The few old cores that have `jmp` but not `movw` cannot safely skip it.
    let has = |feature| function.subtarget().has(feature);
    function.blocks().filter(|_| has(feature::MOVW) || !has(feature::JMPCALL)).filter_map(candidate).collect()
}

/// Puts a skip in the place of `branch`, and removes what it makes needless.
fn replace(
    function: &mut Function,
    branch: Inst,
    skip: (Opcode, Operand, Operand),
    needless: &[Inst],
) -> Inst {
    let skip = Cursor::before(function, branch).build(skip.0).operand(skip.1).operand(skip.2).finish();
    needless.iter().chain([&branch]).for_each(|&inst| function.remove_inst(inst));
    skip
}

/// Forms `sbrc`, `sbrs`, `sbic` and `sbis`.
pub fn test_bits(graph: &mut Graph<'_>, finder: &mut Option<Finder>, context: &mut Context<'_>) {
    for (block, branch, setter, mut written) in candidates(graph, &[ANDIRdK, ANDRdRr, ORRdRr, CPIRdK, CPRdRr])
    {
        let function = &mut *graph.function;
        let finder = finder.get_or_insert_with(|| Finder::new(function));
        let (abi, live) = (&finder.liveness.abi, finder.liveness.live_out(function, block));
        let (condition, mut needless) = (function.opcode(branch), vec![setter]);
        let mut found = finder.setter(function, setter);
        if let (Some(Setter::Constant(reg, 0)), BREQk | BRNEk) = (found, condition)
            && let Some((mask, more)) = last_touch(function, abi, setter, Places::of(reg) | Places::FLAGS)
            && let Some(own @ Setter::Mask(masked, _)) = finder.setter(function, mask)
            && masked == reg
        {
            (found, written) = (Some(own), written | more);
            needless.push(mask);
        }
        // The register, its bit, and whether the branch is taken if that is set.
        let (mut reg, bit, if_set) = match (found, condition) {
            (Some(Setter::Mask(reg, mask)), BREQk | BRNEk)
                if mask.is_power_of_two() && is_unread(function, abi, reg, live, &needless) =>
            {
                (reg, mask.trailing_zeros(), condition == BRNEk)
            }
            (Some(Setter::Constant(reg, 0)), BRMIk | BRPLk | BRLTk | BRGEk) => {
                (reg, 7, matches!(condition, BRMIk | BRLTk))
            }
            (Some(Setter::Constant(reg, 0x80)), BRLOk | BRSHk) => (reg, 7, condition == BRSHk),
            _ => continue,
        };
        if live.intersects(Places::FLAGS) || written.intersects(Places::of(reg)) {
            continue;
        }
        needless.iter().for_each(|&inst| function.remove_inst(inst));
        let (mut port, bit) = (None, Operand::Imm(bit.into()));
        if let Some((source, written)) = last_touch(function, abi, branch, Places::of(reg))
            && !live.intersects(Places::of(reg))
            && function.reg_operand(source, 0).is_some_and(|def| def.reg == reg)
        {
            match (function.opcode(source), function.operands(source).get(1)) {
                (MOVRdRr, Some(&Operand::Reg(from))) if !written.intersects(Places::of(from.reg)) => {
                    reg = from.reg;
                    function.remove_inst(source);
                }
                (INRdA, Some(&Operand::Imm(0..32))) if function.code(block).nth_back(1) == Some(source) => {
                    port = Some(source);
                }
                _ => {}
            }
        }
        // The skip leads to where the branch fell through, so that no path gets slower.
        match port {
            Some(input) => {
                let skip = (if if_set { SBICAb } else { SBISAb }, function.operands(input)[1], bit);
                let skip = replace(function, branch, skip, &[input]);
                function.share_memory(skip, input);
            }
            None => {
                let skip = (if if_set { SBRCRrB } else { SBRSRrB }, RegOperand::read(reg).into(), bit);
                replace(function, branch, skip, &[]);
            }
        }
        graph.swap_targets(block);
        context.count("bit tests formed");
    }
}

/// Whether only `needless`, which is listed backwards, reads what its earliest instruction leaves in `reg`.
fn is_unread(function: &Function, abi: &Abi, reg: Reg, live_out: Places, needless: &[Inst]) -> bool {
    let mut others =
        function.insts_after(needless[needless.len() - 1]).filter(|inst| !needless.contains(inst));
    !live_out.intersects(Places::of(reg))
        && !others.any(|inst| Effects::of(function, abi, inst).reads.intersects(Places::of(reg)))
}

/// Forms `cpse`. It has no opposite, so the order of blocks must be final.
pub fn compare_bytes(graph: &mut Graph<'_>, finder: &mut Option<Finder>, context: &mut Context<'_>) {
    for (block, branch, setter, written) in candidates(graph, &[ANDRdRr, ORRdRr, CPIRdK, CPRdRr]) {
        let (Exit::Branch { taken, other }, condition @ (BREQk | BRNEk)) =
            (graph.exit(block), graph.function.opcode(branch))
        else {
            continue;
        };
        let (equal, unequal) = if condition == BREQk { (taken, other) } else { (other, taken) };
        if graph.function.next_block(block) != Some(equal) && !graph.skips_over(block, unequal, equal)
            || graph.skips_over(block, equal, unequal)
        {
            continue;
        }
        let function = &mut *graph.function;
        let finder = finder.get_or_insert_with(|| Finder::new(function));
        let (first, second) = match finder.setter(function, setter) {
            Some(Setter::Compare(first, second)) => (first, second),
            Some(Setter::Constant(reg, 0)) if finder.zero.holds_before(function, branch) => {
                (reg, finder.zero.reg)
            }
            _ => continue,
        };
        if finder.liveness.live_out(function, block).intersects(Places::FLAGS)
            || written.intersects(Places::of(first) | Places::of(second))
        {
            continue;
        }
        let [first, second] = [first, second].map(|reg| RegOperand::read(reg).into());
        replace(function, branch, (CPSE, first, second), &[setter]);
        if condition == BRNEk {
            graph.swap_targets(block);
        }
        context.count("compares merged with their branches");
    }
}
