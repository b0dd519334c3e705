//! The operands of an assembly statement, as its constraints describe them.

use crate::bridge::ir::{Module, Type, Value};

pub const REGISTER_LETTERS: &str = "rdalwebxyzXYZtq";
const CONSTANT_LETTERS: &str = "insIJKLMNOPR";
const MEMORY_LETTERS: &str = "moQ";

/// One operand as the source has it.
pub struct Operand<'m> {
    /// Its constraint, without the signs before it.
    pub letters: String,
    pub is_output: bool,
    pub is_early: bool,
    pub ty: Type<'m>,
    /// What is passed for it: its value, or its address if it is indirect.
    pub argument: Option<Value<'m>>,
    pub is_indirect: bool,
    pub form: Form,
    /// Its number in the new statement, or that of its first piece.
    pub number: usize,
}

/// How the new statement takes an operand.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// LLVM picks its register, or prints its constant.
    Plain,
    /// In the registers from this one on.
    Pinned(u32),
    /// Memory at a constant address.
    Absolute,
    /// Memory that Y or Z points to.
    Pointer,
    /// Memory at so many bytes from where the operand with this index points.
    Near(usize, u32),
    /// Memory that the text does not mention.
    Unmentioned,
    Label,
}

impl<'m> Operand<'m> {
    pub fn tie(&self) -> Option<usize> {
        self.letters.parse().ok()
    }

    pub fn bytes(&self) -> u32 {
        self.ty.size() as u32
    }

    pub fn has_register(&self) -> bool {
        matches!(self.form, Form::Plain | Form::Pinned(_))
    }

    /// The constraints of its pieces, each with its first byte and its type.
    pub fn pieces(&self, module: &'m Module<'m>) -> Vec<(String, u32, Type<'m>)> {
        let Form::Pinned(first) = self.form else {
            let is_scalar = self.ty.bits().is_some_and(|bits| bits % 8 == 0)
                || self.ty.space().is_some()
                || self.bytes() > 2;
            return vec![(
                self.letters.clone(),
                0,
                if is_scalar { self.ty } else { module.int(8 * self.bytes()) },
            )];
        };
        (0..self.bytes()).map(|byte| (format!("{{r{}}}", first + byte), byte, module.int(8))).collect()
    }
}

pub fn parse<'m>(call: Value<'m>, constraints: &str) -> (Vec<Operand<'m>>, Vec<String>) {
    let (mut results, mut arguments) =
        (call.ty().parts().into_iter(), call.arguments().into_iter().enumerate());
    let (clobbers, operands): (Vec<&str>, Vec<&str>) =
        constraints.split_terminator(',').partition(|part| part.starts_with('~'));
    let operand = |constraint: &str| {
        let letters = constraint.trim_start_matches(['=', '&', '*', '%', '!']);
        let has = |sign: char| constraint[..constraint.len() - letters.len()].contains(sign);
        let argument = (!has('!') && (has('*') || !has('='))).then(|| arguments.next()).flatten();
        let ty = match argument {
            Some((index, _)) if has('*') => call.element_type(index),
            Some((_, value)) => Some(value.ty()),
            None => results.next().filter(|_| has('=')),
        };
        Operand {
            // Of several alternatives, the first will do.
            letters: letters.split('|').next().unwrap_or_default().to_owned(),
            is_output: has('='),
            is_early: has('&'),
            ty: ty.unwrap_or(call.module().int(8)),
            argument: argument.map(|(_, value)| value),
            is_indirect: has('*'),
            form: if has('!') { Form::Label } else { Form::Plain },
            number: 0,
        }
    };
    (operands.into_iter().map(operand).collect(), clobbers.into_iter().map(str::to_owned).collect())
}

/// Whether `inst` is a statement with an operand that must be a constant, and is none yet.
pub fn lacks_constant(inst: Value<'_>) -> bool {
    let Some((_, constraints, _)) = inst.callee().and_then(Value::assembly) else { return false };
    parse(inst, &constraints).0.iter().any(|operand| {
        operand.letters.chars().all(|letter| CONSTANT_LETTERS.contains(letter))
            && operand.argument.is_some_and(|value| !value.is_constant())
    })
}

/// The number of the register in `{r22}`.
pub fn named_register(constraint: &str) -> Option<u32> {
    constraint.strip_prefix("{r")?.strip_suffix('}')?.parse().ok()
}

pub fn fits(letter: char, value: Value<'_>) -> bool {
    let (signed, unsigned) = (value.number(), value.unsigned());
    match letter {
        'i' | 's' | 'p' | 'X' => value.is_constant(),
        'n' => signed.is_some(),
        'I' => matches!(unsigned, Some(0..64)),
        'M' => matches!(unsigned, Some(0..256)),
        'J' => matches!(signed, Some(-63..=0)),
        'R' => matches!(signed, Some(-6..=5)),
        'O' => matches!(signed, Some(8 | 16 | 24)),
        _ => [('K', 2), ('L', 0), ('N', -1), ('P', 1)]
            .iter()
            .any(|&(other, number)| other == letter && signed == Some(number)),
    }
}

/// Narrows a constraint to one letter, and tells memory from registers.
pub fn choose_form(operand: &mut Operand<'_>, is_mentioned: bool) {
    if operand.form == Form::Label || operand.letters.starts_with('{') || operand.tie().is_some() {
        return;
    }
    let value = operand.argument.filter(|_| !operand.is_indirect);
    let constant = operand.letters.chars().find(|&letter| value.is_some_and(|value| fits(letter, value)));
    let register = operand.letters.chars().find(|&letter| REGISTER_LETTERS.contains(letter) || letter == 'p');
    let is_small = (1..=8).contains(&operand.bytes());
    match constant.or(register.filter(|_| is_small || !operand.is_indirect)) {
        Some('p' | 's' | 'X') if constant.is_some() => operand.letters = "i".to_owned(),
        Some('p') => operand.letters = "e".to_owned(),
        Some('X') => operand.letters = "r".to_owned(),
        Some(letter) => operand.letters = letter.to_string(),
        None if operand.is_indirect
            && operand.letters.contains(|letter| MEMORY_LETTERS.contains(letter) || !is_small) =>
        {
            let is_absolute =
                operand.argument.is_some_and(Value::is_constant) && !operand.letters.contains('Q');
            operand.form = match () {
                _ if !is_mentioned => Form::Unmentioned,
                _ if is_absolute => Form::Absolute,
                _ => Form::Pointer,
            };
        }
        None => {}
    }
}
