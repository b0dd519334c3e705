//! What becomes of each of avr-gcc's options.

use Action::*;

/// What is done with an option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// It goes to clang.
    Compile,
    /// These go to clang in its place.
    Translate(&'static str),
    /// It goes to our hooks in clang's front end, without its `-f`.
    Dialect,
    /// It goes to every run of the real compiler, whose macros then tell clang.
    Machine,
    /// It has options for gcc's preprocessor, some of which mean something else there.
    Preprocess,
    /// It goes to the assembler.
    Assemble,
    /// It goes to the link, in its place among the files.
    Link,
    /// It asks the real compiler about itself.
    Query,
    /// [`Invocation`](crate::command::Invocation) or a later step looks for it.
    Handle,
    /// It names the step to stop after.
    Stop,
    /// It names the output.
    Output,
    /// It names the language of the files after it.
    Language,
    /// It only tunes gcc.
    Drop,
    /// clang cannot do what it asks, for this reason.
    Refuse(&'static str),
    /// It is in no row. The real compiler may know it.
    Unknown,
}

const ONLY_GCC: &str = "clang has nothing that does the same";
const NO_SUPPORT: &str = "AVR's libraries have no run-time support for it";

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
    (Query, "--print-multi* --print-search-dirs --print-libgcc-file-name --help* --target-help -###"),
    (Stop, "-c -S -E -M -MM -fsyntax-only"),
    (Output, "-o+"),
    (Language, "-x+"),
    (
        Handle,
        "-v -flto -flto=* -fno-lto -f?fat-lto-objects -fno-use-linker-plugin -f?whole-program -save-temps*",
    ),
    (Handle, "-fstack-usage -Wstack-usage=* -Werror* -pedantic-errors -Wno-error -Wfatal-errors"),
    (Handle, "-fpreprocessed -fdirectives-only -traditional-cpp -dN -dU -nostdinc"),
    (
        Compile,
        "-D+ -U+ -I+ -include+ -imacros+ -isystem+ -iquote+ -idirafter+ -iprefix+ -iwithprefixbefore+ -iwithprefix+ -undef",
    ),
    (Compile, "-MD -MMD -MP -MG -MF+ -MT+ -MQ+ -P -C -CC -H -dM -dD -dI -trigraphs"),
    (Preprocess, "-Wp,* -Xpreprocessor+"),
    (Assemble, "-Wa,* -Xassembler+"),
    (
        Link,
        "-l+ -L+ -Wl,* -Xlinker+ -Ttext* -Tdata* -Tbss* -T+ -u+ -e+ -z+ -r -s -static -static-lib* -fuse-ld=bfd",
    ),
    (
        Link,
        "-nostdlib -nostartfiles -nodefaultlibs -nodevicelib -nolibc -mpmem-wrap-around -mno-call-main -mcall-main --print-memory-usage",
    ),
    (
        Machine,
        "-mmcu=* -mrelax -mdouble=* -mlong-double=* -mrodata-in-ram -mno-rodata-in-ram -mrmw -mno-rmw -mflmap",
    ),
    (
        Machine,
        "-B+ -specs=* --specs=* -nodevicespecs -mshort-calls -msp8 -mtiny-stack -mn-flash=* --sysroot+ -isysroot+ -mcvt -mno-cvt -mno-flmap",
    ),
    // Levels and debug information. DWARF 4 is the last that every avr-gcc's assembler and debugger take.
    (Translate("-O1"), "-O"),
    (Translate("-O3 -ffast-math"), "-Ofast"),
    (Compile, "-O0 -O1 -O2 -O3 -Os -Oz -Og -g0 -gdwarf-2 -gdwarf-3 -gdwarf-4 -gstrict-dwarf"),
    (Translate("-O3"), "-O*"),
    (Translate("-gdwarf-4 -gline-tables-only"), "-g1"),
    (Drop, "-gno-* -grecord-gcc-switches -gcolumn-info -gz*"),
    (Translate("-gdwarf-4"), "-g*"),
    // Warnings and messages.
    (Compile, "-W* -w -pedantic -ftabstop=* -fdiagnostics-color* -fno-diagnostics-color -fmessage-length=*"),
    (
        Drop,
        "-f?diagnostics-* -fmax-errors=* -ftrack-macro-expansion* -f?show-column -fopt-info* -fdump-* -ftime-report",
    ),
    // The language.
    (Translate("-Xclang -cl-single-precision-constant"), "-fsingle-precision-constant"),
    (Translate("-Wno-error=address-of-temporary"), "-fpermissive"),
    (
        Dialect,
        "-f?unsigned-bitfields -f?signed-bitfields -f?toplevel-reorder -ffixed-* -finput-charset=* -fexec-charset=*",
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
    (Compile, "-fdebug-prefix-map=* -ffile-prefix-map=* -fmacro-prefix-map=*"),
    (Compile, "-f?instrument-functions -f?stack-protector* -ftrivial-auto-var-init=* -fstrict-flex-arrays=*"),
    // Code generation.
    (
        Compile,
        "-f?function-sections -f?data-sections -f?inline -f?optimize-sibling-calls -f?unroll-loops -f?jump-tables",
    ),
    (Compile, "-f?verbose-asm -f?ident -mllvm+ -Xclang+"),
    (Refuse("`int` has 16 bits here; use `int8_t` where 8 will do"), "-mint8"),
    (Refuse("the calling convention is fixed"), "-fcall-used-* -fcall-saved-*"),
    (Refuse("AVR's libraries have no exceptions"), "-fexceptions -fnon-call-exceptions"),
    (
        Refuse("it changes how structs are returned, which the libraries do not expect"),
        "-fpcc-struct-return -fno-reg-struct-return",
    ),
    (Refuse("AVR code has fixed addresses"), "-fpic -fPIC -fpie -fPIE -shared"),
    (Refuse(NO_SUPPORT), "-fsanitize=* -fprofile-* -ftest-coverage --coverage -pg -fopenmp"),
    (Refuse(ONLY_GCC), "-fstack-check* -fpatchable-function-entry=* -fplan9-extensions -fconcepts-ts"),
    (Refuse(ONLY_GCC), "-fsignaling-nans -frounding-math -fzero-call-used-regs=* -fharden-*"),
    (
        Drop,
        "-pipe --param+ -mcall-prologues -mno-call-prologues -mstrict-X -mno-strict-X -maccumulate-args -mno-interrupts",
    ),
    (
        Drop,
        "-mbranch-cost=* -mfuse-* -mgas-isr-prologues -mno-gas-isr-prologues -mmain-is-OS_task -mno-main-is-OS_task",
    ),
    (Drop, "-mabsdata -mskip-bug -mno-skip-bug -mno-relax -mdeb -mlog=* -msize -mfract-convert-truncate"),
    (Drop, "-fuse-linker-plugin -flto-* -fcombine -f?keep-inline-* -f?keep-static-* -f?record-gcc-switches"),
    (Drop, "-fno-pic -fno-PIC -fno-pie -fno-PIE -no-pie -f?merge-constants"),
    (
        Drop,
        "-f?unwind-tables -f?asynchronous-unwind-tables -f?eliminate-unused-debug-* -f?var-tracking* -f?dwarf2-cfi-asm",
    ),
    (
        Drop,
        "-fno-single-precision-constant -f?inline-limit* -f?devirtualize* -f?enforce-eh-specs -frandom-seed=* -f?unit-at-a-time",
    ),
    (Drop, "-f?strict-volatile-bitfields -f?implement-inlines -f?working-directory -fconcepts -f?reorder-*"),
    // The rest of what avr-gcc 5.4 and 16 list under `--help`.
    (Compile, "-faligned-new=* -f?lax-vector-conversions -ftemplate-backtrace-limit=* -f?elide-type"),
    (Compile, "-f?debug-types-section"),
    (Translate("-fstrict-flex-arrays=3"), "-fstrict-flex-arrays"),
    (Link, "-pass-exit-codes -f?link-libatomic -no-canonical-prefixes"),
    (Drop, "-f?analyzer* -f?canon* -f?checking* -fcompare-debug* -fdbg-cnt* -fdisable-* -fenable-*"),
    (Drop, "-f?mem-report* -fpre-ipa-mem-report -fpost-ipa-mem-report -fstats -ftime-report* -time"),
    (Drop, "-freport-bug -quiet -remap -frandom-seed -f?multiflags -f?optional-diags -f?pretty-templates"),
    (Drop, "-fconcepts-diagnostics-depth=* -flang-info-* -flarge-source-files -fmax-include-depth=*"),
    (Drop, "-f?emit-class-debug-always -f?emit-struct-debug-* -f?eliminate-dwarf2-dups"),
    (Drop, "-f?merge-debug-strings -f?inhibit-size-directive -f?pch-* -fconstexpr-cache-depth=*"),
    (Drop, "-fconstexpr-loop-limit=* -fconstexpr-ops-limit=* -f?extended-identifiers"),
    (Drop, "-f?ext-numeric-literals -fexcess-precision=* -fpermitted-flt-eval-methods=*"),
    (Drop, "-f?semantic-interposition -f?gnu-unique -f?weak -f?extern-tls-init -ftls-model=*"),
    (Drop, "-f?sync-libcalls -f?trampoline* -f?use-cxa-get-exception-ptr -f?nonansi-builtins"),
    (Drop, "-f?implicit-inline-templates -fimplicit-templates -f?declone-ctor-dtor -f?default-inline"),
    (Drop, "-f?conserve-space -f?new-inheriting-ctors -f?new-ttp-matching -f?immediate-escalation"),
    (Drop, "-f?argument-* -f?branch-target-* -f?btr-* -f?check-data-deps -f?cse-skip-blocks"),
    (Drop, "-f?force-addr -f?ipa-* -f?ira-* -f?loop-* -f?tree-* -f?optimize-register-move -f?ree"),
    (Drop, "-f?regmove -f?rerun-loop-opt -f?sched* -f?see -f?strength-reduce"),
    (Drop, "-f?unsafe-loop-optimizations -f?zee -fno-vect-cost-model -f?fuse-ops-with-volatile-access"),
    (Drop, "-f?cx-fortran-rules -f?bounds-check -f?mudflap* -f?vtable-gc -fcf-protection=none -morder1"),
    (Drop, "-morder2 -mpr118012 -mno-pr118012"),
    (
        Refuse(ONLY_GCC),
        "-aux-info+ -auxbase-strip+ -auxbase+ -dumpbase-ext+ -dumpbase+ -dumpdir+ -d* -A+ -F+",
    ),
    (
        Refuse(ONLY_GCC),
        "-Mmodules -Mno-modules -imultiarch+ -imultilib+ -iplugindir=* -fplugin* -fcallgraph-info*",
    ),
    (
        Refuse(ONLY_GCC),
        "-fada-spec-* -fgnat-* -fdebug-cpp -fdeps-* -fgimple -fself-test=* -fsearch-include-path*",
    ),
    (Refuse(ONLY_GCC), "-fbuilding-libgcc -fhelp* -ftarget-help -fversion -version -fuse-ld=* -fxref -frepo"),
    (Refuse(ONLY_GCC), "--output-pch* -fleading-underscore -mnon-bit-addressable-registers-mask=*"),
    (
        Refuse("clang has no such dialect"),
        "-fabi-* -fall-virtual -fallow-parameterless-variadic-functions -falt-external-templates",
    ),
    (
        Refuse("clang has no such dialect"),
        "-fexternal-templates -fcond-mismatch -fconstexpr-fp-except -fcontract* -fdeduce-init-list",
    ),
    (
        Refuse("clang has no such dialect"),
        "-fenum-int-equiv -f?for-scope -ffriend-injection -fguiding-decls -fhonor-std -fhuge-objects",
    ),
    (
        Refuse("clang has no such dialect"),
        "-fimplicit-constexpr -fno-implicit-templates -flabels-ok -fmodule* -fname-mangling-version-*",
    ),
    (
        Refuse("clang has no such dialect"),
        "-fnew-abi -fnonnull-objects -f?range-for-ext-temps -freflection -fsquangle -fsso-struct=*",
    ),
    (
        Refuse("clang has no such dialect"),
        "-fstrict-prototype -fstrong-eval-order* -fthis-is-variable -fvtable-thunks",
    ),
    (Refuse("clang has no such dialect"), "-fwide-exec-charset=* -fzero-init-padding-bits=*"),
    (
        Refuse(NO_SUPPORT),
        "-p -pie -fprofile -fauto-profile* -fcondition-coverage -fpath-coverage* -fsanitize-*",
    ),
    (
        Refuse(NO_SUPPORT),
        "-fasan-* -fcheck-pointer-bounds -fchkp-* -fcilkplus -fopenacc* -fopenmp* -foffload* -fgnu-tm",
    ),
    (
        Refuse(NO_SUPPORT),
        "-fvtable-verify=* -fvtv-* -fcf-protection* -fhardened -fsplit-stack -fstack-limit* -fstrub=*",
    ),
    (Refuse(NO_SUPPORT), "-finstrument-functions-*"),
];

/// gcc's long spellings, each with the short one. A value may follow after `=`, or as the next word.
const LONG_FORMS: &str = "--output=-o --language=-x --compile=-c --assemble=-S --preprocess=-E --verbose=-v \
    --pedantic=-pedantic --pedantic-errors=-pedantic-errors --ansi=-ansi --pipe=-pipe --save-temps=-save-temps \
    --define-macro=-D --undefine-macro=-U --include=-include --imacros=-imacros --include-directory=-I \
    --include-directory-after=-idirafter --library-directory=-L --prefix=-B --entry=-e --force-link=-u \
    --for-linker=-Xlinker --for-assembler=-Xassembler --all-warnings=-Wall --extra-warnings=-Wextra --no-warnings=-w \
    --optimize=-O --debug=-g --static=-static --comments=-C --trigraphs=-trigraphs --no-line-commands=-P \
    --dependencies=-M --user-dependencies=-MM --write-dependencies=-MD --write-user-dependencies=-MMD \
    --no-standard-includes=-nostdinc --no-standard-libraries=-nostdlib --trace-includes=-H --assert=-A \
    --comments-in-macros=-CC --dump=-d --dumpbase=-dumpbase --dumpdir=-dumpdir --include-barrier=-I- \
    --include-prefix=-iprefix --include-with-prefix=-iwithprefix --include-with-prefix-after=-iwithprefix \
    --include-with-prefix-before=-iwithprefixbefore --print-missing-file-dependencies=-MG \
    --traditional-cpp=-traditional-cpp";

/// What gcc takes an option with two dashes for, unless the table has it as it is.
pub fn short_form(option: &str) -> Option<String> {
    let rest = option.strip_prefix("--").filter(|_| look_up(option).is_none())?;
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    let listed = LONG_FORMS.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    Some(match listed {
        Some("-Xlinker") if !value.is_empty() => format!("-Wl,{value}"),
        Some("-Xassembler") if !value.is_empty() => format!("-Wa,{value}"),
        Some(short) => format!("{short}{value}"),
        None => [("warn-", "-W"), ("machine-", "-m"), ("machine=", "-m"), ("", "-f")]
            .iter()
            .find_map(|(long, short)| Some(format!("{short}{}", rest.strip_prefix(long)?)))?,
    })
}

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gcc::Gcc;

    /// It checks the first avr-gcc on `PATH`.
    #[test]
    #[ignore = "needs avr-gcc"]
    fn has_each_option_that_the_real_compiler_lists() {
        let gcc = Gcc::find(None).unwrap();
        let mut listed = Vec::new();
        for question in ["--help", "--help=common", "--help=target", "--help=c", "--help=c++"] {
            let help = gcc.ask(&[question]).unwrap().out;
            let lines =
                help.lines().filter_map(|line| line.strip_prefix("  ").filter(|rest| rest.starts_with('-')));
            listed.extend(lines.map(|line| line.split([' ', '<', '[', '\t']).next().unwrap().to_owned()));
        }
        assert!(listed.len() > 500);
        listed.retain(|option| {
            let option = short_form(option).unwrap_or(option.clone());
            look_up(&option).is_none() && !gcc.only_tunes(&option)
        });
        assert_eq!(listed.join(" "), "");
    }
}
