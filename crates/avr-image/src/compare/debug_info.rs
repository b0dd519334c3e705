//! What DWARF says of source lines and of the layouts of types.

use std::collections::{BTreeMap, BTreeSet};

use gimli::{AttributeValue, DwAt, EndianSlice, LittleEndian, Result, constants as dw};
use object::{Object, ObjectSection};

use crate::image::Elf;

type Slice<'b> = EndianSlice<'b, LittleEndian>;
type Unit<'u, 'b> = gimli::UnitRef<'u, Slice<'b>>;
type Entry<'b> = gimli::DebuggingInformationEntry<Slice<'b>>;

/// A named member of a type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub name: String,
    pub bit_offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout {
    pub bytes: u64,
    pub members: Vec<Member>,
}

impl Layout {
    /// Whether the two can come from one definition.
    pub fn has_members_of(&self, other: &Self) -> bool {
        self.members.iter().map(|member| &member.name).eq(other.members.iter().map(|member| &member.name))
    }
}

#[derive(Default)]
pub struct DebugInfo {
    /// `file:line` by the address from which it holds. It is empty where no line holds.
    lines: BTreeMap<u32, String>,
    /// The layouts that each name of a type has.
    pub types: BTreeMap<String, BTreeSet<Layout>>,
    /// Whether it describes `main`, and so more than the libraries.
    pub has_own_code: bool,
}

impl DebugInfo {
    pub fn read(elf: &Elf<'_>) -> Result<Self> {
        let dwarf = gimli::Dwarf::load(|id| -> Result<Slice<'_>> {
            let bytes = elf.section_by_name(id.name()).and_then(|section| section.data().ok());
            Ok(Slice::new(bytes.unwrap_or_default(), LittleEndian))
        })?;
        let (mut info, mut headers) = (Self::default(), dwarf.units());
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            info.read_lines(unit.unit_ref(&dwarf))?;
            info.read_types(unit.unit_ref(&dwarf))?;
        }
        Ok(info)
    }

    /// The source line of the instruction at `pc`.
    pub fn line_at(&self, pc: u32) -> Option<&str> {
        self.lines.range(..=pc).next_back().map(|(_, line)| line.as_str()).filter(|line| !line.is_empty())
    }

    fn read_lines(&mut self, unit: Unit<'_, '_>) -> Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let (mut rows, mut sequence_start) = (program.rows(), None);
        while let Some((header, row)) = rows.next_row()? {
            let address = row.address() as u32;
            // The linker gives the address 0 to the functions that it drops.
            if *sequence_start.get_or_insert(address) != 0 {
                match (row.file(header), row.line()) {
                    _ if row.end_sequence() => _ = self.lines.entry(address).or_default(),
                    (Some(file), Some(line)) => {
                        let path = unit.attr_string(file.path_name())?.to_string_lossy();
                        self.lines.insert(address, format!("{path}:{line}"));
                    }
                    _ => _ = self.lines.insert(address, String::new()),
                }
            }
            if row.end_sequence() {
                sequence_start = None;
            }
        }
        Ok(())
    }

    fn read_types(&mut self, unit: Unit<'_, '_>) -> Result<()> {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let Some(name) = name_of(unit, entry)? else { continue };
            self.has_own_code |= entry.tag() == dw::DW_TAG_subprogram && name == "main";
            let layout = match (entry.tag(), entry.attr_value(dw::DW_AT_type)) {
                // A type without a name goes by that of its typedef.
                (dw::DW_TAG_typedef, Some(AttributeValue::UnitRef(offset))) => {
                    let named = unit.entry(offset)?;
                    if name_of(unit, &named)?.is_none() { layout_of(unit, &named)? } else { None }
                }
                _ => layout_of(unit, entry)?,
            };
            if let Some(layout) = layout {
                self.types.entry(name).or_default().insert(layout);
            }
        }
        Ok(())
    }
}

fn name_of<'b>(unit: Unit<'_, 'b>, entry: &Entry<'b>) -> Result<Option<String>> {
    let Some(name) = entry.attr_value(dw::DW_AT_name) else { return Ok(None) };
    Ok(Some(unit.attr_string(name)?.to_string_lossy().into_owned()))
}

fn number(entry: &Entry<'_>, attribute: DwAt) -> Option<i64> {
    let value = entry.attr_value(attribute)?;
    value.udata_value().map(|number| number as i64).or(value.sdata_value())
}

fn layout_of<'b>(unit: Unit<'_, 'b>, entry: &Entry<'b>) -> Result<Option<Layout>> {
    let tags = [
        dw::DW_TAG_base_type,
        dw::DW_TAG_class_type,
        dw::DW_TAG_enumeration_type,
        dw::DW_TAG_structure_type,
        dw::DW_TAG_union_type,
    ];
    let Some(bytes) = number(entry, dw::DW_AT_byte_size).filter(|_| tags.contains(&entry.tag())) else {
        return Ok(None);
    };
    let mut members = Vec::new();
    add_members(unit, entry, ("", 0), &mut members)?;
    Ok(Some(Layout { bytes: bytes as u64, members }))
}

/// Adds the members of the type `entry`, which lies in the member `outer`: at that name and bit offset.
fn add_members<'b>(
    unit: Unit<'_, 'b>,
    entry: &Entry<'b>,
    outer: (&str, u64),
    members: &mut Vec<Member>,
) -> Result<()> {
    /// The names of members that are nested deeper than any program's, or in a circle.
    const LONGEST_PATH: usize = 200;
    let mut tree = unit.entries_tree(Some(entry.offset()))?;
    let mut children = tree.root()?.children();
    while let Some(child) = children.next()? {
        let member = child.entry();
        let is_static = member.attr_value(dw::DW_AT_declaration).is_some();
        if member.tag() != dw::DW_TAG_member || is_static || member.attr_value(dw::DW_AT_artificial).is_some()
        {
            continue;
        }
        let name = name_of(unit, member)?;
        let path = format!("{}{}", outer.0, name.as_deref().unwrap_or("_"));
        let bit_offset = outer.1.wrapping_add(bit_offset_of(unit, member) as u64);
        // No other entry compares a type without a name.
        if let Some(AttributeValue::UnitRef(offset)) = member.attr_value(dw::DW_AT_type)
            && let inner = unit.entry(offset)?
            && name_of(unit, &inner)?.is_none()
            && path.len() < LONGEST_PATH
        {
            add_members(unit, &inner, (&format!("{path}."), bit_offset), members)?;
        }
        if name.is_some() {
            members.push(Member { name: path, bit_offset });
        }
    }
    Ok(())
}

fn bit_offset_of<'b>(unit: Unit<'_, 'b>, member: &Entry<'b>) -> i64 {
    if let Some(bits) = number(member, dw::DW_AT_data_bit_offset) {
        return bits;
    }
    let expression =
        member.attr_value(dw::DW_AT_data_member_location).and_then(|value| value.exprloc_value());
    let bytes = match expression.map(|expression| expression.operations(unit.encoding()).next()) {
        Some(Ok(Some(gimli::Operation::PlusConstant { value }))) => value as i64,
        _ => number(member, dw::DW_AT_data_member_location).unwrap_or(0),
    };
    // Before DWARF 4, a bit-field is counted from the top of the unit that holds it.
    let within = match [dw::DW_AT_byte_size, dw::DW_AT_bit_offset, dw::DW_AT_bit_size]
        .map(|name| number(member, name))
    {
        [Some(unit_bytes), Some(from_top), Some(width)] => {
            unit_bytes.wrapping_mul(8).wrapping_sub(from_top).wrapping_sub(width)
        }
        _ => 0,
    };
    bytes.wrapping_mul(8).wrapping_add(within)
}
