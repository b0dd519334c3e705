//! Replacing each PHI by copies.

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use mi_core::desc::{Reg, Traits};
use mi_core::ir::{
    Block, BlockFlags, Cursor, DebugPhi, Function, Inst, Operand, Position, RegFlags, RegOperand,
};
use mi_core::op;
use mi_core::pass::{Context, Error};

use super::readers::Readers;
use crate::flags::add_kill;

type Input = (RegOperand, Block);

/// The blocks that are entered from the middle of a predecessor.
const EARLY_ENTRY: BlockFlags = BlockFlags::LANDING_PAD.union(BlockFlags::ASM_GOTO_TARGET);

struct Lowering<'a, 's> {
    function: &'a mut Function,
    context: &'a mut Context<'s>,
    /// Present if kill flags are to be kept true.
    readers: Option<Readers>,
    /// The carrier for each list of inputs that another PHI may repeat, and the block that last read it.
    carriers: HashMap<Vec<Input>, (Reg, Block)>,
    /// The last PHI that each block got a copy for, since a PHI may name a block twice.
    served: SecondaryMap<Block, Option<Inst>>,
    /// The place before the terminators of each block that got a copy there.
    ends: SecondaryMap<Block, Option<Position>>,
    /// Registers without a value, whose `IMPLICIT_DEF`s may have lost their last reader.
    undefined: Vec<Reg>,
}

/// Lowers the PHIs of `joins`.
pub fn lower(
    function: &mut Function,
    context: &mut Context<'_>,
    joins: &[Block],
    readers: Option<Readers>,
) -> Result<(), Error> {
    let (carriers, mut served, mut ends) = (HashMap::new(), SecondaryMap::new(), SecondaryMap::new());
    served.resize(function.block_limit());
    ends.resize(function.block_limit());
    let mut lowering = Lowering { function, context, readers, carriers, served, ends, undefined: Vec::new() };
    let mut inputs: Vec<Input> = Vec::new();
    for &join in joins {
        let function = &*lowering.function;
        let prologue = function.insts(join).take_while(|&inst| is_prologue(function, inst));
        let Some(prologue_end) = prologue.last() else { continue };
        // Equal PHIs in two blocks need the same predecessors, as tail duplication leaves them.
        let predecessors = function.predecessors(join);
        let may_repeat =
            predecessors.len() > 1 && predecessors.iter().all(|&from| function.edges(from).len() > 1);
        while let Some(phi) =
            lowering.function.first_inst(join).filter(|&inst| lowering.function.opcode(inst) == op::PHI)
        {
            inputs.clear();
            inputs.extend(
                lowering
                    .function
                    .phi_inputs(phi)
                    .map(|(_, input, from)| (input.without(RegFlags::KILL), from)),
            );
            lowering.phi(phi, &inputs, prologue_end, may_repeat)?;
        }
    }
    lowering.remove_unread_undefined();
    Ok(())
}

/// Whether `inst` must stay before any copy at the start of its block.
fn is_prologue(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == op::PHI || function.is_position(inst)
}

impl Lowering<'_, '_> {
    fn phi(
        &mut self,
        phi: Inst,
        inputs: &[Input],
        prologue_end: Inst,
        may_repeat: bool,
    ) -> Result<(), Error> {
        let Some(result) = self.function.reg_operand(phi, 0) else {
            return Err(Error::at(phi, "a PHI needs a result"));
        };
        let join = self.function.block_of(phi);
        let result =
            RegOperand::def(result.reg).with_if(RegFlags::DEAD, result.is_dead() && self.readers.is_some());
        let (mut carrier, mut is_filled) = (Reg::NONE, true);
        if inputs.iter().all(|&(input, _)| input.reg == result.reg || self.is_undefined(input)) {
            let mut cursor = Cursor::after(self.function, prologue_end).located_like(phi);
            cursor.build(op::IMPLICIT_DEF).operand(result).finish();
        } else {
            let earlier = if may_repeat { self.shared_carrier(inputs, join) } else { None };
            is_filled = earlier.is_some();
            carrier = earlier
                .map_or_else(|| self.function.create_vreg(self.function.class(result.reg)), |(reg, _)| reg);
            if may_repeat && self.may_have_twin(phi, inputs) {
                self.carriers.insert(inputs.to_vec(), (carrier, join));
            }
            // Each copy goes before the earlier ones, so the first in a block reads last.
            let dies = self.readers.is_some() && earlier.is_none_or(|(_, block)| block != join);
            let mut cursor = Cursor::after(self.function, prologue_end).located_like(phi);
            cursor.copy(result, RegOperand::read(carrier).with_if(RegFlags::KILL, dies));
            self.context.add("PHIs that share their copies", is_filled.into());
        }
        let number = self.function.info(phi).debug_number;
        if number != 0 {
            self.function.add_debug_phi(DebugPhi { number, block: join, reg: carrier });
        }
        self.function.remove_inst(phi);
        self.context.count("PHIs lowered");

        for &(input, from) in inputs.iter().rev() {
            let is_undefined = self.is_undefined(input);
            if self.served[from].replace(phi) != Some(phi) && !is_filled {
                self.fill(phi, carrier, (input, from), is_undefined)?;
            }
            let dies = self.readers.as_mut().is_some_and(|readers| readers.release(input, from));
            if dies && !is_undefined {
                self.kill_at_last_read(input.reg, from);
            }
        }
        Ok(())
    }

    /// The carrier of an equal PHI, unless it is filled too late for the way into `join`.
    fn shared_carrier(&self, inputs: &[Input], join: Block) -> Option<(Reg, Block)> {
        let entry = |block: Block| self.function.block(block).flags & EARLY_ENTRY;
        self.carriers.get(inputs).copied().filter(|&(_, earlier)| entry(earlier).contains(entry(join)))
    }

    /// Whether a PHI that is still to come may have the same `inputs` as `phi`, for all that their first readers tell.
    fn may_have_twin(&self, phi: Inst, inputs: &[Input]) -> bool {
        const READERS_SEEN: usize = 8;
        let is_twin = |reader: Inst| reader != phi && self.function.opcode(reader) == op::PHI;
        inputs.iter().all(|(input, _)| {
            self.function
                .uses(input.reg)
                .enumerate()
                .any(|(seen, read)| seen == READERS_SEEN || is_twin(read.inst))
        })
    }

    fn is_undefined(&self, input: RegOperand) -> bool {
        input.is_undef()
            || self.function.defs(input.reg).all(|def| self.function.opcode(def.inst) == op::IMPLICIT_DEF)
    }

    /// Gives `carrier` the value of one input.
    fn fill(
        &mut self,
        phi: Inst,
        carrier: Reg,
        (input, from): Input,
        is_undefined: bool,
    ) -> Result<(), Error> {
        let by_terminator = self.function.defs(input.reg).next();
        if let Some(def) = by_terminator.filter(|def| self.function.has_trait(def.inst, Traits::TERMINATOR)) {
            // Nothing can follow a terminator, so it has to write the carrier itself.
            let reads = self.function.phi_inputs(phi).filter(|(_, other, _)| other.reg == input.reg).count();
            if reads == 1 && !input.sub.is_some() && self.function.uses(input.reg).next().is_none() {
                self.function.set_reg(def.inst, def.index, carrier);
                return Ok(());
            } else if self.function.block_of(def.inst) == from {
                return Err(Error::at(
                    phi,
                    "a terminator's result that feeds a PHI can have no other reader",
                ));
            }
        }
        let position = self.copy_position(input.reg, from, self.function.block_of(phi));
        if is_undefined {
            Cursor::at(self.function, position)
                .located_like(phi)
                .build(op::IMPLICIT_DEF)
                .def(carrier)
                .finish();
            self.undefined.push(input.reg);
        } else {
            Cursor::at(self.function, position)
                .copy(RegOperand::def(carrier), RegOperand::read(input.reg).part(input.sub));
        }
        Ok(())
    }

    /// The last place in `from` that control passes on its way to `join`, but not above the write of `reg`.
    fn copy_position(&mut self, reg: Reg, from: Block, join: Block) -> Position {
        let (function, flags) = (&*self.function, self.function.block(join).flags);
        if !flags.intersects(EARLY_ENTRY) {
            return *self.ends[from].get_or_insert_with(|| function.before_terminators(from));
        }
        let leaves = |inst: Inst| {
            function.opcode(inst) == op::INLINEASM_BR
                || flags.contains(BlockFlags::LANDING_PAD) && function.has_trait(inst, Traits::CALL)
        };
        let start =
            match function.insts(from).rev().find(|&inst| function.writes_reg(inst, reg) || leaves(inst)) {
                Some(def) if function.writes_reg(def, reg) => function.next_inst(def),
                exit => exit.or(function.first_inst(from)),
            };
        let mut rest = std::iter::successors(start, |&inst| function.next_inst(inst));
        rest.find(|&inst| !is_prologue(function, inst)).map_or(Position::End(from), Position::Before)
    }

    fn kill_at_last_read(&mut self, reg: Reg, block: Block) {
        let is_read =
            |operand: &Operand| matches!(operand, Operand::Reg(read) if read.reg == reg && read.reads());
        let reads = |inst: Inst| self.function.operands(inst).iter().any(is_read);
        let last = self.function.code(block).rev().find(|&inst| reads(inst));
        if let Some(last) = last {
            add_kill(self.function, last, reg);
        }
    }

    fn remove_unread_undefined(&mut self) {
        for &reg in &self.undefined {
            let def =
                self.function.unique_def(reg).filter(|&def| self.function.opcode(def) == op::IMPLICIT_DEF);
            if let Some(def) = def.filter(|_| self.function.uses(reg).next().is_none()) {
                self.function.remove_inst(def);
            }
        }
    }
}
