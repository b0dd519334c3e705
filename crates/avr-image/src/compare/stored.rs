//! What outlasts a change of firmware: data in the EEPROM, the fuses, and the layouts of stored or sent types.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use object::{Object, ObjectSection};

use super::debug_info::{Layout, Member};
use super::{Build, Report};
use crate::image::{EEPROM, Elf};

/// Adds to `report` what differs.
pub fn compare(old: &Build, new: &Build, report: &mut Report) -> Result<()> {
    let moved = moved_variables(old, new);
    if !moved.is_empty() {
        let heading =
            "Variables have moved in the EEPROM, so the new build will not find what the old one stored:";
        report.differences.push(format!("{heading}\n{}", moved.join("\n")));
    }
    let [old_file, new_file] = [Elf::parse(&old.bytes)?, Elf::parse(&new.bytes)?];
    // What has moved has been named, which says more than its bytes.
    for name in [".eeprom", ".fuse", ".lock"].into_iter().skip(usize::from(!moved.is_empty())) {
        let [before, after] = [&old_file, &new_file].map(|file| {
            file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default()
        });
        if before != after {
            let offset = before.iter().zip(after).take_while(|(a, b)| a == b).count();
            let [before, after] = [before, after]
                .map(|bytes| bytes.get(offset).map_or("nothing".to_owned(), |byte| format!("{byte:#04x}")));
            report.differences.push(format!(
                "The contents of {name} differ at {offset:#x}: {before} in the old build, {after} in the new."
            ));
        }
    }
    compare_types(old, new, report);
    Ok(())
}

/// The addresses in the EEPROM of the variables of each name. Static ones may share a name.
fn eeprom_variables(build: &Build) -> BTreeMap<&str, BTreeSet<u32>> {
    let mut addresses: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
    for variable in build.image.variables.iter().filter(|variable| EEPROM.contains(&variable.addresses.start))
    {
        addresses.entry(&variable.name).or_default().insert(variable.addresses.start - EEPROM.start);
    }
    addresses
}

fn moved_variables(old: &Build, new: &Build) -> Vec<String> {
    let (before, after) = (eeprom_variables(old), eeprom_variables(new));
    let mut lines = Vec::new();
    for (name, old_addresses) in before {
        if let Some(new_addresses) = after.get(name)
            && let Some(from) = old_addresses.difference(new_addresses).next()
            && let Some(to) = new_addresses.difference(&old_addresses).next()
        {
            lines.push(format!("  {name}: from {from:#x} to {to:#x}"));
        }
    }
    lines
}

fn compare_types(old: &Build, new: &Build, report: &mut Report) {
    let (before, after) = (&old.debug_info.types, &new.debug_info.types);
    if !old.debug_info.has_own_code || !new.debug_info.has_own_code {
        report.notes.push(
            "Layouts of types were not compared: build both with -g (-gdwarf-2 before avr-gcc 6).".to_owned(),
        );
    }
    for (name, old_layouts) in before {
        // Files may give one name to different types, so a layout has changed only if it has no match.
        let Some(new_layouts) = after.get(name) else { continue };
        let changes = old_layouts.iter().flat_map(|old| {
            new_layouts.iter().filter(|new| old.has_members_of(new)).map(|new| change(old, new))
        });
        if let Some(changes) = changes.collect::<Option<Vec<String>>>()
            && let Some(first) = changes.first()
        {
            report.differences.push(format!("The layout of `{name}` has changed:{first}"));
        }
    }
}

/// A line for each thing that differs, unless nothing does.
fn change(old: &Layout, new: &Layout) -> Option<String> {
    let mut lines = String::new();
    if old.bytes != new.bytes {
        lines += &format!("\n  its size: {} bytes in the old build, {} in the new", old.bytes, new.bytes);
    }
    let position = |member: &Member| match member.bit_offset % 8 {
        0 => format!("byte {}", member.bit_offset / 8),
        bit => format!("byte {}, bit {bit}", member.bit_offset / 8),
    };
    for (before, after) in old.members.iter().zip(&new.members).filter(|(before, after)| before != after) {
        lines += &format!(
            "\n  {}: at {} in the old build, at {} in the new",
            before.name,
            position(before),
            position(after)
        );
    }
    (!lines.is_empty()).then_some(lines)
}
