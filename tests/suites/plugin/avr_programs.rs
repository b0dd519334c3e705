//! AVR programs give the right answer: the one that they check themselves, or avr-gcc's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mi_tests::firmware::{self, Compiler};
use mi_tests::{call_graph, llvm, run};
use rstest::rstest;

use crate::{Library, program, scratch, toolchain};

const DEVICE: &str = "atmega1284p";

/// The value of the line `// KEY: value`.
fn header<'t>(text: &'t str, key: &str) -> &'t str {
    text.lines().find_map(|line| line.strip_prefix(&format!("// {key}: "))).unwrap_or_default()
}

/// Runs a program of `tests/programs/avr`, which aborts on a wrong value. avr-gcc compiles its `.gcc.c`.
fn run_case(source: &Path, compiler: Compiler<'_>, level: &str) -> Result<(), String> {
    let (folder, text) = (scratch(), fs::read_to_string(source).unwrap());
    let (device, flags) = (header(&text, "mcu"), header(&text, "flags"));
    let mut objects =
        vec![compiler.compile(device, &format!("{level} {flags}"), source, &folder.path().join("a.o"))?];
    let partner = source.with_extension("gcc.c");
    if partner.exists() {
        objects.push(Compiler::Gcc.compile(device, "-Os", &partner, &folder.path().join("b.o"))?);
    }
    let image = compiler.link(device, &format!("{level} {}", header(&text, "link")), &objects)?;
    firmware::run(device, &image, 10).map(drop)
}

#[rstest]
#[case::unoptimised(false, "-O0")]
#[case::fast(false, "-O2")]
#[case::small(false, "-Oz")]
#[case::whole(true, "-Os -flto")]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn each_repaired_fault_gives_the_right_value(#[case] as_gcc: bool, #[case] level: &str) {
    let library = PathBuf::from(Library::Shipped.path());
    let sources = fs::read_dir(program("avr")).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<PathBuf> = sources.filter(|path| !path.to_string_lossy().ends_with(".gcc.c")).collect();
    assert!(sources.len() > 40);
    let failure = |source: &PathBuf| {
        let as_gcc = as_gcc || header(&fs::read_to_string(source).unwrap(), "dialect") == "gcc";
        let compiler = if as_gcc { Compiler::Toolchain(toolchain()) } else { Compiler::Plugin(&library) };
        run_case(source, compiler, level).err().map(|error| format!("{}: {error}\n", source.display()))
    };
    assert_eq!(sources.iter().filter_map(failure).collect::<String>(), "");
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn functions_in_one_section_survive_relaxation(#[values("-O0", "-Os", "-Oz -flto")] level: &str) {
    let (source, flags) = (program("avr/linker-relaxation.c"), format!("{level} -mrelax"));
    assert_eq!(run_case(&source, Compiler::Toolchain(toolchain()), &flags), Ok(()));
}

fn output(compiler: Compiler<'_>, device: &str, flags: &str, source: &Path) -> String {
    let folder = scratch();
    let object = compiler.compile(device, flags, source, &folder.path().join("a.o")).unwrap();
    firmware::run(device, &compiler.link(device, flags, &[object]).unwrap(), 10).unwrap().output
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn prints_what_avr_gccs_build_prints(
    #[values(
        "abi/alloca.c",
        "abi/asm.c",
        "abi/asm_goto.c",
        "abi/byval.c",
        "abi/floats.c",
        "abi/loops.c",
        "abi/stack_arguments.c",
        "abi/struct_return.c",
        "abi/switch.c",
        "abi/varargs.c",
        "interrupts.c",
        "motor.c"
    )]
    name: &str,
) {
    let (source, library) = (program(name), PathBuf::from(Library::Shipped.path()));
    let wanted = output(Compiler::Gcc, DEVICE, "-O1", &source);
    assert_ne!(wanted, "");
    for level in ["-O0", "-O2", "-Os", "-Oz"] {
        assert_eq!(output(Compiler::Plugin(&library), DEVICE, level, &source), wanted, "{level}");
    }
    assert_eq!(output(Compiler::Toolchain(toolchain()), "atmega2560", "-Os -flto", &source), wanted);
}

/// Prints the checksum of a call graph. The reduced core has r17 for zero, and may change all from r16 on.
const CALLER: &str = r#"#include <stdio.h>
int main(void) {
  register unsigned long sum __asm__("r22");
  __asm__ volatile("cli \n push r28 \n push r29 \n clr r17 \n call checksum \n pop r29 \n pop r28" : "=r"(sum)
                   :: "r16", "r17", "r18", "r19", "r20", "r21", "r26", "r27", "r30", "r31", "memory");
  printf("%lx\n", sum);
}
"#;

/// avr-libc's functions may be out of reach, and have the classic core's convention.
const OWN_LIBRARY: &str = "
void *memset(void *to, int byte, unsigned count) { while (count) ((volatile char *)to)[--count] = byte; return to; }
void *memcpy(void *to, const void *from, unsigned count) {
  while (count--) ((volatile char *)to)[count] = ((const char *)from)[count];
  return to;
}";

/// simavr has neither XMEGA nor the reduced core. But their code for a program without ports means the same on
/// the classic core, while interrupts are off, so it is assembled for that.
#[track_caller]
fn assert_right_on(device: &str, source: &str) {
    let (folder, library) = (scratch(), PathBuf::from(Library::Shipped.path()));
    let path = |name: &str| folder.path().join(name);
    fs::write(path("a.c"), source).unwrap();
    fs::write(path("caller.c"), CALLER).unwrap();
    let checksum = |source: &str| {
        let objects = [source, "caller.c"].map(|name| {
            Compiler::Gcc.compile(DEVICE, "-Os", &path(name), &path(&format!("{name}.o"))).unwrap()
        });
        firmware::run(DEVICE, &Compiler::Gcc.link(DEVICE, "", &objects).unwrap(), 10).unwrap().output
    };
    let wanted = checksum("a.c");
    fs::write(path("a.c"), source.to_owned() + OWN_LIBRARY).unwrap();
    for level in ["-O0", "-O2", "-Oz"] {
        let mut clang = Compiler::Plugin(&library).command(device);
        let text = run(clang.args([level, "-fno-addrsig", "-S", "-o", "-"]).arg(path("a.c")), "").success();
        fs::write(path("a.s"), text).unwrap();
        assert_eq!(checksum("a.s"), wanted, "{level}");
    }
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn call_graphs_are_right_on_other_cores(
    #[values("attiny40", "atxmega32a4u", "at90s8515")] device: &str,
    #[values(1, 9, 28)] seed: u64,
) {
    // `rcall` must reach across it.
    assert_right_on(
        device,
        &call_graph::generate_at_most(seed, if device.contains("xmega") { 7 } else { 2 }),
    );
}

/// libgcc's division has the same registers on both cores. The classic one counts in r1, which is not used here.
#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn the_reduced_core_divides_and_stores_fields() {
    let source = "volatile long a = -7000001, b = 1234; struct { char x, y; } pair, *volatile at = &pair;
        unsigned long checksum(void) { at->y = 5; return a / b + a % b + (unsigned long)a / b + pair.y; }";
    assert_right_on("attiny40", source);
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_reduced_core_multiplies_with_overflow_by_routines_of_its_own_width() {
    let mut clang = Compiler::Plugin(Path::new(&Library::Shipped.path())).command("attiny40");
    let source = "int f(unsigned a, unsigned b) { return __builtin_mul_overflow(a, b, &a); }";
    let text = run(clang.args("-O2 -S -o - -x c -".split(' ')), source).success();
    assert!(text.contains("__mulhi3") && !text.contains("__mulsi3"), "{text}");
}

fn sections(object: &Path) -> String {
    run(llvm("llvm-readelf").arg("--sections").arg(object), "").success()
}

#[test]
#[ignore = "needs LLVM 22"]
fn noinit_takes_no_room_in_the_file() {
    let (folder, library) = (scratch(), PathBuf::from(Library::Shipped.path()));
    let source = folder.path().join("a.c");
    fs::write(&source, "char cause __attribute__((section(\".noinit\")));\n").unwrap();
    for compiler in [Compiler::Plugin(&library), Compiler::Toolchain(toolchain())] {
        let listing =
            sections(&compiler.compile(DEVICE, "-Os", &source, &source.with_extension("o")).unwrap());
        assert!(listing.lines().any(|line| line.contains(".noinit") && line.contains("NOBITS")), "{listing}");
    }
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn constructors_run_after_llds_link_time_optimisation() {
    let (folder, library) = (scratch(), PathBuf::from(Library::Shipped.path()));
    let (bitcode, object) = (folder.path().join("a.bc"), folder.path().join("a.o"));
    Compiler::Plugin(&library)
        .compile(DEVICE, "-Os -flto", &program("avr/constructors.cpp"), &bitcode)
        .unwrap();
    let mut lld: Command = llvm("ld.lld");
    lld.args(["-r", "-plugin-opt=mcpu=atmega1284p", &format!("--load-pass-plugin={}", library.display())]);
    run(lld.arg(&bitcode).arg("-o").arg(&object), "").success();
    assert!(!sections(&object).contains(".init_array"));
    firmware::run(DEVICE, &Compiler::Gcc.link(DEVICE, "", &[object]).unwrap(), 10).unwrap();
}
