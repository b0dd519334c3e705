//! MVE's intrinsics. Most stand for one instruction, whose name follows from their constant arguments.

use super::emit::Scalar;
use super::intrinsics::Intrinsic;
use super::native::names;
use super::syntax::Type;
use super::{Lowerer, Result, Value};

pub const VECTOR_BITS: u32 = 128;

/// An MVE instruction, without its predicate.
struct Vector {
    opcode: String,
    inputs: Vec<String>,
    /// What inactive lanes get, if that comes before the mask.
    inactive: Option<String>,
}

impl Lowerer<'_> {
    /// `name` comes after `llvm.arm.mve.`.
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
            ("asrl" | "lsll" | "sqrshrl" | "uqrshll", &[&[low], &[high], &[count], ref rest @ ..]) => {
                let mut inputs = names(&[low, high, count]);
                let opcode = format!("MVE_{}{}", name.to_uppercase(), if rest.is_empty() { "r" } else { "" });
                if !rest.is_empty() {
                    inputs.push(u8::from(call.number(3)? == 48).to_string());
                }
                self.native_result(&opcode, call.result, &inputs, None)?
            }
            (
                "sqshl" | "uqshl" | "srshr" | "urshr" | "sqshll" | "uqshll" | "srshrl" | "urshrl",
                [words @ .., _],
            ) => {
                let inputs = [names(&words.concat()), vec![call.number(words.len())?.to_string()]].concat();
                self.native_result(&format!("MVE_{}", name.to_uppercase()), call.result, &inputs, None)?
            }
            ("sqrshr" | "uqrshl", words) => self.native_result(
                &format!("MVE_{}", name.to_uppercase()),
                call.result,
                &names(&words.concat()),
                None,
            )?,
            ("vld2q" | "vld4q", &[&[address]]) => self.load_interleaved(address, call.result)?,
            ("vst2q" | "vst4q", &[&[address], ref vectors @ .., _]) => {
                let (count, stage) = (vectors.len(), call.number(vectors.len() + 1)?);
                let wholes: Value = vectors.iter().map(|lanes| self.out.joined(lanes)).collect();
                let tuple = self.tuple(&format!("m{}pr", "q".repeat(count)), "qsub_", &wholes);
                let opcode = format!("MVE_VST{count}{stage}_{}", vectors[0][0].width);
                self.native(
                    &opcode,
                    &[],
                    &names(&[tuple, address]),
                    Some(format!("(store (s{}))", tuple.width)),
                )?
            }
            _ => return self.mve_instruction(name, call),
        })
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
        let Vector { opcode, mut inputs, inactive } =
            vector_form(operation, call, &registers[..mask.unwrap_or(registers.len())])?;
        let (opcode, desc) = (format!("MVE_V{opcode}"), self.descriptor(&format!("MVE_V{opcode}"))?);
        inputs.extend(match mask {
            Some(mask) => ["1".to_owned(), self.predicate_register(&call.arguments[mask].value).to_string()],
            None => ["0".to_owned(), "$noreg".to_owned()],
        });
        inputs.push("$noreg".to_owned());
        if desc.def_count() + inputs.len() < desc.operands().len() {
            let inactive = inactive.or_else(|| registers.get(mask? + 1).cloned());
            inputs.push(inactive.unwrap_or_else(|| self.out.undefined(VECTOR_BITS).to_string()));
        }
        let memory = [("vldr", "(load (s128))"), ("vstr", "(store (s128))")]
            .into_iter()
            .find(|it| name.starts_with(it.0));
        let mut value =
            self.native_result(&opcode, call.result, &inputs, memory.map(|it| it.1.to_owned()))?;
        // The instruction has the new addresses before the data.
        if operation == "vldr.gather.base.wb" {
            let lanes = value.len() / 2;
            value.rotate_left(lanes);
        }
        Ok(value)
    }
}

/// The instruction for `operation`, whose arguments before any mask are in `registers`.
fn vector_form(operation: &str, call: &Intrinsic<'_>, registers: &[String]) -> Result<Vector> {
    let kinds = call.arguments.iter().map(|argument| &argument.kind).chain(call.result.members());
    let mut lanes = kinds.filter(|kind| matches!(kind, Type::Vector(..))).map(Type::lane);
    let (width, is_float) = match lanes.next() {
        Some(&Type::Integer(width)) => (width, false),
        Some(&Type::Float(width)) => (width, true),
        _ => return Err(call.undefined()),
    };
    let typed = |integer: char| format!("{}{width}", if is_float { 'f' } else { integer });
    // What the argument at `index` picks, by whether it is zero.
    let pick =
        |index: usize, texts: [&'static str; 2]| call.number(index).map(|flag| texts[usize::from(flag != 0)]);
    let sign = |index: usize| pick(index, ["s", "u"]);
    let signed =
        |index: usize| sign(index).map(|sign| if is_float { typed('f') } else { format!("{sign}{width}") });
    let half = |index: usize| pick(index, ["bh", "th"]);
    let constant = |index: usize| call.texts[index].to_owned();
    let inactive = |first: &[String]| first.first().cloned();
    // Only the forms without a mask start with a `v`.
    let name = operation.trim_start_matches('v').to_uppercase();
    let (opcode, inputs, inactive) = match (name.as_str(), registers) {
        ("AND" | "BIC" | "EOR" | "ORN" | "ORR", [_, _]) | ("MVN", [_]) => {
            (name.clone(), registers.to_vec(), None)
        }
        ("ADD" | "SUB" | "MUL" | "QDMULH" | "QRDMULH", [_, _]) => {
            (name.clone() + &typed('i'), registers.to_vec(), None)
        }
        ("ABS" | "NEG" | "QABS" | "QNEG" | "CLS" | "CLZ", [_])
        | ("MAXA" | "MINA" | "MAXAV" | "MINAV", [_, _]) => {
            (name.clone() + &typed('s'), registers.to_vec(), None)
        }
        ("MAX" | "MIN", [_, _, ..]) if is_float => {
            (format!("{name}NMf{width}"), registers[..2].to_vec(), None)
        }
        ("MAXNMA" | "MINNMA" | "MAXNMV" | "MINNMV" | "MAXNMAV" | "MINNMAV", [_, _]) => {
            (name.clone() + &typed('f'), registers.to_vec(), None)
        }
        (
            "MAX" | "MIN" | "ABD" | "QADD" | "QSUB" | "HADD" | "HSUB" | "RHADD" | "MULH" | "RMULH" | "MAXV"
            | "MINV",
            [_, _, _],
        ) => (name.clone() + &signed(2)?, registers[..2].to_vec(), None),
        ("ADDV" | "ADDLV", [_, _]) => (format!("{name}{}no_acc", signed(1)?), registers[..1].to_vec(), None),
        ("FMA", [a, b, sum]) => (format!("FMAf{width}"), [sum, a, b].map(String::clone).into(), None),
        ("IDUP" | "DDUP", [first @ .., start, _]) => {
            (format!("{name}u{width}"), vec![start.clone(), constant(first.len() + 1)], inactive(first))
        }
        ("IWDUP" | "DWDUP", [first @ .., start, end, _]) => (
            format!("{name}u{width}"),
            vec![start.clone(), end.clone(), constant(first.len() + 2)],
            inactive(first),
        ),
        ("MLDAVA" | "MLLDAVA" | "RMLLDAVHA", [_, _, _, sums @ .., _, _]) => {
            let (front, back) = name[..name.len() - 1].split_once("ML").unwrap_or_default();
            let accumulates = call.texts[3..3 + sums.len()].iter().any(|&sum| sum != "0");
            let (direction, exchange) = (pick(1, ["A", "S"])?, pick(2, ["", "x"])?);
            let opcode = format!(
                "{front}ML{direction}{back}{}{exchange}{}",
                if accumulates { "a" } else { "" },
                signed(0)?
            );
            (opcode, registers[if accumulates { 3 } else { 3 + sums.len() }..].to_vec(), None)
        }
        ("MULL" | "MULL.INT", [_, _, _, _]) => {
            (format!("MULL{}{}", pick(3, ["B", "T"])?, signed(2)?), registers[..2].to_vec(), None)
        }
        ("QDMULL", [_, _, _]) => {
            let form = if call.arguments[1].value.len() == 1 { "_qr_" } else { "" };
            (format!("QDMULL{form}s{width}{}", half(2)?), registers[..2].to_vec(), None)
        }
        ("QDMLAD", [_, _, _, _, _, _]) => {
            let (exchange, rounding, direction) =
                (pick(3, ["", "X"])?, pick(4, ["", "R"])?, pick(5, ["A", "S"])?);
            (format!("Q{rounding}DML{direction}DH{exchange}s{width}"), registers[..3].to_vec(), None)
        }
        ("QDMLAH" | "QRDMLAH" | "QDMLASH" | "QRDMLASH", [_, _, _]) => {
            (format!("{name}_qrs{width}"), registers.to_vec(), None)
        }
        ("CMLAQ", [_, sum, a, b]) => {
            (format!("CMLAf{width}"), vec![sum.clone(), a.clone(), b.clone(), constant(0)], None)
        }
        ("CMULQ", [_, first @ .., a, b]) => {
            (format!("CMULf{width}"), vec![a.clone(), b.clone(), constant(0)], inactive(first))
        }
        ("CADDQ", [_, _, first @ .., a, b]) => {
            let opcode =
                if call.number(0)? == 0 { format!("HCADDs{width}") } else { format!("CADD{}", typed('i')) };
            (opcode, vec![a.clone(), b.clone(), constant(1)], inactive(first))
        }
        ("SHL.SCALAR" | "SHL.VECTOR", [_, _, _, _, _]) => {
            let form = if name == "SHL.SCALAR" { "qr" } else { "by_vec" };
            let opcode = format!("{}{}SHL_{form}{}", pick(2, ["", "Q"])?, pick(3, ["", "R"])?, signed(4)?);
            (opcode, registers[..2].to_vec(), None)
        }
        ("SHL.IMM", [a, _]) => (format!("SHL_immi{width}"), vec![a.clone(), constant(1)], None),
        ("SHR.IMM" | "RSHR.IMM" | "QSHL.IMM", [a, _, _]) => {
            let form = name.replace(".IMM", if name == "QSHL.IMM" { "imm" } else { "_imm" });
            (form + &signed(2)?, vec![a.clone(), constant(1)], None)
        }
        ("SHRN", [old, a, _, _, _, _, _, _]) => {
            let (rounding, wide, half) = (pick(4, ["", "R"])?, 2 * width, half(7)?);
            let opcode = match (call.number(3)?, sign(5)?, sign(6)?) {
                (0, ..) => format!("{rounding}SHRNi{wide}{half}"),
                (_, "u", "s") => format!("Q{rounding}SHRUNs{wide}{half}"),
                (.., sign) => format!("Q{rounding}SHRN{half}{sign}{wide}"),
            };
            (opcode, vec![old.clone(), a.clone(), constant(2)], None)
        }
        ("QMOVN", [_, _, _, _, _]) => {
            let form = if sign(2)? == sign(3)? { "QMOVN" } else { "QMOVUN" };
            (format!("{form}{}{}{}", sign(3)?, 2 * width, half(4)?), registers[..2].to_vec(), None)
        }
        ("CVT.FIX", [_, first @ .., a, _]) => {
            let [integer, float] = [sign(0)?, "f"].map(|letter| format!("{letter}{width}"));
            let is_to_float = matches!(call.result.lane(), Type::Float(_));
            let kinds = if is_to_float { float + &integer } else { integer + &float };
            (format!("CVT{kinds}_fix"), vec![a.clone(), constant(first.len() + 2)], inactive(first))
        }
        ("CVTA" | "CVTM" | "CVTN" | "CVTP", [_, first @ .., a]) => {
            let opcode = format!("CVT{}{width}f{width}{}", sign(0)?, name[3..].to_lowercase());
            (opcode, vec![a.clone()], inactive(first))
        }
        ("LDR.GATHER.OFFSET", [base, offsets, _, _, _]) => {
            let (size, scale) = offset_form(call, 2)?;
            let sign = if call.number(2)? == width { "u" } else { sign(4)? }.to_uppercase();
            (format!("LDR{size}{sign}{width}_rq{scale}"), vec![base.clone(), offsets.clone()], None)
        }
        ("STR.SCATTER.OFFSET", [base, offsets, data, _, _]) => {
            let (size, scale) = offset_form(call, 3)?;
            (format!("STR{size}{width}_rq{scale}"), [data, base, offsets].map(String::clone).into(), None)
        }
        ("LDR.GATHER.BASE" | "LDR.GATHER.BASE.WB", [bases, _]) if width == 32 => {
            let mode = if name.ends_with("WB") { "_pre" } else { "" };
            (format!("LDRWU32_qi{mode}"), vec![bases.clone(), constant(1)], None)
        }
        ("STR.SCATTER.BASE" | "STR.SCATTER.BASE.WB", [bases, _, data]) if width == 32 => {
            let mode = if name.ends_with("WB") { "_pre" } else { "" };
            (format!("STRW32_qi{mode}"), vec![data.clone(), bases.clone(), constant(1)], None)
        }
        _ => return Err(call.undefined()),
    };
    Ok(Vector { opcode, inputs, inactive })
}

/// The letter for the elements of a gather or a scatter, and the mark of offsets that are not scaled.
///
/// The argument at `index` has the bits of an element, and the next has the shift of the offsets.
fn offset_form(call: &Intrinsic<'_>, index: usize) -> Result<(char, &'static str)> {
    Ok(match (call.number(index)?, call.number(index + 1)?) {
        (8, 0) => ('B', ""),
        (16, 0) => ('H', "_u"),
        (16, 1) => ('H', ""),
        (32, 0) => ('W', "_u"),
        (32, 2) => ('W', ""),
        _ => return Err(call.undefined()),
    })
}
