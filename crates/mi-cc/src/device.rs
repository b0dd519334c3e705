//! What the real avr-gcc knows of a device, and how clang is told.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::Result;

use crate::command::{Invocation, Language};
use crate::tools::{self, Tools};

/// The macros that clang defines by its own table of devices, which is not always avr-gcc's.
const CLANG_MACROS: &str = "ARCH HAVE_EIJMP_EICALL HAVE_ELPM HAVE_ELPMX HAVE_JMP_CALL HAVE_LPMX HAVE_MOVW HAVE_MUL \
    2_BYTE_PC 3_BYTE_PC TINY XMEGA ASM_ONLY";

/// avr-gcc's built-in functions that the plug-in has.
const BUILTINS: [&str; 12] = [
    "CLI",
    "DELAY_CYCLES",
    "FMUL",
    "FMULS",
    "FMULSU",
    "INSERT_BITS",
    "NOP",
    "NOPS",
    "SEI",
    "SLEEP",
    "SWAP",
    "WDR",
];

/// avr-gcc's keywords that clang lacks. Without `__INT24_MAX__`, avr-libc uses none of them in assembly.
const KEYWORDS: [&str; 3] = [
    "-D__int24=_BitInt(24)",
    "-D__uint24=unsigned _BitInt(24)",
    "-D__memx=_Pragma(\"GCC error \\\"__memx is not supported; use __flash, or pgm_read_byte_far\\\"\")",
];

/// What avr-gcc accepts with at most a warning, or does without being asked.
const DEFAULTS: &str = "-fno-delete-null-pointer-checks -fno-finite-loops -fno-math-errno -fno-strict-return \
    -Wno-unknown-warning-option -Wno-unused-command-line-argument -Wno-avr-rtlib-linking-quirks -Wno-atomic-alignment \
    -Wno-bit-int-extension -Wno-gnu-folding-constant";
const C_DEFAULTS: &str = "-Wno-error=implicit-function-declaration -Wno-error=implicit-int -Wno-error=int-conversion \
    -Wno-error=incompatible-pointer-types -Wno-error=incompatible-function-pointer-types -Wno-error=return-mismatch \
    -Wno-deprecated-non-prototype";
const CXX_DEFAULTS: &str = "-fno-rtti -fno-exceptions -Wno-error=non-pod-varargs -Wno-error=reserved-user-defined-literal \
    -Wno-error=register -Wno-error=missing-template-arg-list-after-template-kw -Wno-vla-cxx-extension -Wno-c99-designator";

pub struct Device {
    macros: BTreeMap<String, String>,
    /// avr-libc's headers.
    includes: Vec<String>,
}

impl Device {
    pub fn ask(tools: &Tools, invocation: &Invocation) -> Result<Self> {
        let mut gcc = Command::new(&tools.gcc);
        let (macros, log) = tools::output(
            gcc.args(&invocation.machine).args("-v -E -dM -x assembler-with-cpp /dev/null".split(' ')),
        )?;
        let definitions = macros.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        let searched = log
            .lines()
            .skip_while(|line| !line.starts_with("#include <"))
            .skip(1)
            .map_while(|line| line.strip_prefix(' '));
        // gcc's own headers, such as stdarg.h, are of no use to clang.
        let includes = searched.filter(|folder| {
            !folder.ends_with("-fixed") && !std::path::Path::new(folder).join("stdarg.h").exists()
        });
        Ok(Self {
            macros: definitions.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            includes: includes.map(str::to_owned).collect(),
        })
    }

    fn number(&self, name: &str) -> u32 {
        self.macros.get(name).and_then(|value| value.parse().ok()).unwrap_or(0)
    }

    /// The family of cores, by the name that both compilers have for it.
    fn family(&self) -> String {
        match self.number("__AVR_ARCH__") {
            100 => "avrtiny".to_owned(),
            number @ 101.. => format!("avrxmega{}", number - 100),
            number => format!("avr{number}"),
        }
    }

    /// Whether it has more flash than `lpm` reaches.
    pub fn has_far_flash(&self) -> bool {
        self.macros.contains_key("__AVR_HAVE_ELPM__")
    }

    /// The options by which clang generates code for this device.
    pub fn target_options(&self) -> Vec<String> {
        let has = |name: &str| self.macros.contains_key(name);
        // The family stands for any device, but for these traits that only some of its members have.
        let traits = [
            (!has("__AVR_HAVE_JMP_CALL__"), "-jmpcall"),
            (!has("__AVR_HAVE_SPH__") && has("__AVR_SP8__"), "+smallstack"),
            (has("__AVR_ISA_RMW__"), "+rmw"),
        ];
        let features = traits
            .into_iter()
            .filter(|&(is_on, _)| is_on)
            .flat_map(|(_, name)| ["-Xclang", "-target-feature", "-Xclang", name]);
        let name = self.macros.get("__AVR_DEVICE_NAME__").filter(|_| has("__AVR_ERRATA_SKIP__"));
        let cpu = format!("-mmcu={}", name.cloned().unwrap_or_else(|| self.family()));
        let fixed = ["--target=avr", "-fno-integrated-as", "-Wno-avr-rtlib-linking-quirks"];
        fixed.into_iter().chain(features).map(str::to_owned).chain([cpu]).collect()
    }

    /// The options by which clang takes `language` as avr-gcc does. The user's come after them.
    pub fn language_options(&self, language: Language, has_standard_headers: bool) -> Vec<String> {
        let version = self.number("__GNUC__");
        let is_cxx = matches!(language, Language::Cxx(_));
        let standard = match (is_cxx, version) {
            (true, ..6) => "-std=gnu++98",
            (true, ..11) => "-std=gnu++14",
            (true, _) => "-std=gnu++17",
            (false, ..8) => "-std=gnu11",
            (false, ..15) => "-std=gnu17",
            (false, _) => "-std=gnu23",
        };
        let mut options: Vec<&str> = [standard, "-nostdlibinc"].into_iter().chain(KEYWORDS).collect();
        options.extend(DEFAULTS.split(' ').chain(if is_cxx { CXX_DEFAULTS } else { C_DEFAULTS }.split(' ')));
        options.extend((version < 10 && !is_cxx).then_some("-fcommon"));
        options.extend((self.number("__SIZEOF_DOUBLE__") == 8).then_some("-mdouble=64"));
        options.extend(
            ["-Xclang", "-mlong-double-64"]
                .into_iter()
                .filter(|_| self.number("__SIZEOF_LONG_DOUBLE__") == 8),
        );
        options.extend(
            self.includes.iter().filter(|_| has_standard_headers).flat_map(|folder| ["-idirafter", folder]),
        );

        let is_shared = |name: &str| {
            ["__AVR", "__WITH_", "__HAVE_", "__NO_INTERRUPTS"].iter().any(|start| name.starts_with(start))
                || name.starts_with("__FLASH") && !is_cxx
                || name.strip_prefix("__BUILTIN_AVR_").is_some_and(|own| BUILTINS.contains(&own))
        };
        let removed = CLANG_MACROS.split(' ').map(|name| format!("-U__AVR_{name}__"));
        let shared = self
            .macros
            .iter()
            .filter(|(name, _)| is_shared(name))
            .flat_map(|(name, value)| [format!("-U{name}"), format!("-D{name}={value}")]);
        let release = format!(
            "-fgnuc-version={version}.{}.{}",
            self.number("__GNUC_MINOR__"),
            self.number("__GNUC_PATCHLEVEL__")
        );
        options.into_iter().map(str::to_owned).chain(removed).chain(shared).chain([release]).collect()
    }
}
