//! Arithmetic that the selected code leaves to the routines of libgcc or of Arm's run-time ABI.

use mi_core::ir::{AddressBase, Function, Inst, Operand};

use super::abi::Family;
use super::calls::Argument;
use super::emit::Scalar;
use super::syntax::Type;
use super::{Lowerer, Result};

const OTHER_WAY: &str = "only some of the arithmetic may be left to routines";

/// For a float predicate: its opposite, the names of its routines on Arm and in libgcc, and how the result of the
/// second compares with zero. That of the first is not zero.
const COMPARISONS: [(&str, &str, &str, &str, &str); 7] = [
    ("oeq", "une", "eq", "eq", "eq"),
    ("une", "oeq", "", "ne", "ne"),
    ("olt", "uge", "lt", "lt", "slt"),
    ("ole", "ugt", "le", "le", "sle"),
    ("ogt", "ule", "gt", "gt", "sgt"),
    ("oge", "ult", "ge", "ge", "sge"),
    ("uno", "ord", "un", "unord", "ne"),
];

/// Whether `call` is of a routine that only works out a result from the registers that it is passed.
pub fn calls_arithmetic(function: &Function, call: Inst) -> bool {
    const STARTS: [&str; 8] =
        ["__aeabi_d", "__aeabi_f", "__aeabi_i", "__aeabi_l", "__aeabi_ui", "__aeabi_ul", "__fix", "__float"];
    const ENDS: [&str; 8] = ["sf2", "sf3", "df2", "df3", "qi4", "hi4", "si4", "di3"];
    function.operands(call).iter().any(|operand| match operand {
        Operand::Address(address) if let AddressBase::External(name) = address.base() => {
            let name = function.payload_text(name).trim_start_matches('&');
            STARTS.iter().any(|start| name.starts_with(start))
                || name.starts_with("__") && ENDS.iter().any(|end| name.ends_with(end))
        }
        _ => false,
    })
}

impl Lowerer<'_> {
    /// The result of the routine that the selected code calls for this division, if it does.
    pub(super) fn divide_by_routine(&mut self, opcode: &str, a: Scalar, b: Scalar) -> Result<Option<Scalar>> {
        let (sign, is_remainder) = (if opcode.starts_with('u') { "u" } else { "" }, opcode.ends_with("rem"));
        let (mode, size) = match a.width {
            8 => ("qi", '-'),
            16 => ("hi", '-'),
            32 => ("si", 'i'),
            64 => ("di", 'l'),
            _ => return Ok(None),
        };
        let alone = [
            format!("__{sign}{}{mode}3", if is_remainder { "mod" } else { "div" }),
            if is_remainder { String::new() } else { format!("__aeabi_{sign}{size}div") },
        ];
        let both = [format!("__{sign}divmod{mode}4"), format!("__aeabi_{sign}{size}divmod")];
        let is_shift = self.out.value(b).is_some_and(|divisor| divisor.unsigned_abs().is_power_of_two());
        let Some(name) = self.routine(&[&alone[0], &alone[1], &both[0], &both[1]]).filter(|_| !is_shift)
        else {
            return Ok(None);
        };
        let kind = Type::Integer(a.width);
        // The remainder lies in the registers above the quotient.
        let results = match self.abi.family {
            _ if !name.contains("divmod") => kind.clone(),
            Family::Avr => Type::Integer(2 * a.width),
            _ => Type::Struct { fields: vec![kind.clone(); 2], is_packed: false },
        };
        self.doubt = Some(OTHER_WAY);
        let results = self.call_routine(
            name,
            results,
            &[a, b].map(|input| Argument::plain(kind.clone(), vec![input])),
        )?;
        let results = self.out.regroup(&results, a.width);
        Ok(if is_remainder { results.last() } else { results.first() }.copied())
    }

    /// The same for a comparison of floats.
    pub(super) fn compare_by_routine(
        &mut self,
        predicate: &str,
        a: Scalar,
        b: Scalar,
    ) -> Result<Option<Scalar>> {
        let (letter, mode) = if a.width == 32 { ('f', "sf") } else { ('d', "df") };
        let direct = COMPARISONS.iter().filter(|row| row.0 == predicate);
        for &(holds, _, arm, gnu, test) in direct.chain(COMPARISONS.iter().filter(|row| row.1 == predicate)) {
            let names = [format!("__aeabi_{letter}cmp{arm}"), format!("__{gnu}{mode}2")];
            let Some(name) = self.routine(&[&names[0], &names[1]]).filter(|_| a.width >= 32) else {
                continue;
            };
            self.doubt = Some(OTHER_WAY);
            let kind = Type::Integer(if self.abi.family == Family::Avr { 8 } else { 32 });
            let arguments = [a, b].map(|input| Argument::plain(Type::Float(a.width), vec![input]));
            let result = self.call_routine(name, kind, &arguments)?[0];
            let outcome = self.out.compare_to(if name == names[0] { "ne" } else { test }, result, 0);
            return Ok(Some(self.out.apply_to("G_XOR", outcome, (holds != predicate).into())));
        }
        Ok(None)
    }

    /// The routine that the selected code calls for arithmetic on `from` bits with a result of `to` bits, if any.
    pub(super) fn float_routine(&self, opcode: &str, from: u32, to: u32) -> Option<&'static str> {
        self.routine(match (opcode, from, to) {
            ("fadd", 32, _) => &["__addsf3", "__aeabi_fadd"],
            ("fsub", 32, _) => &["__subsf3", "__aeabi_fsub"],
            ("fmul", 32, _) => &["__mulsf3", "__aeabi_fmul"],
            ("fdiv", 32, _) => &["__divsf3", "__aeabi_fdiv"],
            ("fadd", 64, _) => &["__adddf3", "__aeabi_dadd"],
            ("fsub", 64, _) => &["__subdf3", "__aeabi_dsub"],
            ("fmul", 64, _) => &["__muldf3", "__aeabi_dmul"],
            ("fdiv", 64, _) => &["__divdf3", "__aeabi_ddiv"],
            ("fpext", 32, 64) => &["__extendsfdf2", "__aeabi_f2d"],
            ("fptrunc", 64, 32) => &["__truncdfsf2", "__aeabi_d2f"],
            ("sitofp", 32, 32) => &["__floatsisf", "__aeabi_i2f"],
            ("uitofp", 32, 32) => &["__floatunsisf", "__aeabi_ui2f"],
            ("sitofp", 32, 64) => &["__floatsidf", "__aeabi_i2d"],
            ("uitofp", 32, 64) => &["__floatunsidf", "__aeabi_ui2d"],
            ("fptosi", 32, 32) => &["__fixsfsi", "__aeabi_f2iz"],
            ("fptoui", 32, 32) => &["__fixunssfsi", "__aeabi_f2uiz"],
            ("fptosi", 64, 32) => &["__fixdfsi", "__aeabi_d2iz"],
            ("fptoui", 64, 32) => &["__fixunsdfsi", "__aeabi_d2uiz"],
            ("sitofp", 64, 32) => &["__floatdisf", "__aeabi_l2f"],
            ("uitofp", 64, 32) => &["__floatundisf", "__aeabi_ul2f"],
            ("sitofp", 64, 64) => &["__floatdidf", "__aeabi_l2d"],
            ("uitofp", 64, 64) => &["__floatundidf", "__aeabi_ul2d"],
            ("fptosi", 32, 64) => &["__fixsfdi", "__aeabi_f2lz"],
            ("fptoui", 32, 64) => &["__fixunssfdi", "__aeabi_f2ulz"],
            ("fptosi", 64, 64) => &["__fixdfdi", "__aeabi_d2lz"],
            ("fptoui", 64, 64) => &["__fixunsdfdi", "__aeabi_d2ulz"],
            _ => return None,
        })
    }
}
