//! The keys of a function's header, and the values of those that the IR does not model.
//!
//! The tables give llc's keys in llc's order. They drive the reader's checks and the printer's layout.

use crate::desc::names::same;
use crate::ir::{Block, Function, Inst, Properties, StackSlot};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Bool(bool),
    Number(i128),
    Text(String),
    Block(Block),
    Slot(StackSlot),
    List(Vec<Value>),
    Map(Fields),
    /// A map about a call, which the text finds by the keys `bb` and `offset`.
    Site(Inst, Fields),
}

/// The entries of a map that differ from their defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Fields(pub Vec<(&'static str, Value)>);

impl Fields {
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| same(name.as_bytes(), key.as_bytes())).map(|(_, value)| value)
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        let index = self.0.iter().position(|(name, _)| same(name.as_bytes(), key.as_bytes()))?;
        Some(self.0.swap_remove(index).1)
    }

    pub fn take_number(&mut self, key: &str) -> Option<i128> {
        if let Value::Number(number) = self.take(key)? { Some(number) } else { None }
    }

    pub fn take_text(&mut self, key: &str) -> Option<String> {
        if let Value::Text(text) = self.take(key)? { Some(text) } else { None }
    }

    pub fn put(&mut self, key: &'static str, value: Value) {
        self.take(key);
        self.0.push((key, value));
    }
}

/// What a function keeps of its header beyond the IR.
#[derive(Clone, Default)]
pub(crate) struct Header {
    pub(super) fields: Fields,
    pub(super) frame: Fields,
    /// The other keys of each stack object that was read.
    pub(super) stack: Vec<Fields>,
    /// `machineFunctionInfo`, whose keys are the target's own, with each value as YAML.
    pub(super) target_info: Vec<(String, String)>,
    /// Whether llc wrote it, so that a key that has its default means what it says.
    pub(super) is_from_llc: bool,
    /// See [`Function::vector_scale`]. No text has it.
    vector_scale: Option<u32>,
}

impl Function {
    /// Whether it calls something that can return twice, as `setjmp` does.
    pub fn exposes_returns_twice(&self) -> bool {
        self.header.fields.get("exposesReturnsTwice") == Some(&Value::Bool(true))
    }

    /// Sets [`Function::exposes_returns_twice`].
    pub fn set_exposes_returns_twice(&mut self, on: bool) {
        self.header.fields.put("exposesReturnsTwice", Value::Bool(on));
    }

    /// The value of `%const.N` as LLVM IR, such as `i64 1`, if the function was read from text.
    pub fn constant(&self, number: u32) -> Option<&str> {
        if let Value::Text(text) = self.constant_field(number, "value")? { Some(text.as_str()) } else { None }
    }

    /// The alignment in bytes that the header gives `%const.N`.
    pub fn constant_alignment(&self, number: u32) -> Option<u64> {
        match *self.constant_field(number, "alignment")? {
            Value::Number(bytes) => bytes.try_into().ok(),
            _ => None,
        }
    }

    fn constant_field(&self, number: u32, key: &str) -> Option<&Value> {
        let Value::List(entries) = self.header.fields.get("constants")? else { return None };
        entries.iter().find_map(|entry| match entry {
            Value::Map(fields) if fields.get("id") == Some(&Value::Number(number.into())) => fields.get(key),
            _ => None,
        })
    }

    /// Whether llc has said that the frame is yet to be laid out, and the callee-saved registers yet to be saved.
    pub fn awaits_frame_layout(&self) -> bool {
        self.header.is_from_llc && self.frame_info("isCalleeSavedInfoValid") != Some(1)
    }

    /// Whether the offset of `slot` counts bytes of the ordinary stack, unlike that of a scalable vector.
    pub fn is_on_plain_stack(&self, slot: StackSlot) -> bool {
        let entry = self.stack_object(slot).entry;
        entry.is_none_or(|entry| self.header.stack[entry as usize].get("stack-id").is_none())
    }

    /// Whether the prologue saves a register in `slot`.
    pub fn saves_register(&self, slot: StackSlot) -> bool {
        let entry = self.stack_object(slot).entry;
        entry.is_some_and(|entry| self.header.stack[entry as usize].get("callee-saved-register").is_some())
    }

    /// LLVM's `vscale`, if the function is taken at one length of scalable vectors: their bits over 128.
    pub fn vector_scale(&self) -> Option<u32> {
        self.header.vector_scale
    }

    /// Sets [`Function::vector_scale`], and makes ordinary objects of the scalable ones. Their offsets stay.
    pub fn set_vector_scale(&mut self, scale: u32) {
        self.header.vector_scale = Some(scale);
        for slot in self.stack_objects().map(|(slot, _)| slot).collect::<Vec<_>>() {
            let entry = self.stack_object(slot).entry;
            if entry.and_then(|entry| self.header.stack[entry as usize].take("stack-id")).is_some() {
                let object = self.stack_object_mut(slot);
                object.size = object.size.saturating_mul(scale.into());
            }
        }
    }

    /// Where `slot` lies in the block of locals, which some targets lay out before the rest of the frame.
    pub fn local_offset(&self, slot: StackSlot) -> Option<i64> {
        match *self.header.stack[self.stack_object(slot).entry? as usize].get("local-offset")? {
            Value::Number(offset) => offset.try_into().ok(),
            _ => None,
        }
    }

    /// The alignment in bytes that the header asks for, or 1.
    pub(super) fn code_alignment(&self) -> u32 {
        match self.header.fields.get("alignment") {
            Some(&Value::Number(bytes)) => bytes.try_into().unwrap_or(u32::MAX),
            _ => 1,
        }
    }

    /// The value of a key of the header's `frameInfo`, such as `stackSize` or `hasCalls`, with 1 for true.
    /// It is `None` if the key has its default or is not a number or a switch.
    pub fn frame_info(&self, key: &str) -> Option<i64> {
        match *self.header.frame.get(key)? {
            Value::Bool(on) => Some(on.into()),
            Value::Number(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// Sets a number or a switch of [`Function::frame_info`], for a host that has no header to read.
    ///
    /// # Panics
    /// If `frameInfo` has no such key.
    pub fn set_frame_info(&mut self, key: &str, value: i64) {
        let key = FRAME.iter().find(|known| known.name == key).expect("a key of `frameInfo`");
        let is_switch = matches!(key.shape, Shape::Bool);
        self.header
            .frame
            .put(key.name, if is_switch { Value::Bool(value != 0) } else { Value::Number(value.into()) });
    }
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Bool,
    Number,
    Text,
    /// `%bb.N`.
    Block,
    /// `%stack.N`.
    Slot,
    /// `[ a, b ]`.
    Row(&'static Shape),
    /// One `- item` to a line.
    List(&'static Shape),
    /// One key to a line.
    Map(&'static [Key]),
    /// `{ key: value }`.
    Record(&'static [Key]),
    /// Read and printed by code of its own.
    Special,
}

/// What it means for a key to be missing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Missing {
    Error,
    /// It has this YAML for its value, which only `-simplify-mir` leaves out.
    Default(&'static str),
    /// It has no value, and is not printed.
    Absent,
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub missing: Missing,
    /// The key with its default, as llc prints them in a map with one key to a line.
    pub line: Line,
    /// The same in a record.
    pub item: Line,
}

/// Text in the first bytes of an array.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub bytes: [u8; 48],
    pub length: usize,
}

impl Line {
    const EMPTY: Self = Self { bytes: [0; _], length: 0 };

    const fn and(mut self, text: &[u8]) -> Self {
        self.bytes.split_at_mut(self.length).1.split_at_mut(text.len()).0.copy_from_slice(text);
        self.length += text.len();
        self
    }
}

/// How many spaces llc puts after `key` and its colon, in a map with one key to a line.
#[inline]
pub(super) const fn padding(key: &str) -> usize {
    if key.len() < 16 { 16 - key.len() } else { 1 }
}

const fn required(name: &'static str, shape: Shape) -> Key {
    Key { name, shape, missing: Missing::Error, line: Line::EMPTY, item: Line::EMPTY }
}

const fn optional(name: &'static str, shape: Shape) -> Key {
    Key { name, shape, missing: Missing::Absent, line: Line::EMPTY, item: Line::EMPTY }
}

const fn default(name: &'static str, shape: Shape, yaml: &'static str) -> Key {
    let key = Line::EMPTY.and(name.as_bytes()).and(b":");
    let line = key.and([b' '; 16].split_at(padding(name)).0).and(yaml.as_bytes());
    Key { name, shape, missing: Missing::Default(yaml), line, item: key.and(b" ").and(yaml.as_bytes()) }
}

const fn switch(name: &'static str) -> Key {
    default(name, Shape::Bool, "false")
}

const fn number(name: &'static str) -> Key {
    default(name, Shape::Number, "0")
}

const fn text(name: &'static str) -> Key {
    default(name, Shape::Text, "''")
}

const fn list(name: &'static str, item: &'static Shape) -> Key {
    default(name, Shape::List(item), "[]")
}

/// The keys that stand for [`Properties`].
pub(super) const PROPERTIES: [(&str, Properties); 6] = [
    ("tracksRegLiveness", Properties::TRACKS_LIVENESS),
    ("noPhis", Properties::NO_PHIS),
    ("isSSA", Properties::SSA),
    ("noVRegs", Properties::NO_VREGS),
    ("debugInstrRef", Properties::DEBUG_INSTR_REF),
    ("failsVerification", Properties::FAILS_VERIFICATION),
];

/// Those that a reader works out if they are not stated, and that are therefore printed even if they are false.
pub(super) const DERIVED_PROPERTIES: Properties =
    Properties::NO_PHIS.union(Properties::NO_VREGS).union(Properties::SSA);

pub(super) const FUNCTION: &[Key] = &[
    required("name", Shape::Text),
    optional("alignment", Shape::Number),
    switch("exposesReturnsTwice"),
    switch("legalized"),
    switch("regBankSelected"),
    switch("selected"),
    switch("failedISel"),
    switch("tracksRegLiveness"),
    switch("hasWinCFI"),
    optional("noPhis", Shape::Bool),
    optional("isSSA", Shape::Bool),
    optional("noVRegs", Shape::Bool),
    optional("hasFakeUses", Shape::Bool),
    switch("callsEHReturn"),
    switch("callsUnwindInit"),
    switch("hasEHContTarget"),
    switch("hasEHScopes"),
    switch("hasEHFunclets"),
    switch("isOutlined"),
    switch("debugInstrRef"),
    switch("failsVerification"),
    switch("tracksDebugUserValues"),
    optional("registers", Shape::Special),
    list("liveins", &Shape::Record(ARGUMENT)),
    optional("calleeSavedRegisters", Shape::Row(&Shape::Text)),
    optional("frameInfo", Shape::Map(FRAME)),
    list("fixedStack", &Shape::Record(FIXED_STACK_OBJECT)),
    list("stack", &Shape::Record(STACK_OBJECT)),
    list("entry_values", &Shape::Record(ENTRY_VALUE)),
    list("callSites", &Shape::Record(CALL_SITE)),
    list("debugValueSubstitutions", &Shape::Record(SUBSTITUTION)),
    list("constants", &Shape::Map(CONSTANT)),
    optional("machineFunctionInfo", Shape::Special),
    optional("jumpTable", Shape::Map(JUMP_TABLES)),
    optional("machineMetadataNodes", Shape::List(&Shape::Text)),
    optional("calledGlobals", Shape::List(&Shape::Map(CALLED_GLOBAL))),
    optional("body", Shape::Special),
];

pub(super) const REGISTER: &[Key] = &[
    required("id", Shape::Number),
    required("class", Shape::Text),
    text("preferred-register"),
    default("flags", Shape::Row(&Shape::Text), "[  ]"),
];

pub(super) const ARGUMENT: &[Key] = &[required("reg", Shape::Text), text("virtual-reg")];

pub(super) const FRAME: &[Key] = &[
    switch("isFrameAddressTaken"),
    switch("isReturnAddressTaken"),
    switch("hasStackMap"),
    switch("hasPatchPoint"),
    number("stackSize"),
    number("offsetAdjustment"),
    number("maxAlignment"),
    switch("adjustsStack"),
    switch("hasCalls"),
    default("stackProtector", Shape::Slot, "''"),
    default("functionContext", Shape::Slot, "''"),
    default("maxCallFrameSize", Shape::Number, "4294967295"),
    number("cvBytesOfCalleeSavedRegisters"),
    switch("hasOpaqueSPAdjustment"),
    switch("hasVAStart"),
    switch("hasMustTailInVarArgFunc"),
    switch("hasTailCall"),
    switch("isCalleeSavedInfoValid"),
    number("localFrameSize"),
    optional("savePoint", Shape::List(&Shape::Map(SAVE_POINT))),
    optional("restorePoint", Shape::List(&Shape::Map(SAVE_POINT))),
];

const SAVE_POINT: &[Key] = &[required("point", Shape::Block), list("registers", &Shape::Text)];

pub(super) const FIXED_STACK_OBJECT: &[Key] = &[
    required("id", Shape::Number),
    default("type", Shape::Text, "default"),
    number("offset"),
    number("size"),
    optional("alignment", Shape::Number),
    default("stack-id", Shape::Text, "default"),
    switch("isImmutable"),
    switch("isAliased"),
    text("callee-saved-register"),
    default("callee-saved-restored", Shape::Bool, "true"),
    text("debug-info-variable"),
    text("debug-info-expression"),
    text("debug-info-location"),
];

pub(super) const STACK_OBJECT: &[Key] = &[
    required("id", Shape::Number),
    text("name"),
    default("type", Shape::Text, "default"),
    number("offset"),
    optional("size", Shape::Number),
    optional("alignment", Shape::Number),
    default("stack-id", Shape::Text, "default"),
    text("callee-saved-register"),
    default("callee-saved-restored", Shape::Bool, "true"),
    optional("local-offset", Shape::Number),
    text("debug-info-variable"),
    text("debug-info-expression"),
    text("debug-info-location"),
];

const ENTRY_VALUE: &[Key] = &[
    required("entry-value-register", Shape::Text),
    required("debug-info-variable", Shape::Text),
    required("debug-info-expression", Shape::Text),
    required("debug-info-location", Shape::Text),
];

const CALL_SITE: &[Key] = &[
    required("bb", Shape::Number),
    required("offset", Shape::Number),
    list("fwdArgRegs", &Shape::Record(&[required("arg", Shape::Number), required("reg", Shape::Text)])),
    optional("calleeTypeIds", Shape::Row(&Shape::Number)),
];

pub(super) const SUBSTITUTION: &[Key] = &[
    required("srcinst", Shape::Number),
    required("srcop", Shape::Number),
    required("dstinst", Shape::Number),
    required("dstop", Shape::Number),
    required("subreg", Shape::Number),
];

const CONSTANT: &[Key] = &[
    required("id", Shape::Number),
    text("value"),
    optional("alignment", Shape::Number),
    switch("isTargetSpecific"),
];

const JUMP_TABLES: &[Key] = &[
    required("kind", Shape::Text),
    list(
        "entries",
        &Shape::Map(&[required("id", Shape::Number), default("blocks", Shape::Row(&Shape::Block), "[  ]")]),
    ),
];

const CALLED_GLOBAL: &[Key] = &[
    required("bb", Shape::Number),
    required("offset", Shape::Number),
    required("callee", Shape::Text),
    required("flags", Shape::Number),
];
