//! Puts small variables that are used together side by side, so that one pointer reaches them all.
//!
//! `avr-share-addresses` can then turn their `lds` and `sts` into `ldd` and `std`, which are half the size. Each variable
//! keeps its symbol and its debug information.

use hashbrown::HashMap;
use target_avr::Device;

use super::cost::Goal;
use crate::avr::facts::is_known;
use crate::avr::repair::flash::is_in_data;
use crate::bridge::ir::{Module, Opcode, Value};

/// The bytes that `ldd` reaches.
const REACH: u64 = 64;

/// A variable that may move.
struct Candidate<'m> {
    variable: Value<'m>,
    size: u64,
    /// Whether it starts as zero. Such variables take no flash, so they stay among themselves.
    is_zero: bool,
    /// By function: how many `lds` and `sts` it takes there.
    accesses: HashMap<Value<'m>, u64>,
}

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    // In one file of many, a variable that the linker could have dropped would stay with its neighbours.
    if !(is_known("linked") || is_known("one-file")) || device.is_reduced() {
        return;
    }
    let mut left: Vec<Candidate<'_>> = module.variables().into_iter().filter_map(Candidate::new).collect();
    left.sort_by_key(|candidate| REACH * candidate.accesses.values().sum::<u64>() / candidate.size);
    while let Some(first) = left.pop() {
        let (mut members, mut size, mut accesses) = (vec![first.variable], first.size, first.accesses);
        loop {
            let fitting = left
                .iter()
                .enumerate()
                .filter(|(_, next)| next.is_zero == first.is_zero && size + next.size <= REACH);
            let best = fitting.map(|(index, next)| (next.affinity(&accesses), index)).max();
            let Some((1.., index)) = best else { break };
            let next = left.remove(index);
            members.push(next.variable);
            size += next.size;
            for (function, count) in next.accesses {
                *accesses.entry(function).or_default() += count;
            }
        }
        if members.len() > 1 {
            module.gather(&members);
        }
    }
}

impl<'m> Candidate<'m> {
    fn new(variable: Value<'m>) -> Option<Self> {
        let size = variable.certain_size().filter(|size| (1..REACH).contains(size))?;
        let is_plain = variable.is_local()
            && variable.ty().space() == Some(0)
            && variable.section().is_empty()
            && variable.alignment() <= 1
            && !variable.is_read_only()
            && !is_in_data(variable);
        if !is_plain {
            return None;
        }
        let mut accesses = HashMap::new();
        count_accesses(variable, &mut accesses);
        let is_zero = variable.initializer()?.is_null();
        (!accesses.is_empty()).then_some(Self { variable, size, is_zero, accesses })
    }

    /// For each of its bytes, how many of its accesses could share a pointer with `others`.
    fn affinity(&self, others: &HashMap<Value<'m>, u64>) -> u64 {
        let shared = self.accesses.iter().filter(|&(function, _)| others.contains_key(function));
        REACH * shared.map(|(_, count)| count).sum::<u64>() / self.size
    }
}

/// Adds the bytes that functions which are meant to be small access at the constant `address`, or at a constant offset.
fn count_accesses<'m>(address: Value<'m>, counts: &mut HashMap<Value<'m>, u64>) {
    for user in address.users() {
        let accessed = match user.opcode() {
            None if user.operation() == Some(Opcode::LLVMGetElementPtr) => {
                count_accesses(user, counts);
                continue;
            }
            Some(Opcode::LLVMLoad) => user,
            Some(Opcode::LLVMStore) if user.operand(1) == address => user.operand(0),
            _ => continue,
        };
        let function = user.block().function();
        if Goal::of(function) > Goal::Speed {
            *counts.entry(function).or_default() += accessed.ty().size();
        }
    }
}
