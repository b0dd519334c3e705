//! The blocks of a function and the edges between them: PHIs, branches and exceptions.

use std::collections::BTreeMap;
use std::fmt::Write;

use mi_core::op;

use super::abi::Family;
use super::calls::Argument;
use super::emit::Scalar;
use super::selected::volatile_accesses;
use super::syntax::{Type, Words};
use super::{Against, Lowerer, Result, Value};

pub(super) struct BasicBlock<'a> {
    /// Without its `%`.
    label: String,
    /// Each instruction, with the name of its result.
    instructions: Vec<(&'a str, Words<'a>)>,
}

impl BasicBlock<'_> {
    fn is_landing_pad(&self) -> bool {
        self.instructions.iter().any(|(_, words)| words.peek() == "landingpad")
    }
}

/// A PHI, whose inputs are worked out at the ends of its predecessors.
struct Phi<'a> {
    results: Value,
    kind: Type,
    inputs: Words<'a>,
    is_in_landing_pad: bool,
    /// For each scalar, its operands so far.
    operands: Vec<Vec<String>>,
}

type Phis<'a> = BTreeMap<&'a str, Phi<'a>>;

/// A PHI holds whole bytes, as the register that selection gives it does, unless it is a truth value.
fn held_width(width: u32) -> u32 {
    if width == 1 { 1 } else { width.next_multiple_of(8) }
}

/// The length of the instruction that `text` starts with. Cases, clauses and the edges of a call have their own lines.
fn instruction_length(text: &str) -> usize {
    let (mut length, mut is_in_switch) = (0, false);
    for line in text.split_inclusive('\n') {
        let code = line.trim();
        let is_clause = code == "cleanup"
            || ["cleanup,", "catch ", "filter ", "to label "].iter().any(|it| code.starts_with(it));
        if length > 0 && !is_in_switch && !is_clause {
            break;
        }
        is_in_switch = code.ends_with('[') || is_in_switch && !code.starts_with(']');
        length += line.len();
    }
    length
}

/// Cuts the body of a function into blocks. The entry's label is the first number that no argument has.
pub(super) fn basic_blocks(mut body: &str, unnamed_arguments: usize) -> Vec<BasicBlock<'_>> {
    let mut blocks: Vec<BasicBlock> = Vec::new();
    while !body.is_empty() {
        let instruction;
        (instruction, body) = body.split_at(instruction_length(body));
        let mut words = Words(instruction.trim());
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

/// The number of the block that the next label names.
fn target(words: &mut Words<'_>, blocks: &[BasicBlock<'_>]) -> Result<usize> {
    words.eat(",");
    words.expect("label")?;
    let label = words.take().get(1..);
    let found = blocks.iter().position(|block| Some(block.label.as_str()) == label);
    found.ok_or_else(|| "a label is missing".to_owned())
}

/// The same for a list in square brackets.
fn targets(words: &mut Words<'_>, blocks: &[BasicBlock<'_>]) -> Result<Vec<usize>> {
    words.expect("[")?;
    let mut numbers = Vec::new();
    while !words.eat("]") {
        numbers.push(target(words, blocks)?);
    }
    Ok(numbers)
}

/// An `invoke` or a `callbr`, as the call and the labels after it.
fn call_and_edges(words: Words<'_>) -> Result<[Words<'_>; 2]> {
    let start = words.0.rfind("to label ").ok_or("a label is missing")?;
    Ok([Words(words.0[..start].trim_end()), Words(&words.0[start + "to".len()..])])
}

impl<'a> Lowerer<'a> {
    /// Writes `blocks`. What has been written so far goes at the start of the first.
    pub(super) fn body(&mut self, blocks: &[BasicBlock<'a>], result: &Argument<'_>) -> Result<()> {
        let (mut phis, mut texts) = (self.phis(blocks)?, Vec::new());
        for (number, block) in blocks.iter().enumerate() {
            if self.against != Against::Ir {
                self.block = Some((number as u32, blocks.len() as u32));
                self.lines = block.instructions.iter().map(|(_, words)| words.0).collect();
                self.volatile_parts = volatile_accesses(self.selected, &self.selected_insts()).into_iter();
            }
            let (&(result_name, last), others) = block.instructions.split_last().ok_or("a block is empty")?;
            for &(name, mut words) in others {
                self.line = words.0;
                let value = match words.peek() {
                    "phi" => {
                        let (Phi { results, kind, .. }, layout) = (&phis[name], self.abi.layout);
                        let held = results.iter().zip(layout.scalars(kind)?);
                        held.map(|(&held, width)| self.out.resize("G_ZEXT", held, width)).collect()
                    }
                    "alloca" => self.alloca(&mut words, number == 0)?,
                    "landingpad" => self.landing_pad()?,
                    _ => self.instruction(words)?,
                };
                self.define(name, value);
            }
            // An exception leaves the block at the call, whose result only the other edge has.
            self.line = last.0;
            self.feed_phis(&mut phis, &block.label, number, true)?;
            if last.peek() == "invoke" {
                self.copy_label(1)?;
                let value = self.instruction(call_and_edges(last)?[0])?;
                self.define(result_name, value);
                self.copy_label(0)?;
            }
            self.feed_phis(&mut phis, &block.label, number, false)?;
            let successors = self.terminator(last, blocks, result)?;
            texts.push((successors, std::mem::take(&mut self.out.text)));
        }
        for (number, (block, (successors, text))) in blocks.iter().zip(texts).enumerate() {
            let attributes = if block.is_landing_pad() { " (landing-pad)" } else { "" };
            _ = writeln!(self.out.text, "  bb.{number}{attributes}:");
            let is_first = |&(index, next): &(usize, &usize)| !successors[..index].contains(next);
            let names: Vec<String> = successors
                .iter()
                .enumerate()
                .filter(is_first)
                .map(|(_, next)| format!("%bb.{next}"))
                .collect();
            self.out.line(format_args!("successors: {}", names.join(", ")));
            for phi in block.instructions.iter().filter_map(|(name, _)| phis.get(name)) {
                for (&result, operands) in phi.results.iter().zip(&phi.operands) {
                    self.out.assign(result, format_args!("PHI {}", operands.join(", ")));
                }
            }
            self.out.text.push_str(&text);
        }
        Ok(())
    }

    fn phis(&mut self, blocks: &[BasicBlock<'a>]) -> Result<Phis<'a>> {
        let mut phis = Phis::new();
        for block in blocks {
            let is_in_landing_pad = block.is_landing_pad();
            for &(name, mut inputs) in block.instructions.iter().filter(|(_, words)| words.peek() == "phi") {
                inputs.attributes();
                let kind = self.kind(&mut inputs)?;
                let widths = self.abi.layout.scalars(&kind)?;
                let results: Value =
                    widths.into_iter().map(|width| self.out.fresh(held_width(width))).collect();
                let operands = vec![Vec::new(); results.len()];
                phis.insert(name, Phi { results, kind, inputs, is_in_landing_pad, operands });
            }
        }
        Ok(phis)
    }

    /// Works out what the block of this `label` and `number` gives to the PHIs of landing pads, or to the others.
    fn feed_phis(
        &mut self,
        phis: &mut Phis<'a>,
        label: &str,
        number: usize,
        of_landing_pads: bool,
    ) -> Result<()> {
        let mark = format!(", %{label} ]");
        for phi in phis.values_mut().filter(|phi| phi.is_in_landing_pad == of_landing_pads) {
            let Some(front) = phi.inputs.0.find(&mark).map(|end| &phi.inputs.0[..end]) else { continue };
            let mut words = Words(front.rfind("[ ").map_or(front, |start| &front[start + 1..]));
            for (scalar, operands) in self.value(&mut words, &phi.kind)?.into_iter().zip(&mut phi.operands) {
                let held = self.out.resize("G_ZEXT", scalar, held_width(scalar.width));
                operands.push(format!("{held}, %bb.{number}"));
            }
        }
        Ok(())
    }

    /// Ends a block, and gives its successors. `result` says how the function returns its value.
    fn terminator(
        &mut self,
        mut words: Words<'a>,
        blocks: &[BasicBlock<'_>],
        result: &Argument<'_>,
    ) -> Result<Vec<usize>> {
        let (start, mut branches, mut side_exits) = (words, Vec::<(Scalar, usize)>::new(), Vec::new());
        let otherwise = match words.take() {
            opcode @ ("unreachable" | "resume") => {
                if opcode == "resume" {
                    self.resume(&mut words)?;
                }
                let never = self.out.constant(1, 0);
                self.out.assume(never);
                return Ok(Vec::new());
            }
            "ret" => {
                let value = self.operand(&mut words)?.1;
                self.leave(&Argument { value, ..result.clone() })?;
                return Ok(Vec::new());
            }
            "indirectbr" => {
                let address = self.scalar(&mut words)?;
                let is_thumb = self.selected.subtarget().architecture().starts_with("thumb");
                let jump = if is_thumb { "tBRIND {}, 14, $noreg" } else { self.abi.indirect_jump };
                self.out.line(jump.replace("{}", &address.to_string()));
                self.doubt = Some("the address of a block has no definition");
                words.expect(",")?;
                return targets(&mut words, blocks);
            }
            "invoke" => {
                words = call_and_edges(start)?[1];
                let normal = target(&mut words, blocks)?;
                words.expect("unwind")?;
                side_exits.push(target(&mut words, blocks)?);
                normal
            }
            "callbr" => {
                let [call, mut edges] = call_and_edges(start)?;
                let normal = target(&mut edges, blocks)?;
                side_exits = targets(&mut edges, blocks)?;
                self.assembly_targets = side_exits.clone().into_iter();
                if !self.instruction(call)?.is_empty() {
                    return Err("`asm goto` with an output has no definition".to_owned());
                }
                normal
            }
            "br" if words.peek() == "label" => target(&mut words, blocks)?,
            "br" => {
                branches.push((self.scalar(&mut words)?, target(&mut words, blocks)?));
                target(&mut words, blocks)?
            }
            "switch" => {
                let (tested, otherwise) = (self.scalar(&mut words)?, target(&mut words, blocks)?);
                words.expect("[")?;
                while !words.eat("]") {
                    let case = self.scalar(&mut words)?;
                    let (is_case, block) =
                        (self.out.compare("eq", tested, case), target(&mut words, blocks)?);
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
            side_exits.push(block);
        }
        self.out.line(format_args!("G_BR %bb.{otherwise}"));
        Ok([side_exits, vec![otherwise]].concat())
    }

    /// The exception and its selector, which the unwinder leaves in two registers.
    fn landing_pad(&mut self) -> Result<Value> {
        let [exception, selector] = self.abi.landing.ok_or("`landingpad` has no definition")?;
        self.copy_label(self.labels().len().saturating_sub(1))?;
        Ok(vec![
            self.out.compute(self.abi.layout.pointer_bits, format_args!("COPY {exception}")),
            self.out.compute(32, format_args!("COPY {selector}")),
        ])
    }

    /// Hands an exception back to the unwinder. Arm's keeps track of it by itself.
    fn resume(&mut self, words: &mut Words<'a>) -> Result<()> {
        let exception = *self.operand(words)?.1.first().ok_or("`resume` has no exception")?;
        if self.abi.family == Family::Arm {
            self.call_symbol("@__cxa_end_cleanup", Type::Void, &[])?;
        } else {
            self.call_symbol(
                "@_Unwind_Resume",
                Type::Void,
                &[Argument::plain(Type::Pointer, vec![exception])],
            )?;
        }
        self.doubt = Some("a landing pad only gets the exceptions that it lists");
        Ok(())
    }

    /// The labels by which the tables of exceptions know a landing pad, and the start and the end of an `invoke`.
    fn labels(&self) -> Vec<String> {
        let labels =
            self.selected_insts().into_iter().filter(|&inst| self.selected.opcode(inst) == op::EH_LABEL);
        labels.map(|inst| self.selected.display_inst(inst).to_string()).collect()
    }

    /// Writes the label of the selected block that so many others follow. The proof then holds it to this place.
    fn copy_label(&mut self, followers: usize) -> Result<()> {
        if self.against != Against::Ir {
            let label = self.labels().into_iter().nth_back(followers);
            self.out.line(label.ok_or("a label for exceptions is missing")?.trim());
        }
        Ok(())
    }
}
