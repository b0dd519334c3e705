//! GlobalISel's generic opcodes, as LLVM's "Generic Opcodes" page defines them: integers, floats, memory and branches.
//!
//! A shift by too much gives undefined bits. A flag such as `nsw` is a promise, and so is a divisor other than zero.

use mi_core::desc::Traits;
use mi_core::ir::{Function, Inst, Operand, RegOperand};
use mi_core::semantics::float::{self, Float};
use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Access, Expr, MAX_WIDTH, Machine, Transfer, Value};

use crate::ir::constants;

type Binary<'b> = fn(Expr<'b>, Expr<'b>) -> Expr<'b>;

/// A generic instruction that is being run.
struct Generic<'a, 'b> {
    machine: &'a mut dyn Machine<Value = Expr<'b>>,
    function: &'a Function,
    inst: Inst,
    pointer_bits: u32,
}

/// How many lanes a type such as `s32`, `p0` or `<4 x s16>` has, and how wide each is.
pub fn shape(name: &str, pointer_bits: u32) -> Option<(u32, u32)> {
    let vector = name.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')?.split_once(" x "));
    let (lanes, scalar) = vector.unwrap_or(("1", name));
    let bits = if scalar == "p0" { pointer_bits } else { scalar.strip_prefix('s')?.parse().ok()? };
    Some((lanes.parse().ok()?, bits))
        .filter(|&(lanes, bits): &(u32, u32)| (1..=1 << 12).contains(&lanes.saturating_mul(bits)))
}

/// What a generic instruction leaves to its memory operands to say: the kind, the order and the size of each access.
pub fn accesses(function: &Function, inst: Inst) -> impl Iterator<Item = &str> {
    let memory = if function.desc(inst).is(Traits::PRE_ISEL) { function.memory(inst) } else { &[] };
    memory.iter().map(|access| {
        let text = function.payload_text(access.payload);
        let end = [" from ", " into ", " on ", ", "].iter().filter_map(|word| text.find(word)).min();
        text[..end.unwrap_or(text.len())].trim_end_matches(')')
    })
}

/// The two registers that [lowering](crate::lower) promises to be equal with `inst`.
pub fn promised(function: &Function, inst: Inst) -> Option<[RegOperand; 2]> {
    let &[Operand::Opaque(name), Operand::Reg(held), Operand::Reg(value)] = function.operands(inst) else {
        return None;
    };
    (function.payload_text(name) == "intrinsic(@llvm.assume)").then_some([held, value])
}

pub fn execute<'b>(
    machine: &mut dyn Machine<Value = Expr<'b>>,
    function: &Function,
    inst: Inst,
    pointer_bits: u32,
) -> Option<()> {
    let name = function.tables().opcode_name(function.opcode(inst)).strip_prefix("G_")?;
    let generic = &mut Generic { machine, function, inst, pointer_bits };
    let is_big_endian = ["_be", "eb"].iter().any(|mark| function.subtarget().architecture().contains(mark));
    let ordering = accesses(function, inst)
        .flat_map(|access| access.split(' '))
        .find(|word| ["acquire", "release", "acq_rel", "seq_cst"].contains(word));
    if name.starts_with("ATOMIC") && function.subtarget().architecture() == "x86_64" {
        return generic.locked_update(name);
    }
    match (name, ordering) {
        (_, None) => {}
        // Every load of x86 acquires, and every store releases.
        ("LOAD", Some("acquire" | "seq_cst")) | ("STORE", Some("release"))
            if function.subtarget().architecture() == "x86_64" => {}
        ("LOAD", Some("acquire")) => generic.machine.event("an acquiring load", &[]),
        ("STORE", Some("release")) => generic.machine.event("a releasing store", &[]),
        // A plain access would be the same to the checker, and must not stand in for one of these.
        _ => return None,
    }
    match name {
        "INTRINSIC_W_SIDE_EFFECTS" => generic.intrinsic()?,
        "BR" => generic.machine.transfer(Transfer::Jump(generic.operand(0)?.as_block()?)),
        "BRCOND" => {
            let transfer = Transfer::Branch(generic.get(0)?.bit(0), generic.operand(1)?.as_block()?);
            generic.machine.transfer(transfer);
        }
        "STORE" if !is_big_endian => {
            let (value, address, bits) = (generic.get(0)?, generic.get(1)?, generic.accessed_bits(0)?);
            generic.machine.store(
                Access::Data,
                address,
                value.zero_extend(bits).zero_extend(bits.next_multiple_of(8)),
            );
        }
        "UNMERGE_VALUES" => {
            let count = generic.operands().len() - 1;
            let whole = generic.get(count)?;
            (0..count).try_for_each(|index| {
                generic.set(index, whole.lane(whole.width() / count as u32, index as u32))
            })?;
        }
        "UADDO" | "SADDO" | "USUBO" | "SSUBO" | "UADDE" | "SADDE" | "USUBE" | "SSUBE" => {
            generic.add_with_carry(name)?
        }
        "LOAD" | "ZEXTLOAD" | "SEXTLOAD" | "BITCAST" if is_big_endian => return None,
        _ => {
            let value = generic.whole_result(name).or_else(|| generic.result_by_lanes(name))?;
            generic.set(0, value)?;
        }
    }
    Some(())
}

impl<'a, 'b> Generic<'a, 'b> {
    fn operands(&self) -> &'a [Operand] {
        self.function.explicit_operands(self.inst)
    }

    fn operand(&self, index: usize) -> Option<Operand> {
        self.operands().get(index).copied()
    }

    fn text(&self, index: usize) -> Option<&'a str> {
        if let Operand::Opaque(payload) = self.operand(index)? {
            Some(self.function.payload_text(payload))
        } else {
            None
        }
    }

    fn number(&self, index: usize) -> Option<u32> {
        self.operand(index)?.as_imm()?.try_into().ok()
    }

    fn shape(&self, index: usize) -> Option<(u32, u32)> {
        let name = self.function.register_type(self.operand(index)?.as_reg()?.reg)?;
        shape(name, self.pointer_bits).filter(|(lanes, bits)| lanes * bits <= MAX_WIDTH)
    }

    fn has_flag(&self, name: &str) -> bool {
        self.function.info(self.inst).flags.has_named(name)
    }

    fn get(&mut self, index: usize) -> Option<Expr<'b>> {
        Some(self.machine.read(self.operand(index)?.as_reg()?))
    }

    fn set(&mut self, index: usize, value: Expr<'b>) -> Option<()> {
        self.machine.write(self.operand(index)?.as_reg()?, value);
        Some(())
    }

    /// The size of the access whose value is the operand at `index`. Vectors are not extended or cut.
    fn accessed_bits(&self, index: usize) -> Option<u32> {
        let &[access] = self.function.memory(self.inst) else { return None };
        let text = self
            .function
            .payload_text(access.payload)
            .rsplit_once("store ")
            .or_else(|| self.function.payload_text(access.payload).split_once("load "))?
            .1;
        let (lanes, bits) = shape(text.split_once('(')?.1.split_once(')')?.0, self.pointer_bits)?;
        let held = self.shape(index)?;
        (lanes * bits == held.0 * held.1 || held.0 == 1).then_some(lanes * bits)
    }

    /// `value` with undefined bits above it, or cut down, to `width` bits.
    fn any_extend(&mut self, value: Expr<'b>, width: u32) -> Expr<'b> {
        if width > value.width() {
            self.machine.undefined(width - value.width()).concat(value)
        } else {
            value.bits(0, width)
        }
    }

    fn whole_result(&mut self, name: &str) -> Option<Expr<'b>> {
        let (lanes, bits) = self.shape(0)?;
        let width = lanes * bits;
        Some(match name {
            "IMPLICIT_DEF" => self.machine.undefined(width),
            "CONSTANT" => {
                let digits = self.text(1)?.split_once(' ')?.1;
                let value: i128 =
                    digits.parse().ok().or_else(|| digits.parse::<bool>().ok().map(i128::from))?;
                self.machine.constant(width, value.cast_unsigned())
            }
            "FCONSTANT" => {
                let (kind, word) = self.text(1)?.split_once(' ')?;
                self.machine.constant(width, constants::float(kind, word)?)
            }
            "FRAME_INDEX" | "GLOBAL_VALUE" | "CONSTANT_POOL" | "JUMP_TABLE" => {
                self.machine.symbol(self.operand(1)?, width)
            }
            "BITCAST" | "FREEZE" | "CONSTANT_FOLD_BARRIER" | "ASSERT_ALIGN" => self.get(1)?,
            "LOAD" | "ZEXTLOAD" | "SEXTLOAD" => {
                let (address, bits) = (self.get(1)?, self.accessed_bits(0)?);
                let stored = self.machine.load(Access::Data, address, bits.next_multiple_of(8));
                let value = stored.bits(0, bits);
                // A value that does not fill its bytes has been stored with zeros above it.
                self.machine.assume(stored.equals(value.zero_extend(stored.width())));
                match name {
                    "LOAD" => self.any_extend(value, width),
                    "ZEXTLOAD" => value.zero_extend(width),
                    _ => value.sign_extend(width),
                }
            }
            "MERGE_VALUES" | "BUILD_VECTOR" | "BUILD_VECTOR_TRUNC" | "CONCAT_VECTORS" => {
                let count = self.operands().len() as u32 - 1;
                let parts = (1..=count).map(|index| Some(self.get(index as usize)?.bits(0, width / count)));
                parts.collect::<Option<Vec<_>>>()?.into_iter().reduce(|low, high| high.concat(low))?
            }
            "EXTRACT" => self.get(1)?.bits(self.number(2)?, width),
            "INSERT" => self.get(1)?.with_bits(self.number(3).filter(|&low| low < width)?, self.get(2)?),
            "SELECT" if self.shape(1)?.0 == 1 => self.get(1)?.bit(0).select(self.get(2)?, self.get(3)?),
            _ => return None,
        })
    }

    fn result_by_lanes(&mut self, name: &str) -> Option<Expr<'b>> {
        let (lanes, bits) = self.shape(0)?;
        let registers = (1..self.operands().len()).filter(|&index| self.operands()[index].as_reg().is_some());
        let inputs: Vec<Expr<'b>> =
            registers.collect::<Vec<_>>().into_iter().map(|index| self.get(index)).collect::<Option<_>>()?;
        let results = (0..lanes).map(|lane| {
            let inputs: Vec<Expr<'b>> =
                inputs.iter().map(|input| input.lane(input.width() / lanes, lane)).collect();
            self.lane(name, &inputs, bits, lanes > 1)
        });
        results.collect::<Option<Vec<_>>>()?.into_iter().reduce(|low, high| high.concat(low))
    }

    fn lane(&mut self, name: &str, inputs: &[Expr<'b>], width: u32, is_vector: bool) -> Option<Expr<'b>> {
        Some(match (name, inputs) {
            ("ZEXT", &[a]) if self.has_flag("nneg") => {
                self.machine.assume(!a.sign());
                a.zero_extend(width)
            }
            ("TRUNC", &[a]) => {
                self.promise_no_wrap(|extend| a.equals(extend(a.bits(0, width), a.width())));
                a.bits(0, width)
            }
            ("ZEXT" | "PTRTOINT" | "INTTOPTR", &[a]) => a.zero_extend(width),
            ("SEXT", &[a]) => a.sign_extend(width),
            ("ANYEXT", &[a]) => self.any_extend(a, width),
            ("SEXT_INREG", &[a]) => a.bits(0, self.number(2)?).sign_extend(width),
            ("ASSERT_ZEXT" | "ASSERT_SEXT", &[a]) => {
                let extend = if name == "ASSERT_ZEXT" { Expr::zero_extend } else { Expr::sign_extend };
                let value = extend(a.bits(0, self.number(2)?), width);
                self.machine.assume(a.equals(value));
                value
            }
            ("ABS", &[a]) => lanes::absolute(a),
            ("CTTZ", &[a]) => Expr::from_lanes(a.width(), |bit| a.bit(a.width() - 1 - bit))
                .leading_zeros()
                .zero_extend(width),
            ("CTPOP", &[a]) => {
                lanes::split(a, 1).map(|bit| bit.zero_extend(width)).reduce(|sum, bit| sum + bit)?
            }
            ("SADDSAT" | "UADDSAT", &[a, b]) => Sign::of(name == "SADDSAT").saturating(a, b, |a, b| a + b),
            ("SSUBSAT" | "USUBSAT", &[a, b]) => Sign::of(name == "SSUBSAT").saturating(a, b, |a, b| a - b),
            ("FNEG", &[a]) => float::negate(a),
            ("FABS", &[a]) => float::absolute(a),
            ("FMA", &[a, b, addend]) if width <= 64 => {
                float::multiply_add(self.machine, [a, b, addend], false)
            }
            ("FCMP", &[a, b]) if a.width() <= 64 => {
                let holds =
                    compare_floats(self.text(1)?.strip_prefix("floatpred(")?.strip_suffix(')')?, a, b)?;
                if is_vector { holds.fill(width) } else { holds.zero_extend(width) }
            }
            _ if let Some(operation) = float_operation(name) => self.machine.float(operation, inputs, width),
            ("BSWAP", &[a]) if width.is_multiple_of(8) => {
                Expr::from_lanes(width / 8, |byte| a.lane(8, width / 8 - 1 - byte))
            }
            ("BITREVERSE", &[a]) => Expr::from_lanes(width, |bit| a.bit(width - 1 - bit)),
            ("CTLZ", &[a]) => a.leading_zeros().zero_extend(width),
            ("ICMP", &[a, b]) => {
                let holds = compare(self.text(1)?.strip_prefix("intpred(")?.strip_suffix(')')?, a, b)?;
                if self.has_flag("samesign") {
                    self.machine.assume(!(a.sign() ^ b.sign()));
                }
                if is_vector { holds.fill(width) } else { holds.zero_extend(width) }
            }
            ("SELECT", &[condition, a, b]) => condition.bit(0).select(a, b),
            ("SHL" | "LSHR" | "ASHR", &[a, count]) => self.shift(name, a, count),
            ("ROTL" | "ROTR", &[a, count]) => funnel(name == "ROTL", a, a, count)?,
            ("FSHL" | "FSHR", &[a, b, count]) => funnel(name == "FSHL", a, b, count)?,
            ("UBFX" | "SBFX", &[a, low, count]) => {
                let (low, rest) = (low.zero_extend(width), a.like(width.into()) - count.zero_extend(width));
                let top = a.shl_by(rest - low);
                if name == "UBFX" { top.lshr_by(rest) } else { top.ashr_by(rest) }
            }
            ("UDIV" | "SDIV" | "UREM" | "SREM", &[a, b]) => {
                let quotient =
                    if name.starts_with('U') { a.divide_or_zero(b) } else { a.divide_signed_or_zero(b) };
                self.machine.assume(!b.is_zero());
                if self.has_flag("exact") {
                    self.machine.assume(a.equals(quotient * b));
                }
                if name.ends_with("DIV") { quotient } else { a - quotient * b }
            }
            ("ADD" | "SUB" | "MUL", &[a, b]) => {
                let combine = binary(name)?;
                let wide = (2 * width).min(MAX_WIDTH);
                self.promise_no_wrap(|extend| {
                    combine(extend(a, wide), extend(b, wide)).equals(extend(combine(a, b), wide))
                });
                combine(a, b)
            }
            ("OR", &[a, b]) if self.has_flag("disjoint") => {
                self.machine.assume((a & b).is_zero());
                a | b
            }
            (_, &[a, b]) => binary(name)?(a, b),
            _ => return None,
        })
    }

    /// An atomic update on x86, where each orders everything, and where a failed exchange stores the old value.
    fn locked_update(&mut self, name: &str) -> Option<()> {
        let (address, operand) = (self.get(1)?, self.get(2)?);
        self.machine.event("a locked update", &[]);
        let old = self.machine.load(Access::Data, address, operand.width());
        let new = match name {
            "ATOMIC_CMPXCHG" => old.equals(operand).select(self.get(3)?, old),
            "ATOMICRMW_XCHG" => operand,
            _ => binary(name.strip_prefix("ATOMICRMW_")?)?(old, operand),
        };
        self.machine.store(Access::Data, address, new);
        self.set(0, old)
    }

    /// The intrinsics that [lowering](crate::lower) leaves. A mask has a bit for each byte.
    fn intrinsic(&mut self) -> Option<()> {
        match (self.text(0).or(self.text(1))?, self.operands().len()) {
            ("intrinsic(@llvm.assume)", 2) => self.get(1).map(|condition| self.machine.assume(condition)),
            ("intrinsic(@llvm.masked.store)", 4) => {
                let (address, mask, value) = (self.get(1)?, self.get(2)?, self.get(3)?);
                self.machine.store_masked(address, mask, value);
                Some(())
            }
            ("intrinsic(@llvm.masked.load)", 4) => {
                let (address, mask) = (self.get(2)?, self.get(3)?);
                let value = self.machine.load_masked(address, mask);
                self.set(0, value)
            }
            _ => None,
        }
    }

    /// For `nuw` and `nsw`: assumes that `fits` holds with the way of extending that each stands for.
    fn promise_no_wrap(&mut self, fits: impl Fn(fn(Expr<'b>, u32) -> Expr<'b>) -> Expr<'b>) {
        for (flag, extend) in [("nuw", Expr::zero_extend as fn(_, _) -> _), ("nsw", Expr::sign_extend)] {
            if self.has_flag(flag) {
                self.machine.assume(fits(extend));
            }
        }
    }

    fn shift(&mut self, name: &str, a: Expr<'b>, count: Expr<'b>) -> Expr<'b> {
        let width = a.width();
        let is_in_range = count
            .zero_extend(count.width().max(16))
            .is_below(count.constant(count.width().max(16), width.into()));
        let count = count.zero_extend(width);
        let value = match name {
            "SHL" => a.shl_by(count),
            "LSHR" => a.lshr_by(count),
            _ => a.ashr_by(count),
        };
        for (flag, undone) in
            [("nuw", value.lshr_by(count)), ("nsw", value.ashr_by(count)), ("exact", value.shl_by(count))]
        {
            if self.has_flag(flag) {
                self.machine.assume(a.equals(undone));
            }
        }
        is_in_range.select(value, self.machine.undefined(width))
    }

    fn add_with_carry(&mut self, name: &str) -> Option<()> {
        let ((1, flag_width), a, b) = (self.shape(1)?, self.get(2)?, self.get(3)?) else { return None };
        let carry = if name.ends_with('E') { self.get(4)?.bit(0) } else { a.constant(1, 0) };
        let subtracts = name.contains("SUB");
        let sum = if subtracts { a.add_with_carry(!b, !carry) } else { a.add_with_carry(b, carry) };
        let flag = match (name.starts_with('S'), subtracts) {
            (true, _) => sum.overflow,
            (false, true) => !sum.carry,
            (false, false) => sum.carry,
        };
        self.set(0, sum.value)?;
        self.set(1, flag.zero_extend(flag_width))
    }
}

fn binary<'b>(name: &str) -> Option<Binary<'b>> {
    Some(match name {
        "ADD" => |a, b| a + b,
        "PTR_ADD" => |a, b| a + b.sign_extend(a.width()),
        "SUB" => |a, b| a - b,
        "MUL" => |a, b| a * b,
        "AND" | "PTRMASK" => |a, b| a & b,
        "OR" => |a, b| a | b,
        "XOR" => |a, b| a ^ b,
        "UMIN" => |a, b| a.is_below(b).select(a, b),
        "UMAX" => |a, b| a.is_below(b).select(b, a),
        "SMIN" => |a, b| a.is_less(b).select(a, b),
        "SMAX" => |a, b| a.is_less(b).select(b, a),
        "UMULH" => |a, b| (a.zero_extend(2 * a.width()) * b.zero_extend(2 * a.width())).lane(a.width(), 1),
        "SMULH" => |a, b| (a.sign_extend(2 * a.width()) * b.sign_extend(2 * a.width())).lane(a.width(), 1),
        _ => return None,
    })
}

fn float_operation(name: &str) -> Option<Float> {
    Some(match name {
        "FADD" => Float::Add,
        "FSUB" => Float::Sub,
        "FMUL" => Float::Mul,
        "FDIV" => Float::Div,
        "FSQRT" => Float::Sqrt,
        "FPEXT" | "FPTRUNC" => Float::Convert,
        "SITOFP" => Float::FromSigned,
        "UITOFP" => Float::FromUnsigned,
        "FPTOSI" => Float::ToSigned,
        "FPTOUI" => Float::ToUnsigned,
        _ => return None,
    })
}

/// A predicate that starts with `u` also holds for a NaN.
fn compare_floats<'b>(predicate: &str, a: Expr<'b>, b: Expr<'b>) -> Option<Expr<'b>> {
    let float::Comparison { is_less, is_equal, is_greater, is_unordered } = float::compare(a, b);
    let holds = match predicate.get(1..)? {
        "eq" => is_equal,
        "lt" => is_less,
        "gt" => is_greater,
        "le" => is_less | is_equal,
        "ge" => is_greater | is_equal,
        "ne" => is_less | is_greater,
        "rd" => !is_unordered,
        "no" => is_unordered,
        _ => return None,
    };
    Some(if predicate.starts_with('u') { holds | is_unordered } else { holds })
}

fn compare<'b>(predicate: &str, a: Expr<'b>, b: Expr<'b>) -> Option<Expr<'b>> {
    let less: Binary<'b> = if predicate.starts_with('s') { Expr::is_less } else { Expr::is_below };
    Some(match predicate {
        "eq" => a.equals(b),
        "ne" => !a.equals(b),
        "ult" | "slt" => less(a, b),
        "uge" | "sge" => !less(a, b),
        "ugt" | "sgt" => less(b, a),
        "ule" | "sle" => !less(b, a),
        _ => return None,
    })
}

/// The high half of `high:low` shifted left, or the low half of it shifted right, by `count` modulo the width.
fn funnel<'b>(is_left: bool, high: Expr<'b>, low: Expr<'b>, count: Expr<'b>) -> Option<Expr<'b>> {
    let width = Some(high.width()).filter(|width| width.is_power_of_two() && *width > 1)?;
    let count = count.zero_extend(width.ilog2()).zero_extend(width);
    let rest = count.like(width.into()) - count;
    Some(if is_left {
        high.shl_by(count) | low.lshr_by(rest)
    } else {
        high.shl_by(rest) | low.lshr_by(count)
    })
}
