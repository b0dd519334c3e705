//! What each block does to each virtual register, from one walk up the block.
//!
//! That walk settles the kill and dead flags of all operands but the last for each register. Those depend on what is
//! live at the end of the block.

use smallvec::SmallVec;

use crate::desc::Reg;
use crate::ir::{Block, Function, Inst, Operand, Properties, RegFlags, RegOperand};
use crate::op;

/// An operand that can have a kill or a dead flag.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub inst: Inst,
    pub index: u16,
    /// The flags that it has.
    pub flags: RegFlags,
}

impl Site {
    #[inline(always)]
    fn new(inst: Inst, index: usize, operand: RegOperand) -> Self {
        Self { inst, index: index as u16, flags: operand.flags }
    }

    /// Gives it the flag that ends a value, or takes that away.
    #[inline(always)]
    pub fn mark(self, function: &mut Function, is_last: bool) {
        function.update_end_flag(self.inst, self.index.into(), self.flag(), is_last);
    }

    #[inline(always)]
    fn flag(self) -> RegFlags {
        if self.flags.contains(RegFlags::DEF) { RegFlags::DEAD } else { RegFlags::KILL }
    }

    #[inline(always)]
    pub fn is_marked(self) -> bool {
        self.flags.contains(self.flag())
    }
}

/// Whether a register is live above the part of its block that the walk has seen.
#[derive(Clone, Copy, PartialEq)]
enum Above {
    AsAtTheEnd,
    Live,
    Dead,
}

/// What a block does to one register. An unusual instruction may cause a second one.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub reg: Reg,
    /// The operand that ends the value, unless the register is live at the end of the block.
    pub last: Site,
    /// Whether that operand can have a flag.
    pub has_last: bool,
    /// Whether the block reads the register before any write.
    pub needs: bool,
    pub writes: bool,
    above: Above,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// An input, or a result that another result of the instruction has written before.
    Plain,
    /// A result, before which the earlier value is dead unless the operand reads it.
    Ending,
    /// Its flags stay as they are, since the head of its bundle speaks for it.
    Unflagged,
}

pub(super) struct Touches {
    all: Vec<Touch>,
    /// Each block, with where its part of `all` ends.
    ends: Vec<(Block, usize)>,
    /// The operands whose flag is wrong whatever is live at the end of their block.
    pub wrong: Vec<Site>,
    /// The registers that PHIs read, each with the predecessor at whose end that happens.
    pub phi_inputs: Vec<(Reg, Block)>,
    /// The instructions with a physical register or a mask, in the order of the walk.
    pub physical: Vec<Inst>,
    /// For each register, one more than the index of its latest touch.
    latest: Vec<u32>,
    /// Where the current block's part of `all` starts.
    start: usize,
}

impl Touches {
    /// Debug instructions touch nothing.
    pub fn of(function: &Function) -> Self {
        let mut touches = Self {
            all: Vec::with_capacity(2 * function.vregs().len()),
            ends: Vec::with_capacity(function.block_limit()),
            wrong: Vec::new(),
            phi_inputs: Vec::with_capacity(2 * function.block_limit()),
            physical: Vec::with_capacity(function.inst_limit()),
            latest: vec![0; function.vregs().len()],
            start: 0,
        };
        for block in function.blocks() {
            touches.walk(function, block);
            touches.start = touches.all.len();
            touches.ends.push((block, touches.start));
        }
        touches
    }

    #[inline(never)]
    fn walk(&mut self, function: &Function, block: Block) {
        let is_virtual_def =
            |operand: &Operand| matches!(operand, Operand::Reg(def) if def.is_def() && def.reg.is_virtual());
        let (is_ssa, mut next) = (function.is(Properties::SSA), function.last_inst(block));
        while let Some(inst) = next {
            next = function.previous_inst(inst);
            let mut operands = function.operands(inst);
            if function.is_debug(inst) {
                continue;
            }
            if function.opcode(inst) == op::PHI {
                self.add_phi_inputs(function, inst);
                operands = &operands[..operands.len().min(1)];
            }
            // Results come first, so as a rule the order of the operands is that of the walk.
            if function.is_bundled(inst) || !is_ssa && operands.iter().skip(1).any(is_virtual_def) {
                self.add_unusual(function, inst, operands);
                continue;
            }
            let mut has_physical = false;
            for (index, operand) in operands.iter().enumerate() {
                let &Operand::Reg(operand) = operand else {
                    has_physical |= matches!(operand, Operand::RegMask(_));
                    continue;
                };
                if operand.reg.is_virtual() {
                    self.add_usual(inst, index, operand);
                } else {
                    has_physical |= operand.reg.is_some();
                }
            }
            if has_physical {
                self.physical.push(inst);
            }
        }
    }

    #[inline(never)]
    fn add_phi_inputs(&mut self, function: &Function, phi: Inst) {
        for (_, input, from) in function.phi_inputs(phi) {
            if input.reg.is_virtual() && input.reads() {
                self.phi_inputs.push((input.reg, from));
            }
        }
    }

    /// Passes an instruction of a bundle, or one whose results are not alone or first.
    #[inline(never)]
    fn add_unusual(&mut self, function: &Function, inst: Inst, operands: &[Operand]) {
        if operands
            .iter()
            .any(|operand| operand.reg_or_none().is_physical() || matches!(operand, Operand::RegMask(_)))
        {
            self.physical.push(inst);
        }
        let registers = operands.iter().enumerate().filter_map(|(index, operand)| {
            Some((index, operand.as_reg().filter(|operand| operand.reg.is_virtual())?))
        });
        let mut results: SmallVec<[(usize, RegOperand); 4]> =
            registers.clone().filter(|(_, def)| def.is_def()).collect();
        if function.is_inside_bundle(inst) {
            for (index, result) in results {
                self.add(inst, index, result, Kind::Unflagged);
            }
            return;
        }
        results.sort_by_key(|(_, result)| result.reg);
        for (position, &(index, result)) in results.iter().enumerate() {
            let is_repeated = results.get(position + 1).is_some_and(|(_, next)| next.reg == result.reg);
            self.add(inst, index, result, if is_repeated { Kind::Plain } else { Kind::Ending });
        }
        for (index, input) in registers.filter(|(_, input)| input.is_use()) {
            self.add(inst, index, input, Kind::Plain);
        }
        for inner in function.bundle(inst).skip(1).filter(|&inner| !function.is_debug(inner)) {
            for (index, read) in
                function.reg_operands(inner).filter(|(_, read)| read.reg.is_virtual() && read.reads())
            {
                self.add(inner, index, RegOperand::read(read.reg), Kind::Unflagged);
            }
        }
    }

    /// A plain read and a write of the whole register get code of their own.
    #[inline(always)]
    fn add_usual(&mut self, inst: Inst, index: usize, operand: RegOperand) {
        let site = Site::new(inst, index, operand);
        match operand.flags & (RegFlags::DEF | RegFlags::UNDEF | RegFlags::INTERNAL) {
            flags if flags.is_empty() => self.touch(operand.reg, site, [true, false], Kind::Plain),
            RegFlags::DEF if !operand.sub.is_some() => {
                self.touch(operand.reg, site, [false, true], Kind::Ending)
            }
            _ => self.add(inst, index, operand, if operand.is_def() { Kind::Ending } else { Kind::Plain }),
        }
    }

    #[inline(never)]
    fn add(&mut self, inst: Inst, index: usize, operand: RegOperand, kind: Kind) {
        self.touch(operand.reg, Site::new(inst, index, operand), [operand.reads(), operand.is_def()], kind);
    }

    #[inline(always)]
    fn touch(&mut self, reg: Reg, site: Site, [reads, writes]: [bool; 2], kind: Kind) {
        let (latest, is_flagged) = (&mut self.latest[reg.index()], kind != Kind::Unflagged);
        let is_marked = site.flags.contains(if writes { RegFlags::DEAD } else { RegFlags::KILL });
        let above = |below: Above| match kind {
            _ if reads => Above::Live,
            Kind::Ending => Above::Dead,
            _ => below,
        };
        if *latest as usize > self.start
            && let touch = &mut self.all[*latest as usize - 1]
            && touch.above != Above::AsAtTheEnd
        {
            if is_flagged && is_marked != ((touch.above == Above::Dead) & (reads | writes)) {
                self.wrong.push(site);
            }
            touch.above = above(touch.above);
            touch.needs = reads | touch.needs & !writes;
            touch.writes |= writes;
            return;
        }
        if is_flagged && !(reads | writes) && is_marked {
            self.wrong.push(site);
        }
        let (has_last, above) = (is_flagged & (reads | writes), above(Above::AsAtTheEnd));
        self.all.push(Touch { reg, last: site, has_last, needs: reads, writes, above });
        *latest = self.all.len() as u32;
    }

    pub fn all(&self) -> &[Touch] {
        &self.all
    }

    pub fn by_block(&self) -> impl Iterator<Item = (Block, &[Touch])> {
        let starts = std::iter::once(0).chain(self.ends.iter().map(|&(_, end)| end));
        self.ends.iter().zip(starts).map(|(&(block, end), start)| (block, &self.all[start..end]))
    }
}
