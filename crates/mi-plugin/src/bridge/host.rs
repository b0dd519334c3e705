//! Makes sure that the host's LLVM is the one that our tables describe, and asks it about CPUs.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use mi_core::desc::{Reg, Tables};
use mi_core::target::{Subtarget, Target};

use super::foreign_types;
use super::records::{Handle, OpcodeRecord, Text};
use crate::Result;

foreign_types! {
    /// LLVM's `TargetMachine`.
    Machine;
    /// LLVM's `PassBuilder`.
    PassBuilder;
    /// C++'s `mi::Mirror`.
    HostFunction;
}

/// What decides the layout of LLVM's classes.
#[derive(Default, PartialEq, Eq)]
#[repr(C)]
struct Build {
    major: u32,
    minor: u32,
    abi_checks: bool,
}

unsafe extern "C" {
    safe fn mi_is_built_in() -> bool;
    safe fn mi_expected_build(build: &mut Build);
    safe fn mi_host_build(build: &mut Build);
    safe fn mi_is_host_pass(name: Text<'_>) -> bool;
    safe fn mi_host_opcode(machine: &Machine, index: u32, opcode: &mut OpcodeRecord<'static>) -> bool;
    safe fn mi_host_register(machine: &Machine, index: u32, name: &mut Text<'static>) -> bool;
    safe fn mi_host_class(machine: &Machine, index: u32, name: &mut Text<'static>) -> bool;
    fn mi_host_feature(subtarget: Handle, index: u32, name: &mut Text<'static>, on: &mut bool) -> bool;
    fn mi_host_cpu(subtarget: Handle, name: &mut Text<'_>);
}

impl fmt::Display for Build {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.major {
            0 => write!(out, "an LLVM before 16, or one that it does not export"),
            major => write!(out, "LLVM {major}.{}", self.minor),
        }?;
        out.write_str(if self.abi_checks { " with ABI-breaking checks" } else { "" })
    }
}

/// Checks that calling into the host is safe at all.
pub fn check_build() -> Result<()> {
    let (mut expected, mut host) = (Build::default(), Build::default());
    mi_expected_build(&mut expected);
    mi_host_build(&mut host);
    if host == expected { Ok(()) } else { Err(format!("built for {expected}, but the host has {host}")) }
}

/// Whether the host is mi-cc, which has this library and LLVM linked in.
pub fn is_built_in() -> bool {
    mi_is_built_in()
}

/// Whether LLVM has a pass that `-debug-pass=Arguments` would show as `name`.
pub fn is_host_pass(name: &str) -> bool {
    mi_is_host_pass(name.as_bytes().into())
}

impl Machine {
    /// Checks that opcodes, registers and classes have the numbers that they have in our tables.
    pub fn check_tables(&self, target: &dyn Target) -> Result<()> {
        fn entries<T: Default>(entry: impl Fn(u32, &mut T) -> bool) -> impl Iterator<Item = T> {
            (0..).map_while(move |index| {
                let mut record = T::default();
                entry(index, &mut record).then_some(record)
            })
        }
        compare_tables(
            target.tables(),
            entries(|index, opcode| mi_host_opcode(self, index, opcode)),
            entries(|index, name| mi_host_register(self, index, name)).skip(1),
            entries(|index, name| mi_host_class(self, index, name)),
        )
        .map_err(|difference| {
            format!(
                "the host's {} tables differ from ours: {difference}. \
                 Run `cargo xtask gen-targets` with the host's LLVM, and rebuild the plug-in",
                target.name()
            )
        })
    }
}

fn compare_tables<'a>(
    tables: &'static Tables,
    opcodes: impl Iterator<Item = OpcodeRecord<'a>>,
    registers: impl Iterator<Item = Text<'a>>,
    classes: impl Iterator<Item = Text<'a>>,
) -> Result<()> {
    let register_name = |reg: Reg| tables.register_name(reg);
    let same_name = |ours: &str, host: &Text<'_>| ours.as_bytes().eq_ignore_ascii_case(host.get());
    compare(
        "opcode",
        tables.opcodes(),
        opcodes,
        |opcode| tables.opcode_name(opcode),
        |opcode, host| {
            let desc = tables.desc(opcode);
            tables.opcode_name(opcode).as_bytes() == host.name.get()
                && (desc.traits().bits(), desc.operands().len()) == (host.traits, host.operands as usize)
        },
    )?;
    compare("register", tables.registers(), registers, register_name, |reg, host| {
        same_name(register_name(reg), host)
    })?;
    let class_name = |class| tables.class_name(class);
    compare("register class", tables.classes(), classes, class_name, |class, host| {
        same_name(class_name(class), host)
    })
}

fn compare<Ours: Copy, Host>(
    kind: &str,
    mut ours: impl Iterator<Item = Ours>,
    mut host: impl Iterator<Item = Host>,
    name: impl Fn(Ours) -> &'static str,
    same: impl Fn(Ours, &Host) -> bool,
) -> Result<()> {
    match ours.find(|&entry| !host.next().is_some_and(|theirs| same(entry, &theirs))) {
        Some(entry) => Err(format!("the {kind} `{}` is not the same", name(entry))),
        None => host.next().map_or(Ok(()), |_| Err(format!("it has an extra {kind}"))),
    }
}

/// Our subtarget for each of the host's. Those live as long as its target machine.
pub struct Subtargets {
    target: &'static dyn Target,
    triple: String,
    known: Vec<(Handle, Arc<Subtarget>)>,
}

impl Subtargets {
    pub fn new(target: &'static dyn Target, triple: &str) -> Self {
        Self { target, triple: triple.to_owned(), known: Vec::new() }
    }

    /// The features are the host's final ones, so what it ignored with a warning is ignored here too.
    ///
    /// # Safety
    /// `host` is a `TargetSubtargetInfo`.
    pub(super) unsafe fn get(&mut self, host: Handle) -> Result<Arc<Subtarget>> {
        if let Some((_, known)) = self.known.iter().find(|(handle, _)| *handle == host) {
            return Ok(Arc::clone(known));
        }
        let features = (0..).map_while(|index| {
            let (mut name, mut on) = (Text::default(), false);
            unsafe { mi_host_feature(host, index, &mut name, &mut on) }.then(|| (name.get(), on))
        });
        let enabled: HashSet<&[u8]> = features.filter(|&(_, on)| on).map(|(name, _)| name).collect();
        let mut cpu = Text::default();
        unsafe { mi_host_cpu(host, &mut cpu) };
        let tables = self.target.tables();
        let cpu = tables.cpu_names().find(|name| name.as_bytes() == cpu.get()).unwrap_or_default();
        let subtarget =
            Subtarget::new(self.target, &self.triple, cpu, "").map_err(|error| error.to_string())?;
        let subtarget = Arc::new(subtarget.with_only(|feature| enabled.contains(feature.as_bytes())));
        self.known.push((host, Arc::clone(&subtarget)));
        Ok(subtarget)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use target_avr::{Avr, op};

    use super::*;

    type Opcodes = Vec<OpcodeRecord<'static>>;

    #[rstest]
    #[case::same(|_: &mut Opcodes, _: &mut Vec<&str>| {}, None)]
    #[case::renumbered(
        |opcodes: &mut Opcodes, _: &mut Vec<&str>| _ = opcodes.remove(op::NOP.index()),
        Some("the opcode `NOP` is not the same")
    )]
    #[case::other_traits(
        |opcodes: &mut Opcodes, _: &mut Vec<&str>| opcodes[op::RET.index()].traits = 0,
        Some("the opcode `RET` is not the same")
    )]
    #[case::longer(
        |_: &mut Opcodes, registers: &mut Vec<&str>| registers.push("R32"),
        Some("it has an extra register")
    )]
    fn compares_tables(#[case] change: fn(&mut Opcodes, &mut Vec<&str>), #[case] expected: Option<&str>) {
        let tables = Avr.tables();
        let text = |name: &'static str| Text::from(name.as_bytes());
        let record = |opcode| OpcodeRecord {
            name: text(tables.opcode_name(opcode)),
            traits: tables.desc(opcode).traits().bits(),
            operands: tables.desc(opcode).operands().len() as u32,
        };
        let mut opcodes: Opcodes = tables.opcodes().map(record).collect();
        let mut registers: Vec<&str> = tables.registers().map(|reg| tables.register_name(reg)).collect();
        change(&mut opcodes, &mut registers);
        let classes = tables.classes().map(|class| text(tables.class_name(class)));
        let outcome = compare_tables(tables, opcodes.into_iter(), registers.into_iter().map(text), classes);
        assert_eq!(outcome.err().as_deref(), expected);
    }
}
