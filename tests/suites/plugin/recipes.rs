//! The recipes of `docs/toolchain.md` and `docs/plugin.md`, taken from the pages themselves.

use std::fs;
use std::process::Command;

use mi_tests::board::simavr;
use mi_tests::firmware::path_with;
use mi_tests::{run, workspace_root};
use rstest::rstest;

use crate::{Library, assert_our_passes_ran, program, scratch, toolchain};

fn manual() -> String {
    ["toolchain", "plugin"]
        .map(|page| fs::read_to_string(workspace_root().join(format!("docs/{page}.md"))).unwrap())
        .concat()
}

/// The code blocks under a heading, each with the file name that ends the text before it, if one does.
fn blocks(heading: &str) -> Vec<(Option<String>, String)> {
    let manual = manual();
    let section = manual.split_once(&format!("\n### {heading}\n")).unwrap().1.split("\n##").next().unwrap();
    let pieces: Vec<&str> = section.split("```").collect();
    let block = |pair: &[&str]| {
        let name =
            pair[0].trim_end().strip_suffix("`:").map(|text| text.rsplit('`').next().unwrap().to_owned());
        (name, pair[1].split_once('\n').unwrap().1.to_owned())
    };
    pieces.chunks_exact(2).map(block).collect()
}

#[rstest]
#[case("make", "firmware.elf")]
#[case("CMake", "build/firmware.elf")]
#[case("Arduino", "build/sum.ino.elf")]
#[case("C with clang", "firmware.elf")]
#[case::rust_on_avr("Rust on AVR", "target/avr-none/release/firmware.elf")]
#[ignore = "needs LLVM 22, simavr, make, CMake, arduino-builder and rust-src"]
fn builds_firmware_that_runs(#[case] heading: &str, #[case] image: &str) {
    let folder = scratch();
    fs::copy(program("uno_sum.c"), folder.path().join("main.c")).unwrap();
    let mut shell = Command::new("sh");
    shell.arg("-e").current_dir(&folder).env("MI_PLUGIN", Library::Shipped.path()).env("MI_STATS", "1");
    shell.env("PATH", path_with(toolchain())).env("MI_TOOLCHAIN", toolchain());
    shell.env_remove("CARGO_TARGET_DIR").env_remove("RUSTFLAGS");
    // Where `cargo xtask setup` puts the sources of `core`.
    let sources = workspace_root().join("target/rust-src/lib/rustlib/src/rust/library");
    shell.envs(sources.exists().then_some(("__CARGO_TESTS_ONLY_SRC_ROOT", &sources)));
    let mut script = String::new();
    for (name, text) in blocks(heading) {
        if let Some(path) = name.map(|name| folder.path().join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        } else {
            script += &text;
        }
    }
    assert_our_passes_ran(&run(&mut shell, &script));
    let log = simavr("atmega328p", &folder.path().join(image), 10).unwrap();
    assert!(log.contains("sum 338350"), "{log}");
}

#[test]
fn the_manual_shows_the_example_as_it_is() {
    let example = fs::read_to_string(workspace_root().join("crates/mi-plugin/example/src/lib.rs")).unwrap();
    assert!(manual().contains(&example));
}
