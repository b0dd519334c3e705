//! `MI_CHECK` for the passes on IR that keep each function's meaning, and for instruction selection.

use mi_check::{Checker, Compared, Effort, Ir, Translation, Verdict};
use mi_core::text::{Reader, Source};
use target_avr::Avr;

use crate::Result;

/// The passes on IR that leave what a function does, and what it calls, as it is.
pub const CHECKED: &[&str] = &[
    "avr-conditions",
    "avr-counters",
    "avr-divisions",
    "avr-float-tests",
    "avr-induction",
    "avr-late-steps",
    "avr-loop-exits",
    "avr-narrow",
    "avr-pointers",
    "avr-quotients",
    "avr-remainders",
    "avr-selects",
    "avr-shapes",
    "avr-shifts",
    "avr-switches",
];

fn open<'a>(file: &'a str, cpu: &'a str) -> Result<Source<'a>> {
    let source = Reader::new(&Avr).triple("avr").cpu(cpu).keep_numbers(true).open(file);
    source.map_err(|error| format!("MI_CHECK cannot read the module: {}", error.message()))
}

/// Compares the functions of these `names` in the two `modules`, which `pass` is between.
pub fn check_pass(pass: &str, modules: [&str; 2], names: &[String], cpu: &str) -> Result<()> {
    let indented: Vec<String> = modules[1].lines().map(|line| format!("  {line}\n")).collect();
    let file = format!("--- |\n{}...\n", indented.concat());
    let (source, irs, mut checker) = (open(&file, cpu)?, modules.map(Ir::new), Checker::new());
    checker.limit(Effort::Quick, None);
    for name in names {
        if let [Some(before), Some(after)] = irs.each_ref().map(|ir| ir.function_text(name))
            && before != after
        {
            let document = format!("name: '{}'\n", name.replace('\'', "''"));
            let translation = Translation { source: &source, ir: &irs[1], document: &document };
            report(pass, name, checker.check_ir_pass(translation, [&before, &after]))?;
        }
    }
    Ok(())
}

/// Compares the IR at the head of a `file` of MIR with the functions after it, which are as selection has left them.
pub fn check_selection(checker: &mut Checker, file: &str, cpu: &str) -> Result<()> {
    let source = open(file, cpu)?;
    let ir = Ir::new(source.ir_text());
    for index in 0..source.function_count() {
        let translation = Translation { source: &source, ir: &ir, document: &file[source.span(index)] };
        report(
            "avr-isel",
            &source.function_name(index).unwrap_or_default(),
            checker.check_selection(translation),
        )?;
    }
    Ok(())
}

/// A difference is an error, and a verdict of unknown is a warning.
fn report(pass: &str, function: &str, compared: Compared) -> Result<()> {
    match compared.map_or_else(Verdict::Unknown, |(verdict, _)| verdict) {
        Verdict::Proved | Verdict::Tested => Ok(()),
        Verdict::Unknown(reason) => {
            eprintln!("mi-plugin: warning: in `{function}`: `{pass}` could not be checked: {reason}");
            Ok(())
        }
        verdict => {
            Err(format!("pass `{pass}` failed on function `{function}`: after `{pass}`, it {verdict}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(operation: &str) -> String {
        format!(
            "target triple = \"avr\"\n\ndefine i8 @f(i8 %x) addrspace(1) {{\n  %y = {operation}\n  ret i8 %y\n}}\n"
        )
    }

    #[test]
    fn a_pass_on_ir_fails_only_if_it_changes_a_result() {
        let check = |after| {
            check_pass("avr-shifts", [&module("mul i8 %x, 4"), &module(after)], &["f".into()], "atmega328p")
        };
        assert_eq!(check("shl i8 %x, 2"), Ok(()));
        assert!(check("shl i8 %x, 3").unwrap_err().contains("after `avr-shifts`, it differs"));
    }

    #[test]
    fn selection_fails_only_if_it_changes_a_result() {
        let check = |opcode: &str| {
            let ir = module("add i8 %x, 1").replace('\n', "\n  ");
            let body = format!(
                "%0:gpr8 = COPY $r24\n    %1:gpr8 = {opcode} %0, implicit-def dead $sreg\n    $r24 = COPY %1"
            );
            let function =
                format!("name: f\nbody: |\n  bb.0:\n    liveins: $r24\n    {body}\n    RET implicit $r24\n");
            check_selection(
                &mut Checker::new(),
                &format!("--- |\n  {ir}\n...\n---\n{function}...\n"),
                "atmega328p",
            )
        };
        assert_eq!(check("INCRd"), Ok(()));
        assert!(check("DECRd").unwrap_err().contains("after `avr-isel`, it differs"));
    }
}
