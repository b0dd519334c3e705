//! Inline assembly, as the statement that selection should make of it.
//!
//! The text, the effects, the clobbers and the value of each operand come from the IR. Which registers a letter of a
//! constraint allows is the target's business, so those are taken from the selected statement.

use mi_core::ir::{AddressBase, Inst, Operand, RegOperand};
use mi_core::op;

use super::abi::Family;
use super::calls::Argument;
use super::emit::Scalar;
use super::syntax::{Type, Words};
use super::{Lowerer, Result, Value};

/// The bits of a statement's second operand.
const SIDE_EFFECTS: i64 = 1;
const MAY_LOAD: i64 = 8;
const MAY_STORE: i64 = 16;

/// The low bits of the number that leads a group of operands.
const INPUT: i64 = 1;
const OUTPUT: i64 = 2;
const EARLY_OUTPUT: i64 = 3;
const CLOBBER: i64 = 4;
const IMMEDIATE: i64 = 5;
const MEMORY: i64 = 6;

/// What an `asm` says before its arguments.
pub struct Assembly<'a> {
    is_volatile: bool,
    /// Without its quotes.
    text: &'a str,
    constraints: Vec<&'a str>,
}

impl<'a> Assembly<'a> {
    pub fn read(words: &mut Words<'a>) -> Result<Self> {
        words.expect("asm")?;
        let is_volatile = words.eat("sideeffect");
        if !words.peek().starts_with('"') {
            return Err(words.unexpected());
        }
        let text = words.take().trim_matches('"');
        words.expect(",")?;
        let constraints = words.take().trim_matches('"').split_terminator(',').collect();
        Ok(Self { is_volatile, text, constraints })
    }

    /// The effects that the statement must have.
    fn effects(&self) -> i64 {
        let of_constraint = |constraint: &&str| match *constraint {
            "~{memory}" => MAY_LOAD | MAY_STORE,
            "=*m" => MAY_STORE,
            "*m" => MAY_LOAD,
            _ => 0,
        };
        let own = if self.is_volatile { SIDE_EFFECTS } else { 0 };
        self.constraints.iter().map(of_constraint).fold(own, |all, more| all | more)
    }
}

/// Assembly in the selected code.
struct Statement<'f> {
    inst: Inst,
    /// Its text up to the first group.
    start: String,
    groups: Vec<Group<'f>>,
}

/// The operands of a selected statement that stand for one constraint.
struct Group<'f> {
    number: i64,
    operands: &'f [Operand],
}

impl Group<'_> {
    fn kind(&self) -> i64 {
        self.number & 7
    }

    fn tied_output(&self) -> Option<i64> {
        (self.number >> 31 & 1 != 0).then_some(self.number >> 16 & 0x7fff)
    }

    fn registers(&self) -> impl Iterator<Item = RegOperand> {
        self.operands.iter().filter_map(|operand| operand.as_reg())
    }

    fn suits(&self, constraint: &str) -> bool {
        match self.kind() {
            MEMORY => constraint.contains('*'),
            _ if constraint.contains('*') => false,
            OUTPUT => constraint.starts_with('=') && !constraint.contains('&'),
            EARLY_OUTPUT => constraint.starts_with('='),
            INPUT | IMMEDIATE => {
                !constraint.starts_with('=') && self.tied_output() == constraint.parse().ok()
            }
            _ => false,
        }
    }
}

impl<'a> Lowerer<'a> {
    /// `texts` has the first word of each argument.
    pub(super) fn assembly(
        &mut self,
        assembly: &Assembly<'_>,
        result: &Type,
        arguments: &[Argument<'_>],
        texts: &[&str],
    ) -> Result<Value> {
        const MISFIT: &str = "the operands of this `asm` have no definition";
        self.doubt = Some("assembly has no definition");
        let mut statements = self.selected_insts();
        statements.retain(|inst| !self.statements.contains(inst));
        let Statement { inst, start, groups } =
            statements.into_iter().find_map(|inst| self.as_statement(inst, assembly)).ok_or(MISFIT)?;
        self.statements.push(inst);
        let mut inputs = arguments.iter().zip(texts);
        let (mut line, mut outputs) = (start, Vec::new());
        let listed = assembly.constraints.iter().filter(|constraint| !constraint.starts_with('~')).count();
        for (index, group) in groups.iter().enumerate() {
            let operands = match group.kind() {
                // Clobbers, and AVR's zero register.
                _ if index >= listed => group.registers().map(|it| self.register_operand(it)).collect(),
                OUTPUT | EARLY_OUTPUT => {
                    let widths = self.register_widths(group).ok_or(MISFIT)?;
                    let pieces: Value = widths.into_iter().map(|width| self.out.fresh(width)).collect();
                    let name = |(register, piece): (RegOperand, &Scalar)| {
                        if register.reg.is_physical() {
                            self.register_operand(register)
                        } else {
                            format!("def {piece}:_(s{})", piece.width)
                        }
                    };
                    let names = group.registers().zip(&pieces).map(name).collect();
                    outputs.push((group, pieces));
                    names
                }
                _ if assembly.constraints[index] == "!i" => {
                    vec![format!("%bb.{}", self.assembly_targets.next().ok_or(MISFIT)?)]
                }
                _ => {
                    let (argument, text) = inputs.next().ok_or(MISFIT)?;
                    self.assembly_input(group, &argument.value, text).ok_or(MISFIT)?
                }
            };
            line += &format!(", {}, {}", group.number, operands.join(", "));
        }
        self.out.line(line);
        let members = if result.is_aggregate() { result.members() } else { vec![result] };
        let mut value = Value::new();
        for ((group, pieces), member) in outputs.into_iter().zip(members) {
            for (register, &piece) in group.registers().zip(&pieces).filter(|(it, _)| it.reg.is_physical()) {
                let name = self.selected.tables().register_name(register.reg);
                self.out.assign(piece, format_args!("COPY ${name}"));
            }
            let bits = self.abi.layout.scalars(member)?.iter().sum();
            let whole = self.out.joined(&pieces);
            let whole = self.out.resize("G_ANYEXT", whole, bits);
            value.extend(self.out.regroup(&[whole], self.abi.layout.width(member)));
        }
        if value.len() == self.abi.layout.scalars(result)?.len() { Ok(value) } else { Err(MISFIT.to_owned()) }
    }

    /// `inst`, if it is a statement that says all that `assembly` does.
    fn as_statement(&self, inst: Inst, assembly: &Assembly<'_>) -> Option<Statement<'a>> {
        let (function, tables) = (self.selected, self.selected.tables());
        let &[Operand::Address(address), Operand::Imm(effects), ref rest @ ..] = function.operands(inst)
        else {
            return None;
        };
        let AddressBase::External(text) = address.base() else { return None };
        let (mut rest, mut groups) = (rest, Vec::new());
        while let &[Operand::Imm(number), ref others @ ..] = rest {
            let operands;
            (operands, rest) = others.split_at_checked((number >> 3 & 0x1fff) as usize)?;
            groups.push(Group { number, operands });
        }
        let (clobbers, listed): (Vec<&str>, Vec<&str>) =
            assembly.constraints.iter().partition(|constraint| constraint.starts_with('~'));
        let (own, others) = groups.split_at_checked(listed.len())?;
        // A constraint that names a register asks for that one.
        let has_named = |groups: &[Group<'_>], constraint: &str| {
            let name = constraint.split_once('{').map(|(_, name)| name.trim_end_matches('}'));
            name.and_then(|name| tables.find_register(name)).is_none_or(|named| {
                let mut registers = groups.iter().flat_map(Group::registers);
                registers.any(|it| it.reg.is_physical() && tables.overlap(it.reg, named))
            })
        };
        let opcode = if self.line.starts_with("callbr") { op::INLINEASM_BR } else { op::INLINEASM };
        let fits = function.opcode(inst) == opcode
            && function.payload_text(text).get(1..)?.trim_matches('"') == assembly.text
            && effects & assembly.effects() == assembly.effects()
            && own.iter().zip(&listed).all(|(group, constraint)| {
                group.suits(constraint) && has_named(std::slice::from_ref(group), constraint)
            })
            && others.iter().all(|group| {
                matches!(group.kind(), CLOBBER | INPUT) && group.registers().all(|it| it.reg.is_physical())
            })
            && clobbers.iter().all(|clobber| has_named(others, clobber));
        fits.then(|| Statement {
            inst,
            start: format!("{} {}, {effects}", tables.opcode_name(opcode), function.payload_text(text)),
            groups,
        })
    }

    /// The operands that pass `value`, whose first word is `text`.
    fn assembly_input(&mut self, group: &Group<'_>, value: &[Scalar], text: &str) -> Option<Vec<String>> {
        let &first = value.first()?;
        match group.kind() {
            IMMEDIATE if text.starts_with('@') => return Some(vec![text.to_owned()]),
            IMMEDIATE => {
                // Some letters take their constant without a sign.
                let (own, selected) = (self.out.value(first)?, i128::from(group.operands.first()?.as_imm()?));
                let is_same = (own ^ selected) << (i128::BITS - first.width) == 0;
                return Some(vec![if is_same { selected } else { own }.to_string()]);
            }
            MEMORY if self.abi.family == Family::X86 => {
                return Some(vec![format!("{first}, 1, $noreg, 0, $noreg")]);
            }
            MEMORY => return (group.operands.len() == 1).then(|| vec![first.to_string()]),
            _ => {}
        }
        let (widths, bits) = (self.register_widths(group)?, value.iter().map(|lane| lane.width).sum());
        let room = Some(widths.iter().sum()).filter(|&room| room >= bits)?;
        let whole = self.out.regroup(value, bits)[0];
        let whole = self.out.resize("G_ANYEXT", whole, room);
        let mut operands = Vec::new();
        for (register, piece) in group.registers().zip(self.out.regroup(&[whole], widths[0])) {
            if register.reg.is_physical() {
                let name = self.selected.tables().register_name(register.reg);
                self.out.line(format_args!("${name} = COPY {piece}"));
                operands.push(self.register_operand(register));
            } else {
                operands.push(piece.to_string());
            }
        }
        Some(operands)
    }

    /// The widths of the registers of `group`, if they make one scalar.
    fn register_widths(&self, group: &Group<'_>) -> Option<Vec<u32>> {
        let (function, tables) = (self.selected, self.selected.tables());
        let width = |operand: RegOperand| {
            let class = if operand.reg.is_virtual() {
                function.class(operand.reg)
            } else {
                let classes = tables.classes().filter(|&class| tables.class_contains(class, operand.reg));
                classes.min_by_key(|&class| tables.class_bits(class))
            };
            class.map(|class| tables.class_bits(class))
        };
        let widths: Vec<u32> = group.registers().map(width).collect::<Option<_>>()?;
        (1..=mi_core::semantics::MAX_WIDTH).contains(&widths.iter().sum()).then_some(widths)
    }

    fn register_operand(&self, operand: RegOperand) -> String {
        let flag = match (operand.is_implicit(), operand.is_def()) {
            (true, true) => "implicit-def ",
            (true, false) => "implicit ",
            (false, true) => "def ",
            (false, false) => "",
        };
        format!("{flag}${}", self.selected.tables().register_name(operand.reg))
    }
}
