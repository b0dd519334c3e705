//! llc, lld and rustc as hosts, and hosts that the plug-in must refuse.

use std::fs;
use std::process::Command;

use mi_tests::board::Board;
use mi_tests::{Outcome, llvm, run};
use rstest::rstest;

use crate::{Library, assert_fails_with, assert_our_passes_ran, clang, output, program, scratch};

const LOOP: &str = "
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [1, %entry], [%next, %loop]
  %next = mul i32 %i, 3
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}";

fn llc(flags: &str) -> Command {
    let mut llc = llvm("llc");
    llc.arg(format!("-load={}", Library::Shipped.path())).args(flags.split(' '));
    llc
}

/// Those of the replaced passes that LLVM still runs.
fn left_to_llvm(llc: &mut Command) -> Vec<&'static str> {
    let Outcome { status, err, .. } = run(llc.arg("-debug-pass=Arguments"), LOOP);
    assert_eq!(status, Some(0), "{err}");
    let replaced = [
        "-aarch64-mi-peephole-opt",
        "-arm-mve-vpt-opts",
        "-avr-expand-pseudo",
        "-livevars",
        "-phi-node-elimination",
        "-twoaddressinstruction",
    ];
    replaced.into_iter().filter(|name| err.split_whitespace().any(|word| word == *name)).collect()
}

#[rstest]
#[ignore = "needs LLVM 22"]
fn llvms_passes_are_gone(
    #[values("avr -mcpu=atmega328p", "thumbv8.1m.main -mcpu=cortex-m55", "aarch64", "x86_64")] target: &str,
    #[values(0, 1, 2, 3)] level: u8,
) {
    assert_eq!(left_to_llvm(&mut llc(&format!("-O{level} -mtriple={target}"))), [""; 0]);
}

#[rstest]
#[case("avr-expand-pseudo", &["-avr-expand-pseudo"])]
#[case("twoaddressinstruction", &["-twoaddressinstruction"])]
#[case("phi-node-elimination", &["-livevars", "-phi-node-elimination"])]
#[ignore = "needs LLVM 22"]
fn disabled_passes_are_left_to_llvm(#[case] disabled: &str, #[case] expected: &[&str]) {
    assert_eq!(left_to_llvm(llc("-mtriple=avr -mcpu=atmega328p").env("MI_DISABLE", disabled)), expected);
}

#[rstest]
#[case("", &[])]
#[case("avr-allocate", &["-branch-folder", "-postrapseudos"])]
#[case("avr-layout", &["-block-placement"])]
#[case("avr-relax-branches", &["-branch-relaxation"])]
#[ignore = "needs LLVM 22"]
fn avr_branches_are_ours_unless_disabled(#[case] disabled: &str, #[case] expected: &[&str]) {
    let mut llc = llc("-mtriple=avr -mcpu=atmega328p -debug-pass=Arguments");
    let pipeline = run(llc.env("MI_DISABLE", disabled), LOOP).err;
    let names = ["-branch-folder", "-postrapseudos", "-block-placement", "-branch-relaxation"];
    assert_eq!(Vec::from_iter(pipeline.split_whitespace().filter(|word| names.contains(word))), expected);
}

#[rstest]
#[ignore = "needs LLVM 22"]
fn other_targets_are_left_alone(#[values("i686", "riscv32")] triple: &str) {
    let pipeline = |llc: &mut Command| run(llc.arg("-debug-pass=Arguments"), LOOP).err;
    let triple = format!("-mtriple={triple}");
    assert_eq!(pipeline(&mut llc(&triple)), pipeline(llvm("llc").arg(&triple)));
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_llvm_ignores_with_a_warning_is_no_error() {
    assert_our_passes_ran(&run(
        llc("-mtriple=aarch64 -mcpu=next-year -mattr=+magic").env("MI_STATS", "1"),
        LOOP,
    ));
}

#[test]
#[ignore = "needs LLVM 22"]
fn another_version_of_llvm_is_refused() {
    let folder = scratch();
    let (source, mock) = (folder.path().join("version.c"), folder.path().join("version.so"));
    fs::write(&source, "void LLVMGetVersion(int *a, int *b, int *c) { *a = 23, *b = 1, *c = 0; }").unwrap();
    run(llvm("clang").args(["-shared", "-fuse-ld=lld", "-o"]).args([&mock, &source]), "").success();
    let outcome = run(llc("-mtriple=avr").env("LD_PRELOAD", mock), LOOP);
    assert_fails_with(&outcome, "mi-plugin: built for LLVM 22.1, but the host has LLVM 23.1");
    assert_eq!(outcome.out, "");
}

#[rstest]
#[ignore = "needs LLVM 22 and the simulators"]
fn lld_runs_it_at_link_time(
    #[values(Board::M55, Board::AArch64, Board::X86)] board: Board,
    #[values("-flto=full", "-flto=thin")] lto: &str,
) {
    let folder = scratch();
    let mut linker = board.linker(folder.path()).unwrap();
    // The other modules are only there to keep ThinLTO's threads busy.
    for (name, flags) in
        [("motor.c", ""), ("abi/loops.c", "-Dmain=loops"), ("abi/byval.c", "-Dmain=byval -Df=g -Dk=l")]
    {
        let object = folder.path().join(name.replace('/', "_")).with_extension("o");
        run(clang(board, None, &format!("-O2 -c {lto} {flags}"), name).arg("-o").arg(&object), "").success();
        linker.arg(object);
    }
    let image = folder.path().join("linked.elf");
    linker
        .arg(format!("-Wl,--load-pass-plugin={},--thinlto-jobs=3,-uloops,-ubyval", Library::Shipped.path()));
    assert_our_passes_ran(&run(linker.args([lto, "-O2", "-o"]).arg(&image).env("MI_STATS", "1"), ""));
    let expected = output(board, &mut clang(board, None, "-O2", "motor.c"), &folder);
    assert_eq!(board.run(&image, 10).unwrap().output, expected);
}

#[rstest]
#[ignore = "needs LLVM 22, and a rustc that uses it"]
fn rustc_runs_it_on_its_threads(#[values("-Copt-level=0", "-Copt-level=2")] level: &str) {
    let folder = scratch();
    let build_and_run = |flags: &[String]| {
        let mut rustc = Command::new("rustc");
        rustc.args([level, "--edition=2024", "-Ccodegen-units=8", "-g", "--out-dir"]).arg(folder.path());
        rustc.env("RUSTC_BOOTSTRAP", "1").env("MI_STATS", "1").args(flags).arg(program("collections.rs"));
        let compiled = run(&mut rustc, "");
        assert_eq!(compiled.status, Some(0), "{}", compiled.err);
        (compiled, run(&mut Command::new(folder.path().join("collections")), "").success())
    };
    let (compiled, printed) = build_and_run(&[format!("-Zllvm-plugins={}", Library::Shipped.path())]);
    assert_our_passes_ran(&compiled);
    assert!(compiled.err.matches("mi-plugin: statistics").count() > 1);
    assert_eq!(printed, build_and_run(&[]).1);
}

#[rstest]
#[case("panic", "pass `panic` failed on function")]
#[case("pnic", "unknown option `pnic`")]
#[ignore = "needs LLVM 22, and a rustc that uses it"]
fn errors_fail_every_host(#[case] options: &str, #[case] message: &str) {
    let (folder, library) = (scratch(), Library::Probe.path());
    let mut llc = llvm("llc");
    llc.args(["-mtriple=aarch64", "-o", "out.s", "-load", &library]);
    let mut lld = clang(Board::X86, None, "-O1 -flto=thin -fuse-ld=lld --driver-mode=g++", "exceptions.cpp");
    lld.arg(format!("-Wl,--load-pass-plugin={library}"));
    let mut rustc = Command::new("rustc");
    rustc.env("RUSTC_BOOTSTRAP", "1").arg(format!("-Zllvm-plugins={library}"));
    rustc.args(["--crate-type=lib", "-"]);
    for (mut host, input) in [(llc, LOOP), (lld, ""), (rustc, "pub fn f() {}")] {
        assert_fails_with(&run(host.env("MI_OPTIONS", options).current_dir(&folder), input), message);
    }
    let left = ["out.s", "a.out", "librust_out.rlib"].map(|name| folder.path().join(name).exists());
    assert_eq!(left, [false; 3]);
}
