//! Objects that carry bitcode.
//!
//! Each is an ELF file with the bitcode in one section, so GNU's `ar` and `nm` see its symbols. A fat one also has
//! machine code. A slim one has empty stubs instead, which no link can use without an error that names the cause.

use anyhow::Result;
use mi_clang::bitcode::{Binding, Summary, Symbol};
use object::write::{self, StandardSection, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, Object, ObjectSection, RelocationFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf,
};

use crate::tools::Scratch;

/// The section that holds the bitcode.
pub const BITCODE_SECTION: &str = ".llvm.lto";

/// The section that says how the real compiler would make the object.
pub const RECIPE_SECTION: &str = ".mi.recipe";

/// What the stubs of a slim object refer to, and nothing defines.
const MISSING: &str = "this object was compiled with -flto, and needs mi-cc to link it";

/// The bitcode that an input of the link is or has.
pub fn bitcode(bytes: &[u8]) -> Option<&[u8]> {
    if bytes.starts_with(b"BC\xc0\xde") {
        return Some(bytes);
    }
    object::File::parse(bytes).ok()?.section_by_name(BITCODE_SECTION)?.data().ok()
}

/// Whether a module needs machine code even if none is asked for.
///
/// Only the assembler knows the symbols of assembly outside functions. And the link may come to need a function of
/// the C library only once the whole program is compiled, when it is too late for more bitcode.
pub fn needs_code(summary: &Summary) -> bool {
    let may_be_needed_late = |symbol: &Symbol| {
        let is_support = symbol.name.starts_with("__")
            && !symbol.name.starts_with("__vector")
            && !symbol.name.starts_with("__cxa");
        symbol.binding.is_definition()
            && (symbol.is_runtime || is_support || symbol.is_library && !symbol.name.starts_with('_'))
    };
    !summary.assembly.trim().is_empty() || summary.symbols.iter().any(may_be_needed_late)
}

/// A slim object with these `sections`, for the family of cores with the number `architecture`.
pub fn slim(sections: &[(&str, Scratch)], symbols: &[Symbol], architecture: u32) -> Result<Vec<u8>> {
    let mut file = write::Object::new(BinaryFormat::Elf, Architecture::Avr, Endianness::Little);
    file.flags = FileFlags::Elf { os_abi: 0, abi_version: 0, e_flags: architecture };
    let entry = |name: &str, section: SymbolSection| write::Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Data,
        scope: SymbolScope::Dynamic,
        weak: false,
        section,
        flags: SymbolFlags::None,
    };
    let missing = file.add_symbol(entry(MISSING, SymbolSection::Undefined));
    let [code, data] = [StandardSection::Text, StandardSection::Data].map(|kind| file.section_id(kind));
    // The linker keeps this section even if nothing names the object.
    let constructors = file.add_section(Vec::new(), ".ctors".into(), SectionKind::ReadOnlyData);
    for section in [code, data, constructors] {
        file.append_section_data(section, &[0; 2], 1);
        let flags = RelocationFlags::Elf { r_type: elf::R_AVR_16 };
        file.add_relocation(section, write::Relocation { offset: 0, symbol: missing, addend: 0, flags })?;
    }
    for symbol in symbols {
        let section = match symbol.binding {
            Binding::Undefined | Binding::WeakUndefined => SymbolSection::Undefined,
            Binding::Common => SymbolSection::Common,
            _ => SymbolSection::Section(if symbol.is_function { code } else { data }),
        };
        file.add_symbol(write::Symbol {
            value: u64::from(symbol.binding == Binding::Common),
            size: symbol.size,
            kind: if symbol.is_function { SymbolKind::Text } else { SymbolKind::Data },
            weak: matches!(symbol.binding, Binding::Weak | Binding::WeakUndefined),
            ..entry(&symbol.name, section)
        });
    }
    for (name, contents) in sections {
        let section = file.add_section(Vec::new(), name.as_bytes().into(), SectionKind::Other);
        file.append_section_data(section, &contents.read()?, 1);
    }
    Ok(file.write()?)
}
