//! Renders how x86 commutes, unfolds and converts its tied instructions. Rows are sorted by opcode.

use super::dump::{Commute, Hooks, Opcode};
use super::source::array;

fn commute_row(row: &Commute, opcodes: &[Opcode]) -> String {
    let mask: u8 = row.operands.iter().map(|index| 1 << index).sum();
    let swapped = |position: usize| row.swapped.get(position).copied().unwrap_or_default();
    let immediate = match opcodes[row.opcode].name.starts_with("VPTERNLOG") {
        _ if row.plain => "Unaffected",
        true => "TruthTable",
        false => "Other",
    };
    format!("({},{mask},[{},{}],{immediate})", row.opcode, swapped(0), swapped(1))
}

/// The tables of `target-x86`'s hooks.
pub fn render(hooks: &Hooks, opcodes: &[Opcode]) -> String {
    let mut loads: Vec<[u16; 8]> = hooks.unfolds.iter().map(|row| row.loads).collect();
    loads.sort_unstable();
    loads.dedup();
    let commutes =
        hooks.commutes.iter().filter(|row| !row.operands.is_empty()).map(|row| commute_row(row, opcodes));
    let unfolds = hooks.unfolds.iter().map(|row| {
        let family = loads.partition_point(|family| *family < row.loads);
        format!("({},{},{},{family})", row.opcode, row.operation, row.index)
    });
    format!(
        "use crate::commute::Immediate::{{self, *}};\n\n\
         /// An opcode, a bit for each operand that commutes, the opcodes after swapping the first of those with\n\
         /// the second and with the third, and what a swap means for the immediate.\n\
         pub static COMMUTES: &[(u16, u8, [u16; 2], Immediate)] = {};\n\n\
         /// An opcode that loads, its register form, the index of the address, and a row of `LOADS`.\n\
         pub static UNFOLDS: &[(u16, u16, u8, u8)] = {};\n\n\
         /// The unaligned and the aligned load for SSE, for AVX, for AVX-512 and for AVX-512 with VL.\n\
         pub static LOADS: &[[u16; 8]] = {};\n\n\
         /// A masked move, and the blend that does the same without a tie.\n\
         pub static BLENDS: &[(u16, u16)] = {};\n",
        array(commutes),
        array(unfolds),
        array(loads.iter().map(|family| format!("{family:?}"))),
        array(hooks.blends.iter().map(|(masked_move, blend)| format!("({masked_move},{blend})"))),
    )
}
