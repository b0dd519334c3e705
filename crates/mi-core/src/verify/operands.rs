//! The number and the kinds of an instruction's operands.

use crate::desc::{InstDesc, OperandDesc, Traits};
use crate::ir::inline_asm;
use crate::ir::{Function, Inst, MAX_OPERANDS, Operand, RegFlags, RegOperand};
use crate::op;
use crate::refusal::Error;

const IMMEDIATE: u8 = 1;
const REGISTER: u8 = 2;
const PC_RELATIVE: u8 = 4;

#[cold]
fn fault(function: &Function, inst: Inst, complaint: std::fmt::Arguments<'_>) -> Result<(), Error> {
    Err(Error::at(inst, format!("`{}` {complaint}", function.tables().opcode_name(function.opcode(inst)))))
}

/// Checks the operands of `inst` against its opcode.
#[inline(always)]
pub(crate) fn operands(function: &Function, inst: Inst) -> Result<(), Error> {
    let (opcode, desc, all) = (function.opcode(inst), function.desc(inst), function.operands(inst));
    let fault = |complaint: std::fmt::Arguments<'_>| fault(function, inst, complaint);
    if all.len() > MAX_OPERANDS && opcode != op::PHI {
        return fault(format_args!("has more operands than the limit of {MAX_OPERANDS}"));
    }
    if !are_as_listed(desc, all) {
        explicit_operands(function, inst)?;
    }
    match opcode {
        op::COPY if matches!(all, [_, Operand::Reg(source)] if source.is_use()) => Ok(()),
        _ if opcode.is_shared() => shared_shape(function, inst)
            .map_or(Ok(()), |shape| fault(format_args!("must have the form `{shape}`"))),
        _ if !desc.has_implicit_operands() => Ok(()),
        _ if matches!(all, [.., Operand::Reg(last)] if is_only_implicit(desc, *last)) => Ok(()),
        _ => missing_implicit(function, desc, all)
            .map_or(Ok(()), |missing| fault(format_args!("needs `{missing}`"))),
    }
}

/// Whether the explicit operands are right without any of the exceptions in [`explicit_operands`].
#[inline(always)]
fn are_as_listed(desc: InstDesc, all: &[Operand]) -> bool {
    let wanted = desc.operands().len();
    let fits = |(index, (listed, operand)): (usize, (OperandDesc, &Operand))| match operand {
        Operand::Reg(operand) => {
            let role = if index < desc.def_count() { RegFlags::DEF } else { RegFlags::empty() };
            operand.flags & (RegFlags::DEF | RegFlags::IMPLICIT) == role
                && !matches!(listed.llvm_type(), IMMEDIATE | PC_RELATIVE)
        }
        _ => index >= desc.def_count() && listed.llvm_type() != REGISTER,
    };
    all.get(wanted).map_or(all.len() == wanted, |next| next.is_implicit())
        && desc.operands().zip(all).enumerate().all(fits)
}

/// Whether `last` is the only implicit operand that the opcode has.
#[inline(always)]
fn is_only_implicit(desc: InstDesc, last: RegOperand) -> bool {
    let alike = if last.is_def() { desc.implicit_defs().next() } else { desc.implicit_uses().next() };
    desc.implicit_defs().len() + desc.implicit_uses().len() == 1 && alike == Some(last.reg)
}

#[inline(never)]
fn explicit_operands(function: &Function, inst: Inst) -> Result<(), Error> {
    let desc = function.desc(inst);
    let fault = |complaint: std::fmt::Arguments<'_>| fault(function, inst, complaint);
    let (explicit, wanted) = (function.explicit_operands(inst), desc.operands().len());
    if explicit.len() != wanted && (explicit.len() < wanted || !desc.is(Traits::VARIADIC)) {
        // The mask of a call stands among the explicit operands without being one.
        let count = explicit.iter().filter(|operand| !matches!(operand, Operand::RegMask(_))).count();
        if count != wanted {
            let (least, plural) = (
                if desc.is(Traits::VARIADIC) { "at least " } else { "" },
                if wanted == 1 { "" } else { "s" },
            );
            return fault(format_args!(
                "takes {least}{wanted} explicit operand{plural}, results included, but has {count}"
            ));
        }
    }
    for (index, (listed, operand)) in desc.operands().zip(explicit).enumerate() {
        let (is_result, kind) = (index < desc.def_count(), listed.llvm_type());
        let wanted = match operand {
            Operand::Reg(_) if listed.is_optional_def() => continue,
            // The last listed operand can stand for the start of the variable ones.
            _ if !is_result && index + 1 == wanted && desc.is(Traits::VARIADIC) => continue,
            Operand::Reg(operand) if is_result && operand.is_use() => "a result",
            Operand::Reg(operand) if !is_result && operand.is_def() => "an input",
            Operand::Reg(_) if kind == IMMEDIATE || kind == PC_RELATIVE => "something other than a register",
            Operand::Reg(_) => continue,
            _ if is_result && function.opcode(inst) == op::STATEPOINT => continue,
            _ if is_result || listed.tied_to().is_some() && kind == REGISTER => "a register",
            Operand::Stack(_) => continue,
            _ if kind == REGISTER => "a register",
            _ => continue,
        };
        return fault(format_args!("needs {wanted} as operand {index}"));
    }
    Ok(())
}

/// An implicit operand of the opcode that is not among `present`. As in llc, an explicit one will do.
///
/// Calls get theirs from the convention, and on Arm an optional definition takes the place of that of the flags.
#[inline(never)]
fn missing_implicit(function: &Function, desc: InstDesc, present: &[Operand]) -> Option<String> {
    if desc.is(Traits::CALL) {
        return None;
    }
    let lacks = |reg, is_def| {
        !present
            .iter()
            .rev()
            .filter_map(|operand| operand.as_reg())
            .any(|operand| operand.reg == reg && operand.is_def() == is_def)
    };
    let def = desc.implicit_defs().find(|&reg| lacks(reg, true) && !desc.is(Traits::OPTIONAL_DEF));
    let (word, reg) = def
        .map(|reg| ("implicit-def", reg))
        .or_else(|| Some(("implicit", desc.implicit_uses().find(|&reg| lacks(reg, false))?)))?;
    Some(format!("{word} {}", function.display_reg(reg)))
}

/// The form that an instruction with a shared opcode should have, if it does not.
#[inline(never)]
fn shared_shape(function: &Function, inst: Inst) -> Option<&'static str> {
    let operands = function.explicit_operands(inst);
    let input = |operand: &Operand| operand.as_reg().is_some_and(|operand| operand.is_use());
    let part = |operand: &Operand| {
        operand
            .as_imm()
            .is_some_and(|index| (1..=function.tables().sub_register_indices().len() as i64).contains(&index))
    };
    let pairs = |second: &dyn Fn(&Operand) -> bool| {
        operands[1..].chunks(2).all(|pair| matches!(pair, [value, other] if input(value) && second(other)))
    };
    let is_virtual = |operand: &Operand| operand.as_reg().is_some_and(|operand| operand.reg.is_virtual());
    let (holds, shape) = match function.opcode(inst) {
        op::COPY => (input(&operands[1]), "result = COPY register"),
        op::PHI => (
            pairs(&|from| from.as_block().is_some())
                && is_virtual(&operands[0])
                && operands[1..].iter().step_by(2).all(is_virtual),
            "%result = PHI %value, %bb.N, ...",
        ),
        op::REG_SEQUENCE => (pairs(&part), "result = REG_SEQUENCE register, %subreg.NAME, ..."),
        op::INSERT_SUBREG => (
            input(&operands[1]) && input(&operands[2]) && part(&operands[3]),
            "result = INSERT_SUBREG register, register, %subreg.NAME",
        ),
        op::EXTRACT_SUBREG => {
            (input(&operands[1]) && part(&operands[2]), "result = EXTRACT_SUBREG register, %subreg.NAME")
        }
        op::SUBREG_TO_REG => (
            operands[1].as_imm().is_some() && input(&operands[2]) && part(&operands[3]),
            "result = SUBREG_TO_REG number, register, %subreg.NAME",
        ),
        op::INLINEASM | op::INLINEASM_BR => {
            let all = function.operands(inst);
            let is_whole = inline_asm::groups(all)
                .all(|group| group.kind().is_some() && group.operands().end <= all.len());
            (
                is_whole && all.get(1).is_some_and(|effects| effects.as_imm().is_some()),
                "INLINEASM &text, effects, groups ...",
            )
        }
        _ => return None,
    };
    (!holds).then_some(shape)
}
