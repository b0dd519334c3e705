//! The pass of `docs/writing-a-pass.md`, as a program of its own.

use mi_driver::Driver;
use target_aarch64::mi_core::ir::{Function, Inst, Operand, Properties, RegFlags, RegOperand};
use target_aarch64::mi_core::pass::{Context, Error, Pass};
use target_aarch64::{AArch64, op};

/// `add result, source, #amount`. A typed view names an instruction's operands once.
struct Add {
    source: RegOperand,
    amount: i64,
}

fn as_add(function: &Function, inst: Inst) -> Option<Add> {
    match (function.opcode(inst), function.operands(inst)) {
        (op::ADDWri, &[_, Operand::Reg(source), Operand::Imm(amount), Operand::Imm(0)]) => {
            (source.reg.is_virtual() && !source.sub.is_some()).then_some(Add { source, amount })
        }
        _ => None,
    }
}

/// The one addition that does the work of `inst` and of the addition that feeds it.
fn joined(function: &Function, inst: Inst) -> Option<Add> {
    let outer = as_add(function, inst)?;
    let inner = as_add(function, function.unique_def(outer.source.reg)?)?;
    let amount = inner.amount.checked_add(outer.amount)?;
    (0..4096).contains(&amount).then_some(Add { source: inner.source, amount })
}

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    for inst in function.all_insts().collect::<Vec<_>>() {
        if let Some(Add { source, amount }) = joined(function, inst) {
            // The source now lives longer than it did.
            function.clear_kills(source.reg);
            function.set_operand(inst, 1, source.without(RegFlags::KILL));
            function.set_operand(inst, 2, amount);
            context.remark(inst, || format!("now adds {amount} at once"));
            context.count("additions joined");
        }
    }
    Ok(())
}

static JOIN_ADDS: Pass = Pass::new("join-adds", "Join two additions", run).requiring(Properties::SSA);

fn main() -> std::process::ExitCode {
    Driver::new().target_pass(&AArch64, &JOIN_ADDS).run()
}
