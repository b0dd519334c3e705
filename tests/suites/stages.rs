//! The reader, the printer and the verifier on what llc prints at each stage, from our own C programs.

use std::process::Command;

use mi_tests::{driver, llvm, run, workspace_root};
use rstest::rstest;

const AVR: &str = "--target=avr -mmcu=atmega328p -isystem /usr/lib/avr/include";
const M55: &str = "--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 -isystem /usr/include/newlib";
const M0: &str = "--target=thumbv6m-none-eabi -fPIC -isystem /usr/include/newlib";
const AARCH64: &str = "--target=aarch64-linux-gnu -fstack-protector-all -mbranch-protection=standard";
const X86: &str = "--target=x86_64-linux-gnu -fPIC -fsanitize=kcfi";

const PROGRAMS: [&str; 5] =
    ["abi/asm.c", "abi/switch.c", "abi/varargs.c", "abi/floats.c", "abi/stack_arguments.c"];

fn compile(mut clang: Command, machine: &str, level: &str, program: &str) -> String {
    clang.args(machine.split(' ')).args([
        level,
        "-g",
        "-w",
        "-fno-discard-value-names",
        "-S",
        "-emit-llvm",
        "-o",
        "-",
    ]);
    run(clang.arg(workspace_root().join("tests/programs").join(program)), "").success()
}

/// llc takes the AVR device from its flags alone.
fn stop(mut llc: Command, machine: &str, level: &str, stage: &str, ir: &str) -> String {
    llc.args((machine == AVR).then_some("-mcpu=atmega328p"));
    run(llc.args([level, "-emit-call-site-info", "-stop-after", stage]), ir).success()
}

fn functions(mir: &str) -> &str {
    mir.split_once("\n...\n").unwrap().1
}

#[rstest]
#[ignore = "needs clang and llc"]
fn llvm_22(
    #[values(AVR, M55, M0, AARCH64, X86)] machine: &str,
    #[values(("-O2", "finalize-isel virtregrewriter livedebugvalues"), ("-O0", "finalize-isel livedebugvalues"))]
    (level, stages): (&str, &str),
) {
    let exceptions = matches!(machine, AARCH64 | X86).then_some("exceptions.cpp");
    for program in PROGRAMS.into_iter().chain(exceptions) {
        let ir = compile(llvm("clang"), machine, level, program);
        for stage in stages.split(' ') {
            let mir = stop(llvm("llc"), machine, level, stage, &ir);
            assert!(run(driver().arg("-run-pass=none"), &mir).success() == mir, "{program} after {stage}");

            // Where llc can read the file and finds it sound, we agree with it.
            let flags = ["-x=mir", "-simplify-mir", "-run-pass=machineverifier", "-o=-"];
            let theirs = run(llvm("llc").args(flags).arg("-emit-call-site-info"), &mir);
            if theirs.status == Some(0) {
                let ours = run(driver().args(flags), &mir).success();
                let difference = functions(&ours)
                    .lines()
                    .zip(functions(&theirs.out).lines())
                    .find(|(ours, theirs)| ours != theirs);
                assert_eq!(difference, None, "{program} after {stage}");
            }
        }
    }
}

#[rstest]
#[ignore = "needs clang 19 and llc 19"]
fn llvm_19(#[values(AVR, M55, AARCH64, X86)] machine: &str) {
    for program in PROGRAMS {
        let ir = compile(Command::new("clang-19"), machine, "-O2", program);
        let mir = stop(Command::new("llc-19"), machine, "-O2", "finalize-isel", &ir);
        let passes = "-run-pass=livevars,phi-node-elimination,twoaddressinstruction";
        // LLVM 22 has a narrower class for the value of AVR's `STDWSPQRr`, which the verifier would report.
        let verify = (machine != AVR).then_some("-verify-machineinstrs");
        let lowered = run(driver().arg(passes).args(verify), &mir).success();
        assert!(
            !functions(&lowered).contains(" = PHI ") && lowered.contains("isSSA:           false"),
            "{program}"
        );
    }
}
