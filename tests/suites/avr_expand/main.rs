//! `avr-expand-pseudo` on generated inputs: our code is right, and equals llc's wherever that is right too.

mod machine;

use mi_core::desc::Traits;
use mi_core::ir::{Function, Operand, RegFlags};
use mi_core::text::Reader;
use mi_core::verify;
use mi_tests::{llvm, run};
use rstest::rstest;
use target_avr::{Avr, EXPAND_PSEUDO};

use crate::machine::{INTERRUPTS, Machine};
use mi_tests::avr_cases::{CPUS, Case, Cpu, byte_numbers, cases, module};

fn read(cpu: &str, text: &str) -> Vec<Function> {
    Reader::new(&Avr).triple("avr").cpu(cpu).read(text).unwrap().functions
}

fn expanded(function: &Function) -> Function {
    let mut function = function.clone();
    if let Err(error) = EXPAND_PSEUDO.run(&mut function) {
        panic!("{error}\n{}", function.display_body());
    }
    function
}

fn expanded_by_llc(cpu: &str, text: &str) -> Vec<Function> {
    let flags =
        ["-mtriple=avr", "-mcpu", cpu, "-run-pass=avr-expand-pseudo", "-simplify-mir", "-x=mir", "-o=-"];
    read(cpu, &run(llvm("llc").args(flags), text).success())
}

/// Stricter than the verifier, which lets a pair be read while half of it lives, and skips reserved registers.
fn check_flags(function: &Function) -> Result<(), String> {
    let mut ended = 0u32;
    for inst in function.all_insts().filter(|&inst| !function.has_trait(inst, Traits::RETURN)) {
        let bytes_with = |wanted: &dyn Fn(RegFlags) -> bool| {
            let operands = function.operands(inst).iter().copied().filter_map(Operand::as_reg);
            let names =
                operands.filter(|it| wanted(it.flags)).map(|it| function.tables().register_name(it.reg));
            names.flat_map(byte_numbers).fold(0u32, |set, byte| set | 1 << byte)
        };
        if ended & bytes_with(&|flags| !flags.intersects(RegFlags::DEF | RegFlags::UNDEF)) != 0 {
            return Err(format!("`{}` reads a dead register", function.display_inst(inst)));
        }
        ended |= bytes_with(&|flags| flags.contains(RegFlags::KILL));
        ended &= !bytes_with(&|flags| flags.contains(RegFlags::DEF));
        ended |= bytes_with(&|flags| flags.contains(RegFlags::DEAD));
    }
    Ok(())
}

/// Tells what is wrong with `after` as an expansion of `before`.
fn check(cpu: Cpu, case: &Case, before: &Function, after: &Function) -> Result<(), String> {
    verify::function(after).map_err(|error| error.to_string())?;
    check_flags(after)?;
    for seed in 0..8 {
        let (mut wanted, mut got) = (Machine::new(cpu, seed), Machine::new(cpu, seed));
        wanted.run_pseudo(before);
        got.run(after)?;
        let flags = if case.flags_live { wanted.known_flags } else { INTERRUPTS };
        let observe = |mut machine: Machine| {
            if !case.pseudo.contains("volatile") {
                machine.accesses.sort_by_key(|access| access.address);
            }
            (0..32).filter(|byte| case.lost >> byte & 1 != 0).for_each(|byte| machine.registers[byte] = 0);
            (
                machine.registers,
                machine.sreg & flags,
                machine.sp,
                machine.data_bank(),
                machine.stack,
                machine.stored,
                machine.accesses,
            )
        };
        let (wanted, got) = (observe(wanted), observe(got));
        if wanted != got {
            return Err(format!("wanted {wanted:?}\ngot    {got:?}"));
        }
    }
    Ok(())
}

#[track_caller]
fn assert_none(failures: &[String]) {
    assert!(
        failures.is_empty(),
        "{} failures:\n{}",
        failures.len(),
        failures[..failures.len().min(5)].join("\n")
    );
}

#[rstest]
fn expansions_verify_and_do_what_the_pseudo_does(#[values(0, 1, 2, 3, 4, 5, 6)] index: usize) {
    let (cpu, cases) = (CPUS[index], cases(CPUS[index]));
    let failure = |(case, before): (&Case, Function)| {
        let after = expanded(&before);
        let why = check(cpu, case, &before, &after).err()?;
        Some(format!("{}: {}\n{}{why}\n", cpu.name, case.pseudo, after.display_body()))
    };
    assert_none(&cases.iter().zip(read(cpu.name, &module(&cases))).filter_map(failure).collect::<Vec<_>>());
}

#[rstest]
#[ignore = "needs llc"]
fn expansions_equal_llcs_unless_those_are_wrong(#[values(0, 1, 2, 3, 4, 5, 6)] index: usize) {
    let (cpu, mut cases) = (CPUS[index], cases(CPUS[index]));
    cases.retain(|case| !["ROLWRd", "RORWRd", "RdZPi"].iter().any(|missing| case.pseudo.contains(missing)));
    let text = module(&cases);
    let (mut equal, mut failures) = (0, Vec::new());
    for ((case, before), theirs) in
        cases.iter().zip(read(cpu.name, &text)).zip(expanded_by_llc(cpu.name, &text))
    {
        let (our_text, their_text) =
            (expanded(&before).display_body().to_string(), theirs.display_body().to_string());
        if our_text == their_text {
            equal += 1;
        } else if check(cpu, case, &before, &theirs).is_ok() {
            failures.push(format!("{}: {}\nours:\n{our_text}llc's:\n{their_text}", cpu.name, case.pseudo));
        }
    }
    println!("{}: {equal} of {} equal to llc's", cpu.name, cases.len());
    assert_none(&failures);
    assert!(equal > 0);
}

/// LLVM decides this by the ELF architecture, which is not in our tables.
#[test]
#[ignore = "needs llc"]
fn the_same_cpus_write_the_stack_pointer_with_interrupts_on() {
    let text = "---\nname: f\nbody: |\n  bb.0:\n    $sp = SPWRITE $r29r28, implicit-def $sp\n...\n";
    let unguarded = |function: &Function| !function.display_body().to_string().contains("BCLRs");
    for cpu in
        ["avr6", "avrxmega1", "avrxmega2", "avrxmega7", "atxmega8e5", "attiny817", "atmega4809", "avr128db28"]
    {
        assert_eq!(
            unguarded(&expanded(&read(cpu, text)[0])),
            unguarded(&expanded_by_llc(cpu, text)[0]),
            "{cpu}"
        );
    }
}
