//! What must hold for any text at all. The fuzzers and the mutation test share it.
//!
//! An input is MIR after a first line of `# TRIPLE CPU FEATURES`.

use mi_core::ir::Function;
use mi_core::pass::{Context, Pass, Settings};
use mi_core::text::{Module, Reader};
use mi_core::verify;

use crate::file_test::FileTest;

/// Each function of each file test, once for each of the file's machines.
pub fn seeds() -> Vec<String> {
    let mut seeds = Vec::new();
    for test in FileTest::all() {
        for run in &test.runs {
            let flag =
                |name: &str| run.flags.iter().find_map(|flag| flag.strip_prefix(name)).unwrap_or_default();
            let machine = format!("# {} {} {}\n", flag("-mtriple="), flag("-mcpu="), flag("-mattr="));
            let functions = test
                .input
                .split("\n---")
                .filter(|document| document.contains("\nname:") || document.starts_with("name:"));
            seeds.extend(functions.map(|function| format!("{machine}---\n{function}\n")));
        }
    }
    seeds.sort();
    seeds.dedup();
    seeds
}

/// Writes the seeds into the folder that `MI_FUZZ_CORPUS` names, if it is set.
pub fn write_seeds() {
    let Some(folder) = std::env::var_os("MI_FUZZ_CORPUS").map(std::path::PathBuf::from) else { return };
    for (number, seed) in seeds().iter().enumerate() {
        std::fs::write(folder.join(format!("seed-{number}")), seed).expect("the corpus can be written");
    }
}

fn read(text: &str) -> Option<(Reader, Module)> {
    let mut words = text.lines().next()?.split(' ').skip(1);
    let mut word = || words.next().unwrap_or_default();
    let reader = Reader::for_targets(&[
        &target_avr::Avr,
        &target_arm::Arm,
        &target_aarch64::AArch64,
        &target_x86::X86,
    ]);
    let reader = reader.triple(word()).cpu(word()).features(word());
    let module = reader.read(text).ok()?;
    Some((reader, module))
}

/// Whatever is read can be verified and printed, and each function's text can be read again.
pub fn reader(text: &str) {
    let Some((reader, module)) = read(text) else { return };
    for function in &module.functions {
        let _ = verify::function(function);
        let printed = function.to_string();
        if let Err(error) = reader.clone().triple(function.subtarget().triple()).read(&printed) {
            panic!("cannot read what was printed: {error}\n{printed}");
        }
    }
}

/// Each pass gives a result or an error on whatever has a sound structure.
pub fn passes(text: &str) {
    let Some((_, module)) = read(text) else { return };
    for function in module.functions.iter().filter(|function| verify::structure(function).is_ok()) {
        run(function, regalloc_prep::PASSES, true);
        run(function, regalloc_prep::PASSES, false);
        for pass in regalloc_prep::PASSES.iter().chain(function.target().passes()) {
            run(function, std::slice::from_ref(pass), false);
        }
    }
}

fn run(function: &Function, passes: &[Pass], all_switches_on: bool) {
    let (mut function, mut settings) = (function.clone(), Settings::default());
    settings.remarks = true;
    for option in passes.iter().flat_map(Pass::options).filter(|option| option.is_switch && all_switches_on) {
        settings.set(option.name, 1);
    }
    let mut context = Context::new(&settings);
    if passes.iter().all(|pass| pass.run_in(&mut function, &mut context).is_ok()) {
        assert!(function.to_string().ends_with("...\n"));
    }
}
