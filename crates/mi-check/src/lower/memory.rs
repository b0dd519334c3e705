//! Addresses, loads and stores, and the intrinsics that copy and fill memory.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use mi_core::semantics::MAX_WIDTH;

use super::abi::Family;
use super::atomics::Atomic;
use super::calls::{Argument, limit_of};
use super::emit::Scalar;
use super::syntax::{Attributes, Type, Words};
use super::{Lowerer, Result, Value};

/// The bytes up to which a copy that calls no routine is written out.
pub const LONGEST_COPY: u64 = 1024;

/// The data addresses that `in` and `out` reach on one core or another.
const AVR_PORTS: RangeInclusive<i128> = 0..=0x5f;
/// The I/O addresses of SPL, SPH and SREG.
const AVR_CORE_PORTS: RangeInclusive<i128> = 0x3d..=0x3f;

/// What a memory operand says before its size, and after it.
#[derive(Default)]
pub(super) struct Manner {
    ordering: String,
    is_volatile: bool,
    place: String,
}

impl<'a> Lowerer<'a> {
    /// The bytes that `count` elements of `size` bytes take.
    pub(super) fn scale(&mut self, count: Scalar, size: u64) -> Scalar {
        if size.is_power_of_two() {
            self.out.apply_to("G_SHL", count, size.ilog2().into())
        } else {
            self.out.apply_to("G_MUL", count, size.into())
        }
    }

    pub(super) fn element_address(&mut self, words: &mut Words<'a>) -> Result<Value> {
        let (layout, source) = (self.abi.layout, Type::Array(0, Box::new(self.kind(words)?)));
        let (mut kind, mut addresses) = (&source, self.operand(words)?.1);
        while words.peek() == "," && !words.0[1..].trim_start().starts_with('!') {
            let mut ahead = *words;
            let indices = self.operand(words)?.1;
            let mut offsets = Value::new();
            match kind {
                Type::Struct { fields, .. } => {
                    ahead.expect(",")?;
                    ahead.expect("i32")?;
                    let index = ahead.number()?;
                    offsets.push(self.out.constant(layout.pointer_bits, layout.offset(kind, index).into()));
                    kind = fields.get(index).ok_or("an index is out of range")?;
                }
                Type::Array(_, element) | Type::Vector(_, element) => {
                    let size = layout.size(element);
                    for index in indices {
                        let index = self.out.resize("G_SEXT", index, layout.pointer_bits);
                        offsets.push(self.scale(index, size));
                    }
                    kind = element;
                }
                _ => return Err("a scalar has no elements".to_owned()),
            }
            let sum = |lane: usize| {
                self.out.apply("G_ADD", &[addresses[lane % addresses.len()], offsets[lane % offsets.len()]])
            };
            addresses = (0..addresses.len().max(offsets.len())).map(sum).collect();
        }
        Ok(addresses)
    }

    /// Reads the pointer of a load or a store, and what follows it.
    fn address(
        &mut self,
        flags: &Attributes<'_>,
        words: &mut Words<'a>,
        kind: &Type,
    ) -> Result<(Scalar, Manner)> {
        let bits = self.bits_in_memory(kind)?;
        words.expect(",")?;
        words.expect("ptr")?;
        let name = words.peek();
        let (address, mut manner) = (
            self.value(words, &Type::Pointer)?[0],
            Manner { is_volatile: flags.has("volatile"), ..Manner::default() },
        );
        if flags.has("atomic") {
            manner.ordering = words.attributes().0.last().map_or("", |ordering| ordering.0).to_owned();
        }
        if manner.is_volatile
            && (bits > self.abi.layout.pointer_bits
                || !bits.is_power_of_two()
                || matches!(kind, Type::Vector(..))
                || self.abi.family == Family::Avr)
        {
            self.doubt = Some("the target may have to split a volatile access");
        }
        if self.abi.family == Family::Avr
            && !manner.is_volatile
            && self.out.value(address).is_some_and(|address| AVR_PORTS.contains(&address))
        {
            self.doubt =
                Some("a plain access to an I/O register is made with the instructions of a volatile one");
        }
        if ["!range", "!nonnull", "!align", "!invariant", "!nofpclass"]
            .iter()
            .any(|promise| words.0.contains(promise))
        {
            self.doubt = Some("a load promises what has no definition");
        }
        manner.place = self.place_in_memory(name, words.0);
        Ok((address, manner))
    }

    /// What a memory operand says of the pointer `name`, with the tags among `attachments`.
    fn place_in_memory(&self, name: &str, attachments: &str) -> String {
        let mut place = match name.split_at_checked(1) {
            _ if !self.has_ir_names => return String::new(),
            Some(("%", local)) => format!(" %ir.{local}"),
            Some(("@", _)) => format!(" {name}"),
            _ => " unknown-address".to_owned(),
        };
        let tags = attachments.split(", ").filter(|tag| {
            ["!tbaa ", "!alias.scope ", "!noalias "].iter().any(|start| tag.starts_with(start))
        });
        place.extend(tags.map(|tag| format!(", {tag}")));
        place
    }

    fn bits_in_memory(&self, kind: &Type) -> Result<u32> {
        if kind.is_aggregate()
            || matches!(kind, Type::Vector(..)) && !self.abi.layout.width(kind).is_multiple_of(8)
        {
            return Err("an access of this type has no definition".to_owned());
        }
        Ok(self.abi.layout.scalars(kind)?.iter().sum())
    }

    pub(super) fn load_instruction(
        &mut self,
        flags: &Attributes<'_>,
        words: &mut Words<'a>,
    ) -> Result<Value> {
        let kind = self.kind(words)?;
        let bits = self.bits_in_memory(&kind)?;
        if words.0.starts_with(", ptr addrspace(1) ") && self.abi.family == Family::Avr && flags.0.is_empty()
        {
            let address = self.scalar(words)?;
            let bytes = self.load_from_flash(address, bits)?;
            return Ok(self.out.regroup(&bytes, self.abi.layout.width(&kind)));
        }
        let (address, manner) = self.address(flags, words, &kind)?;
        let pieces = match self.special_atomic(address, bits, &manner, false) {
            Some(atomic) => vec![self.atomic_load(atomic)?],
            None => self.load(address, bits, &manner),
        };
        let mut value = self.out.regroup(&pieces, self.abi.layout.width(&kind));
        if let (Some(limit), [only]) = (self.promised_limit(words.0), value.as_mut_slice()) {
            *only = self.promise_below(*only, limit);
        }
        Ok(value)
    }

    /// What the `attachments` of a load say that its value is below. Without `!noundef` it might be poison instead.
    fn promised_limit(&self, attachments: &str) -> Option<i128> {
        let node = attachments
            .split_once("!range ")
            .filter(|_| self.has_ir_names && attachments.contains("!noundef"))?
            .1;
        let range = self.ir.definition(Words(node).peek())?.strip_prefix("!{")?.strip_suffix('}')?;
        limit_of(range)
    }

    pub(super) fn store_instruction(
        &mut self,
        flags: &Attributes<'_>,
        words: &mut Words<'a>,
    ) -> Result<Value> {
        let (kind, value) = self.operand(words)?;
        let (address, manner) = self.address(flags, words, &kind)?;
        let bits = self.bits_in_memory(&kind)?;
        match self.special_atomic(address, bits, &manner, true) {
            Some(atomic) => {
                let whole = self.out.regroup(&value, bits)[0];
                self.atomic_store(atomic, whole)?;
            }
            None => self.store(address, &value, &manner),
        }
        Ok(Value::new())
    }

    /// The access, if it is an atomic one that needs an instruction of the target.
    fn special_atomic<'m>(
        &mut self,
        address: Scalar,
        bits: u32,
        manner: &'m Manner,
        is_store: bool,
    ) -> Option<Atomic<'m>> {
        let atomic = Some(Atomic { address, bits, ordering: &manner.ordering })
            .filter(|it| !it.ordering.is_empty())?;
        self.require_atomic(atomic, !is_store, is_store);
        (!self.has_generic_access(atomic.ordering, is_store)).then_some(atomic)
    }

    /// Loads `bits` of which nothing else is known.
    pub(super) fn load_plainly(&mut self, address: Scalar, bits: u32) -> Value {
        self.load(address, bits, &Manner::default())
    }

    pub(super) fn store_plainly(&mut self, address: Scalar, value: &[Scalar]) {
        self.store(address, value, &Manner::default());
    }

    fn load_from_flash(&mut self, address: Scalar, bits: u32) -> Result<Value> {
        if !bits.is_multiple_of(8) {
            return Err("an access of this type has no definition".to_owned());
        }
        let mut bytes = Value::new();
        for offset in 0..bits / 8 {
            let address = self.out.apply_to("G_ADD", address, offset.into());
            bytes.extend(self.native(
                "LPMRdZ",
                &[8],
                &[address.to_string()],
                Some("(load (s8))".to_owned()),
            )?);
        }
        Ok(bytes)
    }

    /// The lowest bit and the width of each part of an access, in the order in which they are made.
    fn parts(&mut self, bits: u32, manner: &Manner, is_store: bool) -> Vec<(u32, u32)> {
        let cut = |start: u32, bits: u32, most: u32| -> Vec<(u32, u32)> {
            (0..bits).step_by(most as usize).map(|low| (start + low, most.min(bits - low))).collect()
        };
        if !manner.is_volatile {
            return cut(0, bits, MAX_WIDTH);
        }
        // Only what is wider than a register may be split, and then in any order.
        let selected = self.next_volatile_parts(bits.div_ceil(8));
        let words = match selected.filter(|_| bits > self.abi.layout.pointer_bits && bits.is_multiple_of(8)) {
            Some(parts) => parts.into_iter().map(|(offset, size)| (8 * offset, 8 * size)).collect(),
            None => vec![(0, bits)],
        };
        let is_avr = self.abi.family == Family::Avr;
        let is_pair = |inst| matches!(self.opcode_name(inst), "t2LDRDi8" | "t2STRDi8");
        let widest = match () {
            _ if is_avr => 8,
            _ if bits == 64 && self.selected_insts().into_iter().any(is_pair) => 32,
            _ => MAX_WIDTH,
        };
        let mut parts = Vec::new();
        for (low, width) in words {
            let mut pieces = cut(low, width, widest);
            // Most AVRs latch a word's high byte first.
            if is_avr && is_store && !self.has_feature("lowbytefirst") {
                pieces.reverse();
            }
            parts.extend(pieces);
        }
        parts
    }

    /// The I/O address of AVR's stack pointer or status register, if a volatile byte `low` bits past `address` is one.
    fn core_port(&mut self, address: Scalar, low: u32) -> Option<i128> {
        let address =
            self.out.value(address).filter(|_| self.abi.family == Family::Avr)? + i128::from(low / 8);
        let port = address - if self.has_feature("memmappedregs") { 0x20 } else { 0 };
        self.doubt =
            self.doubt.or(AVR_CORE_PORTS.contains(&port).then_some("the core's registers are no memory"));
        AVR_CORE_PORTS.contains(&port).then_some(port)
    }

    /// Of the flags, only the interrupt flag means anything in IR.
    fn read_core_port(&mut self, port: i128) -> Scalar {
        let value = self.out.compute(8, format_args!("INRdA {port}"));
        if port != *AVR_CORE_PORTS.end() {
            return value;
        }
        let others = self.out.undefined(7);
        self.out.compute(8, format_args!("G_INSERT {value}, {others}, 0"))
    }

    /// Gives the parts, lowest first.
    fn load(&mut self, address: Scalar, bits: u32, manner: &Manner) -> Value {
        let mut pieces = BTreeMap::new();
        for (low, width) in self.parts(bits, manner, false) {
            if let Some(port) = self.core_port(address, low).filter(|_| manner.is_volatile) {
                pieces.insert(low, self.read_core_port(port));
                continue;
            }
            let address = self.out.apply_to("G_ADD", address, (low / 8).into());
            let operand = manner.operand("load", width);
            pieces.insert(low, self.out.compute(width, format_args!("G_LOAD {address} :: {operand}")));
        }
        pieces.into_values().collect()
    }

    fn store(&mut self, address: Scalar, value: &[Scalar], manner: &Manner) {
        let chunks = self.out.regroup(value, MAX_WIDTH);
        for (low, width) in self.parts(value.iter().map(|lane| lane.width).sum(), manner, true) {
            let piece = self.out.extract(chunks[(low / MAX_WIDTH) as usize], low % MAX_WIDTH, width);
            if let Some(port) = self.core_port(address, low).filter(|_| manner.is_volatile) {
                self.out.line(format_args!("OUTARr {port}, {piece}"));
                continue;
            }
            let address = self.out.apply_to("G_ADD", address, (low / 8).into());
            self.out.line(format_args!("G_STORE {piece}, {address} :: {}", manner.operand("store", width)));
        }
    }

    /// The vectors of the struct `kind`, whose lanes take turns in memory.
    pub(super) fn load_interleaved(&mut self, address: Scalar, kind: &Type) -> Result<Value> {
        let (widths, stride) = (self.abi.layout.scalars(kind)?, kind.members().len());
        let pieces = self.load(address, widths.iter().sum(), &Manner::default());
        let stored = self.out.regroup(&pieces, *widths.first().ok_or("a load has no result")?);
        Ok((0..stride).flat_map(|first| stored[first..].iter().step_by(stride).copied()).collect())
    }

    pub(super) fn store_interleaved(&mut self, address: Scalar, vectors: &[&[Scalar]]) {
        let lanes: Value =
            (0..vectors[0].len()).flat_map(|lane| vectors.iter().map(move |vector| vector[lane])).collect();
        self.store_plainly(address, &lanes);
    }

    /// Stores the lanes of `value` that `mask` selects, or loads those and takes the others from `value`.
    pub(super) fn masked(
        &mut self,
        address: Scalar,
        mask: &[Scalar],
        value: &[Scalar],
        is_store: bool,
    ) -> Result<Value> {
        let (width, bits) = (value[0].width, value[0].width * value.len() as u32);
        if !width.is_multiple_of(8) || !width.is_power_of_two() {
            return Err("a masked access of this type has no definition".to_owned());
        }
        if bits > MAX_WIDTH {
            let (lanes, rest) =
                ((MAX_WIDTH / width) as usize, self.out.apply_to("G_ADD", address, (MAX_WIDTH / 8).into()));
            let low = self.masked(address, &mask[..lanes], &value[..lanes], is_store)?;
            return Ok([low, self.masked(rest, &mask[lanes..], &value[lanes..], is_store)?].concat());
        }
        let bytes: Value = mask.iter().flat_map(|&lane| vec![lane; width as usize / 8]).collect();
        let bytes = self.out.regroup(&bytes, bits / 8)[0];
        if is_store {
            let whole = self.out.regroup(value, bits)[0];
            self.out.line(format_args!("G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.masked.store), {address}, {bytes}, {whole} :: (store (s{bits}))"));
            return Ok(Value::new());
        }
        let loaded = self.out.compute(bits, format_args!("G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.masked.load), {address}, {bytes} :: (load (s{bits}))"));
        Ok(self.out.regroup(&[loaded], width))
    }

    /// The fewest bytes for which the selected code calls a routine for the intrinsic `name`. It does for the longest.
    fn shortest_call(&self, name: &str) -> u64 {
        let is_routine = |callee: &&str| {
            callee.replace("memclr", "memset").trim_start_matches("__aeabi_").trim_end_matches(['4', '8'])
                == name
        };
        let calls = self.called().filter_map(|callee| callee.get(1..)).filter(is_routine).count();
        let mark = format!("@llvm.{name}.");
        let length = |line: &str| line.rsplit_once(", i1 ")?.0.rsplit(' ').next()?.parse().ok();
        let mut lengths: Vec<u64> = self
            .lines
            .iter()
            .filter(|line| line.contains(&mark))
            .map(|line| length(line).unwrap_or(u64::MAX))
            .collect();
        lengths.sort_unstable();
        lengths.get(lengths.len().saturating_sub(calls)).copied().unwrap_or(u64::MAX)
    }

    fn assume_same_or_apart(&mut self, first: Scalar, second: Scalar, bytes: u64) {
        let [is_above, is_below] = [[first, second], [second, first]].map(|pair| {
            let distance = self.out.apply("G_SUB", &pair);
            self.out.compare_to("uge", distance, bytes.into())
        });
        let (are_apart, are_same) =
            (self.out.apply("G_AND", &[is_above, is_below]), self.out.compare("eq", first, second));
        let is_allowed = self.out.apply("G_OR", &[are_apart, are_same]);
        self.out.assume(is_allowed);
    }

    /// `memcpy`, `memmove` or `memset`, with the texts of the arguments.
    pub(super) fn block_operation(
        &mut self,
        name: &str,
        arguments: &[Argument<'_>],
        texts: &[&str],
        attachments: &str,
    ) -> Result<()> {
        let ([to, from, length, _], &[.., fill, count, "false"]) = (arguments, texts) else {
            return Err(format!("a volatile `{name}` has no definition"));
        };
        let pointers = if name == "memset" { &arguments[..1] } else { &arguments[..2] };
        let alignment = pointers
            .iter()
            .map(|it| it.attributes.get("align").and_then(|bytes| bytes.parse().ok()).unwrap_or(1))
            .min();
        let suffix = match alignment {
            Some(8..) => "8",
            Some(4) => "4",
            _ => "",
        };
        let clears = name == "memset" && fill == "0";
        let arm_name = format!("__aeabi_{}{suffix}", if clears { "memclr" } else { name });
        let routine = self.routine(&[&arm_name, name]);
        if let Some(bytes) = count
            .parse::<u64>()
            .ok()
            .filter(|&bytes| bytes <= LONGEST_COPY && bytes < self.shortest_call(name))
        {
            if name != "memset" && !texts[1].starts_with('%') {
                self.doubt = Some("a copy from a global may have been folded");
            }
            if name == "memcpy" {
                self.assume_same_or_apart(to.value[0], from.value[0], bytes);
            }
            let [into, source] = [0, 1].map(|index| Manner {
                place: self.place_in_memory(texts[index], attachments),
                ..Manner::default()
            });
            let value = if name == "memset" {
                vec![from.value[0]; bytes as usize]
            } else {
                self.load(from.value[0], 8 * bytes as u32, &source)
            };
            self.store(to.value[0], &value, &into);
            return Ok(());
        }
        let length = Argument::plain(
            Type::Pointer,
            vec![self.out.resize("G_ZEXT", length.value[0], self.abi.layout.pointer_bits)],
        );
        let [to, from] =
            [to, from].map(|argument| Argument::plain(argument.kind.clone(), argument.value.clone()));
        self.doubt = Some(super::calls::RETURNS_ARGUMENT);
        let passed = match routine {
            Some(routine) if routine.contains("memclr") => vec![to, length],
            Some(routine) if routine.starts_with("__aeabi_memset") => vec![to, length, from],
            _ => vec![to, from, length],
        };
        // These routines give their destination, so a function that returns that may end in one.
        if routine == Some(name) && self.is_only_tail_called(&format!("&{name}")) {
            let result = self.call_routine(name, Type::Pointer, &passed)?;
            self.out.promise_equal(result[0], passed[0].value[0]);
            return Ok(());
        }
        self.call_routine(routine.unwrap_or(name), Type::Void, &passed).map(drop)
    }
}

impl Manner {
    fn operand(&self, direction: &str, width: u32) -> String {
        let preposition = match (self.place.is_empty(), direction) {
            (true, _) => "",
            (_, "load") => " from",
            _ => " into",
        };
        format!(
            "({}{direction}{}{} (s{width}){preposition}{})",
            if self.is_volatile { "volatile " } else { "" },
            if self.ordering.is_empty() { "" } else { " " },
            self.ordering,
            self.place
        )
    }
}
