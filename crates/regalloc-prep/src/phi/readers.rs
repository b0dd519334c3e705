//! Who still needs a PHI's input at the end of its predecessor.

use hashbrown::HashMap;
use mi_core::analysis::VirtualLiveness;
use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, RegOperand};

#[derive(Clone, Copy, Default)]
struct Need {
    /// The PHI operands that read it from this block and are not lowered yet.
    phis: u32,
    /// Whether it is live into a successor.
    lives_on: bool,
}

/// The needs for each PHI input, by predecessor and register.
pub struct Readers(HashMap<(Block, Reg), Need>);

impl Readers {
    pub fn new(function: &Function, joins: &[Block], live: &VirtualLiveness) -> Self {
        let phis = joins.iter().flat_map(|&join| function.phis(join));
        let count: usize = phis.clone().map(|phi| function.operands(phi).len() / 2).sum();
        let mut needs: HashMap<(Block, Reg), Need> = HashMap::with_capacity(count + count / 2);
        for phi in phis {
            for (_, input, from) in function.phi_inputs(phi).filter(|(_, input, _)| input.reg.is_virtual()) {
                let unread = || Need { phis: 0, lives_on: live.is_live_into_successor(input.reg, from) };
                needs.entry((from, input.reg)).or_insert_with(unread).phis += u32::from(!input.is_undef());
            }
        }
        Self(needs)
    }

    /// Whether `reg` is needed after `from` by more than the PHIs of its successors.
    pub fn lives_on(&self, from: Block, reg: Reg) -> bool {
        self.0.get(&(from, reg)).is_some_and(|need| need.lives_on)
    }

    /// Notes that a PHI now reads `input` from `middle`, a new block after `from`.
    pub fn reroute(&mut self, input: RegOperand, from: Block, middle: Block, lives_on: bool) {
        if !input.is_undef() {
            self.0.entry((from, input.reg)).and_modify(|need| need.lives_on = true);
            let need = self.0.entry((middle, input.reg)).or_default();
            *need = Need { phis: need.phis + 1, lives_on };
        }
    }

    /// Notes that a PHI operand was lowered. Returns whether nothing needs its register any more.
    pub fn release(&mut self, input: RegOperand, from: Block) -> bool {
        self.0.get_mut(&(from, input.reg)).filter(|_| !input.is_undef()).is_some_and(|need| {
            need.phis -= 1;
            need.phis == 0 && !need.lives_on
        })
    }
}
