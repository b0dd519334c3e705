//! Opcodes of another version of LLVM, added to the generated tables at run time.

use super::raw::{self, List, Names, OpcodeRow, OperandRow, RawTables};
use super::{Opcode, Reg, RegClass, Tables, Traits};

/// An opcode that the generated tables lack, or have in another form.
#[derive(Clone, Debug)]
pub struct ForeignOpcode {
    /// Its name in MIR.
    pub name: String,
    /// What it is or does.
    pub traits: Traits,
    /// How many of its operands are definitions.
    pub def_count: u8,
    /// Its explicit operands, of which there are fewer than 128.
    pub operands: Vec<ForeignOperand>,
    /// The registers that it always writes.
    pub implicit_defs: Vec<Reg>,
    /// The registers that it always reads.
    pub implicit_uses: Vec<Reg>,
}

/// An explicit operand of a [`ForeignOpcode`].
#[derive(Clone, Copy, Debug)]
pub struct ForeignOperand {
    /// The class of its register, if the tables have that.
    pub class: Option<RegClass>,
    /// The definition that it shares its register with.
    pub tied_to: Option<u8>,
    /// Whether it is part of the predicate.
    pub is_predicate: bool,
    /// Whether it either defines a register or is `$noreg`.
    pub is_optional_def: bool,
}

impl Tables {
    /// A copy that also has `foreign`, and that lives as long as the process.
    ///
    /// The opcodes in `hidden`, and those whose names are taken, keep their numbers but can no longer be read.
    pub fn with_foreign_opcodes(&self, foreign: &[ForeignOpcode], hidden: &[Opcode]) -> &'static Self {
        let mut names: Vec<String> = self.raw.opcode_names.iter().map(str::to_owned).collect();
        for opcode in foreign.iter().filter_map(|it| self.find_opcode(&it.name)).chain(hidden.iter().copied())
        {
            names[opcode.index()].insert_str(0, "hidden ");
        }
        let (mut rows, mut operands, mut numbers) =
            (self.raw.opcodes.to_vec(), self.raw.operands.to_vec(), self.raw.numbers.to_vec());
        for opcode in foreign {
            let [defs, uses] = [&opcode.implicit_defs, &opcode.implicit_uses]
                .map(|regs| append(&mut numbers, regs.iter().map(|reg| reg.index() as u16)));
            let explicit = append(&mut operands, opcode.operands.iter().map(ForeignOperand::row));
            let predicate =
                opcode.operands.iter().position(|it| it.is_predicate).map_or(-1, |index| index as i8);
            let ties = opcode.operands.iter().map(|it| (false, it.tied_to.map(usize::from)));
            rows.push(OpcodeRow(
                opcode.traits.bits(),
                0,
                explicit,
                defs,
                uses,
                opcode.def_count,
                0,
                predicate,
                raw::constraints(ties),
            ));
            names.push(opcode.name.clone());
        }
        let (text, bounds, slots) = raw::index_names(&names);
        let raw = RawTables {
            opcode_names: Names { text: text.leak(), bounds: bounds.leak(), slots: slots.leak() },
            opcodes: rows.leak(),
            operands: operands.leak(),
            numbers: numbers.leak(),
            ..self.raw
        };
        Box::leak(Box::new(Self { raw, native_opcodes: self.native_opcodes }))
    }

    /// Whether `opcode` was [added](Self::with_foreign_opcodes), so that no definition is meant for it.
    pub fn is_foreign(&self, opcode: Opcode) -> bool {
        opcode.index() >= self.native_opcodes
    }
}

impl ForeignOperand {
    fn row(&self) -> OperandRow {
        let flags = u8::from(self.is_predicate) | u8::from(self.is_optional_def) << 1;
        OperandRow(
            self.class.map_or(-1, |class| class.index() as i16),
            0,
            flags,
            self.tied_to.map_or(-1, u8::cast_signed),
        )
    }
}

fn append<T>(pool: &mut Vec<T>, items: impl Iterator<Item = T>) -> List {
    let start = pool.len();
    pool.extend(items);
    (start << 10 | (pool.len() - start)) as List
}
