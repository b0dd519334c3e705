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
mod emit;
mod instructions;
mod intrinsics;
mod memory;
mod mve;
mod native;
mod neon;
mod selected;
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
use self::emit::{Emitter, Scalar};
pub use self::intrinsics::calls_mathematics;
use self::selected::{callees, volatile_accesses};
use self::syntax::{Attributes, Type, Words};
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
    /// The volatile accesses of the selected block that are not.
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

struct BasicBlock<'a> {
    /// Without its `%`.
    label: String,
    /// Each instruction, with the name of its result.
    instructions: Vec<(&'a str, Words<'a>)>,
}

/// A PHI, whose inputs are worked out at the ends of its predecessors.
struct Phi<'a> {
    results: Value,
    kind: Type,
    inputs: Words<'a>,
    /// For each scalar, its operands so far.
    operands: Vec<Vec<String>>,
}

/// A PHI holds whole bytes, as the register that selection gives it does, unless it is a truth value.
fn held_width(width: u32) -> u32 {
    if width == 1 { 1 } else { width.next_multiple_of(8) }
}

/// Cuts the body of a function into blocks. The entry's label is the first number that no argument has.
fn basic_blocks(body: &str, unnamed_arguments: usize) -> Vec<BasicBlock<'_>> {
    let (mut blocks, mut rest): (Vec<BasicBlock>, _) = (Vec::new(), body);
    while let Some((line, tail)) = rest.split_once('\n') {
        // A switch goes on to its closing bracket.
        let closing = || {
            rest.match_indices('\n').map(|(at, _)| at).find(|&at| {
                rest[..at].rsplit('\n').next().is_some_and(|last| last.trim_start().starts_with(']'))
            })
        };
        let length = line.ends_with('[').then(closing).flatten().unwrap_or(line.len());
        let mut words = Words(rest[..length].trim());
        rest = if length == line.len() { tail } else { &rest[length + 1..] };
        let first = words.peek();
        if first.is_empty() || first == ";" || first == "}" || first.starts_with("#dbg") {
            continue;
        }
        let is_label = words.0[first.len()..].starts_with(':');
        if is_label || blocks.is_empty() {
            blocks.push(BasicBlock {
                label: if is_label { first.to_owned() } else { unnamed_arguments.to_string() },
                instructions: Vec::new(),
            });
        }
        if let Some(block) = blocks.last_mut().filter(|_| !is_label) {
            let name = if first.starts_with('%') { words.take() } else { "" };
            words.eat("=");
            block.instructions.push((name, words));
        }
    }
    blocks
}

impl<'a> Lowerer<'a> {
    fn function(&mut self) -> Result<()> {
        let (head, body) = self.definition.split_once('\n').ok_or("the function has no body")?;
        let mut words = Words(head);
        let (attributes, result) = (words.attributes(), self.kind(&mut words)?);
        words.take();
        words.expect("(")?;
        let is_variadic = head.contains("...)");
        let (mut assigner, mut unnamed) = (self.assigner(&attributes, false, is_variadic)?, 0);
        self.out.text.push_str("  bb.0:\n");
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
        let blocks = basic_blocks(body, unnamed);
        let mut phis = self.phis(&blocks)?;
        let mut texts = Vec::new();
        for (number, block) in blocks.iter().enumerate() {
            if self.against != Against::Ir {
                self.block = Some((number as u32, blocks.len() as u32));
                self.lines = block.instructions.iter().map(|(_, words)| words.0).collect();
                self.volatile_parts = volatile_accesses(self.selected, &self.selected_insts()).into_iter();
            }
            let ((_, last), others) = block.instructions.split_last().ok_or("a block is empty")?;
            for &(name, words) in others {
                self.line = words.0;
                let value = match words.peek() {
                    "phi" => {
                        let (Phi { results, kind, .. }, layout) = (&phis[name], self.abi.layout);
                        let held = results.iter().zip(layout.scalars(kind)?);
                        held.map(|(&held, width)| self.out.resize("G_ZEXT", held, width)).collect()
                    }
                    "alloca" if number > 0 => {
                        return Err("an `alloca` outside the entry has no definition".to_owned());
                    }
                    _ => self.instruction(words)?,
                };
                self.define(name, value);
            }
            self.feed_phis(&mut phis, &block.label, number)?;
            self.terminator(
                *last,
                &blocks,
                Argument { kind: result.clone(), attributes: attributes.clone(), value: Vec::new() },
                is_variadic,
            )?;
            texts.push(std::mem::take(&mut self.out.text));
        }
        for (number, (block, text)) in blocks.iter().zip(texts).enumerate() {
            if number > 0 {
                _ = writeln!(self.out.text, "  bb.{number}:");
            }
            for phi in block.instructions.iter().filter_map(|(name, _)| phis.get(name)) {
                for (&result, operands) in phi.results.iter().zip(&phi.operands) {
                    self.out.assign(result, format_args!("PHI {}", operands.join(", ")));
                }
            }
            self.out.text.push_str(&text);
        }
        Ok(())
    }

    fn phis(&mut self, blocks: &[BasicBlock<'a>]) -> Result<BTreeMap<&'a str, Phi<'a>>> {
        let mut phis = BTreeMap::new();
        for BasicBlock { instructions, .. } in blocks {
            for &(name, mut inputs) in instructions.iter().filter(|(_, words)| words.peek() == "phi") {
                inputs.attributes();
                let kind = self.kind(&mut inputs)?;
                let results: Value = self
                    .abi
                    .layout
                    .scalars(&kind)?
                    .into_iter()
                    .map(|width| self.out.fresh(held_width(width)))
                    .collect();
                phis.insert(name, Phi { operands: vec![Vec::new(); results.len()], results, kind, inputs });
            }
        }
        Ok(phis)
    }

    fn feed_phis(&mut self, phis: &mut BTreeMap<&'a str, Phi<'a>>, label: &str, number: usize) -> Result<()> {
        let mark = format!(", %{label} ]");
        for phi in phis.values_mut() {
            let Some(front) = phi.inputs.0.find(&mark).map(|end| &phi.inputs.0[..end]) else { continue };
            let mut words = Words(front.rfind("[ ").map_or(front, |start| &front[start + 1..]));
            for (scalar, operands) in self.value(&mut words, &phi.kind)?.into_iter().zip(&mut phi.operands) {
                let held = self.out.resize("G_ZEXT", scalar, held_width(scalar.width));
                operands.push(format!("{held}, %bb.{number}"));
            }
        }
        Ok(())
    }

    fn terminator(
        &mut self,
        mut words: Words<'a>,
        blocks: &[BasicBlock<'_>],
        mut result: Argument<'_>,
        is_variadic: bool,
    ) -> Result<()> {
        let target = |words: &mut Words<'_>| {
            words.eat(",");
            words.expect("label")?;
            let label = words.take().get(1..);
            blocks
                .iter()
                .position(|block| Some(block.label.as_str()) == label)
                .ok_or_else(|| "a label is missing".to_owned())
        };
        let (start, mut branches) = (words, Vec::<(Scalar, usize)>::new());
        let otherwise = match words.take() {
            "unreachable" => {
                let never = self.out.constant(1, 0);
                self.out.assume(never);
                let body = self.out.text.strip_prefix("  bb.0:\n");
                self.out.text = format!(
                    "{}    successors:\n{}",
                    if body.is_some() { "  bb.0:\n" } else { "" },
                    body.unwrap_or(&self.out.text)
                );
                return Ok(());
            }
            "ret" => {
                result.value = self.operand(&mut words)?.1;
                return self.leave(&result, is_variadic);
            }
            "br" if words.peek() == "label" => target(&mut words)?,
            "br" => {
                branches.push((self.scalar(&mut words)?, target(&mut words)?));
                target(&mut words)?
            }
            "switch" => {
                let (tested, otherwise) = (self.scalar(&mut words)?, target(&mut words)?);
                words.expect("[")?;
                while !words.eat("]") {
                    let case = self.scalar(&mut words)?;
                    let (is_case, block) = (self.out.compare("eq", tested, case), target(&mut words)?);
                    // One branch for each block, or the cases would make it a point where paths meet.
                    match branches.iter_mut().find(|branch| branch.1 == block) {
                        Some((earlier, _)) => *earlier = self.out.apply("G_OR", &[*earlier, is_case]),
                        None if block == otherwise => {}
                        None => branches.push((is_case, block)),
                    }
                }
                otherwise
            }
            _ => return Err(start.unexpected()),
        };
        for (condition, block) in branches {
            self.out.line(format_args!("G_BRCOND {condition}, %bb.{block}"));
        }
        self.out.line(format_args!("G_BR %bb.{otherwise}"));
        Ok(())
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
                let number = if let Type::Float(_) = kind {
                    constants::float(word, width as usize / 8).map(u128::cast_signed)
                } else {
                    word.parse().ok()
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
        flags
    }
}
