//! The order of the copies for an instruction with several tied inputs.
//!
//! Any order is right, but it steers the allocator, and so the final code. LLVM's is the bucket order of a
//! hash table that is keyed by register and reused throughout a function. This reproduces it.

use mi_core::desc::Reg;
use smallvec::{SmallVec, smallvec};

pub type Inputs = SmallVec<[Reg; 4]>;

const FIRST_SIZE: usize = 4;
const SECOND_SIZE: usize = 64;

pub struct TieOrder {
    buckets: usize,
}

impl Default for TieOrder {
    fn default() -> Self {
        Self { buckets: FIRST_SIZE }
    }
}

impl TieOrder {
    /// Orders `inputs`, and drops repeats.
    pub fn arrange(&mut self, inputs: &[Reg]) -> Inputs {
        let mut table: Inputs = smallvec![Reg::NONE; self.buckets];
        let mut count = 0;
        for &reg in inputs.iter().filter(|reg| reg.is_some()) {
            if table[bucket(&table, reg)] == reg {
                continue;
            }
            count += 1;
            if 4 * count >= 3 * self.buckets {
                self.buckets = SECOND_SIZE.max(2 * self.buckets);
                let old = std::mem::replace(&mut table, smallvec![Reg::NONE; self.buckets]);
                for reg in old.into_iter().filter(|reg| reg.is_some()) {
                    insert(&mut table, reg);
                }
            }
            insert(&mut table, reg);
        }
        self.buckets = self.buckets.min(SECOND_SIZE);
        table.retain(|reg| reg.is_some());
        table
    }
}

/// The bucket that holds `reg`, or the free one that would.
fn bucket(table: &[Reg], reg: Reg) -> usize {
    let (mut index, mut stride) = (reg.bits().wrapping_mul(37) as usize % table.len(), 0);
    while table[index].is_some() && table[index] != reg {
        stride += 1;
        index = (index + stride) % table.len();
    }
    index
}

fn insert(table: &mut [Reg], reg: Reg) {
    table[bucket(table, reg)] = reg;
}
