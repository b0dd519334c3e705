//! Gives LLVM IR a meaning, by writing it as generic MIR that follows the target's calling convention.
//!
//! Vectors and aggregates become lists of scalars, and pointers become integers. The result can be compared with
//! what instruction selection made of the function, or with the same function after a pass on IR.
//!
//! # Poison
//!
//! Where an instruction would give poison, it gives some definite value here: one that the target is likely to
//! give. Any value refines poison, so a proof against that choice holds. The choice is never held against the other
//! side, because a run that meets poison or undefined behaviour is dropped.

mod abi;
mod arm;
mod assembly;
mod atomics;
mod calls;
mod control;
mod emit;
mod instructions;
mod intrinsics;
mod memory;
mod mve;
mod native;
mod neon;
mod selected;
mod stack;
mod strength;
mod syntax;
mod variadic;

use std::collections::BTreeMap;
use std::fmt::Write;

use hashbrown::HashMap;
use mi_core::ir::{Function, Inst};

pub use self::abi::integer_registers;
use self::abi::{Abi, Family};
use self::calls::Argument;
use self::control::basic_blocks;
use self::emit::{Emitter, Scalar};
pub use self::intrinsics::calls_mathematics;
use self::selected::callees;
use self::syntax::{Attributes, FLOATS, Type, Words};
use crate::ir::{Ir, constants};
use crate::verdict::{Difference, Verdict};

/// What has no definition.
type Error = String;
type Result<T> = std::result::Result<T, Error>;
/// The scalars of a value of the IR.
type Value = Vec<Scalar>;

/// Which values stand for poison, where targets have more than one habit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poison {
    /// Each instruction gives what it would without its flags.
    Literal,
    /// `or disjoint` adds.
    Adding,
    /// On top of that, `zext nneg` extends the sign.
    Signed,
}

impl Poison {
    /// Each choice, the likeliest first.
    pub const ALL: [Self; 3] = [Self::Literal, Self::Adding, Self::Signed];
}

/// What a function will be compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Against {
    /// Another function of IR.
    Ir,
    Selection(Poison),
}

/// A function of LLVM IR as generic MIR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lowered {
    /// The document of MIR from its second line on, which is the one after its name.
    pub document: String,
    /// What is wrong with the selected code, though no run would show it.
    fault: Option<Difference>,
    /// Why a run that differs would show nothing.
    doubt: Option<&'static str>,
}

impl Lowered {
    /// Lowers `definition`, the text of one function of `ir`.
    ///
    /// `selected` is what instruction selection made of it. It names the target, and shows which of the ways that
    /// the IR allows were taken, such as a fused `fmuladd`. The error says what has no definition.
    pub fn new(ir: &Ir<'_>, definition: &str, selected: &Function, against: Against) -> Result<Self> {
        let abi = Abi::of(selected)?;
        let is_special =
            |name: &&str| selected.attributes.has(name) && (*name, abi.family) != ("interrupt", Family::Avr);
        if let Some(name) = ["interrupt", "naked", "strictfp"].into_iter().find(is_special) {
            return Err(format!("`{name}` has no definition"));
        }
        let mut lowerer = Lowerer {
            definition,
            ir,
            selected,
            abi,
            against,
            block: None,
            lines: definition.lines().collect(),
            statements: Vec::new(),
            assembly_targets: Vec::new().into_iter(),
            volatile_parts: Vec::new().into_iter(),
            list_fields: Vec::new(),
            variables: 0,
            has_ir_names: ir.function_text(&selected.name).is_some_and(|text| text == definition),
            out: Emitter::default(),
            values: HashMap::new(),
            objects: BTreeMap::new(),
            fixed_objects: Vec::new(),
            stack_arguments: Vec::new(),
            argument_bytes: 0,
            line: "",
            fault: None,
            doubt: None,
        };
        lowerer.function()?;
        let mut document = String::new();
        for (key, objects) in
            [("fixedStack", lowerer.fixed_objects), ("stack", lowerer.objects.into_values().collect())]
        {
            _ = writeln!(document, "{key}: [ {} ]", objects.join(", "));
        }
        _ = write!(document, "body: |\n{}", lowerer.out.text);
        Ok(Self { document, fault: lowerer.fault, doubt: lowerer.doubt })
    }

    /// `verdict` on this function and a later form of it, with what lowering has found, and without a
    /// difference that may be none.
    pub fn temper(&self, verdict: Verdict, functions: [&Function; 2]) -> Verdict {
        if let Some(fault) = &self.fault {
            return Verdict::Differs(Box::new(fault.clone()));
        }
        let Verdict::Differs(difference) = &verdict else { return verdict };
        let doubt = match functions.map(callees) {
            [before, after] if before != after => Some("the two call other routines"),
            _ if difference.after.value.starts_with("read") => {
                Some("a load may have been widened within its alignment")
            }
            _ => self.doubt,
        };
        doubt.map_or(verdict.clone(), |doubt| {
            Verdict::Unknown(format!("{} may differ, but {doubt}", difference.subject))
        })
    }
}

struct Lowerer<'a> {
    definition: &'a str,
    ir: &'a Ir<'a>,
    selected: &'a Function,
    abi: &'static Abi,
    against: Against,
    /// Against selection, the number of the current block and how many there are.
    block: Option<(u32, u32)>,
    /// The instructions of that block, or else of the function.
    lines: Vec<&'a str>,
    /// The selected statements of assembly that are spoken for.
    statements: Vec<Inst>,
    /// The blocks that the current `asm goto` has yet to name.
    assembly_targets: std::vec::IntoIter<usize>,
    /// The volatile accesses of the selected block that are not spoken for.
    volatile_parts: std::vec::IntoIter<(u32, u32)>,
    /// What `va_start` writes. It leaves a field alone that is of no use.
    list_fields: Vec<Option<Scalar>>,
    /// How many `alloca`s there have been.
    variables: usize,
    /// Whether the names of values and of metadata are those of `ir`, so that memory operands can cite them.
    has_ir_names: bool,
    out: Emitter,
    values: HashMap<&'a str, Value>,
    /// The entries of the header.
    objects: BTreeMap<usize, String>,
    fixed_objects: Vec<String>,
    /// The function's arguments on the stack with their offsets, and the room that they take.
    stack_arguments: Vec<(u64, Scalar)>,
    argument_bytes: u64,
    /// The current instruction, after the name of its result.
    line: &'a str,
    fault: Option<Difference>,
    doubt: Option<&'static str>,
}

impl<'a> Lowerer<'a> {
    fn function(&mut self) -> Result<()> {
        let (head, body) = self.definition.split_once('\n').ok_or("the function has no body")?;
        let mut words = Words(head);
        let (attributes, result) = (words.attributes(), self.kind(&mut words)?);
        words.take();
        words.expect("(")?;
        let is_variadic = self.is_variadic();
        let (mut assigner, mut unnamed) = (self.assigner(&attributes, false, is_variadic)?, 0);
        while !words.eat(")") && !words.eat("...") {
            let (kind, attributes, name) = (self.kind(&mut words)?, words.attributes(), words.take());
            unnamed += usize::from(name.get(1..).is_some_and(|number| number.parse::<u32>().is_ok()));
            let value = self.receive(&mut assigner, &kind, &attributes)?;
            self.values.insert(name, value);
            words.eat(",");
        }
        self.argument_bytes = assigner.stack_bytes;
        if is_variadic && body.contains("@llvm.va_start") {
            self.list_fields = self.save_variable_arguments(&assigner);
        }
        self.body(&basic_blocks(body, unnamed), &Argument { kind: result, attributes, value: Vec::new() })
    }

    /// A value that was used further up already has its registers.
    fn define(&mut self, name: &'a str, value: Value) {
        match self.values.get(name).filter(|_| !name.is_empty()) {
            Some(awaited) => {
                for (&result, scalar) in awaited.iter().zip(value) {
                    self.out.assign(result, format_args!("COPY {scalar}"));
                }
            }
            None => _ = self.values.insert(name, value),
        }
    }

    fn is_variadic(&self) -> bool {
        self.definition.lines().next().is_some_and(|head| head.contains("...)"))
    }

    fn poison(&self) -> Poison {
        if let Against::Selection(poison) = self.against { poison } else { Poison::Literal }
    }

    fn kind(&self, words: &mut Words<'_>) -> Result<Type> {
        Type::read(words, self.ir)
    }

    /// A type and a value, after a comma if there is one.
    fn operand(&mut self, words: &mut Words<'a>) -> Result<(Type, Value)> {
        words.eat(",");
        let kind = self.kind(words)?;
        let value = self.value(words, &kind)?;
        Ok((kind, value))
    }

    fn scalar(&mut self, words: &mut Words<'a>) -> Result<Scalar> {
        match *self.operand(words)?.1 {
            [only] => Ok(only),
            _ => Err("a vector in this place has no definition".to_owned()),
        }
    }

    fn value(&mut self, words: &mut Words<'a>, kind: &Type) -> Result<Value> {
        let (widths, start) = (self.abi.layout.scalars(kind)?, *words);
        let Some(&width) = widths.first() else { return Ok(Value::new()) };
        Ok(match words.take() {
            name if name.starts_with('%') => self
                .values
                .entry(name)
                .or_insert_with(|| widths.iter().map(|&width| self.out.fresh(width)).collect())
                .clone(),
            name if name.starts_with('@') => {
                if self.ir.definition(name).is_some_and(|text| text.contains("thread_local")) {
                    return Err("`thread_local` has no definition".to_owned());
                }
                vec![self.out.compute(width, format_args!("G_GLOBAL_VALUE {name}"))]
            }
            "undef" | "poison" => widths.iter().map(|&width| self.out.undefined(width)).collect(),
            "null" | "zeroinitializer" | "false" => {
                widths.iter().map(|&width| self.out.constant(width, 0)).collect()
            }
            "true" => vec![self.out.constant(1, 1)],
            "splat" => {
                words.expect("(")?;
                let lane = self.scalar(words)?;
                words.expect(")")?;
                vec![lane; widths.len()]
            }
            "<" | "[" | "{" => {
                let mut scalars = Value::new();
                while !matches!(words.peek(), ">" | "]" | "}") {
                    scalars.extend(self.operand(words)?.1);
                }
                words.take();
                scalars
            }
            opcode @ ("getelementptr" | "inttoptr" | "ptrtoint" | "bitcast") => {
                let flags = words.attributes_before_brackets();
                words.expect("(")?;
                let value = self.operation(opcode, &flags, words)?;
                words.expect(")")?;
                value
            }
            word => {
                let number = match FLOATS.iter().find(|float| Type::Float(float.1) == *kind) {
                    Some((name, _)) => constants::float(name, word).map(u128::cast_signed),
                    None => word.parse().ok(),
                };
                vec![self.out.constant(width, number.ok_or_else(|| start.unexpected())?)]
            }
        })
        .and_then(
            |value: Value| if value.len() == widths.len() { Ok(value) } else { Err(start.unexpected()) },
        )
    }
}

impl<'a> Words<'a> {
    /// The flags of a constant expression, whose brackets are its own.
    fn attributes_before_brackets(&mut self) -> Attributes<'a> {
        let mut flags = Attributes::default();
        while matches!(self.peek(), "inbounds" | "nuw" | "nusw") {
            flags.0.push((self.take(), ""));
        }
        // This only says which part of a table of virtual functions the address may reach.
        if self.eat("inrange") {
            self.bracketed();
        }
        flags
    }
}
