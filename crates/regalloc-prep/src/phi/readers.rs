//! Who still needs a PHI's input at the end of its predecessor.

use cranelift_entity::SecondaryMap;
use mi_core::analysis::VirtualLiveness;
use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, RegOperand};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
struct Need {
    reg: Reg,
    /// The PHI operands that read it from this block and are not lowered yet.
    phis: u32,
    /// Whether it is live into a successor.
    lives_on: bool,
}

/// The needs for the PHI inputs of each predecessor, in the order of their registers.
///
/// Unlike a hash table, this is read in the order of the code, which keeps a large function in the cache.
pub struct Readers(SecondaryMap<Block, SmallVec<[Need; 2]>>);

impl Readers {
    pub fn new(function: &Function, joins: &[Block], live: &VirtualLiveness) -> Self {
        // Splitting edges adds blocks.
        let mut readers = Self(SecondaryMap::with_capacity(2 * function.block_limit()));
        readers.0.resize(function.block_limit());
        for phi in joins.iter().flat_map(|&join| function.phis(join)) {
            for (_, input, from) in function.phi_inputs(phi).filter(|(_, input, _)| input.reg.is_virtual()) {
                let (reg, phis) = (input.reg, u32::from(!input.is_undef()));
                readers.0[from].push(Need { reg, phis, lives_on: live.is_live_into_successor(reg, from) });
            }
        }
        for block in readers.0.keys() {
            readers.settle(block);
        }
        readers
    }

    /// Sorts the needs of `block`, and joins those for one register.
    #[inline]
    pub fn settle(&mut self, block: Block) {
        let needs = &mut self.0[block];
        if needs.len() > 1 {
            needs.sort_unstable_by_key(|need| need.reg);
            needs.dedup_by(|later, kept| {
                kept.phis += if later.reg == kept.reg { later.phis } else { 0 };
                later.reg == kept.reg
            });
        }
    }

    #[inline]
    fn need(&mut self, from: Block, reg: Reg) -> Option<&mut Need> {
        let needs = &mut self.0[from];
        let index = needs.binary_search_by_key(&reg, |need| need.reg).ok()?;
        Some(&mut needs[index])
    }

    /// Whether `reg` is needed after `from` by more than the PHIs of its successors.
    pub fn lives_on(&mut self, from: Block, reg: Reg) -> bool {
        self.need(from, reg).is_some_and(|need| need.lives_on)
    }

    /// Notes that a PHI now reads `input` from `middle`, a new block after `from`. That must then be
    /// [settled](Self::settle).
    pub fn reroute(&mut self, input: RegOperand, from: Block, middle: Block, lives_on: bool) {
        if !input.is_undef() {
            if let Some(need) = self.need(from, input.reg) {
                need.lives_on = true;
            }
            self.0[middle].push(Need { reg: input.reg, phis: 1, lives_on });
        }
    }

    /// Notes that a PHI operand was lowered. Returns whether nothing needs its register any more.
    pub fn release(&mut self, input: RegOperand, from: Block) -> bool {
        self.need(from, input.reg).filter(|_| !input.is_undef()).is_some_and(|need| {
            need.phis -= 1;
            need.phis == 0 && !need.lives_on
        })
    }
}
