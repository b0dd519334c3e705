//! The intrinsics of 32-bit Arm. Most stand for the instruction of their name.

use super::abi::Family;
use super::atomics::size_suffix;
use super::intrinsics::Intrinsic;
use super::mve::VECTOR_BITS;
use super::native::names;
use super::strength::{Level, Strength};
use super::syntax::Type;
use super::{Lowerer, Result, Value};

/// The intrinsics that have the name of their instruction, and its inputs in order.
#[rustfmt::skip]
const SCALAR: &[&str] = &[
    "clrex", "qadd", "qadd16", "qadd8", "qasx", "qsax", "qsub", "qsub16", "qsub8", "shadd16", "shadd8", "shasx",
    "shsax", "shsub16", "shsub8", "smlad", "smladx", "smlald", "smlaldx", "smlsd", "smlsdx", "smlsld", "smlsldx",
    "smuad", "smuadx", "smusd", "smusdx", "sxtab16", "sxtb16", "uhadd16", "uhadd8", "uhsub16", "uhsub8", "uqadd16",
    "uqadd8", "uqsub16", "uqsub8", "usad8", "usada8", "uxtab16", "uxtb16",
];

impl Lowerer<'_> {
    /// `name` comes after `llvm.arm.`.
    pub(super) fn arm_intrinsic(&mut self, name: &str, call: &Intrinsic<'_>) -> Result<Value> {
        match (name, call.inputs().as_slice()) {
            _ if let Some(name) = name.strip_prefix("mve.") => self.mve_intrinsic(name, call),
            ("dmb" | "dsb" | "isb" | "hint", _) => {
                if name.starts_with('d') {
                    let barrier = Level::of_domain(call.number(0)?.into());
                    self.require(Strength { barrier, ..Strength::default() }, "a barrier");
                }
                self.native(&self.arm_opcode(&name.to_uppercase()), &[], &[call.number(0)?.to_string()], None)
            }
            ("ldrex" | "ldaex" | "strex" | "stlex", inputs) => {
                let element = call.arguments.last().and_then(|pointer| pointer.attributes.get("elementtype"));
                let bits = element.and_then(|kind| kind.strip_prefix('i')?.parse().ok()).unwrap_or(32);
                let opcode = self.arm_opcode(&(name.to_uppercase() + size_suffix(Family::Arm, bits)));
                let (acquires, releases) = (Level::full_if(name == "ldaex"), name == "stlex");
                self.require(Strength { acquires, releases, ..Strength::default() }, name);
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
                self.native_result(&self.arm_opcode(&name.to_uppercase()), call.result, &names(&words), None)
            }
            _ => Err(call.undefined()),
        }
    }

    /// The value of type `result` that `opcode` leaves in vectors and in words.
    pub(super) fn native_result(
        &mut self,
        opcode: &str,
        result: &Type,
        inputs: &[String],
        memory: Option<String>,
    ) -> Result<Value> {
        let members = if result.is_aggregate() { result.members() } else { vec![result] };
        let (mut widths, mut shapes) = (Vec::new(), Vec::new());
        for member in members.into_iter().filter(|&member| *member != Type::Void) {
            let bits: u32 = self.abi.layout.scalars(member)?.iter().sum();
            let registers =
                if bits == VECTOR_BITS { vec![bits] } else { vec![32; bits.div_ceil(32) as usize] };
            shapes.push((registers.len(), self.abi.layout.width(member), bits));
            widths.extend(registers);
        }
        let registers = self.native(opcode, &widths, inputs, memory)?;
        let (mut rest, mut value) = (registers.as_slice(), Value::new());
        for (count, width, bits) in shapes {
            let lanes = self.out.regroup(rest.split_off(..count).unwrap_or_default(), width);
            value.extend(&lanes[..(bits / width) as usize]);
        }
        Ok(value)
    }
}
