//! Which loads get the pointers that a constant table holds, such as the names in a table of commands.

use std::collections::HashMap;

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::Value;

/// The offsets that a pointer into a table can have: `first`, plus any multiple of `stride`.
#[derive(Clone, Copy, PartialEq)]
struct Offsets {
    first: i64,
    stride: u64,
}

impl Offsets {
    fn or(self, other: Self) -> Self {
        Self {
            first: self.first,
            stride: gcd(gcd(self.stride, other.stride), self.first.abs_diff(other.first)),
        }
    }

    fn has(self, offset: i64) -> bool {
        self.first.abs_diff(offset).is_multiple_of(self.stride)
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Each load of a pointer from `table`, with the constants that it may get. Nothing if the table's pointers can be
/// read in any other way.
pub fn loads(table: Value<'_>) -> Option<Vec<(Value<'_>, Vec<Value<'_>>)>> {
    let size = table
        .certain_size()
        .filter(|_| table.is_local() && table.is_read_only() && table.section().is_empty())?
        as i64;
    let mut known: HashMap<Value<'_>, Offsets> = HashMap::from([(table, Offsets { first: 0, stride: 0 })]);
    let (mut work, mut reads, mut merges) = (vec![table], Vec::new(), Vec::new());
    while let Some(pointer) = work.pop() {
        for user in pointer.users() {
            let here = known[&pointer];
            let there = match (user.opcode(), user.steps()) {
                (_, Some((offset, stride))) => {
                    Offsets { first: here.first + offset, stride: gcd(here.stride, stride) }
                }
                (Some(LLVMPHI | LLVMSelect), _) => {
                    merges.push(user);
                    here
                }
                (Some(LLVMLoad), _) if !reads.contains(&user) => {
                    reads.push(user);
                    continue;
                }
                (Some(LLVMLoad | LLVMICmp), _) => continue,
                _ => return None,
            };
            let all = known.get(&user).map_or(there, |old| old.or(there));
            if known.insert(user, all) != Some(all) {
                work.push(user);
            }
        }
    }
    let is_foreign =
        |input: Value<'_>| input.ty().space().is_some() && !input.is_null() && !known.contains_key(&input);
    if merges.into_iter().flat_map(Value::operands).any(is_foreign) {
        return None;
    }

    let mut addresses: Vec<i64> = Vec::new();
    find_addresses(table.initializer()?, 0, &mut addresses);
    let mut found = Vec::new();
    for load in reads {
        let (offsets, width) = (known[&load.operand(0)], load.ty().size() as i64);
        let starts: Vec<i64> = (0..=size - width).filter(|&start| offsets.has(start)).collect();
        let cuts = |start: &i64| {
            addresses.iter().any(|at| {
                *start < at + 2 && *at < start + width && (at != start || load.ty().space().is_none())
            })
        };
        if starts.iter().any(cuts) {
            return None;
        }
        if load.ty().space().is_some() {
            found.push((
                load,
                starts
                    .into_iter()
                    .map(|start| table.initial_value(start, load.ty()))
                    .collect::<Option<_>>()?,
            ));
        }
    }
    Some(found)
}

/// Adds the offsets of the pointers to data in `part`, which lies at `offset`. Nothing is padded on AVR.
fn find_addresses(part: Value<'_>, mut offset: i64, found: &mut Vec<i64>) {
    if part.ty().space().is_some() {
        if part.underlying_object().is_variable() {
            found.push(offset);
        }
        return;
    }
    for element in part.operands() {
        find_addresses(element, offset, found);
        offset += element.ty().size() as i64;
    }
}
