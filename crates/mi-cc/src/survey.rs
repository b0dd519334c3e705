//! What the objects of a link hold besides bitcode, which limits what the whole program may assume.

use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

/// `ijmp`, `eijmp`, `icall` and `eicall`, as they are in memory.
const INDIRECT_JUMPS: [[u8; 2]; 4] = [[0x09, 0x94], [0x19, 0x94], [0x09, 0x95], [0x19, 0x95]];

/// What the objects of a link hold.
#[derive(Default)]
pub struct Survey {
    pub has_bitcode: bool,
    /// Whether one has nothing but the real compiler's own form of `-flto`.
    pub has_gcc_bytecode: bool,
    /// Whether a user's machine code may define a class, or call a virtual function.
    pub has_classes: bool,
    /// Whether it may run between the constructors and `main`, or enter `main` itself.
    pub has_start_up: bool,
    /// The functions that it defines, which may stand in for those of avr-libc.
    pub defined: Vec<String>,
    /// Whether it needs or has a `vfprintf`, or the user has chosen another of avr-libc's.
    pub has_printing: bool,
    /// Whether any machine code uses the heap or has one, other than avr-libc's own `malloc` and `realloc`.
    pub has_heap: bool,
}

impl Survey {
    pub fn look_into(&mut self, file: &object::File<'_>) {
        for symbol in file.symbols() {
            let name = symbol.name().unwrap_or_default();
            if symbol.is_global() && !symbol.is_undefined() {
                self.defined.push(name.to_owned());
            }
            self.has_classes |= name.starts_with("_Z");
            self.has_start_up |= name == "main";
            self.has_printing |= name.contains("printf");
            self.has_gcc_bytecode |= name == "__gnu_lto_slim";
        }
        for section in file.sections() {
            let (name, bytes) = (section.name().unwrap_or_default(), section.data().unwrap_or_default());
            self.has_start_up |= name.starts_with(".ctors") || name.starts_with(".init");
            self.has_classes |= section.kind() == SectionKind::Text
                && bytes.as_chunks().0.iter().any(|word| INDIRECT_JUMPS.contains(word));
        }
    }
}
