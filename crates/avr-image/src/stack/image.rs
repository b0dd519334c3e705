//! What the analysis needs of an ELF image.

use std::collections::{BTreeMap, HashMap};

use object::{FileFlags, Object, ObjectSection, ObjectSymbol, SectionFlags, SymbolKind};

/// The linker's addresses of data space start here, and those of EEPROM and fuses after it.
const RAM: std::ops::Range<u64> = 0x80_0000..0x81_0000;
/// The numbers of the families whose return addresses have three bytes.
const LARGE_FAMILIES: [u32; 3] = [6, 106, 107];

pub struct Image<'b> {
    /// The bytes in program memory, by their first address.
    sections: Vec<(u32, &'b [u8])>,
    /// The names of the routines, by address.
    pub routines: BTreeMap<u32, &'b str>,
    symbols: HashMap<&'b str, u32>,
    /// Where a reset leads.
    pub start: u32,
    /// The size of a return address.
    pub address_bytes: i32,
    pub flash: u64,
    pub static_ram: u64,
    /// The bytes between the static data and the top of the stack.
    pub free_ram: Option<i32>,
}

impl<'b> Image<'b> {
    pub fn read(bytes: &'b [u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let FileFlags::Elf { e_flags, .. } = file.flags() else { return None };
        let is_loaded = |own: &object::Section<'_, '_>| matches!(own.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(object::elf::SHF_ALLOC) != 0);
        let loaded = || file.sections().filter(is_loaded);
        let in_flash = loaded().filter(|own| own.address() < RAM.start);
        let named = || {
            file.symbols()
                .filter_map(|symbol| Some((symbol.name().ok()?, symbol)))
                .filter(|(name, _)| !name.is_empty())
        };
        let symbols: HashMap<&str, u32> =
            named().map(|(name, symbol)| (name, symbol.address() as u32)).collect();
        // Routines in assembly often have no type. A name with a size is better than a linker's marker.
        let mut routines: Vec<_> =
            named().filter(|(_, own)| own.section_index().is_some() && own.address() < RAM.start).collect();
        routines.retain(|(_, own)| {
            own.kind() == SymbolKind::Text || own.is_global() && own.kind() == SymbolKind::Unknown
        });
        routines.sort_by_key(|(name, own)| (own.size() > 0, !own.is_weak(), std::cmp::Reverse(name.len())));
        let end = symbols.get("__heap_start").or(symbols.get("_end"));
        Some(Self {
            sections: in_flash.filter_map(|own| Some((own.address() as u32, own.data().ok()?))).collect(),
            routines: routines.into_iter().map(|(name, symbol)| (symbol.address() as u32, name)).collect(),
            start: *symbols.get("__vectors").or(symbols.get("main"))?,
            address_bytes: if LARGE_FAMILIES.contains(&(e_flags & 0x7f)) { 3 } else { 2 },
            flash: loaded()
                .filter(|own| own.address() < RAM.end || own.name() == Ok(".rodata"))
                .filter_map(|own| Some(own.file_range()?.1))
                .sum(),
            static_ram: loaded().filter(|own| RAM.contains(&own.address())).map(|own| own.size()).sum(),
            free_ram: symbols
                .get("__stack")
                .zip(end)
                .map(|(&top, &end)| i32::from(top as u16) + 1 - i32::from(end as u16)),
            symbols,
        })
    }

    pub fn word(&self, address: u32) -> Option<u16> {
        let at = |&(start, bytes): &(u32, &[u8])| {
            bytes.get(address.checked_sub(start)? as usize..)?.first_chunk().copied()
        };
        self.sections.iter().find_map(at).map(u16::from_le_bytes)
    }

    /// The routine that `address` is in.
    pub fn name_at(&self, address: u32) -> &'b str {
        self.routines.range(..=address).next_back().map_or("the start-up code", |(_, name)| name)
    }

    /// The interrupt handlers that the program defines.
    pub fn handlers(&self) -> impl Iterator<Item = u32> {
        let is_handler = |name: &str| {
            name.strip_prefix("__vector_").is_some_and(|own| own == "default" || own.parse::<u8>().is_ok())
        };
        let unused = ["__bad_interrupt", "__vectors"].map(|name| self.symbols.get(name).copied());
        let all = self
            .symbols
            .iter()
            .filter(|&(name, &address)| is_handler(name) && !unused.contains(&Some(address)));
        all.map(|(_, &address)| address).collect::<std::collections::BTreeSet<u32>>().into_iter()
    }

    /// The functions in the table `ctors` or `dtors`.
    pub fn table(&self, name: &str) -> Vec<u32> {
        let [start, end] =
            ["start", "end"].map(|side| self.symbols.get(&*format!("__{name}_{side}")).copied().unwrap_or(0));
        (start..end)
            .step_by(2)
            .filter_map(|address| self.word(address))
            .map(|word| 2 * u32::from(word))
            .collect()
    }
}
