//! Cuts up very long blocks, since LLVM's selection takes time by the square of the accesses to one address in a block.

use hashbrown::HashMap;
use target_avr::Device;

use crate::bridge::ir::{Block, Builder, Module, Value};

/// The instructions after which a block ends at the next chance.
const LONGEST: usize = 600;

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for block in module.definitions().flat_map(Value::blocks) {
        let code = block.instructions();
        if code.len() > 2 * LONGEST {
            // From the end, so that each instruction moves once.
            for &start in starts(&code).iter().rev() {
                let rest = Block::split_before(start);
                let out = Builder::before(start);
                out.go_to(block);
                out.jump(rest);
            }
        }
    }
}

/// Where new blocks can start. No value crosses there, and a timed sequence gains at most the load of a constant.
fn starts<'m>(code: &[Value<'m>]) -> Vec<Value<'m>> {
    let positions: HashMap<Value<'m>, usize> = code.iter().copied().zip(0..).collect();
    let (mut starts, mut start, mut last_use) = (Vec::new(), 0, 0);
    for (position, &inst) in code.iter().enumerate() {
        let is_fixed_access = inst.is_volatile() && inst.operands().all(Value::is_constant);
        if position >= start + LONGEST && position > last_use && is_fixed_access {
            starts.push(inst);
            start = position;
        }
        last_use =
            inst.users().iter().filter_map(|user| positions.get(user)).copied().fold(last_use, usize::max);
    }
    starts
}
