//! Register classes and ties.

use hashbrown::HashMap;

use crate::desc::{RegClass, SubReg, Tables};
use crate::ir::{Function, Inst, Properties, RegOperand};
use crate::refusal::Error;

/// Whether the part `sub` of every register of `class` exists, and lies in `wanted`.
fn fits(tables: &Tables, class: RegClass, sub: SubReg, wanted: Option<RegClass>) -> bool {
    let mut parts = tables.members(class).map(|reg| tables.sub_register(reg, sub));
    parts.all(|part| part.is_some_and(|part| wanted.is_none_or(|wanted| tables.class_contains(wanted, part))))
}

pub fn check(function: &Function) -> Result<(), Error> {
    let tables = function.tables();
    let mut known: HashMap<(RegClass, SubReg, Option<RegClass>), bool> = HashMap::new();
    for inst in function.all_insts().filter(|&inst| !function.is_debug(inst)) {
        for (index, operand) in function.reg_operands(inst) {
            let RegOperand { reg, sub, .. } = operand;
            let wanted = function.desc(inst).operand(index).and_then(|listed| listed.class());
            let holds = match function.class(reg) {
                None if reg.is_virtual() => {
                    return Err(Error::at(inst, format!("{} has no class", function.display_reg(reg))));
                }
                None => wanted.is_none_or(|wanted| tables.class_contains(wanted, reg)),
                Some(class) if !sub.is_some() => {
                    wanted.is_none_or(|wanted| tables.is_subclass(class, wanted))
                }
                Some(class) => {
                    *known.entry((class, sub, wanted)).or_insert_with(|| fits(tables, class, sub, wanted))
                }
            };
            if !holds {
                return Err(class_error(function, inst, operand, wanted));
            }
            check_tie(function, inst, index, operand)?;
        }
    }
    Ok(())
}

fn class_error(function: &Function, inst: Inst, operand: RegOperand, wanted: Option<RegClass>) -> Error {
    let (tables, name) = (function.tables(), function.display_reg(operand.reg));
    let declared = function
        .class(operand.reg)
        .map(|class| format!(", of class `{}`,", tables.class_name(class)))
        .unwrap_or_default();
    let wanted = wanted.map(|class| format!(" in class `{}`", tables.class_name(class))).unwrap_or_default();
    let part = tables.sub_register_name(operand.sub);
    let complaint = if operand.sub.is_some() {
        format!("does not always have a part `{part}`")
    } else {
        "must be".to_owned()
    };
    Error::at(inst, format!("{name}{declared} {complaint}{wanted}"))
}

/// Tied registers are the same once they are physical, or once two-address lowering has run.
fn check_tie(function: &Function, inst: Inst, index: usize, input: RegOperand) -> Result<(), Error> {
    let Some(def) = function.tied_operand(inst, index).filter(|_| input.is_use()) else { return Ok(()) };
    match function.reg_operand(inst, def) {
        Some(def) if def.is_def() => {
            let settled =
                function.is(Properties::TIES_REWRITTEN) || def.reg.is_physical() && input.reg.is_physical();
            if !settled || def.reg == input.reg {
                return Ok(());
            }
            let (def, input) = (function.display_reg(def.reg), function.display_reg(input.reg));
            Err(Error::at(inst, format!("{def} and {input} are tied, so they must be the same register")))
        }
        _ => Err(Error::at(inst, format!("operand {index} is tied to something that is not a definition"))),
    }
}
