//! The numbers that a document uses for its blocks, registers and stack objects.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::words::Words;
use crate::desc::{Reg, RegClass, VReg};
use crate::ir::{Block, Function, JumpTable, StackSlot};
use crate::text::error::{Error, Result};

/// A map from the numbers in a document. Those that are large for its size cost no more memory than others.
pub struct NumberMap<T> {
    dense: Vec<Option<T>>,
    dense_limit: usize,
    sparse: HashMap<u32, Option<T>>,
}

impl<T: Copy> NumberMap<T> {
    fn new(dense_limit: usize) -> Self {
        Self { dense: Vec::new(), dense_limit, sparse: HashMap::new() }
    }

    #[inline]
    pub fn entry(&mut self, number: u32) -> &mut Option<T> {
        let index = number as usize;
        if index >= self.dense.len() {
            if index >= self.dense_limit {
                return self.sparse.entry(number).or_default();
            }
            self.dense.resize(self.dense_limit.min(2 * index + 16), None);
        }
        &mut self.dense[index]
    }
}

/// A function that is being read, with what the text's numbers and names stand for.
pub struct Scope {
    pub function: Function,
    pub words: Box<Words>,
    /// Whether the text's numbers and probabilities are kept.
    pub verbatim: bool,
    /// Whether llc wrote the text, so that it needs no tidying.
    pub from_llc: bool,
    /// Whether an llc older than 22 wrote it.
    pub is_old: bool,
    /// Whether a PHI follows an instruction that is none. The verifier reports that.
    pub has_late_phi: bool,
    blocks: NumberMap<Block>,
    /// For each block without a label so far, where it was first mentioned.
    pub unlabelled: Vec<Option<u32>>,
    /// How many registers were declared in the order of their numbers, which `vregs` then leaves out.
    first_vregs: u32,
    vregs: NumberMap<Reg>,
    /// Up to this number a register keeps its own, and those below it wait in `skipped_vregs` for their mention.
    pub largest_kept_vreg: usize,
    skipped_vregs: HashMap<u32, Reg>,
    named_vregs: HashMap<String, Reg>,
    /// For each virtual register after the first ones: where it was first mentioned, if it has no class so far.
    pub unclassed: Vec<Option<u32>>,
    pub stack: NumberMap<StackSlot>,
    pub fixed_stack: NumberMap<StackSlot>,
    pub constants: NumberMap<()>,
    pub jump_tables: NumberMap<JumpTable>,
}

impl Scope {
    pub fn new(function: Function, words: Box<Words>, document_length: usize) -> Self {
        let limit = document_length / 8;
        Self {
            function,
            words,
            verbatim: false,
            from_llc: false,
            is_old: false,
            has_late_phi: false,
            blocks: NumberMap::new(limit),
            unlabelled: Vec::new(),
            first_vregs: 0,
            vregs: NumberMap::new(limit),
            largest_kept_vreg: 0,
            skipped_vregs: HashMap::new(),
            named_vregs: HashMap::new(),
            unclassed: Vec::new(),
            stack: NumberMap::new(limit),
            fixed_stack: NumberMap::new(limit),
            constants: NumberMap::new(limit),
            jump_tables: NumberMap::new(limit),
        }
    }

    /// Makes room in the empty function for so many lines, and for what passes add. Room that stays unused costs nothing.
    pub fn reserve(&mut self, lines: usize) {
        self.function.reserve(3 * lines, 9 * lines);
        self.function.reserve_blocks(lines);
    }

    pub fn reserve_blocks(&mut self, count: usize) {
        self.blocks.dense.reserve(2 * count + 16);
        self.unlabelled.reserve(count);
    }

    /// The block `bb.number`, mentioned at `offset`. Its label may still be to come.
    #[inline(always)]
    pub fn block(&mut self, number: u32, offset: usize) -> Block {
        match self.blocks.dense.get(number as usize) {
            Some(&Some(block)) => block,
            _ => self.any_block(number, offset),
        }
    }

    #[inline(never)]
    fn any_block(&mut self, number: u32, offset: usize) -> Block {
        *self.blocks.entry(number).get_or_insert_with(|| {
            self.unlabelled.push(Some(offset as u32));
            self.function.create_unplaced_block()
        })
    }

    /// The block that was labelled `bb.number`.
    pub fn labelled(&mut self, number: u32) -> Option<Block> {
        *self.blocks.entry(number)
    }

    /// The register `%number`, mentioned at `offset`.
    #[inline]
    pub fn vreg(&mut self, number: u32, offset: usize) -> Reg {
        match self.known_vreg(number).or_else(|| *self.vregs.entry(number)) {
            Some(reg) => reg,
            None => self.new_vreg(number, offset),
        }
    }

    fn new_vreg(&mut self, number: u32, offset: usize) -> Reg {
        let count = if number as usize <= self.largest_kept_vreg { number as usize } else { 0 };
        while self.function.vregs().len() < count {
            let skipped = self.function.create_vreg(None);
            self.skipped_vregs.insert(skipped.index() as u32, skipped);
            self.unclassed.push(None);
        }
        let reg = self.skipped_vregs.remove(&number).unwrap_or_else(|| {
            self.unclassed.push(None);
            self.function.create_vreg(None)
        });
        self.unclassed[reg.index() - self.first_vregs as usize] = Some(offset as u32);
        *self.vregs.entry(number).insert(reg)
    }

    /// Declares the registers from `%0` up, before any is mentioned.
    pub fn declare_first_registers(&mut self, classes: Vec<Option<RegClass>>) {
        self.first_vregs = classes.len() as u32;
        self.function.create_first_vregs(classes);
        if self.first_vregs > 0 {
            self.function.start_use_lists();
        }
    }

    /// Whether `reg` has no class so far.
    pub fn is_unclassed(&self, reg: Reg) -> bool {
        let index = reg.index().checked_sub(self.first_vregs as usize);
        index.is_some_and(|index| self.unclassed[index].is_some())
    }

    /// The register `%number`, if it was mentioned before and its number is not a large one.
    #[inline]
    pub fn known_vreg(&self, number: u32) -> Option<Reg> {
        if number < self.first_vregs {
            return Some(VReg::new(number as usize).into());
        }
        *self.vregs.dense.get(number as usize)?
    }

    /// The register `%name`, mentioned at `offset`.
    pub fn named_vreg(&mut self, name: &str, offset: usize) -> Reg {
        *self.named_vregs.entry_ref(name).or_insert_with(|| {
            self.unclassed.push(Some(offset as u32));
            let reg = self.function.create_vreg(None);
            self.function.set_vreg_name(reg, name);
            reg
        })
    }

    /// Gives `reg` the class, or the bank, or the `_` that stands at `offset`.
    #[inline]
    pub fn declare_class(&mut self, reg: Reg, name: &str, offset: usize) -> Result<()> {
        let tables = self.function.tables();
        if !self.is_unclassed(reg) {
            let earlier = self.function.class_or_bank_name(reg);
            let conflict = || format!("this register already has the class `{earlier}`");
            return if earlier == name { Ok(()) } else { Err(Error::at(offset, name.len(), conflict())) };
        }
        self.unclassed[reg.index() - self.first_vregs as usize] = None;
        if let Some(class) = tables.raw.class_names.find(name) {
            self.function.set_class(reg, RegClass::new(class));
        } else if let Some(bank) = tables.raw.bank_names.find(name) {
            self.function.set_bank(reg, bank);
        } else if name != "_" {
            return Err(Error::unknown(offset, "register class", name, tables.raw.class_names.iter()));
        }
        Ok(())
    }

    /// Checks that everything that was mentioned was also declared.
    pub fn check_complete(&self) -> Result<()> {
        if let Some(&offset) = self.unlabelled.iter().flatten().min() {
            return Err(Error::at(offset as usize, 4, "no block has this number"));
        }
        self.unclassed.iter().flatten().next().map_or(Ok(()), |&offset| {
            let help = "write it after the register, as in `%0:CLASS`, or list it under `registers:`";
            Err(Error::at(offset as usize, 2, "this virtual register has no class").with_help(help))
        })
    }
}
