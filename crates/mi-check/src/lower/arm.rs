//! The intrinsics of 32-bit Arm. Most stand for one instruction, whose name follows from their constant arguments.

use super::abi::Family;
use super::atomics::size_suffix;
use super::emit::Scalar;
use super::intrinsics::Intrinsic;
use super::native::names;
use super::syntax::Type;
use super::{Lowerer, Result, Value};

const VECTOR_BITS: u32 = 128;

/// The intrinsics that have the name of their instruction, and its inputs in order.
#[rustfmt::skip]
const SCALAR: &[&str] = &[
    "clrex", "qadd", "qadd16", "qadd8", "qasx", "qsax", "qsub", "qsub16", "qsub8", "shadd16", "shadd8", "shasx",
    "shsax", "shsub16", "shsub8", "smlad", "smladx", "smlald", "smlaldx", "smlsd", "smlsdx", "smlsld", "smlsldx",
    "smuad", "smuadx", "smusd", "smusdx", "sxtab16", "sxtb16", "uhadd16", "uhadd8", "uhsub16", "uhsub8", "uqadd16",
    "uqadd8", "uqsub16", "uqsub8", "usad8", "usada8", "uxtab16", "uxtb16",
];

/// An MVE instruction, without its predicate.
struct Vector {
    opcode: String,
    inputs: Vec<String>,
}

impl Lowerer<'_> {
    /// `name` comes after `llvm.arm.`.
    pub(super) fn arm_intrinsic(&mut self, name: &str, call: &Intrinsic<'_>) -> Result<Value> {
        match (name, call.inputs().as_slice()) {
            _ if let Some(name) = name.strip_prefix("mve.") => self.mve_intrinsic(name, call),
            ("dmb" | "dsb" | "isb" | "hint", _) => {
                self.native(&self.arm_opcode(&name.to_uppercase()), &[], &[call.number(0)?.to_string()], None)
            }
            ("ldrex" | "ldaex" | "strex" | "stlex", inputs) => {
                let element = call.arguments.last().and_then(|pointer| pointer.attributes.get("elementtype"));
                let bits = element.and_then(|kind| kind.strip_prefix('i')?.parse().ok()).unwrap_or(32);
                let opcode = self.arm_opcode(&(name.to_uppercase() + size_suffix(Family::Arm, bits)));
                let mut inputs = inputs.concat();
                if let [value, _] = inputs.as_mut_slice() {
                    let stored = self.out.resize("G_ANYEXT", *value, bits);
                    *value = self.out.resize("G_ANYEXT", stored, 32);
                }
                self.native(&opcode, &[32], &names(&inputs), None)
            }
            ("ssat" | "usat", &[&[value], _]) => {
                let most: i128 = (1 << call.number(1)?.min(32).saturating_sub((name == "ssat").into())) - 1;
                let capped = self.out.apply_to("G_SMIN", value, most);
                Ok(vec![self.out.apply_to("G_SMAX", capped, if name == "ssat" { !most } else { 0 })])
            }
            (_, inputs) if SCALAR.contains(&name) => {
                let words = self.out.regroup(&inputs.concat(), 32);
                self.native_result(&self.arm_opcode(&name.to_uppercase()), call.result, &names(&words))
            }
            _ => Err(call.undefined()),
        }
    }

    /// The value of type `result` that `opcode` leaves in vectors and in words.
    fn native_result(&mut self, opcode: &str, result: &Type, inputs: &[String]) -> Result<Value> {
        let members = if result.is_aggregate() { result.members() } else { vec![result] };
        let (mut widths, mut shapes) = (Vec::new(), Vec::new());
        for member in members.into_iter().filter(|&member| *member != Type::Void) {
            let bits: u32 = self.abi.layout.scalars(member)?.iter().sum();
            let registers =
                if bits == VECTOR_BITS { vec![bits] } else { vec![32; bits.div_ceil(32) as usize] };
            shapes.push((registers.len(), self.abi.layout.width(member), bits));
            widths.extend(registers);
        }
        let registers = self.native(opcode, &widths, inputs, None)?;
        let (mut rest, mut value) = (registers.as_slice(), Value::new());
        for (count, width, bits) in shapes {
            let lanes = self.out.regroup(rest.split_off(..count).unwrap_or_default(), width);
            value.extend(&lanes[..(bits / width) as usize]);
        }
        Ok(value)
    }

    pub(super) fn mve_intrinsic(&mut self, name: &str, call: &Intrinsic<'_>) -> Result<Value> {
        let count = self.abi.layout.scalars(call.result)?.len();
        Ok(match (name, call.inputs().as_slice()) {
            ("vctp8" | "vctp16" | "vctp32" | "vctp64", &[&[elements]]) => {
                (0..count as i128).map(|lane| self.out.compare_to("ugt", elements, lane)).collect()
            }
            ("pred.i2v", &[&[bits]]) => {
                self.doubt = Some("a predicate may split a lane");
                (0..count as u32).map(|lane| self.out.extract(bits, lane * 16 / count as u32, 1)).collect()
            }
            ("pred.v2i", &[lanes]) => vec![self.predicate_register(lanes)],
            ("asrl" | "lsll", &[&[low], &[high], _]) if let Ok(amount @ 1..=32) = call.number(2) => {
                let whole = self.out.regroup(&[low, high], 64)[0];
                let shifted =
                    self.out.apply_to(if name == "asrl" { "G_ASHR" } else { "G_SHL" }, whole, amount.into());
                self.out.regroup(&[shifted], 32)
            }
            ("vldr.gather.offset", &[&[base], offsets, ..]) => {
                let (bits, shift) = (call.number(2)?, call.number(3)?);
                let extension = if call.number(4)? == 0 { "G_SEXT" } else { "G_ZEXT" };
                let lane = |&offset: &Scalar| {
                    let address = self.lane_address(base, offset, shift);
                    let element = self.load_plainly(address, bits);
                    self.out.resize(extension, element, offset.width)
                };
                offsets.iter().map(lane).collect()
            }
            ("vstr.scatter.offset", &[&[base], offsets, lanes, ..]) => {
                for (&offset, &lane) in offsets.iter().zip(lanes) {
                    let address = self.lane_address(base, offset, call.number(4)?);
                    let element = self.out.resize("G_ANYEXT", lane, call.number(3)?);
                    self.store_plainly(address, &[element]);
                }
                Value::new()
            }
            _ => return self.mve_instruction(name, call),
        })
    }

    fn lane_address(&mut self, base: Scalar, offset: Scalar, shift: u32) -> Scalar {
        let offset = self.out.resize("G_ZEXT", offset, base.width);
        let offset = self.out.apply_to("G_SHL", offset, shift.into());
        self.out.apply("G_ADD", &[base, offset])
    }

    /// The register that has a bit for each byte of these lanes.
    fn predicate_register(&mut self, lanes: &[Scalar]) -> Scalar {
        let bits: Value = lanes.iter().flat_map(|&lane| vec![lane; 16 / lanes.len()]).collect();
        let bits = self.out.regroup(&bits, 16)[0];
        self.out.resize("G_ZEXT", bits, 32)
    }

    /// An intrinsic that ends in `.predicated` has a mask, and after it the inactive lanes, unless an input has them.
    fn mve_instruction(&mut self, name: &str, call: &Intrinsic<'_>) -> Result<Value> {
        let is_mask = |kind: &Type| matches!(kind, Type::Vector(_, lane) if **lane == Type::Integer(1));
        let mask = call.arguments.iter().position(|argument| is_mask(&argument.kind));
        let mut registers = Vec::new();
        for argument in call.arguments {
            let bits = argument.value.iter().map(|lane| lane.width).sum();
            let whole = self.out.regroup(&argument.value, u32::min(bits, VECTOR_BITS))[0];
            registers.push(self.out.resize("G_ANYEXT", whole, u32::max(bits, 32)).to_string());
        }
        let operation = name.trim_end_matches(".predicated");
        let Vector { opcode, mut inputs } =
            vector_form(operation, call, &registers[..mask.unwrap_or(registers.len())])?;
        let (opcode, desc) = (format!("MVE_V{opcode}"), self.descriptor(&format!("MVE_V{opcode}"))?);
        inputs.extend(match mask {
            Some(mask) => ["1".to_owned(), self.predicate_register(&call.arguments[mask].value).to_string()],
            None => ["0".to_owned(), "$noreg".to_owned()],
        });
        inputs.push("$noreg".to_owned());
        if desc.def_count() + inputs.len() < desc.operands().len() {
            let inactive = mask.and_then(|mask| registers.get(mask + 1).cloned());
            inputs.push(inactive.unwrap_or_else(|| self.out.undefined(VECTOR_BITS).to_string()));
        }
        self.native_result(&opcode, call.result, &inputs)
    }
}

/// The instruction for `operation`, whose arguments before any mask are in `registers`.
fn vector_form(operation: &str, call: &Intrinsic<'_>, registers: &[String]) -> Result<Vector> {
    let mut kinds = call.arguments.iter().map(|argument| &argument.kind).chain(call.result.members());
    let (width, is_float) = match kinds.find(|kind| matches!(kind, Type::Vector(..))).map(Type::lane) {
        Some(&Type::Integer(width)) => (width, false),
        Some(&Type::Float(width)) => (width, true),
        _ => return Err(call.undefined()),
    };
    let typed = |integer: char| format!("{}{width}", if is_float { 'f' } else { integer });
    let signed = |index: usize| Ok::<_, String>(typed(if call.number(index)? == 0 { 's' } else { 'u' }));
    // Only the forms without a mask start with a `v`.
    let name = operation.trim_start_matches('v').to_uppercase();
    let (opcode, inputs): (String, &[String]) = match (name.as_str(), registers) {
        ("AND" | "BIC" | "EOR" | "ORN" | "ORR", [_, _]) | ("MVN", [_]) => (name.clone(), registers),
        ("ADD" | "SUB" | "MUL" | "QDMULH" | "QRDMULH", [_, _]) => (name.clone() + &typed('i'), registers),
        ("ABS" | "NEG" | "QABS" | "QNEG" | "CLS" | "CLZ", [_]) | ("MAXA" | "MINA", [_, _]) => {
            (name.clone() + &typed('s'), registers)
        }
        ("MAX" | "MIN", [_, _, ..]) if is_float => (format!("{name}NMf{width}"), &registers[..2]),
        ("MAXNMA" | "MINNMA" | "MAXNMV" | "MINNMV" | "MAXNMAV" | "MINNMAV", [_, _]) => {
            (name.clone() + &typed('f'), registers)
        }
        (
            "MAX" | "MIN" | "ABD" | "QADD" | "QSUB" | "HADD" | "HSUB" | "RHADD" | "MULH" | "RMULH" | "MAXV"
            | "MINV",
            [_, _, _],
        ) => (name.clone() + &signed(2)?, &registers[..2]),
        ("MAXAV" | "MINAV", [_, _]) => (name.clone() + &typed('s'), registers),
        ("ADDV" | "ADDLV", [_, _]) => (format!("{name}{}no_acc", signed(1)?), &registers[..1]),
        ("FMA", [a, b, sum]) => {
            return Ok(Vector {
                opcode: format!("FMAf{width}"),
                inputs: [sum, a, b].map(String::clone).into(),
            });
        }
        ("IDUP" | "DDUP", [start, _]) => {
            let inputs = vec![start.clone(), call.number(1)?.to_string()];
            return Ok(Vector { opcode: format!("{name}u{width}"), inputs });
        }
        ("MLDAVA" | "MLLDAVA" | "RMLLDAVHA", [_, _, _, sums @ .., _, _]) => {
            let (front, back) = name[..name.len() - 1].split_once("ML").unwrap_or_default();
            let accumulates = call.texts[3..3 + sums.len()].iter().any(|&sum| sum != "0");
            let opcode = format!(
                "{front}ML{}{back}{}{}{}",
                if call.number(1)? == 0 { 'A' } else { 'S' },
                if accumulates { "a" } else { "" },
                if call.number(2)? == 0 { "" } else { "x" },
                signed(0)?
            );
            (opcode, &registers[if accumulates { 3 } else { 3 + sums.len() }..])
        }
        _ => return Err(call.undefined()),
    };
    Ok(Vector { opcode, inputs: inputs.to_vec() })
}
