//! Renders the named constants for opcodes, registers, classes, sub-register indices and features.

use super::dump::Dump;

/// One constant of type `kind` for each name that is not empty, numbered by position.
fn constants<T: AsRef<str>>(kind: &str, make: &str, names: impl Iterator<Item = T>) -> String {
    let named = names.enumerate().filter(|(_, name)| !name.as_ref().is_empty());
    named
        .map(|(number, name)| format!("pub const {}: {kind} = {kind}::{make}({number});\n", name.as_ref()))
        .collect()
}

fn module(name: &str, summary: &str, import: &str, constants: String) -> String {
    format!(
        "/// {summary}\n#[allow(missing_docs, non_upper_case_globals)]\npub mod {name} {{\nuse {import};\n{constants}}}\n"
    )
}

/// `mve.fp` as `MVE_FP`, and `64bit` as `_64BIT`.
fn feature_identifier(name: &str) -> String {
    let prefix = if name.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" };
    prefix.to_owned() + &name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The constants of a target crate.
pub fn render(dump: &Dump) -> String {
    let opcodes = constants("Opcode", "new", dump.opcodes.iter().map(|row| &row.name));
    let registers = constants("Reg", "physical", dump.registers.iter().map(|row| &row.name));
    let classes = constants("RegClass", "new", dump.classes.iter().map(|row| &row.name));
    let indices = constants("SubReg", "new", dump.sub_registers.iter().map(|row| &row.name));
    let features = constants("Feature", "new", dump.features.iter().map(|row| feature_identifier(&row.name)));
    [
        module("op", "Opcodes, under LLVM's names.", "mi_core::desc::Opcode", opcodes),
        module("reg", "Physical registers, under LLVM's names.", "mi_core::desc::Reg", registers),
        module("class", "Register classes, under LLVM's names.", "mi_core::desc::RegClass", classes),
        module("sub", "Sub-register indices, under LLVM's names.", "mi_core::desc::SubReg", indices),
        module(
            "feature",
            "CPU features: their `-mattr` names in capitals.",
            "mi_core::desc::Feature",
            features,
        ),
    ]
    .join("\n")
}

/// The opcodes that all targets share, for `mi-core`.
pub fn render_generic_opcodes(dump: &Dump) -> String {
    let shared = dump.opcodes[..dump.generic_opcodes].iter().map(|row| row.name.as_str());
    let selected = shared.map(|name| if name.starts_with("G_") { "" } else { name });
    let count = format!("pub(crate) const SHARED_OPCODES: usize = {};\n", dump.generic_opcodes);
    let summary = "The opcodes that every target has, under LLVM's names.";
    count + "\n" + &module("op", summary, "crate::desc::Opcode", constants("Opcode", "new", selected))
}
