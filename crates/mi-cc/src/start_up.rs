//! The start-up code that fills `.data` and clears `.bss`, cut to a whole program.
//!
//! libgcc's routines serve any program. Ours leave out what the sizes make needless. The sizes are guessed from the
//! program's own object, and checked on the image.

use std::collections::HashSet;
use std::fmt::Write;

use anyhow::Result;
use mi_clang::bitcode::{Binding, Symbol};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::device::Device;
use crate::generate::Generator;
use crate::survey::Survey;
use crate::tools::Scratch;

/// The routines that these stand in for.
const ROUTINES: [&str; 2] = ["__do_copy_data", "__do_clear_bss"];

/// The port that holds the third byte of an address for `elpm`.
const RAMPZ: u8 = 0x3b;
/// The flash that `lpm` reaches.
const NEAR_FLASH: u64 = 0x10000;
/// The flash that is guessed for the libraries.
const LIBRARIES: u64 = 0x1000;

/// More than the code can grow by when it is made anew.
const MARGIN: u64 = 64;

/// The start-up routine that `file` defines, if it has one.
pub fn routine_in<'d>(file: &object::File<'d>) -> Option<&'d str> {
    let defined = file.symbols().filter(|symbol| !symbol.is_undefined());
    defined.filter_map(|symbol| symbol.name().ok()).find(|name| ROUTINES.contains(name))
}

/// Whether our routines take the place of libgcc's in one link.
///
/// The methods take the survey of the objects so far, and the symbols that assembly or the linker's options have `named`.
pub struct Claim {
    /// Whether the device and the linker's options allow it.
    is_possible: bool,
    /// Whether the linker has been told that the program defines one of them.
    is_made: bool,
}

impl Claim {
    /// `is_usual_link` says that the result is an image, which the linker's own script lays out.
    pub fn new(device: &Device, is_usual_link: bool) -> Self {
        Self { is_possible: is_usual_link && device.reads_flash_in_place(), is_made: false }
    }

    /// Whether ours can do the work of libgcc's, which the user has not touched.
    fn is_allowed(&self, survey: &Survey, named: &HashSet<String>) -> bool {
        let is_touched =
            |name: &str| named.contains(name) || survey.defined.iter().any(|defined| defined == name);
        self.is_possible && survey.has_bitcode && !ROUTINES.into_iter().any(is_touched)
    }

    /// The symbol that libgcc's object for `routine` is claimed with, if ours may take its place.
    pub fn make(&mut self, routine: &str, survey: &Survey, named: &HashSet<String>) -> Option<Symbol> {
        if !self.is_allowed(survey, named) {
            return None;
        }
        self.is_made = true;
        Some(Symbol::new(routine, Binding::Defined))
    }

    /// Whether a link of `inputs` gets our routines, once the linker has been told of the `claimed` symbols.
    pub fn needs_ours(
        &self,
        inputs: &[String],
        survey: &Survey,
        named: &HashSet<String>,
        claimed: &[Symbol],
    ) -> bool {
        let has_libgcc = !inputs.iter().any(|word| word == "-nostdlib" || word == "-nodefaultlibs");
        let is_routine =
            |symbol: &Symbol| symbol.binding.is_definition() && ROUTINES.contains(&&*symbol.name);
        self.is_made || has_libgcc && self.is_allowed(survey, named) && !claimed.iter().any(is_routine)
    }
}

/// The routines, assembled.
pub struct StartUp {
    pub layout: Layout,
    pub object: Scratch,
}

impl StartUp {
    pub fn new(layout: Layout, mut generator: Generator<'_>) -> Result<Self> {
        let object = Scratch::new()?;
        generator.assemble(&Scratch::holding(layout.code(generator.device).as_bytes())?, &object.path())?;
        Ok(Self { layout, object })
    }
}

/// How many bytes a loop runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Length {
    Empty,
    /// The low byte of an address shows where it ends.
    Short,
    Long,
}

impl Length {
    fn of(bytes: u64) -> Self {
        match bytes {
            0 => Self::Empty,
            1..=256 => Self::Short,
            _ => Self::Long,
        }
    }

    /// Whether a loop for this length is right for `other` too.
    fn serves(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Long, Self::Short)
    }
}

/// What the code depends on.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    data: Length,
    zeros: Length,
    /// Whether `.bss` starts where `.data` ends.
    is_adjacent: bool,
    /// Whether initial values lie beyond the reach of `lpm`.
    is_far: bool,
}

impl Layout {
    /// What the image is likely to have, if `program`, which takes so much `flash`, is most of it.
    pub fn guess(program: &object::File<'_>, flash: u64, device: &Device) -> Self {
        let bytes = |is_wanted: &dyn Fn(&str) -> bool| {
            program
                .sections()
                .filter(|section| section.name().is_ok_and(is_wanted))
                .map(|section| section.size())
                .sum::<u64>()
        };
        let is_copied = |name: &str| {
            name.starts_with(".data") || name.starts_with(".rodata") && device.has_constants_in_ram()
        };
        Self {
            data: Length::of(bytes(&is_copied)),
            zeros: Length::of(bytes(&|name| name.starts_with(".bss"))),
            is_adjacent: true,
            is_far: device.has_far_flash() && flash + LIBRARIES > NEAR_FLASH,
        }
    }

    /// What `image` has, unless it lacks the linker's symbols.
    pub fn of(image: &object::File<'_>, device: &Device) -> Option<Self> {
        let address = |name: &str| image.symbol_by_name(name).map(|symbol| symbol.address());
        let size = |name: &str| image.section_by_name(name).map_or(0, |section| section.size());
        let start = |name: &str| image.section_by_name(name).map(|section| section.address());
        Some(Self {
            data: Length::of(size(".data")),
            zeros: Length::of(size(".bss")),
            is_adjacent: start(".data")
                .zip(start(".bss"))
                .is_none_or(|(data, zeros)| data + size(".data") == zeros),
            is_far: device.has_far_flash() && address("__data_load_end")? + MARGIN > NEAR_FLASH,
        })
    }

    /// Whether the code for this layout is right for `other`.
    pub fn serves(self, other: Self) -> bool {
        self.data.serves(other.data)
            && self.zeros.serves(other.zeros)
            && (other.is_adjacent || !self.is_adjacent)
            && (self.is_far || !other.is_far || other.data == Length::Empty)
    }

    /// The two routines, in assembly.
    fn code(self, device: &Device) -> String {
        let point =
            |low: u8, symbol: &str| format!("ldi r{low}, lo8({symbol})\nldi r{}, hi8({symbol})\n", low + 1);
        let repeat = |body: &str, length: Length, end: &str| match length {
            Length::Long => {
                format!("ldi r17, hi8({end})\n1: {body}\ncpi r26, lo8({end})\ncpc r27, r17\nbrne 1b\n")
            }
            _ => format!("1: {body}\ncpi r26, lo8({end})\nbrne 1b\n"),
        };
        let (mut copy, mut clear) = (String::new(), String::new());
        if self.data != Length::Empty {
            copy = point(26, "__data_start") + &point(30, "__data_load_start");
            if self.is_far {
                copy += &format!("ldi r16, hh8(__data_load_start)\nout {RAMPZ}, r16\n");
            }
            copy += &repeat(
                if self.is_far { "elpm r0, Z+\nst X+, r0" } else { "lpm r0, Z+\nst X+, r0" },
                self.data,
                "__data_end",
            );
            if self.is_far && device.has_banked_data() {
                copy += &format!("out {RAMPZ}, r1\n");
            }
        }
        if self.zeros != Length::Empty {
            if copy.is_empty() || !self.is_adjacent {
                clear = point(26, "__bss_start");
            }
            clear += &repeat("st X+, r1", self.zeros, "__bss_end");
        }
        let mut text = String::from(".section .init4,\"ax\",@progbits\n");
        for (name, code) in ROUTINES.into_iter().zip([copy, clear]) {
            writeln!(text, ".global {name}\n{name}:\n{code}").ok();
        }
        text
    }
}
