//! Instructions of the target, for the intrinsics and the atomic operations that stand for just one.

use mi_core::desc::InstDesc;

use super::emit::Scalar;
use super::{Lowerer, Result, Value};

/// Arm's condition that always holds.
const ALWAYS: &str = "14";

impl Lowerer<'_> {
    pub(super) fn descriptor(&self, opcode: &str) -> Result<InstDesc> {
        let tables = self.selected.tables();
        let found = tables.find_opcode(opcode).ok_or_else(|| format!("`{opcode}` has no definition"))?;
        Ok(tables.desc(found))
    }

    /// Writes `opcode` with results of these widths. The operands after `inputs` are left empty, or always true.
    pub(super) fn native(
        &mut self,
        opcode: &str,
        widths: &[u32],
        inputs: &[String],
        memory: Option<String>,
    ) -> Result<Value> {
        let (desc, tables) = (self.descriptor(opcode)?, self.selected.tables());
        let (mut operands, mut has_condition) = (inputs.to_vec(), false);
        for operand in desc.operands().skip(widths.len() + inputs.len()) {
            let is_condition = operand.is_predicate() && !std::mem::replace(&mut has_condition, true);
            operands.push(match (is_condition, operand.is_predicate() || operand.class().is_some()) {
                (true, _) => ALWAYS.to_owned(),
                (_, true) => "$noreg".to_owned(),
                _ => "0".to_owned(),
            });
        }
        operands
            .extend(desc.implicit_defs().map(|reg| format!("implicit-def ${}", tables.register_name(reg))));
        operands.extend(desc.implicit_uses().map(|reg| format!("implicit ${}", tables.register_name(reg))));
        let results: Value = widths.iter().map(|&width| self.out.fresh(width)).collect();
        let names: Vec<String> =
            results.iter().map(|result| format!("{result}:_(s{})", result.width)).collect();
        self.out.line(format_args!(
            "{}{}{opcode} {}{}",
            names.join(", "),
            if names.is_empty() { "" } else { " = " },
            operands.join(", "),
            memory.map(|access| format!(" :: {access}")).unwrap_or_default()
        ));
        Ok(results)
    }

    /// A register of `class` that holds `vectors`, in the parts whose names start with `part`.
    pub(super) fn tuple(&mut self, class: &str, part: &str, vectors: &[Scalar]) -> Scalar {
        let parts: Vec<String> =
            (0..).zip(vectors).map(|(index, vector)| format!("{vector}, %subreg.{part}{index}")).collect();
        let tuple = self.out.fresh(vectors.iter().map(|vector| vector.width).sum());
        self.out.line(format_args!("{tuple}:{class} = REG_SEQUENCE {}", parts.join(", ")));
        tuple
    }

    /// The opcode of 32-bit Arm with this name, in the function's instruction set.
    pub(super) fn arm_opcode(&self, name: &str) -> String {
        let is_thumb = self.selected.subtarget().architecture().starts_with("thumb");
        format!("{}{name}", if is_thumb { "t2" } else { "" })
    }
}

/// The operands that name `scalars`.
pub(super) fn names(scalars: &[Scalar]) -> Vec<String> {
    scalars.iter().map(Scalar::to_string).collect()
}
