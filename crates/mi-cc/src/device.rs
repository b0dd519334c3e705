//! What the real avr-gcc knows of a device, and how clang is told.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use mi_clang::Clang;

use crate::command::{Invocation, Language};
use crate::gcc::Gcc;
use crate::{install, tools};

/// The macros that clang defines by its own table of devices, which is not always avr-gcc's.
const CLANG_MACROS: &str = "ARCH HAVE_EIJMP_EICALL HAVE_ELPM HAVE_ELPMX HAVE_JMP_CALL HAVE_LPMX HAVE_MOVW HAVE_MUL \
    2_BYTE_PC 3_BYTE_PC TINY XMEGA ASM_ONLY";

/// avr-gcc's built-in functions that the plug-in has.
const BUILTINS: &str = "CLI DELAY_CYCLES FMUL FMULS FMULSU INSERT_BITS MASK1 NOP NOPS SEI SLEEP SWAP WDR";

/// How the names of the macros start that are taken from the real compiler. gcc's own headers build on the last ones.
const SHARED_MACROS: &str = "__AVR __WITH_ __HAVE_ __NO_INTERRUPTS __INT24 __UINT24 __SIZEOF_INT24 \
    __SIG_ATOMIC_ __WCHAR_M __WINT_ __SCHAR_WIDTH __LONG_LONG_WIDTH __INT_FAST __UINT_FAST __INT_LEAST __UINT_LEAST \
    __INT8_ __INT16_ __INT32_ __INT64_ __UINT8_ __UINT16_ __UINT32_ __UINT64_ __INTMAX_C __UINTMAX_C __GCC_ASM_FLAG \
    __LDBL_ __SIZEOF_LONG_DOUBLE";

/// avr-gcc's keywords that clang lacks.
const KEYWORDS: [&str; 2] = ["-D__int24=_BitInt(24)", "-D__uint24=unsigned _BitInt(24)"];

/// What avr-gcc accepts with at most a warning, or does without being asked.
const DEFAULTS: &str = "-fno-delete-null-pointer-checks -fno-finite-loops -fno-math-errno \
    -Wno-unknown-warning-option -Wno-atomic-alignment \
    -Wno-bit-int-extension -Wno-gnu-folding-constant -Wno-gnu-designator -Wno-gnu-variable-sized-type-not-at-end";
const C_DEFAULTS: &str = "-Wno-error=implicit-function-declaration -Wno-error=implicit-int -Wno-error=int-conversion \
    -Wno-error=incompatible-pointer-types -Wno-error=incompatible-function-pointer-types -Wno-error=return-mismatch \
    -Wno-deprecated-non-prototype";
const CXX_DEFAULTS: &str = "-fno-rtti -fno-exceptions -Wno-error=non-pod-varargs -Wno-error=reserved-user-defined-literal \
    -Wno-error=register -Wno-error=c++11-narrowing -Wno-error=missing-template-arg-list-after-template-kw -Wno-vla-cxx-extension -Wno-c99-designator";

pub struct Device {
    /// Each macro's name, with its parameters if it has any, and its value.
    macros: BTreeMap<String, String>,
    /// The folders of gcc's and avr-libc's headers.
    includes: Vec<String>,
    /// The folders of their libraries.
    pub libraries: Vec<PathBuf>,
    /// The assembler, and its options for this device.
    assembler: Vec<String>,
}

impl Device {
    pub fn ask(gcc: &Gcc, invocation: &Invocation) -> Result<Self> {
        let ask = |question: &str| {
            let machine = invocation.machine.iter().map(String::as_str);
            gcc.ask(&machine.chain(question.split(' ')).collect::<Vec<_>>())
        };
        let answer = ask("-v -E -dM -x c /dev/null")?;
        let definitions =
            answer.out.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        let searched = answer.err.lines().skip_while(|line| !line.starts_with("#include <")).skip(1);
        let libraries = answer.err.lines().find_map(|line| line.strip_prefix("LIBRARY_PATH="));
        let plan = ask("-### -c -x assembler /dev/null -o /dev/null")?.err;
        let assembler = plan.lines().filter(|line| line.starts_with(' ')).find_map(shlex::split);
        let mut assembler = assembler.context("the real avr-gcc names no assembler")?;
        assembler.retain(|word| word != "-o" && word != "/dev/null");
        Ok(Self {
            macros: definitions.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            includes: searched.map_while(|line| line.strip_prefix(' ')).map(str::to_owned).collect(),
            libraries: std::env::split_paths(libraries.unwrap_or_default()).collect(),
            assembler,
        })
    }

    pub fn assembler(&self) -> Command {
        let mut command = Command::new(&self.assembler[0]);
        command.args(&self.assembler[1..]);
        command
    }

    fn has(&self, name: &str) -> bool {
        self.macros.contains_key(name)
    }

    /// The number that ELF files have for its family of cores.
    pub fn architecture(&self) -> u32 {
        self.number("__AVR_ARCH__")
    }

    pub fn return_address_bytes(&self) -> u64 {
        if self.has("__AVR_3_BYTE_PC__") { 3 } else { 2 }
    }

    fn number(&self, name: &str) -> u32 {
        self.macros.get(name).and_then(|value| value.parse().ok()).unwrap_or(0)
    }

    /// The family of cores, by the name that both compilers have for it.
    fn family(&self) -> String {
        match self.architecture() {
            100 => "avrtiny".to_owned(),
            number @ 101.. => format!("avrxmega{}", number - 100),
            number => format!("avr{number}"),
        }
    }

    /// Whether it has more flash than `lpm` reaches.
    pub fn has_far_flash(&self) -> bool {
        self.has("__AVR_HAVE_ELPM__")
    }

    /// Whether RAMPZ must be zero for accesses to data.
    pub fn has_banked_data(&self) -> bool {
        self.has("__AVR_HAVE_RAMPD__")
    }

    /// Whether `.rodata` is copied to RAM, as the device does not see its flash among the data.
    pub fn has_constants_in_ram(&self) -> bool {
        !self.has("__AVR_PM_BASE_ADDRESS__")
            && self.macros.get("__AVR_RODATA_IN_RAM__").is_none_or(|value| value != "0")
    }

    /// Whether `lpm` can load any register.
    pub fn reads_flash_in_place(&self) -> bool {
        self.has("__AVR_HAVE_LPMX__")
    }

    /// Whether data can be at or above 0x8000. By the data sheets, these parts have a bus for external memory.
    pub fn has_external_ram(&self) -> bool {
        const PARTS: &str = "at90s4414 at90s8515 at90c8534 atmega8515 atmega161 atmega162 atmega103 atmega64 atmega64a \
            atmega128 atmega128a atmega640 atmega1280 atmega1281 atmega2560 atmega2561";
        const FAMILIES: [&str; 7] = ["at90can", "at90usb6", "at90usb1", "at43", "at76", "at94", "atxmega"];
        self.macros.get("__AVR_DEVICE_NAME__").is_none_or(|name| {
            PARTS.split(' ').any(|part| part == name)
                || FAMILIES.iter().any(|family| name.starts_with(family))
        })
    }

    /// A run of clang that generates code for this device.
    pub fn clang(&self) -> Clang {
        let mut clang = Clang::default();
        let name = self
            .macros
            .get("__AVR_DEVICE_NAME__")
            .filter(|_| self.has("__AVR_ERRATA_SKIP__") || self.has("__AVR_TINY__"));
        clang.args([format!("-mmcu={}", name.cloned().unwrap_or_else(|| self.family()))]);
        clang.args("--target=avr -fno-integrated-as -fno-temp-file -nostdinc --no-default-config".split(' '));
        clang.args(["-Wno-avr-rtlib-linking-quirks", "-Wno-unused-command-line-argument"]);
        // The family stands for any device, but for these traits that only some of its members have.
        let features = [
            (!self.has("__AVR_HAVE_JMP_CALL__"), "-jmpcall"),
            (!self.has("__AVR_HAVE_SPH__") && self.has("__AVR_SP8__"), "+smallstack"),
            (self.has("__AVR_ISA_RMW__"), "+rmw"),
        ];
        for (_, feature) in features.into_iter().filter(|&(is_on, _)| is_on) {
            clang.args(["-Xclang", "-target-feature", "-Xclang", feature]);
        }
        for (register, name) in
            [("sph", "SPH"), ("eind", "EIJMP_EICALL"), ("rampd", "RAMPD"), ("rampz", "RAMPZ")]
        {
            let attribute = format!("avr-{register}={}", u8::from(self.has(&format!("__AVR_HAVE_{name}__"))));
            clang.args(["-Xclang", "-default-function-attr", "-Xclang", &attribute]);
        }
        clang
    }

    /// A run of clang that takes `language` as avr-gcc does. The user's options come after its own.
    pub fn clang_for(&self, language: Language) -> Clang {
        let version = self.number("__GNUC__");
        let is_cxx = language.is_cxx();
        let standard = match (is_cxx, version) {
            (true, ..6) => "-std=gnu++98",
            (true, ..11) => "-std=gnu++14",
            (true, ..16) => "-std=gnu++17",
            (true, _) => "-std=gnu++20",
            (false, ..8) => "-std=gnu11",
            (false, ..15) => "-std=gnu17",
            (false, _) => "-std=gnu23",
        };
        let mut options: Vec<&str> = vec![standard];
        options.extend(DEFAULTS.split(' ').chain(if is_cxx { CXX_DEFAULTS } else { C_DEFAULTS }.split(' ')));
        if version < 10 && !is_cxx {
            options.push("-fcommon");
        }
        if self.number("__SIZEOF_DOUBLE__") == 8 {
            options.push("-mdouble=64");
        }
        if self.number("__SIZEOF_LONG_DOUBLE__") == 8 {
            options.extend(["-Xclang", "-plugin-arg-mi", "-Xclang", "long-double-64"]);
        }
        let release = format!(
            "-fgnuc-version={version}.{}.{}",
            self.number("__GNUC_MINOR__"),
            self.number("__GNUC_PATCHLEVEL__")
        );
        let mut clang = self.clang();
        clang.predefine(self.macro_options(is_cxx)).args(options).args([release]);
        clang
    }

    /// The options that make clang's macros those of the real compiler.
    fn macro_options(&self, is_cxx: bool) -> Vec<String> {
        let starts: Vec<&str> = SHARED_MACROS.split(' ').collect();
        let is_shared = |name: &str| {
            starts.iter().any(|start| name.starts_with(start))
                || (name.starts_with("__FLASH") || name == "__MEMX" || name.ends_with("FLASH_SEGMENT"))
                    && !is_cxx
                || name
                    .strip_prefix("__BUILTIN_AVR_")
                    .is_some_and(|rest| BUILTINS.split(' ').any(|known| known == rest))
        };
        let removed = CLANG_MACROS.split(' ').map(|name| format!("-U__AVR_{name}__"));
        let shared = self.macros.iter().filter(|(name, _)| is_shared(name)).flat_map(|(name, value)| {
            [format!("-U{}", name.split('(').next().unwrap_or(name)), format!("-D{name}={value}")]
        });
        KEYWORDS.map(str::to_owned).into_iter().chain(removed).chain(shared).collect()
    }

    /// The options that put the toolchain's headers after the user's.
    pub fn header_options(&self) -> Result<Vec<String>> {
        let folders = [tools::installed(install::HEADERS)?].into_iter().chain(self.includes.iter().cloned());
        Ok(folders
            .flat_map(|folder| ["-Xclang".into(), "-internal-isystem".into(), "-Xclang".into(), folder])
            .collect())
    }
}
