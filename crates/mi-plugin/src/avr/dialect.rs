//! What clang lacks of avr-gcc's C and C++: attributes, macros and built-in functions.
//!
//! `bridge/avr/clang.cpp` also makes clang agree with avr-gcc where it would compile the same source wrongly:
//!
//! - `void f(struct { char a, b; } s)` takes `s` as one value in r24 and r25, not as two arguments.
//! - `void f(String s)` takes the address of a copy if the class has a copy constructor.
//! - `va_arg(list, struct s)` reads the struct itself, not a pointer to it.
//! - `count++` wraps on a `short`, although that is as wide as an `int`.
//! - `asm("lpm %0, Z+" : "=r"(byte), "=z"(at.pointer) : "1"(at))` may tie a union to a pointer.
//! - `&Pin::read` marks a virtual member in its adjustment, since a function's word address may be odd.
//! - `join(receive(), receive())` works its last argument out first.
//! - A bit-field may cross a boundary of its type, and a volatile one touches only its own bytes.
//! - In C, `start.time - end.time` wraps round in the width of the bit-fields, if they are wider than an `int`.
//! - In C++, `TIFR0 = TIFR1 = 0xff` does not read `TIFR1`.
//! - `struct entry { ... } PROGMEM table[]` is in flash, although the attribute is on the type.
//! - `byte << 16` is 0, an argument may be unset, and a function may lack its `return`.

use std::ffi::CStr;
use std::fmt::Write;

use target_avr::{Device, feature};

/// Its name for `MI_DISABLE`.
pub const NAME: &str = "avr-dialect";

/// What an attribute does.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Meaning {
    /// It puts a variable in a section.
    Section,
    /// It becomes an attribute of the function in the IR, through [`marks`](super::repair::marks).
    Mark,
    /// It is clang's `used`.
    Used,
    /// It is clang's `noinline`.
    NoInline,
    /// It only tunes avr-gcc.
    Hint,
    /// It is an error.
    Refused,
    /// It gives a variable a fixed address. Without one it is an error, but for `extern` with `io` or `io_low`.
    Address,
    /// It turns the optimiser off if it names the level 0.
    Level,
}

const FIXED_ADDRESS: &str =
    "`io`, `io_low` and `address` need a constant address, and a variable outside functions";

/// Each attribute with its meaning, and its section or its message.
pub const ATTRIBUTES: [(&CStr, Meaning, &str); 19] = [
    (c"progmem", Meaning::Section, super::repair::sections::PROGRAM_MEMORY),
    (c"noinit", Meaning::Section, ".noinit"),
    (c"OS_main", Meaning::Mark, ""),
    (c"OS_task", Meaning::Mark, ""),
    (c"externally_visible", Meaning::Used, ""),
    (c"noipa", Meaning::NoInline, ""),
    (c"noclone", Meaning::Hint, ""),
    (c"no_icf", Meaning::Hint, ""),
    (c"no_gccisr", Meaning::Hint, ""),
    (c"absdata", Meaning::Hint, ""),
    (c"optimize", Meaning::Level, ""),
    (c"no_reorder", Meaning::Mark, ""),
    (c"noblock", Meaning::Mark, ""),
    (c"persistent", Meaning::Refused, "the attribute `persistent` is not supported; use `noinit`"),
    (c"copy", Meaning::Refused, "the attribute `copy` is not supported; repeat the attributes"),
    (
        c"scalar_storage_order",
        Meaning::Refused,
        "scalar_storage_order is not supported where the order of bytes can be seen; use `__builtin_bswap16`",
    ),
    (c"io", Meaning::Address, FIXED_ADDRESS),
    (c"io_low", Meaning::Address, FIXED_ADDRESS),
    (c"address", Meaning::Address, FIXED_ADDRESS),
];

/// What the attribute `name` does.
pub fn meaning(name: &str) -> (Meaning, &'static str) {
    let found = ATTRIBUTES.iter().find(|(known, ..)| known.to_bytes() == name.as_bytes());
    found.map_or((Meaning::Hint, ""), |&(_, meaning, detail)| (meaning, detail))
}

/// Whether a program may go wrong without the attribute whose name starts the text `source`.
pub fn needs_attribute(source: &str) -> bool {
    const NEEDED: &str = "section progmem noinit aligned weak used externally_visible naked signal interrupt noblock \
        constructor destructor";
    let name =
        source.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default();
    NEEDED.split(' ').any(|needed| needed == name.trim_matches('_'))
}

/// Whether avr-gcc keeps what lies in `section` although nothing names it.
///
/// Start-up and exit run through `.init0` to `.fini9`. Where it `keeps_order`, as at `-O0`, it drops nothing.
pub fn is_used(section: &str, keeps_order: bool) -> bool {
    let step = section.strip_prefix(".init").or(section.strip_prefix(".fini"));
    matches!(step.map(str::as_bytes), Some([b'0'..=b'9'])) || keeps_order && !section.starts_with(".progmem")
}

/// The text that comes before each source file.
pub fn prelude(cpu: &str) -> String {
    let subtarget = super::subtarget(cpu);
    let (device, has) = (Device(&subtarget), |feature| subtarget.has(feature));
    let is_xmega = has(feature::LOWBYTEFIRST);
    // These are the macros by which avr-libc's headers choose their code.
    let switches = [
        ("__AVR_HAVE_RAMPZ__", has(feature::ELPM) || device.has_rampd()),
        ("__AVR_HAVE_RAMPD__", device.has_rampd()),
        ("__AVR_HAVE_SPH__", device.has_sph()),
        ("__AVR_XMEGA__", is_xmega),
        ("__AVR_TINY__", device.is_reduced()),
        ("__AVR_MEGA__", has(feature::JMPCALL)),
        ("__AVR_ENHANCED__", has(feature::MUL)),
    ];
    let macros = switches.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| (name, 1));
    let mut text = "# 1 \"<avr-gcc>\" 3\n#ifndef __AVR_SFR_OFFSET__\n".to_owned();
    for (name, value) in macros.chain([("__AVR_SFR_OFFSET__", device.io_base())]) {
        writeln!(text, "#undef {name}\n#define {name} {value}").ok();
    }
    let inline = "static __inline__ __attribute__((__always_inline__, __nodebug__, __unused__))";
    text + "#endif\n" + &include_str!("builtins.h").replace("BUILTIN", inline)
}
