//! Of a predicate and its inverse only one stays live: each reader gets it from the latest VPNOT.
//!
//! ```text
//! %b = VPNOT %a          %b = VPNOT %a
//! use %b            ->   use %b
//! use %a                 %c = VPNOT %b
//!                        use %c
//! ```

use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, Inst, Position, RegFlags};

use super::{as_inversion, occupant, read_inverse};
use crate::mve::{Editor, value};
use crate::op;
use crate::vector_predicate::is_masked;

/// A predicate and its inverse, under the names that the code reads them by.
struct Pair {
    /// The one that has left VPR.
    absent: Reg,
    /// The one that is in VPR.
    present: Reg,
    /// The result of the latest VPNOT, which equals `present`.
    latest: Reg,
}

impl Pair {
    fn flip(&mut self, latest: Reg) {
        *self = Self { absent: self.present, present: self.absent, latest };
    }
}

pub(super) fn keep_one_live(editor: &mut Editor, block: Block) {
    // Nothing can be put between terminators.
    let limit = editor.function.first_terminator(block);
    let mut code: Vec<Inst> = editor.function.code(block).collect();
    code.truncate(code.iter().position(|&inst| Some(inst) == limit).map_or(code.len(), |last| last + 1));

    let mut rest = &code[..];
    while let Some(mut pair) = next_pair(editor, &mut rest) {
        while let [inst, tail @ ..] = rest
            && follow(editor, &mut pair, *inst)
        {
            rest = tail;
        }
    }
}

/// Finds a VPNOT of the predicate in VPR, sinks it to its first reader, and skips ahead to that.
fn next_pair(editor: &mut Editor, rest: &mut &[Inst]) -> Option<Pair> {
    let mut in_vpr: Option<Reg> = None;
    loop {
        let (function, &inst) = (&*editor.function, rest.split_off_first()?);
        let Some((inverse, source)) = as_inversion(function, inst).filter(|&(_, from)| Some(from) == in_vpr)
        else {
            in_vpr = occupant(function, inst).filter(|_| !is_masked(function, inst)).or(in_vpr);
            continue;
        };
        let Some(distance) = first_reader(function, inverse, rest) else { continue };
        *rest = &rest[distance..];
        if distance > 0 {
            editor.report(inst, "VPNOTs sunk", "sank a VPNOT to its first reader");
            let inputs = editor.function.reg_operands(inst).filter(|(_, operand)| operand.is_use());
            for (_, input) in inputs.collect::<Vec<_>>() {
                editor.prolong(input.reg);
            }
        }
        editor.function.move_inst(inst, Position::Before(rest[0]));
        // As in LLVM, the VPNOT itself never kills its source.
        editor.function.set_reg_flags(inst, 1, RegFlags::KILL, false);
        return Some(Pair { absent: source, present: inverse, latest: inverse });
    }
}

/// The position in `code` of the first instruction that reads `reg`.
fn first_reader(function: &Function, reg: Reg, code: &[Inst]) -> Option<usize> {
    // Asking the use list first keeps fruitless searches from adding up.
    let block = function.block_of(*code.first()?);
    let mut readers = function.uses(reg).map(|read| read.inst);
    readers.find(|&inst| function.block_of(inst) == block && function.opcode(inst) != op::PHI)?;
    code.iter()
        .position(|&inst| function.reg_operands(inst).any(|(_, read)| read.is_use() && read.reg == reg))
}

/// Makes `inst` read the pair through the latest VPNOT. Returns false if it brings in another predicate.
fn follow(editor: &mut Editor, pair: &mut Pair, inst: Inst) -> bool {
    let function = &*editor.function;
    let reading = |reg: Reg| {
        let mut operands = function.reg_operands(inst);
        operands.find(|&(_, read)| read.is_use() && value(read) == Some(reg)).map(|(index, _)| index)
    };
    let (absent, present) = (reading(pair.absent), reading(pair.present));
    match (as_inversion(function, inst), absent) {
        (Some((repeated, source)), _) if source == pair.absent => {
            editor.report(inst, "repeated VPNOTs removed", "removed a VPNOT whose result is still at hand");
            editor.function.remove_inst(inst);
            editor.function.replace_reg(repeated, pair.latest);
            editor.prolong(pair.latest);
        }
        // Under a mask, a VPNOT makes a third predicate.
        (_, Some(_)) if function.opcode(inst) == op::MVE_VPNOT => return false,
        (_, Some(index)) => {
            editor.report(inst, "VPNOTs inserted", "recomputed a predicate from its inverse");
            pair.flip(read_inverse(editor, inst, index, pair.latest));
            editor.function.set_reg_flags(inst, index, RegFlags::KILL, false);
        }
        (inversion, None) => {
            let keeps_vpr = present.is_some() || occupant(function, inst).is_none();
            if let Some(index) = present {
                editor.set_input(inst, index, pair.latest);
                editor.function.set_reg_flags(inst, index, RegFlags::KILL, false);
            }
            match inversion {
                Some((inverse, source)) if source == pair.latest || source == pair.present => {
                    pair.flip(inverse)
                }
                _ => return keeps_vpr,
            }
        }
    }
    true
}
