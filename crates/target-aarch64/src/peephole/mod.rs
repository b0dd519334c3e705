//! Local rewrites of SSA code, in one walk through the function.
//!
//! A rule looks at one instruction and at the definitions of its inputs. It checks everything first and
//! edits last, so a rule that declines leaves no trace. Debug instructions never decide anything.

mod extensions;
mod flags;
mod kills;
mod lanes;
mod merges;
mod rewriter;
mod splits;
mod values;

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, Properties};
use mi_core::pass::{Context, Error, Pass};

use self::rewriter::{Declined, Outcome, Rewriter};
use self::splits::Operation::{Add, And, Eor, Orr, Sub};
use self::splits::{split, split_setting_flags};
use crate::immediate::Width::{W, X};
use crate::op;

/// `aarch64-mi-peephole-opt`: the rewrites of LLVM's pass of that name.
pub const PEEPHOLE: Pass = Pass::new(
    "aarch64-mi-peephole-opt",
    "Split constants into two immediates, and drop needless extensions and lane moves",
    |function, context| apply(llvm_rule, function, context),
)
.requiring(Properties::SSA);

/// `aarch64-extra-peephole`: rewrites that LLVM 22 lacks. It is meant to run after [`PEEPHOLE`].
pub const EXTRA_PEEPHOLE: Pass = Pass::new(
    "aarch64-extra-peephole",
    "Merge constants with MOVK, and drop the clearing of upper halves after moves from general registers",
    |function, context| apply(extra_rule, function, context),
)
.requiring(Properties::SSA);

type Rule = fn(&mut Rewriter<'_>, Inst) -> Outcome;

fn llvm_rule(opcode: Opcode) -> Option<Rule> {
    Some(match opcode {
        op::ANDWrr => |code, inst| split(code, inst, And, W),
        op::ANDXrr => |code, inst| split(code, inst, And, X),
        op::EORWrr => |code, inst| split(code, inst, Eor, W),
        op::EORXrr => |code, inst| split(code, inst, Eor, X),
        op::ORRWrr => |code, inst| split(code, inst, Orr, W),
        op::ORRXrr => |code, inst| split(code, inst, Orr, X),
        op::ADDWrr => |code, inst| split(code, inst, Add, W),
        op::ADDXrr => |code, inst| split(code, inst, Add, X),
        op::SUBWrr => |code, inst| split(code, inst, Sub, W),
        op::SUBXrr => |code, inst| split(code, inst, Sub, X),
        op::ANDSWrr => |code, inst| split_setting_flags(code, inst, And, W),
        op::ANDSXrr => |code, inst| split_setting_flags(code, inst, And, X),
        op::ADDSWrr => |code, inst| split_setting_flags(code, inst, Add, W),
        op::ADDSXrr => |code, inst| split_setting_flags(code, inst, Add, X),
        op::SUBSWrr => |code, inst| split_setting_flags(code, inst, Sub, W),
        op::SUBSXrr => |code, inst| split_setting_flags(code, inst, Sub, X),

        op::CSELWr => |code, inst| flags::select_of_equals(code, inst, W),
        op::CSELXr => |code, inst| flags::select_of_equals(code, inst, X),

        op::ORRWrs => extensions::drop_zero_extension,
        op::INSERT_SUBREG => extensions::widen_for_free,
        op::UBFMXri => extensions::narrow_shift,
        op::COPY => extensions::copy_past_extension,

        op::INSvi8gpr => |code, inst| lanes::insert_from_vector(code, inst, op::INSvi8lane, 8),
        op::INSvi16gpr => |code, inst| lanes::insert_from_vector(code, inst, op::INSvi16lane, 16),
        op::INSvi32gpr => |code, inst| lanes::insert_from_vector(code, inst, op::INSvi32lane, 32),
        op::INSvi64gpr => |code, inst| lanes::insert_from_vector(code, inst, op::INSvi64lane, 64),
        op::INSvi64lane | op::FMOVDr => lanes::drop_clearing,
        _ => return None,
    })
}

fn extra_rule(opcode: Opcode) -> Option<Rule> {
    Some(match opcode {
        op::ORRWrr => |code, inst| merges::merge_constant(code, inst, W),
        op::ORRXrr => |code, inst| merges::merge_constant(code, inst, X),
        op::INSvi64lane | op::FMOVDr => lanes::drop_clearing_after_transfer,
        _ => return None,
    })
}

fn apply(
    rule_for: impl Fn(Opcode) -> Option<Rule>,
    function: &mut Function,
    context: &mut Context<'_>,
) -> Result<(), Error> {
    if function.attributes.has("optnone") {
        return Ok(());
    }
    let work: Vec<(Inst, Rule)> =
        function.all_insts().filter_map(|inst| Some((inst, rule_for(function.opcode(inst))?))).collect();
    let mut code = Rewriter::new(function);
    for (inst, rule) in work {
        if code.function.is_removed(inst) || !values::is_plain(code.function, inst) {
            continue;
        }
        match rule(&mut code, inst) {
            Ok(rewrite) => {
                context.count(rewrite.counted_as);
                context.remark(inst, || rewrite.remark.to_owned());
            }
            Err(Declined::Because(reason)) => context.missed(inst, || reason.to_owned()),
            Err(Declined::NoMatch) => {}
        }
    }
    code.finish();
    Ok(())
}

#[cfg(test)]
mod tests {
    use mi_core::pass::Settings;
    use mi_core::text::Reader;

    use super::*;
    use crate::AArch64;

    #[test]
    fn rewrites_are_counted_and_refusals_explained() {
        let text = "---\nname: f\nbody: |\n  bb.0:
    %0:gpr32 = COPY $w0
    %1:gpr32 = MOVi32imm 1193046
    %2:gpr32 = ADDWrr %0, %1
    %3:gpr32 = MOVi32imm 6636321
    %4:gpr32 = SUBSWrr %2, %3, implicit-def $nzcv
    $w0 = ADCWr %4, %4, implicit $nzcv\n";
        let mut module = Reader::new(&AArch64).triple("aarch64").read(text).unwrap();
        let mut settings = Settings::default();
        settings.remarks = true;
        let mut context = Context::new(&settings);
        PEEPHOLE.run_in(&mut module.functions[0], &mut context).unwrap();
        let report = context.finish();
        assert_eq!(report.count("constants split"), 1);
        assert_eq!(
            report.remarks.iter().map(|remark| (remark.missed, &*remark.message)).collect::<Vec<_>>(),
            [
                (false, "split the constant into two immediates"),
                (true, "not split: the carry or overflow flag may be read")
            ]
        );
    }
}
