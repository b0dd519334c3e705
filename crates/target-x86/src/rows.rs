//! Look-up in the generated tables of rewrites.

use mi_core::desc::Opcode;

/// The row of a generated table that starts with `opcode`.
pub(crate) fn find_row<T>(
    table: &'static [T],
    opcode: Opcode,
    key: impl Fn(&T) -> u16,
) -> Option<&'static T> {
    table.binary_search_by_key(&opcode, |row| Opcode::new(key(row))).ok().map(|index| &table[index])
}
