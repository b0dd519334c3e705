//! What an ELF file says of a program, and of the device that it is for.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::elf::{EM_AVR, ET_EXEC, PT_LOAD, SHF_ALLOC};
use object::read::elf::{ElfFile32, FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use target_avr::machine_code::{Core, Instruction};

/// The linker's addresses of data space. Those below are in flash.
const DATA: Range<u32> = 0x80_0000..0x81_0000;
/// Its addresses of the EEPROM.
pub const EEPROM: Range<u32> = 0x81_0000..0x82_0000;
/// No device has more flash.
const MOST_FLASH: usize = 1 << 20;

/// An ELF file for AVR.
pub(crate) type Elf<'b> = ElfFile32<'b, LittleEndian>;

/// A variable, by the linker's address.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    /// Its name in the source, without what compilers add to make it unique.
    pub name: String,
    pub addresses: Range<u32>,
}

/// A linked program.
pub struct Image {
    pub(crate) core: Core,
    /// The name of the family of cores, such as `avr5`.
    pub(crate) family: String,
    /// The name of the device, if avr-libc's start-up code is linked in.
    pub(crate) device: Option<String>,
    /// Program memory, up to the last byte that is programmed.
    pub(crate) flash: Vec<u8>,
    /// The device's flash, rounded up to a power of two. Relative jumps wrap round there.
    flash_size: u32,
    /// By word address.
    code: Vec<Option<Instruction>>,
    /// The addresses in data space that are memory: the device's RAM, and any that has variables.
    pub(crate) ram: Range<u32>,
    /// Where data space starts to show flash, and the address in flash that it shows there.
    pub(crate) mapped_flash: Option<(u32, u32)>,
    /// The names of the routines, by address.
    pub(crate) routines: BTreeMap<u32, String>,
    /// The addresses of all routines that have a size.
    pub(crate) functions: Vec<Range<u32>>,
    /// Sorted by address.
    pub(crate) variables: Vec<Variable>,
    symbols: HashMap<String, u32>,
    /// Where a reset leads.
    pub(crate) start: u32,
    pub(crate) flash_used: u64,
    pub(crate) static_ram: u64,
}

/// What avr-libc's start-up code notes of the device.
struct DeviceNote {
    name: String,
    flash_size: u32,
    ram: Range<u32>,
}

impl DeviceNote {
    fn read(elf: &Elf<'_>) -> Option<Self> {
        // The note's header and its owner's name come first, and the table of strings after eight numbers.
        let note = elf.section_by_name(".note.gnu.avr.deviceinfo")?.data().ok()?.get(16..)?;
        let number = |index: usize| Some(u32::from_le_bytes(*note.get(4 * index..)?.first_chunk()?));
        let name = note.get(32..)?.get(number(7)? as usize..)?.split(|&letter| letter == 0).next()?;
        let ram = number(2)?..number(2)?.checked_add(number(3)?).filter(|&end| end <= 0x1_0000)?;
        Some(Self { name: String::from_utf8_lossy(name).into_owned(), flash_size: number(1)?, ram })
    }
}

/// `count.0` is avr-gcc's name of a static local, `main.count` is LLVM's, and both add more at a link.
fn source_name(symbol: &str) -> &str {
    let is_added = |part: &str| {
        ["lto_priv", "llvm", ""].contains(&part) || part.bytes().all(|letter| letter.is_ascii_digit())
    };
    symbol.rsplit('.').find(|part| !is_added(part)).unwrap_or(symbol)
}

/// A symbol as C++ spells it, or else as it is.
pub(crate) fn demangled(name: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}

fn family_of(elf: &Elf<'_>) -> String {
    match elf.elf_header().e_flags(LittleEndian) & 0x7f {
        100 => "avrtiny".to_owned(),
        number @ 101.. => format!("avrxmega{}", number - 100),
        number => format!("avr{number}"),
    }
}

/// The programmed bytes of flash, and the lowest address among them.
fn read_flash(elf: &Elf<'_>) -> Result<(Vec<u8>, u32)> {
    let (mut flash, mut lowest) = (Vec::new(), u32::MAX);
    for segment in elf.elf_program_headers().iter().filter(|segment| segment.p_type(LittleEndian) == PT_LOAD)
    {
        let bytes = segment.data(LittleEndian, elf.data()).ok().context("it is cut short")?;
        let address = segment.p_paddr(LittleEndian);
        if address < DATA.start && !bytes.is_empty() {
            let range = address as usize..address as usize + bytes.len();
            ensure!(range.end <= MOST_FLASH, "it has code at {address:#x}, beyond the flash of any device");
            flash.resize(flash.len().max(range.end.next_multiple_of(2)), 0xff);
            flash[range].copy_from_slice(bytes);
            lowest = lowest.min(address);
        }
    }
    ensure!(!flash.is_empty(), "it has no code");
    Ok((flash, lowest))
}

impl Image {
    /// Reads the contents of an ELF file.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes).ok().filter(|elf| elf.elf_header().e_machine(LittleEndian) == EM_AVR);
        let elf = elf.context("it is not an ELF file for AVR")?;
        ensure!(
            elf.elf_header().e_type(LittleEndian) == ET_EXEC,
            "it is an object file, not a linked program"
        );
        let family = family_of(&elf);
        let core = Core::of_family(&family).with_context(|| format!("its core, {family}, is unknown"))?;
        let (flash, lowest) = read_flash(&elf)?;
        let note = DeviceNote::read(&elf);
        let least_size = if core.device().has_long_jumps() { MOST_FLASH } else { flash.len().max(0x2000) };
        let flash_size = note
            .as_ref()
            .map_or(least_size, |note| (note.flash_size as usize).clamp(flash.len(), MOST_FLASH));
        let mut image = Self {
            core,
            family,
            device: note.as_ref().map(|note| note.name.clone()),
            flash,
            flash_size: flash_size.next_power_of_two() as u32,
            code: Vec::new(),
            ram: 0..0,
            mapped_flash: None,
            routines: BTreeMap::new(),
            functions: Vec::new(),
            variables: Vec::new(),
            symbols: HashMap::new(),
            start: lowest,
            flash_used: 0,
            static_ram: 0,
        };
        image.read_symbols(&elf);
        image.read_memory_map(&elf, note.map(|note| note.ram));
        let decode =
            |address: u32| image.core.decode(address, [image.word(address), image.word(address + 2)]);
        image.code = (0..image.flash.len() as u32).step_by(2).map(decode).collect();
        Ok(image)
    }

    fn read_symbols(&mut self, elf: &Elf<'_>) {
        let mut routines = Vec::new();
        for symbol in elf.symbols() {
            let Some(name) = symbol.name().ok().filter(|name| !name.is_empty() && !symbol.is_undefined())
            else {
                continue;
            };
            let addresses = symbol.address() as u32..(symbol.address() + symbol.size()) as u32;
            self.symbols.insert(name.to_owned(), addresses.start);
            if symbol.section_index().is_none() {
                continue;
            }
            // Routines in assembly often have no type.
            let is_code = symbol.kind() == SymbolKind::Text
                || symbol.is_global() && symbol.kind() == SymbolKind::Unknown;
            if addresses.start < DATA.start && is_code {
                // A name with a size is better than a linker's marker.
                routines.push((
                    (symbol.size() > 0, !symbol.is_weak(), std::cmp::Reverse(name.len())),
                    name,
                    addresses,
                ));
            } else if addresses.start >= DATA.start && !addresses.is_empty() && !name.starts_with(".L") {
                self.variables.push(Variable { name: source_name(name).to_owned(), addresses });
            }
        }
        routines.sort_by_key(|&(merit, ..)| merit);
        for (_, name, addresses) in routines {
            self.routines.insert(addresses.start, name.to_owned());
            self.functions.push(addresses);
        }
        self.variables.sort_by_key(|variable| variable.addresses.start);
        self.start = self.symbol("__vectors").unwrap_or(self.start);
    }

    fn read_memory_map(&mut self, elf: &Elf<'_>, device_ram: Option<Range<u32>>) {
        let mut data: Vec<Range<u32>> = Vec::new();
        for section in elf.sections() {
            let address = section.address() as u32;
            if section.elf_section_header().sh_flags(LittleEndian) & SHF_ALLOC == 0 {
                continue;
            }
            if address < DATA.end || section.name() == Ok(".rodata") {
                self.flash_used += section.file_range().map_or(0, |(_, size)| size);
            }
            if DATA.contains(&address) {
                self.static_ram += section.size();
                let end = (section.address() + section.size()).min(DATA.end.into()) as u32;
                data.push(address - DATA.start..end - DATA.start);
            }
        }
        let stack_end = self.symbol("__stack").map(|top| (top & 0xffff) + 1);
        let first_variable = data.iter().map(|range| range.start).min().unwrap_or(0x100);
        let ram = device_ram.unwrap_or(first_variable..stack_end.unwrap_or(0x1_0000));
        let heap_end = self.symbol("__heap_end").map(|end| (end & 0xffff) + 1);
        self.ram = ram.start
            ..data.iter().map(|range| range.end).chain(stack_end).chain(heap_end).fold(ram.end, u32::max);

        let default_offset = match self.family.as_str() {
            "avrtiny" => Some(0x4000),
            "avrxmega3" => Some(0x8000),
            _ => None,
        };
        self.mapped_flash = match (default_offset, self.symbol("__RODATA_FLASH_START__")) {
            (Some(default), _) => Some((self.symbol("__RODATA_PM_OFFSET__").unwrap_or(default), 0)),
            (None, Some(start)) => Some((0x8000, start & 0xf_8000)),
            (None, None) => None,
        };
    }

    /// The linker's address of a symbol.
    pub fn symbol(&self, name: &str) -> Option<u32> {
        self.symbols.get(name).copied()
    }

    /// The sizes and names of the variables in RAM, the largest first.
    pub fn variables_by_size(&self) -> Vec<(usize, String)> {
        let in_ram = self.variables.iter().filter(|variable| DATA.contains(&variable.addresses.start));
        let mut sizes: Vec<(usize, String)> =
            in_ram.map(|variable| (variable.addresses.len(), demangled(&variable.name))).collect();
        sizes.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
        sizes
    }

    /// The byte of flash at `address`.
    pub(crate) fn byte(&self, address: u32) -> u8 {
        self.flash.get(address as usize).copied().unwrap_or(0xff)
    }

    pub(crate) fn word(&self, address: u32) -> u16 {
        u16::from_le_bytes([self.byte(address), self.byte(address + 1)])
    }

    /// The address in flash that a jump to `address` leads to.
    pub(crate) fn wrapped(&self, address: u32) -> u32 {
        address & (self.flash_size - 1)
    }

    /// The instruction at `address`, if there is one that this core has.
    pub(crate) fn instruction(&self, address: u32) -> Option<&Instruction> {
        self.code.get(address as usize / 2)?.as_ref()
    }

    /// The address after the instruction at `address`, be it one that this core has or not.
    pub(crate) fn after(&self, address: u32) -> u32 {
        address + if self.core.is_long(self.word(address)) { 4 } else { 2 }
    }

    /// The size of a return address.
    pub(crate) fn address_bytes(&self) -> usize {
        if self.core.device().has_wide_program_counter() { 3 } else { 2 }
    }

    /// Whether a handler leaves the I flag alone, and is shielded by its level instead.
    pub(crate) fn has_interrupt_levels(&self) -> bool {
        self.family.starts_with("avrxmega")
    }

    /// The routine that `address` is in.
    pub(crate) fn name_at(&self, address: u32) -> &str {
        self.routines.range(..=address).next_back().map_or("the start-up code", |(_, name)| name)
    }

    /// The variable that has the byte at `address` in data space, and the offset of that byte.
    pub(crate) fn variable_at(&self, address: u32) -> Option<(&str, u32)> {
        let address = DATA.start + address;
        let before = self.variables.partition_point(|variable| variable.addresses.start <= address);
        let variable =
            self.variables[..before].last().filter(|variable| variable.addresses.contains(&address))?;
        Some((&variable.name, address - variable.addresses.start))
    }

    /// The address of the handler `name`, if the program defines it.
    pub(crate) fn handler(&self, name: &str) -> Option<u32> {
        let unused = [self.symbol("__bad_interrupt"), Some(self.start)];
        self.symbol(name).filter(|&address| !unused.contains(&Some(address)))
    }

    /// The interrupt handlers that the program defines, by the number of their vector.
    pub(crate) fn handlers(&self) -> BTreeMap<u8, u32> {
        (1..=u8::MAX)
            .filter_map(|number| Some((number, self.handler(&format!("__vector_{number}"))?)))
            .collect()
    }

    /// The functions in the table `ctors` or `dtors`.
    pub(crate) fn table(&self, name: &str) -> Vec<u32> {
        let [start, end] = ["start", "end"].map(|side| self.symbol(&format!("__{name}_{side}")).unwrap_or(0));
        (start..end.min(self.flash.len() as u32))
            .step_by(2)
            .map(|address| 2 * u32::from(self.word(address)))
            .collect()
    }
}
