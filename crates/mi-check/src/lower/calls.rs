//! Arguments, results and calls, through the calling convention.

use mi_core::ir::{MemFlags, Operand};
use mi_core::semantics::MAX_WIDTH;

use super::abi::{Assigner, CopyPlace, Family, Location};
use super::emit::Scalar;
use super::memory::LONGEST_COPY;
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
    /// Whether the callee preserves the register of its first argument, which is then its result too.
    pub keeps_first: bool,
}

/// The places of a scalar or a vector, each with its width, and the widths of its own scalars.
type Located = (Vec<(Location, u32)>, Vec<u32>);

/// The end of a range such as `i8 0, 2`, if it has no negative number.
pub(super) fn limit_of(range: &str) -> Option<i128> {
    let bounds: Vec<i128> =
        range.split(',').map(|bound| bound.rsplit(' ').next()?.parse().ok()).collect::<Option<_>>()?;
    let &[low, high] = bounds.as_slice() else { return None };
    (0 <= low && low < high).then_some(high)
}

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
            None | Some("aarch64_vector_pcs" | "avr_signalcc" | "avr_intrcc") => {
                self.selected.subtarget().triple().ends_with("hf")
            }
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
        // AVR passes an aggregate as one integer.
        if self.abi.family == Family::Avr && kind.is_aggregate() {
            let widths = self.abi.layout.scalars(kind)?;
            let bits = widths.iter().sum();
            if !(8..=64).contains(&bits) || widths.iter().any(|width| !width.is_multiple_of(8)) {
                return Err("passing this aggregate has no definition".to_owned());
            }
            return Ok(vec![(assigner.assign(&Type::Integer(bits), bits)?, widths)]);
        }
        let mut located = Vec::new();
        for leaf in leaves(kind) {
            let widths = self.abi.layout.scalars(leaf)?;
            let bits = widths.iter().sum();
            // Arm widens or splits a vector that has no register of its size.
            let has_register = || self.has_feature("neon") || bits == 128 && self.has_feature("mve");
            if self.abi.family == Family::Arm && matches!(leaf, Type::Vector(..)) && !has_register() {
                return Err("passing this type has no definition".to_owned());
            }
            let parts = assigner.assign(leaf, bits)?;
            // Only Arm lets an aggregate of words go on from the registers to the stack.
            let may_split = self.abi.family == Family::Arm && *leaf == Type::Integer(32);
            if kind.is_aggregate() && matches!(parts[0].0, Location::Stack(_)) && !may_split {
                return Err("passing this aggregate has no definition".to_owned());
            }
            located.push((parts, widths));
        }
        Ok(located)
    }

    /// Where the copy that x86 or Arm passes goes, if these are the attributes of one.
    fn locate_copy(
        &mut self,
        assigner: &mut Assigner,
        attributes: &Attributes<'_>,
    ) -> Result<Option<CopyPlace>> {
        let Some(kind) =
            attributes.get("byval").filter(|_| matches!(self.abi.family, Family::X86 | Family::Arm))
        else {
            return Ok(None);
        };
        let kind = self.kind(&mut Words(kind))?;
        let bytes = Some(self.abi.layout.size(&kind)).filter(|bytes| (1..=LONGEST_COPY).contains(bytes));
        let bytes = bytes.ok_or("`byval` of this size has no definition")?;
        let alignment = attributes.get("align").and_then(|bytes| bytes.parse().ok());
        self.doubt = Some("a copy on the stack may be made in other ways");
        assigner.reserve(bytes, alignment.unwrap_or(self.abi.layout.alignment(&kind))).map(Some)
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
    ) -> Result<Value> {
        if let Some(CopyPlace { registers, offset, bits }) = self.locate_copy(assigner, attributes)? {
            // The words that came in registers join the rest, just below it.
            let saved = 32 * registers.len() as u32;
            let start = self.argument_place(offset as i64 - i64::from(saved / 8), saved + bits, false).0;
            self.save(start, 0, 32, registers.map(|number| format!("r{number}")));
            return Ok(vec![start]);
        }
        let mut value = Value::new();
        for (mut parts, widths) in self.locate(assigner, kind, attributes)? {
            let extension = self.extension(kind, attributes);
            if let (Some((_, bits)), [(Location::Stack(_), width)]) = (extension, parts.as_mut_slice())
                && self.abi.family != Family::Avr
            {
                *width = bits;
            }
            let mut pieces = Vec::new();
            for (location, width) in &parts {
                pieces.push(match location {
                    Location::Register(name) => self.out.compute(*width, format_args!("COPY {name}")),
                    Location::Stack(offset) => {
                        self.doubt = Some("an argument on the stack may be read at another width");
                        let (address, object) = self.argument_place(
                            *offset as i64,
                            *width,
                            !self.may_overwrite_argument(*offset),
                        );
                        let loaded = self.out.compute(
                            *width,
                            format_args!("G_LOAD {address} :: (load (s{width}) from {object})"),
                        );
                        self.stack_arguments.push((*offset, loaded));
                        loaded
                    }
                });
            }
            let whole = self.out.joined(&pieces);
            let narrow = self.out.resize("G_ZEXT", whole, widths.iter().sum());
            if let (Some((extension, bits)), 1) = (extension, parts.len()) {
                let bits = bits.min(whole.width);
                let [extended, held] = [narrow, whole].map(|value| self.out.resize(extension, value, bits));
                self.out.promise_equal(held, extended);
            }
            let mut low = 0;
            for width in widths {
                value.push(self.out.extract(narrow, low, width));
                low += width;
            }
        }
        self.assume_attributes(&value, attributes)?;
        let limit = attributes.get("range").filter(|_| attributes.has("noundef")).and_then(limit_of);
        if let (Some(limit), [only]) = (limit, value.as_mut_slice()) {
            *only = self.promise_below(*only, limit);
        }
        Ok(value)
    }

    /// `value` with zeros in the bits that no number below `limit` has. Selection counts on those.
    pub(super) fn promise_below(&mut self, value: Scalar, limit: i128) -> Scalar {
        let bits = (limit - 1).max(1).ilog2() + 1;
        let low = self.out.resize("G_ZEXT", value, bits.min(value.width));
        let extended = self.out.resize("G_ZEXT", low, value.width);
        self.out.promise_equal(value, extended);
        extended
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
    pub(super) fn argument_place(&mut self, offset: i64, width: u32, is_immutable: bool) -> (Scalar, String) {
        let (id, size) = (self.fixed_objects.len(), width / 8);
        self.fixed_objects
            .push(format!("{{ id: {id}, offset: {offset}, size: {size}, isImmutable: {is_immutable} }}"));
        let object = format!("%fixed-stack.{id}");
        (self.out.compute(self.abi.layout.pointer_bits, format_args!("G_FRAME_INDEX {object}")), object)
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
        if let Some(CopyPlace { offset, bits, .. }) = self.locate_copy(assigner, &argument.attributes)? {
            if self.abi.family == Family::Arm {
                return Err("a call with `byval` has no definition on Arm".to_owned());
            }
            let places = (offset..).step_by(MAX_WIDTH as usize / 8).map(Location::Stack);
            return Ok(places.zip(self.load_plainly(argument.value[0], bits)).collect());
        }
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
                        let (address, object) = self.argument_place(offset as i64, piece.width, false);
                        self.out.line(format_args!(
                            "G_STORE {piece}, {address} :: (store (s{}) into {object})",
                            piece.width
                        ));
                    }
                }
                Location::Stack(offset) => {
                    let pointer = self.stack_pointer();
                    let address = self.above(pointer, offset);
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
            if let (Location::Register(name), false) = (location, call.keeps_first) {
                operands.push(format!("implicit-def {name}"));
            }
        }
        let mask = if call.keeps_first { "aapcs_thisreturn," } else { "aapcs," };
        self.out.line(with_operands(
            &call.text.replace("aapcs, implicit-def", &format!("{mask} implicit-def")),
            &operands,
        ));
        self.out.line(close);
        self.receive(
            &mut self.assigner(&call.attributes, true, call.is_variadic)?,
            &call.result,
            &call.attributes,
        )
    }

    /// A call of a routine that the back end supplies, which on Arm takes floats in core registers.
    pub(super) fn call_routine(
        &mut self,
        name: &str,
        result: Type,
        arguments: &[Argument<'_>],
    ) -> Result<Value> {
        self.call_symbol(&format!("&{name}"), result, arguments)
    }

    /// The same, by a name with its sigil.
    pub(super) fn call_symbol(
        &mut self,
        name: &str,
        result: Type,
        arguments: &[Argument<'_>],
    ) -> Result<Value> {
        let attributes =
            Attributes(Vec::from_iter(name.starts_with("&__aeabi").then_some(("arm_aapcscc", ""))));
        self.call(
            &Call {
                text: self.abi.direct_call.replace("{}", name),
                result,
                attributes,
                is_variadic: false,
                is_last: false,
                keeps_first: false,
            },
            arguments,
        )
    }

    pub(super) fn leave(&mut self, result: &Argument<'_>) -> Result<()> {
        self.assume_attributes(&result.value, &result.attributes)?;
        let pieces = self.place(&mut self.assigner(&result.attributes, true, self.is_variadic())?, result)?;
        let operands = self.pass(pieces, false);
        let is_handler = self.selected.target().semantics().convention(self.selected).is_interrupt_handler;
        let leave = if is_handler { "RETI" } else { self.abi.leave };
        self.out.line(with_operands(leave, &operands));
        Ok(())
    }
}

fn with_operands(instruction: &str, operands: &[String]) -> String {
    let separator = if instruction.contains(' ') && !operands.is_empty() { "," } else { "" };
    format!("{instruction}{separator} {}", operands.join(", "))
}
