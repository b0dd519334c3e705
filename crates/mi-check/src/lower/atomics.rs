//! Atomic operations and fences, by each target's usual mapping of C's orderings to instructions.
//!
//! A stronger instruction or a loop would be right too, so a run only counts where the usual one was selected.

use super::abi::Family;
use super::calls::Argument;
use super::emit::Scalar;
use super::native::names;
use super::strength::{Level, Strength};
use super::syntax::{Attributes, Type, Words};
use super::{Lowerer, Result, Value};

const OTHER_WAYS: &str = "an atomic operation can be done in other ways";

/// The domain of a `dmb` that orders all accesses, and of one that only orders loads.
const INNER_SHAREABLE: &str = "11";
const INNER_SHAREABLE_LOADS: &str = "9";
/// The only one that M-profile cores have.
const FULL_SYSTEM: &str = "15";

/// Where an atomic operation takes place, and how it is ordered.
#[derive(Clone, Copy)]
pub(super) struct Atomic<'a> {
    pub address: Scalar,
    pub bits: u32,
    pub ordering: &'a str,
}

impl Atomic<'_> {
    fn acquires(self) -> bool {
        matches!(self.ordering, "acquire" | "acq_rel" | "seq_cst")
    }

    fn releases(self) -> bool {
        matches!(self.ordering, "release" | "acq_rel" | "seq_cst")
    }

    fn operand(self, direction: &str) -> Option<String> {
        Some(format!("({direction} {} (s{}))", self.ordering, self.bits))
    }
}

/// The end of the name of an Arm or AArch64 opcode that accesses `bits`.
pub(super) fn size_suffix(family: Family, bits: u32) -> &'static str {
    match (bits, family) {
        (8, _) => "B",
        (16, _) => "H",
        (32, Family::AArch64) => "W",
        (32, _) => "",
        (_, Family::AArch64) => "X",
        _ => "D",
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn fence(&mut self, flags: &Attributes<'_>) -> Result<Value> {
        let ordering = flags.0.last().map_or("", |flag| flag.0);
        let barrier = match self.abi.family {
            _ if flags.has("syncscope") => Level::None,
            Family::Avr => Level::None,
            _ if ordering == "seq_cst" => Level::Full,
            Family::X86 => Level::None,
            _ => Level::Partial,
        };
        if barrier != Level::None {
            self.require(Strength { barrier, ..Strength::default() }, ordering);
        }
        self.doubt = Some(OTHER_WAYS);
        let (opcode, inputs): (String, &[&str]) = match self.abi.family {
            Family::Avr => ("AtomicFence".to_owned(), &[]),
            _ if flags.has("syncscope") => ("MEMBARRIER".to_owned(), &[]),
            Family::AArch64 if flags.has("acquire") => ("DMB".to_owned(), &[INNER_SHAREABLE_LOADS]),
            Family::AArch64 => ("DMB".to_owned(), &[INNER_SHAREABLE]),
            Family::Arm if self.is_m_profile() => (self.arm_opcode("DMB"), &[FULL_SYSTEM]),
            Family::Arm => (self.arm_opcode("DMB"), &[INNER_SHAREABLE]),
            Family::X86 if !flags.has("seq_cst") => ("MEMBARRIER".to_owned(), &[]),
            Family::X86 if self.uses_opcode("MFENCE") => ("MFENCE".to_owned(), &[]),
            Family::X86 => ("OR32mi8Locked".to_owned(), &["$rsp", "1", "$noreg", "-64", "$noreg", "0"]),
        };
        self.native(&opcode, &[], &inputs.iter().map(|&input| input.to_owned()).collect::<Vec<_>>(), None)
    }

    /// Checks that the selected code can be strong enough for an access that `loads`, `stores` or does both.
    pub(super) fn require_atomic(&mut self, atomic: Atomic<'_>, loads: bool, stores: bool) {
        let (family, is_sequential) = (self.abi.family, atomic.ordering == "seq_cst");
        // x86 makes a mere barrier of an update that changes nothing.
        let is_barrier = |inst| self.opcode_name(inst) == "MEMBARRIER";
        if family == Family::X86 && loads && stores && self.selected_insts().into_iter().any(is_barrier) {
            self.doubt = Some(OTHER_WAYS);
            return;
        }
        let is_indivisible = loads && stores || family == Family::Avr && atomic.bits > 8;
        let mut needs = Strength { bits: atomic.bits, is_indivisible, ..Strength::default() };
        match family {
            Family::X86 => needs.barrier = Level::full_if(stores && is_sequential),
            Family::Avr => {}
            Family::Arm | Family::AArch64 => {
                needs.releases = stores && atomic.releases();
                if loads && atomic.acquires() {
                    needs.acquires = if is_sequential { Level::Full } else { Level::Partial };
                }
            }
        }
        self.require(needs, atomic.ordering);
    }

    /// Notes that runs show nothing, unless the selected block has `opcode` and no barrier that might help another.
    fn expect_opcode(&mut self, opcode: &str) {
        let names: Vec<&str> = self.selected_insts().into_iter().map(|inst| self.opcode_name(inst)).collect();
        let is_barrier = |name: &&str| ["DMB", "MFENCE", "Locked"].iter().any(|part| name.contains(part));
        let is_usual = opcode.starts_with("G_") || names.contains(&opcode);
        if self.block.is_none() || !is_usual || names.iter().any(is_barrier) {
            self.doubt = Some(OTHER_WAYS);
        }
    }

    fn is_m_profile(&self) -> bool {
        let architecture = self.selected.subtarget().architecture();
        architecture.ends_with('m') || architecture.contains("m.")
    }

    /// Whether the generic load or store says all that there is to one with this ordering.
    pub(super) fn has_generic_access(&self, ordering: &str, is_store: bool) -> bool {
        match (self.abi.family, ordering) {
            (Family::Avr, _) => false,
            (_, "unordered" | "monotonic") => true,
            (Family::Arm, _) => false,
            (family, _) => ordering != "seq_cst" || family == Family::X86 && !is_store,
        }
    }

    pub(super) fn atomic_load(&mut self, atomic: Atomic<'_>) -> Result<Scalar> {
        let suffix = size_suffix(self.abi.family, atomic.bits);
        let opcode = match self.abi.family {
            Family::Avr => format!("AtomicLoad{}", atomic.bits),
            Family::Arm => self.arm_opcode(&format!("LDA{suffix}")),
            _ => format!("LDAR{suffix}"),
        };
        self.atomic_instruction(&opcode, &[atomic.address], atomic, "load")
    }

    pub(super) fn atomic_store(&mut self, atomic: Atomic<'_>, value: Scalar) -> Result<()> {
        let (suffix, held) = (size_suffix(self.abi.family, atomic.bits), self.in_register(value));
        let (opcode, inputs) = match self.abi.family {
            Family::X86 => return self.update("xchg", atomic, &[value]).map(drop),
            Family::Avr => (format!("AtomicStore{}", atomic.bits), [atomic.address, held]),
            Family::Arm => (self.arm_opcode(&format!("STL{suffix}")), [held, atomic.address]),
            Family::AArch64 => (format!("STLR{suffix}"), [held, atomic.address]),
        };
        self.expect_opcode(&opcode);
        self.native(&opcode, &[], &names(&inputs), atomic.operand("store")).map(drop)
    }

    /// `atomicrmw` or `cmpxchg`. The last of `flags` is the operation of the first.
    pub(super) fn atomic_update(
        &mut self,
        opcode: &str,
        flags: &Attributes<'_>,
        words: &mut Words<'a>,
    ) -> Result<Value> {
        let (address, mut inputs) = (self.scalar(words)?, vec![self.scalar(words)?]);
        if opcode == "cmpxchg" {
            inputs.push(self.scalar(words)?);
        }
        let orderings = words.attributes();
        let has = |name: &str| orderings.has(name);
        // One instruction serves a `cmpxchg` whether it succeeds or fails.
        let ordering = ["seq_cst", "acq_rel", "acquire", "release", "monotonic"]
            .into_iter()
            .find(|&name| has(name) || name == "acq_rel" && has("acquire") && has("release"));
        let atomic =
            Atomic { address, bits: inputs[0].width, ordering: ordering.ok_or_else(|| words.unexpected())? };
        self.require_atomic(atomic, true, true);
        if opcode == "atomicrmw" {
            return Ok(vec![self.update(flags.0.last().map_or("", |flag| flag.0), atomic, &inputs)?]);
        }
        let old = self.update(opcode, atomic, &inputs)?;
        Ok(vec![old, self.out.compare("eq", old, inputs[0])])
    }

    /// Gives the old value.
    fn update(&mut self, operation: &str, atomic: Atomic<'_>, inputs: &[Scalar]) -> Result<Scalar> {
        let Atomic { address, bits, .. } = atomic;
        let routine = match operation {
            "xchg" => format!("__sync_lock_test_and_set_{}", bits / 8),
            "cmpxchg" => format!("__sync_val_compare_and_swap_{}", bits / 8),
            _ => format!("__sync_fetch_and_{operation}_{}", bits / 8),
        };
        if self.routine(&[&routine]).is_some() {
            self.doubt = Some(OTHER_WAYS);
            return self.call_on_scalars(&routine, bits, &[&[address], inputs].concat());
        }
        match (self.abi.family, operation) {
            (Family::AArch64, _) => self.update_on_aarch64(operation, atomic, inputs),
            (Family::Avr, "add" | "sub" | "and" | "or" | "xor") => {
                let opcode = format!("AtomicLoad{}{}{bits}", operation[..1].to_uppercase(), &operation[1..]);
                self.atomic_instruction(&opcode, &[address, inputs[0]], atomic, "load store")
            }
            (Family::X86, "add" | "sub" | "and" | "or" | "xor" | "xchg" | "cmpxchg") => {
                let family = if operation == "cmpxchg" { "ATOMIC" } else { "ATOMICRMW" };
                let opcode = format!("G_{family}_{}", operation.to_uppercase());
                self.atomic_instruction(&opcode, &[&[address], inputs].concat(), atomic, "load store")
            }
            _ => Err(format!("an atomic `{operation}` has no definition")),
        }
    }

    /// An instruction of the Large System Extensions, or the routine that picks one at run time.
    fn update_on_aarch64(
        &mut self,
        operation: &str,
        atomic: Atomic<'_>,
        inputs: &[Scalar],
    ) -> Result<Scalar> {
        let mut inputs = inputs.to_vec();
        let name = match operation {
            "xchg" => "swp",
            "cmpxchg" => "cas",
            "add" => "ldadd",
            "or" => "ldset",
            "xor" => "ldeor",
            "min" => "ldsmin",
            "max" => "ldsmax",
            "umin" => "ldumin",
            "umax" => "ldumax",
            "sub" => {
                let zero = self.out.constant(atomic.bits, 0);
                inputs[0] = self.out.apply("G_SUB", &[zero, inputs[0]]);
                "ldadd"
            }
            "and" => {
                inputs[0] = self.out.apply_to("G_XOR", inputs[0], -1);
                "ldclr"
            }
            _ => return Err(format!("an atomic `{operation}` has no definition")),
        };
        inputs.push(atomic.address);
        let (word, letters) = match (atomic.acquires(), atomic.releases()) {
            (false, false) => ("relax", ""),
            (true, false) => ("acq", "A"),
            (false, true) => ("rel", "L"),
            (true, true) => ("acq_rel", "AL"),
        };
        let routine = format!("__aarch64_{name}{}_{word}", atomic.bits / 8);
        if self.routine(&[&routine]).is_some() {
            // These routines clear the bits above their result.
            let old = self.call_on_scalars(&routine, atomic.bits.max(32), &inputs)?;
            let old = self.promise_below(old, 1 << atomic.bits);
            return Ok(self.out.resize("G_ZEXT", old, atomic.bits));
        }
        let opcode = format!("{}{letters}{}", name.to_uppercase(), size_suffix(Family::AArch64, atomic.bits));
        self.atomic_instruction(&opcode, &inputs, atomic, "load store")
    }

    /// An instruction whose result is what memory has held.
    fn atomic_instruction(
        &mut self,
        opcode: &str,
        inputs: &[Scalar],
        atomic: Atomic<'_>,
        direction: &str,
    ) -> Result<Scalar> {
        self.expect_opcode(opcode);
        let inputs: Value = inputs.iter().map(|&input| self.in_register(input)).collect();
        let width = self.register_width(atomic.bits);
        let old = self.native(opcode, &[width], &names(&inputs), atomic.operand(direction))?[0];
        Ok(self.out.resize("G_ANYEXT", old, atomic.bits))
    }

    fn register_width(&self, bits: u32) -> u32 {
        if matches!(self.abi.family, Family::AArch64 | Family::Arm) { bits.max(32) } else { bits }
    }

    fn in_register(&mut self, value: Scalar) -> Scalar {
        self.out.resize("G_ANYEXT", value, self.register_width(value.width))
    }

    fn call_on_scalars(&mut self, routine: &str, result_bits: u32, inputs: &[Scalar]) -> Result<Scalar> {
        let arguments: Vec<Argument> =
            inputs.iter().map(|&input| Argument::plain(Type::Integer(input.width), vec![input])).collect();
        Ok(self.call_routine(routine, Type::Integer(result_bits), &arguments)?[0])
    }
}
