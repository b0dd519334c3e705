//! Arguments, results and calls, through the calling convention.

use std::fmt::Write;

use mi_core::ir::{MemFlags, Operand};

use super::abi::{Assigner, Family, Location};
use super::emit::Scalar;
use super::syntax::{Attributes, Type, Words};
use super::{Lowerer, Result, Value};

pub(super) const RETURNS_ARGUMENT: &str = "a callee is known to return its argument";

/// A value that is passed, with what its attributes say.
#[derive(Clone)]
pub struct Argument<'a> {
    pub kind: Type,
    pub attributes: Attributes<'a>,
    pub value: Value,
}

impl Argument<'_> {
    pub fn plain(kind: Type, value: Value) -> Self {
        Self { kind, attributes: Attributes::default(), value }
    }
}

/// What a call says besides its arguments.
pub struct Call<'a> {
    /// The instruction, without the registers that it passes.
    pub text: String,
    pub result: Type,
    pub attributes: Attributes<'a>,
    pub is_variadic: bool,
    /// Whether the selected code only reaches the callee by tail calls.
    pub is_last: bool,
}

/// The places of a scalar or a vector, each with its width, and the widths of its own scalars.
type Located = (Vec<(Location, u32)>, Vec<u32>);

/// The scalars and vectors in a value.
fn leaves(kind: &Type) -> Vec<&Type> {
    match kind {
        Type::Void => Vec::new(),
        _ if kind.is_aggregate() => kind.members().into_iter().flat_map(leaves).collect(),
        _ => vec![kind],
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn assigner(
        &self,
        attributes: &Attributes<'_>,
        is_result: bool,
        is_variadic: bool,
    ) -> Result<Assigner> {
        let convention = attributes
            .0
            .iter()
            .map(|attribute| attribute.0)
            .find(|name| name.ends_with("cc") || name.ends_with("_pcs"));
        let is_hard_float = match convention {
            None | Some("aarch64_vector_pcs") => self.selected.subtarget().triple().ends_with("hf"),
            Some("fastcc") => self.selected.subtarget().triple().ends_with("hf") || self.uses_opcode("VMOV"),
            Some("arm_aapcs_vfpcc") => true,
            Some("arm_aapcscc") => false,
            Some(name) => return Err(format!("`{name}` has no definition")),
        };
        Ok(Assigner::new(self.abi, is_result, is_variadic, is_hard_float))
    }

    /// Where each scalar or vector in a value goes.
    fn locate(
        &self,
        assigner: &mut Assigner,
        kind: &Type,
        attributes: &Attributes<'_>,
    ) -> Result<Vec<Located>> {
        const SPECIAL: [&str; 8] =
            ["byval", "byref", "inalloca", "preallocated", "inreg", "nest", "swiftself", "swifterror"];
        if let Some(name) = SPECIAL.iter().find(|name| attributes.has(name)) {
            return Err(format!("`{name}` has no definition"));
        }
        if attributes.has("sret") && self.abi.family == Family::AArch64 {
            return Ok(vec![(vec![(Location::Register("$x8".to_owned()), 64)], vec![64])]);
        }
        let mut located = Vec::new();
        for leaf in leaves(kind) {
            let widths = self.abi.layout.scalars(leaf)?;
            let parts = assigner.assign(leaf, widths.iter().sum())?;
            // Only Arm lets an aggregate of words go on from the registers to the stack.
            let may_split = self.abi.family == Family::Arm && *leaf == Type::Integer(32);
            if kind.is_aggregate()
                && (self.abi.family == Family::Avr || matches!(parts[0].0, Location::Stack(_)) && !may_split)
            {
                return Err("passing this aggregate has no definition".to_owned());
            }
            located.push((parts, widths));
        }
        Ok(located)
    }

    /// The opcode that fills a location above a narrow integer, and up to how many bits it does.
    fn extension(&self, kind: &Type, attributes: &Attributes<'_>) -> Option<(&'static str, u32)> {
        match kind {
            Type::Integer(..32) if attributes.has("signext") => Some(("G_SEXT", 32)),
            Type::Integer(..32) if attributes.has("zeroext") => Some(("G_ZEXT", 32)),
            Type::Integer(1) if self.abi.family == Family::AArch64 => Some(("G_ZEXT", 8)),
            _ => None,
        }
    }

    /// Fetches a value from where it was passed. An argument on the stack gets an object of its own.
    pub(super) fn receive(
        &mut self,
        assigner: &mut Assigner,
        kind: &Type,
        attributes: &Attributes<'_>,
        is_argument: bool,
    ) -> Result<Value> {
        let mut value = Value::new();
        for (parts, widths) in self.locate(assigner, kind, attributes)? {
            let mut pieces = Vec::new();
            for (location, width) in &parts {
                pieces.push(match location {
                    Location::Register(name) => self.out.compute(*width, format_args!("COPY {name}")),
                    Location::Stack(offset) => {
                        self.doubt = Some("an argument on the stack may be read at another width");
                        let (address, object) =
                            self.argument_place(*offset, *width, !self.may_overwrite_argument(*offset));
                        let loaded = self.out.compute(
                            *width,
                            format_args!("G_LOAD {address} :: (load (s{width}) from {object})"),
                        );
                        self.stack_arguments.push((*offset, loaded));
                        loaded
                    }
                });
            }
            let whole = self.out.regroup(&pieces, pieces.iter().map(|piece| piece.width).sum())[0];
            let narrow = self.out.resize("G_ZEXT", whole, widths.iter().sum());
            if let (Some((extension, bits)), [(Location::Register(name), width)]) =
                (self.extension(kind, attributes), parts.as_slice())
            {
                let bits = bits.min(*width);
                let (extended, held) =
                    (self.out.resize(extension, narrow, bits), self.out.resize(extension, whole, bits));
                let is_extended = self.out.compare("eq", extended, held);
                self.out.assume(is_extended);
                if is_argument && narrow.width < bits {
                    self.promise_extension(name, *width, [narrow.width, bits], extension);
                }
            }
            value.extend(self.out.regroup(&[narrow], widths[0]));
        }
        self.assume_attributes(&value, attributes)?;
        Ok(value)
    }

    /// Whether the selected code reads the argument at `offset` as one that a tail call may overwrite.
    fn may_overwrite_argument(&self, offset: u64) -> bool {
        let function = self.selected;
        let is_argument = |operand: &Operand| match *operand {
            Operand::Stack(slot) => {
                let object = function.stack_object(slot);
                object.fixed && object.offset == offset as i64
            }
            _ => false,
        };
        let accesses = function.all_insts().filter(|&inst| function.operands(inst).iter().any(is_argument));
        accesses
            .flat_map(|inst| function.memory(inst))
            .any(|access| access.flags & (MemFlags::LOAD | MemFlags::CONSTANT) == MemFlags::LOAD)
    }

    /// The address and the name of a new object among the function's arguments on the stack.
    fn argument_place(&mut self, offset: u64, width: u32, is_immutable: bool) -> (Scalar, String) {
        let (id, size) = (self.fixed_objects.len(), width / 8);
        self.fixed_objects
            .push(format!("{{ id: {id}, offset: {offset}, size: {size}, isImmutable: {is_immutable} }}"));
        let object = format!("%fixed-stack.{id}");
        (self.out.compute(self.abi.layout.pointer_bits, format_args!("G_FRAME_INDEX {object}")), object)
    }

    /// Lets the selected code start with a register whose low `from` bits are extended to `to`, as its callers do.
    fn promise_extension(&mut self, register: &str, width: u32, [from, to]: [u32; 2], extension: &str) {
        let name = format!("%{}_", &register[1..]);
        _ = write!(
            self.promises,
            "    {name}0:_(s{width}) = COPY {register}\n    {name}1:_(s{from}) = G_TRUNC {name}0\n    {name}2:_(s{to}) = {extension} {name}1\n    \
             {name}3:_(s{width}) = G_INSERT {name}0, {name}2, 0\n    {register} = COPY {name}3\n"
        );
    }

    /// What `range`, `align` and `nonnull` say of a value.
    pub(super) fn assume_attributes(&mut self, value: &Value, attributes: &Attributes<'_>) -> Result<()> {
        for &scalar in value {
            if let Some(range) = attributes.get("range") {
                let mut words = Words(range);
                words.take();
                let low: i128 = words.number()?;
                words.expect(",")?;
                let distance = self.out.apply_to("G_SUB", scalar, low);
                let is_within =
                    self.out.compare_to("ult", distance, words.number::<i128>()?.wrapping_sub(low));
                self.out.assume(is_within);
            }
            if let Some(bytes) = attributes.get("align").and_then(|bytes| bytes.parse::<i128>().ok()) {
                let low = self.out.apply_to("G_AND", scalar, bytes - 1);
                let is_aligned = self.out.compare_to("eq", low, 0);
                self.out.assume(is_aligned);
            }
            if attributes.has("nonnull") || attributes.has("dereferenceable") {
                let is_set = self.out.compare_to("ne", scalar, 0);
                self.out.assume(is_set);
            }
        }
        if attributes.has("nofpclass") {
            self.doubt = Some("`nofpclass` has no definition");
        }
        Ok(())
    }

    /// The pieces of a value, each with the place where it is passed.
    fn place(&mut self, assigner: &mut Assigner, argument: &Argument<'_>) -> Result<Vec<(Location, Scalar)>> {
        let (mut placed, mut rest) = (Vec::new(), argument.value.as_slice());
        for (parts, widths) in self.locate(assigner, &argument.kind, &argument.attributes)? {
            let scalars = rest.split_off(..widths.len()).ok_or("a value lacks a part")?;
            let (mut whole, room) = (
                self.out.regroup(scalars, widths.iter().sum())[0],
                parts.iter().map(|part| part.1).sum::<u32>(),
            );
            if let Some((extension, bits)) = self.extension(&argument.kind, &argument.attributes) {
                whole = self.out.resize(extension, whole, bits.min(room));
            }
            let whole = self.out.resize("G_ANYEXT", whole, room);
            let pieces = self.out.regroup(&[whole], parts[0].1);
            placed.extend(parts.into_iter().map(|part| part.0).zip(pieces));
        }
        Ok(placed)
    }

    /// Puts the pieces in their places, and gives the registers as implicit operands.
    ///
    /// A sibling call has the places of the function's own arguments.
    fn pass(&mut self, pieces: Vec<(Location, Scalar)>, is_sibling_call: bool) -> Vec<String> {
        let mut operands = Vec::new();
        for (location, piece) in pieces {
            match location {
                Location::Register(name) => {
                    self.out.line(format_args!("{name} = COPY {piece}"));
                    operands.push(format!("implicit {name}"));
                }
                Location::Stack(offset) if is_sibling_call => {
                    self.doubt = Some("a tail call may leave an argument where it is");
                    // Arm's selector stores it even so.
                    if self.abi.family == Family::Arm || !self.stack_arguments.contains(&(offset, piece)) {
                        let piece = self.out.resize("G_ANYEXT", piece, piece.width.max(32));
                        let (address, object) = self.argument_place(offset, piece.width, false);
                        self.out.line(format_args!(
                            "G_STORE {piece}, {address} :: (store (s{}) into {object})",
                            piece.width
                        ));
                    }
                }
                Location::Stack(offset) => {
                    // AVR's stack pointer is below the last byte in use.
                    let pointer = self.out.compute(
                        self.abi.layout.pointer_bits,
                        format_args!("COPY {}", self.abi.stack_pointer),
                    );
                    let address = self.out.apply_to(
                        "G_ADD",
                        pointer,
                        i128::from(offset) + i128::from(self.abi.family == Family::Avr),
                    );
                    let piece = if self.abi.family == Family::Avr {
                        piece
                    } else {
                        self.out.resize("G_ANYEXT", piece, piece.width.max(32))
                    };
                    self.out.line(format_args!(
                        "G_STORE {piece}, {address} :: (store (s{}) into stack + {offset})",
                        piece.width
                    ));
                    self.doubt = Some("an argument on the stack may be written at another width");
                }
            }
        }
        operands
    }

    pub(super) fn call(&mut self, call: &Call<'_>, arguments: &[Argument<'_>]) -> Result<Value> {
        let (mut assigner, mut pieces) =
            (self.assigner(&call.attributes, false, call.is_variadic)?, Vec::new());
        for argument in arguments {
            self.assume_attributes(&argument.value, &argument.attributes)?;
            if argument.attributes.has("returned") {
                self.doubt = Some(RETURNS_ARGUMENT);
            }
            pieces.extend(self.place(&mut assigner, argument)?);
        }
        if call.is_variadic && self.abi.family == Family::X86 {
            pieces.push((
                Location::Register("$al".to_owned()),
                self.out.constant(8, assigner.vector_registers().into()),
            ));
        }
        let is_sibling_call = call.is_last && (1..=self.argument_bytes).contains(&assigner.stack_bytes);
        let frame_bytes = if is_sibling_call { 0 } else { assigner.stack_bytes };
        let [open, close] = self.abi.call_frame.map(|marker| marker.replace("{}", &frame_bytes.to_string()));
        self.out.line(open);
        let mut operands = self.pass(pieces, is_sibling_call);
        let results = self.locate(
            &mut self.assigner(&call.attributes, true, call.is_variadic)?,
            &call.result,
            &call.attributes,
        )?;
        for (location, _) in results.iter().flat_map(|result| &result.0) {
            if let Location::Register(name) = location {
                operands.push(format!("implicit-def {name}"));
            }
        }
        self.out.line(with_operands(&call.text, &operands));
        self.out.line(close);
        self.receive(
            &mut self.assigner(&call.attributes, true, call.is_variadic)?,
            &call.result,
            &call.attributes,
            false,
        )
    }

    /// A call of a routine that the back end supplies, which on Arm takes floats in core registers.
    pub(super) fn call_routine(
        &mut self,
        name: &str,
        result: Type,
        arguments: &[Argument<'_>],
    ) -> Result<Value> {
        let attributes =
            Attributes(Vec::from_iter(name.starts_with("__aeabi").then_some(("arm_aapcscc", ""))));
        self.call(
            &Call {
                text: self.abi.direct_call.replace("{}", &format!("&{name}")),
                result,
                attributes,
                is_variadic: false,
                is_last: false,
            },
            arguments,
        )
    }

    pub(super) fn leave(&mut self, result: &Argument<'_>, is_variadic: bool) -> Result<()> {
        self.assume_attributes(&result.value, &result.attributes)?;
        let pieces = self.place(&mut self.assigner(&result.attributes, true, is_variadic)?, result)?;
        let operands = self.pass(pieces, false);
        self.out.line(with_operands(self.abi.leave, &operands));
        Ok(())
    }
}

fn with_operands(instruction: &str, operands: &[String]) -> String {
    let separator = if instruction.contains(' ') && !operands.is_empty() { "," } else { "" };
    format!("{instruction}{separator} {}", operands.join(", "))
}
