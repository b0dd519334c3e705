//! What becomes of each of avr-gcc's options.

use Action::*;

/// What is done with an option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// It goes to clang, and to the real compiler for assembly files.
    Preprocess,
    /// It goes to clang.
    Compile,
    /// These go to clang in its place.
    Translate(&'static [&'static str]),
    /// It goes to every run of the real compiler, whose macros then tell clang.
    Machine,
    Assemble,
    /// It goes to the link, in its place among the files.
    Link,
    /// It asks the real compiler about itself.
    Query,
    /// [`Invocation`](crate::command::Invocation) or a later step looks for it.
    Own,
    /// It only tunes gcc.
    Drop,
    /// It would change what the program means. The text says what to do.
    Refuse(&'static str),
}

/// Each row has options, with spaces between them. The first that matches counts.
///
/// A `*` at the end matches any rest, and `+` a value that is the rest or else the next word. `-f?name` is
/// `-fname` and `-fno-name`. An option `-f…` that is not here is dropped if the real compiler lists it under
/// `--help=optimizers`, so all of those that change a program's meaning must be here.
const TABLE: &[(Action, &str)] = &[
    (
        Query,
        "--version -dumpversion -dumpfullversion -dumpmachine -dumpspecs -print-* --print-file-name* --print-prog-name*",
    ),
    (Query, "--print-multi* --print-search-dirs --print-libgcc-file-name --help* --target-help"),
    (
        Own,
        "-c -S -E -o+ -x+ -v -M -MM -fsyntax-only -flto -flto=* -fno-lto -fstack-usage -save-temps* --print-memory-usage",
    ),
    (Own, "-f?fat-lto-objects -fno-use-linker-plugin"),
    (
        Preprocess,
        "-D+ -U+ -I+ -include+ -imacros+ -isystem+ -iquote+ -idirafter+ -iprefix+ -iwithprefix+ -nostdinc -undef",
    ),
    (Preprocess, "-MD -MMD -MP -MG -MF+ -MT+ -MQ+ -Wp,* -Xpreprocessor+ -P -C -CC -H -dM -dD -dI -trigraphs"),
    (Assemble, "-Wa,* -Xassembler+"),
    (
        Link,
        "-l+ -L+ -Wl,* -Xlinker+ -Ttext* -Tdata* -Tbss* -T+ -u+ -e+ -z+ -r -s -static -static-lib* -fuse-ld=bfd",
    ),
    (Link, "-nostdlib -nostartfiles -nodefaultlibs -nodevicelib -nolibc -mpmem-wrap-around"),
    (
        Machine,
        "-mmcu=* -mrelax -mdouble=* -mlong-double=* -mrodata-in-ram -mno-rodata-in-ram -mrmw -mno-rmw -mflmap",
    ),
    (Machine, "-B+ -specs=* --specs=* -nodevicespecs -mshort-calls -msp8 -mtiny-stack -mn-flash=*"),
    // Levels and debug information. DWARF 4 is the last that every avr-gcc's assembler and debugger take.
    (Translate(&["-O1"]), "-O"),
    (Translate(&["-O3", "-ffast-math"]), "-Ofast"),
    (Compile, "-O0 -O1 -O2 -O3 -Os -Oz -Og -g0 -gdwarf-2 -gdwarf-3 -gdwarf-4 -gstrict-dwarf"),
    (Translate(&["-O3"]), "-O*"),
    (Translate(&["-gdwarf-4", "-gline-tables-only"]), "-g1"),
    (Drop, "-gno-* -grecord-gcc-switches -gcolumn-info -gz*"),
    (Translate(&["-gdwarf-4"]), "-g*"),
    // Warnings and messages.
    (
        Compile,
        "-W* -w -pedantic -pedantic-errors -fdiagnostics-color* -fno-diagnostics-color -fmessage-length=*",
    ),
    (
        Drop,
        "-f?diagnostics-* -fmax-errors=* -ftrack-macro-expansion* -f?show-column -fopt-info* -fdump-* -ftime-report",
    ),
    // The language.
    (Translate(&["-Xclang", "-cl-single-precision-constant"]), "-fsingle-precision-constant"),
    (
        Translate(&["-Wno-error=c++11-narrowing", "-Wno-error=address-of-temporary", "-Wno-error=register"]),
        "-fpermissive",
    ),
    (
        Translate(&["-Xclang", "-plugin-arg-mi", "-Xclang", "unsigned-bitfields"]),
        "-funsigned-bitfields -fno-signed-bitfields",
    ),
    (
        Compile,
        "-std=* --std=* -ansi -nostdinc++ -f?signed-char -f?unsigned-char -f?short-enums -f?short-wchar -f?pack-struct*",
    ),
    (
        Compile,
        "-f?wrapv -ftrapv -f?strict-aliasing -f?strict-overflow -f?common -f?builtin* -ffreestanding -fhosted",
    ),
    (
        Compile,
        "-f?gnu89-inline -f?asm -f?gnu-keywords -f?ms-extensions -f?dollars-in-identifiers -f?zero-initialized-in-bss",
    ),
    (
        Compile,
        "-f?rtti -fno-exceptions -f?threadsafe-statics -f?use-cxa-atexit -f?sized-deallocation -f?operator-names",
    ),
    (
        Compile,
        "-f?elide-constructors -f?access-control -f?char8_t -f?aligned-new -f?check-new -f?strict-enums -f?coroutines",
    ),
    (
        Compile,
        "-ftemplate-depth* -fconstexpr-depth=* -fvisibility* -f?delete-null-pointer-checks -f?finite-loops",
    ),
    (
        Compile,
        "-f?fast-math -f?finite-math-only -f?unsafe-math-optimizations -f?associative-math -f?reciprocal-math",
    ),
    (
        Compile,
        "-f?math-errno -f?signed-zeros -fno-trapping-math -ffp-contract=* -f?cx-limited-range -f?merge-all-constants",
    ),
    (
        Compile,
        "-finput-charset=* -fexec-charset=* -fdebug-prefix-map=* -ffile-prefix-map=* -fmacro-prefix-map=*",
    ),
    (Compile, "-f?instrument-functions -f?stack-protector* -ftrivial-auto-var-init=* -fstrict-flex-arrays=*"),
    // Code generation.
    (
        Compile,
        "-f?function-sections -f?data-sections -f?inline -f?optimize-sibling-calls -f?unroll-loops -f?jump-tables",
    ),
    (Compile, "-f?verbose-asm -f?ident -mllvm+ -Xclang+"),
    (Refuse("`int` has 16 bits here; use `int8_t` where 8 will do"), "-mint8"),
    (
        Refuse("registers cannot be set aside; keep the variable in GPIOR0 or in RAM"),
        "-ffixed-* -fcall-used-* -fcall-saved-*",
    ),
    (Refuse("AVR's libraries have no exceptions"), "-fexceptions -fnon-call-exceptions"),
    (
        Refuse("it changes how structs are returned, which the libraries do not expect"),
        "-fpcc-struct-return -fno-reg-struct-return",
    ),
    (Refuse("AVR code has fixed addresses"), "-fpic -fPIC -fpie -fPIE -shared"),
    (
        Refuse("AVR's libraries have no run-time support for it"),
        "-fsanitize=* -fprofile-* -ftest-coverage --coverage -pg -fopenmp",
    ),
    (
        Refuse("clang has nothing that does the same"),
        "-fstack-check* -fpatchable-function-entry=* -fplan9-extensions -fconcepts-ts",
    ),
    (
        Refuse("clang has nothing that does the same"),
        "-fsignaling-nans -frounding-math -fzero-call-used-regs=* -fharden-*",
    ),
    (
        Drop,
        "-pipe --param+ -mcall-prologues -mno-call-prologues -mstrict-X -mno-strict-X -maccumulate-args -mno-interrupts",
    ),
    (
        Drop,
        "-mbranch-cost=* -mfuse-* -mgas-isr-prologues -mno-gas-isr-prologues -mmain-is-OS_task -mno-main-is-OS_task",
    ),
    (Drop, "-mabsdata -mskip-bug -mno-skip-bug -mno-relax -mdeb -mlog=* -msize -mfract-convert-truncate"),
    (Drop, "-fuse-linker-plugin -flto-* -f?whole-program -fcombine -f?keep-inline-dllexport"),
    (
        Drop,
        "-fsigned-bitfields -fno-unsigned-bitfields -fno-pic -fno-PIC -fno-pie -fno-PIE -no-pie -f?merge-constants",
    ),
    (
        Drop,
        "-f?unwind-tables -f?asynchronous-unwind-tables -f?eliminate-unused-debug-* -f?var-tracking* -f?dwarf2-cfi-asm",
    ),
    (
        Drop,
        "-fno-single-precision-constant -f?inline-limit* -f?devirtualize* -f?enforce-eh-specs -frandom-seed=* -f?unit-at-a-time",
    ),
    (
        Drop,
        "-f?toplevel-reorder -f?strict-volatile-bitfields -f?implement-inlines -f?working-directory -fconcepts -f?reorder-*",
    ),
];

/// The action for `option`, and whether the next word is its value.
pub fn look_up(option: &str) -> Option<(Action, bool)> {
    let mut patterns =
        TABLE.iter().flat_map(|&(action, row)| row.split(' ').map(move |pattern| (action, pattern)));
    patterns.find_map(|(action, pattern)| {
        let (pattern, option) = match pattern.strip_prefix("-f?") {
            Some(name) => (name, option.strip_prefix("-fno-").or(option.strip_prefix("-f"))?),
            None => (pattern, option),
        };
        match (pattern.strip_suffix('*'), pattern.strip_suffix('+').filter(|_| !pattern.ends_with("++"))) {
            (Some(start), _) => option.starts_with(start).then_some((action, false)),
            (_, Some(start)) => option.starts_with(start).then_some((action, option == start)),
            _ => (option == pattern).then_some((action, false)),
        }
    })
}
