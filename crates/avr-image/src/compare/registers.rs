//! The names of a device's registers, from avr-libc's headers.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// XMEGA's headers define these like registers, but their addresses are not in data space.
const OTHER_SPACES: [&str; 4] = ["PRODSIGNATURES_", "USB_EP_TABLE_", "FUSE_", "LOCKBIT"];

/// The names, by address in data space.
#[derive(Default)]
pub struct Registers(BTreeMap<u32, String>);

impl Registers {
    /// Asks the avr-gcc on `PATH`.
    pub fn ask(device: &str) -> Result<Self> {
        let mut gcc = Command::new("avr-gcc");
        gcc.arg(format!("-mmcu={device}")).args([
            "-E",
            "-dM",
            "-include",
            "avr/io.h",
            "-x",
            "c",
            "/dev/null",
        ]);
        let output = gcc.output().context("cannot run avr-gcc")?;
        ensure!(output.status.success(), "the avr-gcc on PATH does not know {device}");
        Ok(Self::parse(&String::from_utf8_lossy(&output.stdout)))
    }

    fn parse(macros: &str) -> Self {
        let io_base = if macros.contains("#define __SFR_OFFSET 0x20") { 0x20 } else { 0 };
        let mut found: Vec<(u32, bool, String)> = Vec::new();
        for line in macros.lines() {
            let Some((name, space, bytes, address)) = definition(line) else { continue };
            if OTHER_SPACES.iter().any(|prefix| name.starts_with(prefix)) {
                continue;
            }
            let first = address + if space == "IO" { io_base } else { 0 };
            for offset in 0..bytes {
                let name = if offset == 0 { name.to_owned() } else { format!("{name}+{offset}") };
                found.push((first + offset, bytes > 1, name));
            }
        }
        // The last name of an address stays, and a byte's own is better than a word's.
        found.sort_by(|a, b| b.cmp(a));
        Self(found.into_iter().map(|(address, _, name)| (address, name)).collect())
    }

    /// The name of the register at `address`, if it has one.
    pub fn name(&self, address: u32) -> Option<&str> {
        self.0.get(&address).map(String::as_str)
    }

    /// The register at `address`, for a reader.
    pub fn describe(&self, address: u32) -> String {
        self.name(address).map_or(format!("{address:#x}"), |name| format!("{name} ({address:#x})"))
    }
}

/// The name, the space, the bytes and the address in `#define PORTB _SFR_IO8(0x05)`.
fn definition(line: &str) -> Option<(&str, &str, u32, u32)> {
    let (name, body) = line.strip_prefix("#define ")?.split_once(" _SFR_")?;
    let (kind, address) = body.trim_end().strip_suffix(')')?.split_once('(')?;
    let (space, bits) =
        kind.trim_end().split_at_checked(kind.find(|letter: char| letter.is_ascii_digit())?)?;
    let address = address.trim().to_ascii_lowercase();
    Some((
        name,
        space,
        bits.parse::<u32>().ok()? / 8,
        u32::from_str_radix(address.strip_prefix("0x")?, 16).ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_definitions_of_avr_libc() {
        let registers = Registers::parse(
            "#define OCR1A _SFR_MEM16(0x88)\n#define PORTB _SFR_IO8 (0X05)\n#define OCR1AL _SFR_MEM8(0x88)\n\
             #define FUSE_FUSEBYTE5 _SFR_MEM8(0x0005)\n\
             #define __SFR_OFFSET 0x20\n#define _SFR_BYTE(sfr) _MMIO_BYTE(_SFR_ADDR(sfr))\n",
        );
        let names = [0x25, 0x88, 0x89, 0x05].map(|address| registers.describe(address));
        assert_eq!(names, ["PORTB (0x25)", "OCR1AL (0x88)", "OCR1A+1 (0x89)", "0x5"]);
    }
}
