//! Addresses, loads and stores, and the intrinsics that copy and fill memory.

use mi_core::semantics::MAX_WIDTH;

use super::abi::Family;
use super::atomics::Atomic;
use super::calls::Argument;
use super::emit::Scalar;
use super::syntax::{Attributes, Type, Words};
use super::{Lowerer, Result, Value};

/// The bytes up to which a copy that calls no routine is written out.
const LONGEST_COPY: u64 = 1024;

/// What a memory operand says before its size, and after it.
#[derive(Default)]
pub(super) struct Manner {
    ordering: String,
    is_volatile: bool,
    place: String,
}

impl<'a> Lowerer<'a> {
    pub(super) fn alloca(&mut self, words: &mut Words<'a>) -> Result<Value> {
        let kind = self.kind(words)?;
        words.expect(",")?;
        words.expect("align")?;
        let (id, size) = (self.objects.len(), self.abi.layout.size(&kind).max(1));
        self.objects.push(format!("{{ id: {id}, size: {size}, alignment: {} }}", words.number::<u64>()?));
        Ok(vec![self.out.compute(self.abi.layout.pointer_bits, format_args!("G_FRAME_INDEX %stack.{id}"))])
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
                        offsets.push(if size.is_power_of_two() {
                            self.out.apply_to("G_SHL", index, size.ilog2().into())
                        } else {
                            self.out.apply_to("G_MUL", index, size.into())
                        });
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
        let (address, manner) = self.address(flags, words, &kind)?;
        let pieces = match self.special_atomic(address, bits, &manner, false) {
            Some(atomic) => vec![self.atomic_load(atomic)?],
            None => self.load(address, bits, &manner),
        };
        Ok(self.out.regroup(&pieces, self.abi.layout.width(&kind)))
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
        &self,
        address: Scalar,
        bits: u32,
        manner: &'m Manner,
        is_store: bool,
    ) -> Option<Atomic<'m>> {
        let ordering = manner.ordering.as_str();
        (!ordering.is_empty() && !self.has_generic_access(ordering, is_store)).then_some(Atomic {
            address,
            bits,
            ordering,
        })
    }

    /// Loads at most [`MAX_WIDTH`] bits, of which nothing else is known.
    pub(super) fn load_plainly(&mut self, address: Scalar, bits: u32) -> Scalar {
        self.load(address, bits, &Manner::default())[0]
    }

    pub(super) fn store_plainly(&mut self, address: Scalar, value: &[Scalar]) {
        self.store(address, value, &Manner::default());
    }

    /// The most bits of one access.
    fn widest_access(&self, manner: &Manner) -> u32 {
        if manner.is_volatile && self.abi.family == Family::Avr { 8 } else { MAX_WIDTH }
    }

    fn load(&mut self, address: Scalar, bits: u32, manner: &Manner) -> Value {
        let widest = self.widest_access(manner);
        let piece = |low: u32| {
            let (width, address) =
                ((bits - low).min(widest), self.out.apply_to("G_ADD", address, (low / 8).into()));
            self.out.compute(width, format_args!("G_LOAD {address} :: {}", manner.operand("load", width)))
        };
        (0..bits).step_by(widest as usize).map(piece).collect()
    }

    fn store(&mut self, address: Scalar, value: &[Scalar], manner: &Manner) {
        let widest = self.widest_access(manner);
        let mut pieces: Vec<(i128, Scalar)> =
            (0..).step_by(widest as usize / 8).zip(self.out.regroup(value, widest)).collect();
        // Most AVRs latch a word's high byte first.
        if widest == 8 && !self.selected.subtarget().cpu().starts_with("atxmega") {
            pieces.reverse();
        }
        for (offset, piece) in pieces {
            let address = self.out.apply_to("G_ADD", address, offset);
            self.out
                .line(format_args!("G_STORE {piece}, {address} :: {}", manner.operand("store", piece.width)));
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
        if bits > MAX_WIDTH || !width.is_multiple_of(8) {
            return Err("a masked access of this type has no definition".to_owned());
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
        let calls = super::callees(self.selected).into_iter().filter(is_routine).count();
        let mark = format!("@llvm.{name}.");
        let length = |line: &str| line.rsplit_once(", i1 ")?.0.rsplit(' ').next()?.parse().ok();
        let mut lengths: Vec<u64> = self
            .definition
            .lines()
            .filter(|line| line.contains(&mark))
            .map(|line| length(line).unwrap_or(u64::MAX))
            .collect();
        lengths.sort_unstable();
        lengths.get(lengths.len().saturating_sub(calls)).copied().unwrap_or(u64::MAX)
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
