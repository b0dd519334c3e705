//! The opcodes of the user's own LLVM, as `--tables` loads them.
//!
//! One that LLVM 22 has in the same form keeps its definition. Any other joins the tables as a foreign one, which the
//! checker takes for an unknown function of its operands, with the effects that the file lists.

pub mod dump;

use std::collections::HashMap;
use std::path::PathBuf;

use mi_core::desc::{ForeignOpcode, ForeignOperand, InstDesc, Reg, RegSet, Tables, Traits};
use mi_core::ir::Function;
use mi_core::semantics::Semantics;
use mi_core::target::{Dialect, Hooks, Target};
use serde::Deserialize;

use crate::{targets, versions};

/// What a definition would overlook if an opcode gained it.
const EFFECTS: Traits =
    Traits::MAY_LOAD.union(Traits::MAY_STORE).union(Traits::CALL).union(Traits::BRANCH).union(Traits::RETURN);

/// Bounds that keep the tables' numbers in their fields.
const MOST_OPCODES: usize = 40_000;
const MOST_OPERANDS: usize = 127;

#[derive(Deserialize)]
struct File {
    llvm: u32,
    targets: HashMap<String, Vec<Opcode>>,
}

#[derive(Deserialize)]
struct Opcode {
    name: String,
    defs: u8,
    traits: Vec<String>,
    operands: Vec<Operand>,
    implicit_defs: Vec<String>,
    implicit_uses: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Operand {
    /// Empty for a register whose class has no one name.
    class: Option<String>,
    tied_to: Option<u8>,
    predicate: bool,
    optional_def: bool,
}

/// A file of tables.
#[derive(Clone)]
pub struct Loaded {
    pub path: PathBuf,
    /// The major version of its LLVM.
    pub version: u32,
    /// The targets of this build, each with its foreign opcodes.
    pub targets: Vec<&'static dyn Target>,
}

pub fn load(path: &str) -> Result<Loaded, String> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read it: {error}"))?;
    let file: File = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("it is not what `mi-driver tables` writes: {error}"))?;
    let mut targets = Vec::new();
    for &native in targets::ENABLED {
        let opcodes = file.targets.get(native.name()).map_or(&[][..], Vec::as_slice);
        let tables = extended(native.tables(), file.llvm, opcodes)?;
        targets.push(Box::leak(Box::new(Extended { native, tables })) as &dyn Target);
    }
    Ok(Loaded { path: path.into(), version: file.llvm, targets })
}

fn extended(tables: &'static Tables, version: u32, opcodes: &[Opcode]) -> Result<&'static Tables, String> {
    let (mut foreign, mut unreadable) = (Vec::new(), Vec::new());
    for opcode in opcodes.iter().filter(|opcode| !versions::is_accounted_for(tables, version, &opcode.name)) {
        let native = tables.find_opcode(&opcode.name);
        let lengths = [opcode.operands.len(), opcode.implicit_defs.len(), opcode.implicit_uses.len()];
        let is_sound = usize::from(opcode.defs) <= opcode.operands.len()
            && opcode
                .operands
                .iter()
                .filter_map(|it| it.tied_to)
                .all(|tie| usize::from(tie) < opcode.operands.len());
        if !is_sound {
            return Err(format!("the operands of {} do not fit together", opcode.name));
        }
        match opcode.resolved(tables).filter(|_| lengths.iter().all(|&length| length <= MOST_OPERANDS)) {
            Some(resolved) if native.is_some_and(|it| opcode.has_form(&resolved, tables.desc(it))) => {
                continue;
            }
            Some(resolved) => foreign.push(resolved),
            None => unreadable.extend(native),
        }
        log::info!("{} is {}", opcode.name, if native.is_some() { "changed" } else { "new" });
    }
    if foreign.len() > MOST_OPCODES {
        return Err(format!("a target has more than {MOST_OPCODES} new opcodes"));
    }
    Ok(tables.with_foreign_opcodes(&foreign, &unreadable))
}

impl Opcode {
    /// With our numbers, unless it implies a register that LLVM 22 lacks.
    fn resolved(&self, tables: &Tables) -> Option<ForeignOpcode> {
        let registers = |names: &[String]| {
            names.iter().map(|name| tables.find_register(name)).collect::<Option<Vec<Reg>>>()
        };
        let operand = |operand: &Operand| ForeignOperand {
            class: operand.class.as_ref().and_then(|name| tables.find_class(name)),
            tied_to: operand.tied_to,
            is_predicate: operand.predicate,
            is_optional_def: operand.optional_def,
        };
        Some(ForeignOpcode {
            name: self.name.clone(),
            traits: self.traits.iter().filter_map(|name| Traits::from_name(name)).collect(),
            def_count: self.defs,
            operands: self.operands.iter().map(operand).collect(),
            implicit_defs: registers(&self.implicit_defs)?,
            implicit_uses: registers(&self.implicit_uses)?,
        })
    }

    /// Whether the definition of the opcode with `desc` can stand for this one.
    fn has_form(&self, resolved: &ForeignOpcode, desc: InstDesc) -> bool {
        let is_alike = |(ours, theirs): (mi_core::desc::OperandDesc, &Operand)| {
            ours.tied_to() == theirs.tied_to.map(usize::from)
                && (ours.class().is_some() == theirs.class.is_some() || theirs.class.as_deref() == Some(""))
        };
        (desc.def_count(), desc.operands().len()) == (self.defs.into(), self.operands.len())
            && desc.operands().zip(&self.operands).all(is_alike)
            && desc.traits().contains(resolved.traits & EFFECTS)
            && resolved.implicit_defs.iter().all(|&reg| desc.implicit_defs().any(|ours| ours == reg))
            && resolved.implicit_uses.iter().all(|&reg| desc.implicit_uses().any(|ours| ours == reg))
    }
}

/// A target with other tables, and without passes.
struct Extended {
    native: &'static dyn Target,
    tables: &'static Tables,
}

impl Target for Extended {
    fn name(&self) -> &'static str {
        self.native.name()
    }

    fn tables(&self) -> &'static Tables {
        self.tables
    }

    fn has_architecture(&self, architecture: &str) -> bool {
        self.native.has_architecture(architecture)
    }

    fn default_triple(&self) -> &'static str {
        self.native.default_triple()
    }

    fn default_cpu(&self) -> &'static str {
        self.native.default_cpu()
    }

    fn cpu_aliases(&self) -> &'static [(&'static str, &'static str)] {
        self.native.cpu_aliases()
    }

    fn architecture_features(&self, architecture: &str, cpu: &str) -> String {
        self.native.architecture_features(architecture, cpu)
    }

    fn dialect(&self) -> &'static Dialect {
        self.native.dialect()
    }

    fn reserve_registers(&self, function: &Function, reserved: &mut RegSet) {
        self.native.reserve_registers(function, reserved);
    }

    fn hooks(&self) -> &dyn Hooks {
        self.native.hooks()
    }

    fn semantics(&self) -> &dyn Semantics {
        self.native.semantics()
    }
}
