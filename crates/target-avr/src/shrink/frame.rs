//! Recognises the prologue and the epilogues that LLVM wrote.

use std::iter::Peekable;

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Cursor, Function, Inst, InstFlags, Operand, Position, RegOperand, StackKind};

use super::helper::new_helper;
use crate::EXPAND_PSEUDO;
use crate::analysis::{Abi, size};
use crate::branches::{essence, real};
use crate::device::Y;
use crate::op::*;
use crate::reg;
use crate::semantics::Places;

/// What the shared routines use: r0, X, Z and the flags.
pub const SCRATCH: Places = Places(0xcc00_0001 | Places::FLAGS.0);

/// An opcode with its explicit operands.
pub type Template = (Opcode, Vec<Operand>);

/// How this CPU copies the stack pointer to Y and back.
pub struct Idioms {
    pub read: Vec<Template>,
    pub write: Vec<Template>,
}

impl Idioms {
    pub fn new(model: &Function) -> Option<Self> {
        let expansion = |pseudo: Opcode, to: Reg, from: Reg| {
            let (mut function, block) = new_helper(String::new(), model);
            Cursor::at(&mut function, Position::End(block)).build(pseudo).def(to).read(from).finish();
            EXPAND_PSEUDO.run(&mut function).ok()?;
            Some(function.all_insts().map(|inst| template(&function, inst)).collect())
        };
        Some(Self { read: expansion(SPREAD, Y, reg::SP)?, write: expansion(SPWRITE, reg::SP, Y)? })
    }
}

fn template(function: &Function, inst: Inst) -> Template {
    (function.opcode(inst), function.explicit_operands(inst).iter().copied().map(essence).collect())
}

/// The end of a function's way out.
pub struct Epilogue {
    /// The write of the stack pointer, if one is just in front.
    pub release: Vec<Inst>,
    /// The `pop`s and the `ret`.
    pub restore: Vec<Inst>,
}

/// How a function makes room for its variables.
pub struct Locals {
    pub bytes: u16,
    /// What subtracts that from Y.
    pub subtraction: Vec<Inst>,
    /// The write of the stack pointer.
    pub write: Vec<Inst>,
}

/// How a function saves its registers and makes its frame.
pub struct Frame {
    pub saved: Places,
    /// The `push`es, and the copy of the stack pointer to Y if that follows.
    pub saves: Vec<Inst>,
    pub locals: Option<Locals>,
    pub epilogues: Vec<Epilogue>,
    /// Whether it may count on the distance to its return address, as it does to reach arguments.
    pub is_rigid: bool,
    /// The registers that hold its result.
    pub results: Places,
}

/// Takes the instructions that match `templates` off `code`, if all do.
fn take<'t, I: Iterator<Item = Inst> + Clone>(
    function: &Function,
    code: &mut Peekable<I>,
    templates: impl Iterator<Item = &'t Template>,
) -> Option<Vec<Inst>> {
    let mut rest = code.clone();
    let taken = templates.map(|wanted| rest.next_if(|&inst| template(function, inst) == *wanted));
    let taken: Vec<Inst> = taken.collect::<Option<_>>()?;
    *code = rest;
    Some(taken)
}

impl Frame {
    /// The frame of a function that starts by saving registers, and restores them in front of each return.
    pub fn of(function: &Function, idioms: &Idioms) -> Option<Self> {
        let entry = function.entry().filter(|&entry| function.predecessors(entry).is_empty())?;
        let register = |inst: Inst| function.reg_operand(inst, 0).map(|operand| operand.reg);
        let mut code = real(function, entry).peekable();
        let is_save = |&inst: &Inst| {
            function.opcode(inst) == PUSHRr
                && function.info(inst).flags.contains(InstFlags::FRAME_SETUP)
                && register(inst).is_some_and(|reg| {
                    (reg::R2..=reg::R17).contains(&reg) || Places::of(Y).intersects(Places::of(reg))
                })
        };
        let mut saves: Vec<Inst> = std::iter::from_fn(|| code.next_if(is_save)).collect();
        let order: Vec<Reg> = saves.iter().filter_map(|&push| register(push)).collect();
        let saved = order.iter().fold(Places::NONE, |all, &reg| all | Places::of(reg));
        if saves.len() < 2 || saved.0.count_ones() as usize != order.len() {
            return None;
        }
        let read = take(function, &mut code, idioms.read.iter());
        let locals = read.as_ref().and_then(|_| {
            let (bytes, subtraction) = take_subtraction(function, &mut code)?;
            Some(Locals { bytes, subtraction, write: take(function, &mut code, idioms.write.iter())? })
        });
        saves.extend(read.into_iter().flatten());

        let (mut epilogues, mut results) = (Vec::new(), Places::NONE);
        for block in function.blocks().filter(|&block| function.edges(block).is_empty()) {
            let mut code = real(function, block).rev().peekable();
            let Some(ret) = code.next_if(|&inst| function.opcode(inst) == RET) else {
                // Only a call that does not return may end a function in any other way.
                function.may_fall_through(block).then_some(())?;
                continue;
            };
            let pop = |&reg: &Reg| {
                code.next_if(|&inst| function.opcode(inst) == POPRd && register(inst) == Some(reg))
            };
            let mut restore: Vec<Inst> = order.iter().map(pop).collect::<Option<_>>()?;
            restore.insert(0, ret);
            let release = take(function, &mut code, idioms.write.iter().rev()).unwrap_or_default();
            results = function.reg_operands(ret).fold(results, |all, (_, own)| all | Places::of(own.reg));
            epilogues.push(Epilogue { release, restore });
        }

        let arguments =
            function.arguments().iter().fold(Places::NONE, |all, &(reg, _)| all | Places::of(reg));
        let looks_up = ["isFrameAddressTaken", "isReturnAddressTaken", "hasVAStart"];
        let is_rigid =
            function.stack_objects().any(|(_, object)| object.fixed && object.kind != StackKind::Spill)
                || looks_up.iter().any(|key| function.frame_info(key) == Some(1));
        let is_free =
            !Abi::of(function).is_handler && !(arguments | results).intersects(SCRATCH | Places::of(Y));
        is_free.then_some(Self { saved, saves, locals, epilogues, is_rigid, results })
    }
}

/// Takes `sbiw`, or `subi` and `sbci`, on Y off `code`.
fn take_subtraction<I: Iterator<Item = Inst>>(function: &Function, code: &mut I) -> Option<(u16, Vec<Inst>)> {
    let amount = |inst: Inst, opcode: Opcode, reg: Reg| match *function.explicit_operands(inst) {
        [Operand::Reg(RegOperand { reg: own, .. }), _, Operand::Imm(amount)] => {
            (function.opcode(inst) == opcode && own == reg).then_some(amount as u8)
        }
        _ => None,
    };
    let first = code.next()?;
    if let Some(bytes) = amount(first, SBIWRdK, Y) {
        return Some((bytes.into(), vec![first]));
    }
    let second = code.next()?;
    let bytes = [amount(first, SUBIRdK, reg::R28)?, amount(second, SBCIRdK, reg::R29)?];
    Some((u16::from_le_bytes(bytes), vec![first, second]))
}

/// The bytes of `insts`.
pub fn bytes(function: &Function, insts: &[Inst]) -> u32 {
    insts.iter().map(|&inst| size(function, inst)).sum()
}
