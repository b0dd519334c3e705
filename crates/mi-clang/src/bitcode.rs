//! Modules of bitcode: their symbols, and their merging into a whole program.

use std::ffi::c_void;
use std::io;

use crate::Slice;

/// How a module has a symbol. The numbers are those of the linker's plug-in interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Binding {
    /// It defines it.
    Defined,
    /// It defines it, unless another does.
    Weak,
    /// It needs it.
    Undefined,
    /// It uses it if there is one.
    WeakUndefined,
    /// It has a tentative definition.
    Common,
}

impl Binding {
    /// Whether the module can supply the symbol.
    pub fn is_definition(self) -> bool {
        !matches!(self, Self::Undefined | Self::WeakUndefined)
    }
}

/// What the merge does with a symbol of one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Fate {
    /// It stays as it is.
    Kept,
    /// Another definition has prevailed.
    Dropped,
    /// It has prevailed, and code that is not in the merge may name it.
    Exported,
    /// It has prevailed, and becomes local.
    Hidden,
    /// It is undefined, and `--wrap` renames it.
    Wrapped,
}

/// A global symbol.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// As the linker sees it.
    pub name: String,
    /// How the module has it.
    pub binding: Binding,
    /// The bytes of a common symbol.
    pub size: u64,
    /// Whether it is code.
    pub is_function: bool,
    /// Whether the code generator may call it unasked, like `memcpy`.
    pub is_runtime: bool,
    /// Whether the optimiser knows it from the C library, and so may call it unasked, like `puts`.
    pub is_library: bool,
}

impl Symbol {
    /// A symbol of which no more is known.
    pub fn new(name: &str, binding: Binding) -> Self {
        Self {
            name: name.to_owned(),
            binding,
            size: 0,
            is_function: false,
            is_runtime: false,
            is_library: false,
        }
    }
}

/// What a link needs to know of a module.
pub struct Summary {
    /// All but the local ones.
    pub symbols: Vec<Symbol>,
    /// The symbols that the assembly in its functions names.
    pub named: Vec<String>,
    /// Its assembly outside functions, without comments.
    pub assembly: String,
    /// How many variables it has in EEPROM, other than those that keep their place.
    pub eeprom_variables: usize,
}

#[repr(C)]
struct SymbolRecord {
    name: Slice<u8>,
    size: u64,
    binding: Binding,
    is_function: bool,
    is_runtime: bool,
    is_library: bool,
}

unsafe extern "C" {
    safe fn mi_program_new() -> *mut c_void;
    fn mi_program_error(program: *mut c_void, error: &mut Slice<u8>);
    fn mi_program_add(
        program: *mut c_void,
        name: Slice<u8>,
        bitcode: Slice<u8>,
        records: &mut Slice<SymbolRecord>,
        assembly: &mut Slice<u8>,
        eeprom_variables: &mut usize,
    ) -> bool;
    fn mi_program_merge(program: *mut c_void, fates: Slice<Fate>, bitcode: &mut Slice<u8>) -> bool;
}

/// The modules of one link. Their memory is left to the end of the process.
#[derive(Default)]
pub struct Program {
    /// Null until there is a module.
    handle: *mut c_void,
    symbol_count: usize,
}

impl Program {
    /// Adds the next module.
    pub fn add(&mut self, name: &str, bitcode: &[u8]) -> io::Result<Summary> {
        if self.handle.is_null() {
            self.handle = mi_program_new();
        }
        let (mut records, mut assembly, mut eeprom_variables) = (Slice::empty(), Slice::empty(), 0);
        let (name, bitcode) = (Slice::new(name.as_bytes()), Slice::new(bitcode));
        // SAFETY: C++ copies the arguments, and its results last until the next call.
        unsafe {
            if !mi_program_add(self.handle, name, bitcode, &mut records, &mut assembly, &mut eeprom_variables)
            {
                return Err(self.error());
            }
            self.symbol_count += records.size;
            let symbol = |record: &SymbolRecord| Symbol {
                name: String::from_utf8_lossy(record.name.get()).into_owned(),
                binding: record.binding,
                size: record.size,
                is_function: record.is_function,
                is_runtime: record.is_runtime,
                is_library: record.is_library,
            };
            let text = String::from_utf8_lossy(assembly.get());
            let named = text.lines().filter_map(|line| line.strip_prefix(mi_plugin::NAMED_SYMBOL));
            let code = text.split_inclusive('\n').filter(|line| !line.starts_with(';'));
            Ok(Summary {
                symbols: records.get().iter().map(symbol).collect(),
                named: named.map(str::to_owned).collect(),
                assembly: code.collect(),
                eeprom_variables,
            })
        }
    }

    /// The bitcode of the whole program. `fates` has one for each symbol of each module, in their order.
    pub fn merge(self, fates: &[Fate]) -> io::Result<Vec<u8>> {
        assert!(!self.handle.is_null() && fates.len() == self.symbol_count);
        let mut bitcode = Slice::empty();
        // SAFETY: there are as many fates as C++ reads, and the result is never freed.
        unsafe {
            if mi_program_merge(self.handle, Slice::new(fates), &mut bitcode) {
                Ok(bitcode.get().to_vec())
            } else {
                Err(self.error())
            }
        }
    }

    fn error(&self) -> io::Error {
        let mut text = Slice::empty();
        // SAFETY: the text lasts until the next call.
        unsafe {
            mi_program_error(self.handle, &mut text);
            io::Error::other(String::from_utf8_lossy(text.get()))
        }
    }
}
