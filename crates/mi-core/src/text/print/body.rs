//! Prints the blocks of a function.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Printer;
use super::families::Families;
use super::plain::Stop;
use super::spellings::Spellings;
use crate::desc::LaneMask;
use crate::ir::{Block, BlockFlags, Edge, Inst, InstFlags, Probability};
use crate::text::spelling::BLOCK_FLAGS;

/// Whether the edges have the probabilities that a reader gives to edges without any.
fn is_even(edges: &[Edge]) -> bool {
    let mut normalized: SmallVec<[Edge; 4]> = edges.into();
    let mut even: SmallVec<[Edge; 4]> =
        edges.iter().map(|&edge| Edge { probability: Probability::UNKNOWN, ..edge }).collect();
    Edge::normalize(&mut normalized);
    Edge::normalize(&mut even);
    edges.len() <= 1 || normalized == even
}

impl Printer<'_> {
    pub fn body(&mut self) {
        let (function, mut families) = (self.function, Families::default());
        let spellings = &Spellings::of(function);
        let mut printer = Printer { out: self.out.lend(), spellings, ..*self };
        for block in function.blocks() {
            printer.block_start(block);
            printer.lines(block, &mut families);
        }
        self.out.place = printer.out.place;
    }

    /// All of `block` before its instructions.
    #[inline(never)]
    fn block_start(&mut self, block: Block) {
        let function = self.function;
        self.with_copy(|printer| {
            if Some(block) != function.entry() {
                printer.out.text("  \n");
            }
            printer.label(block);
            if (printer.successors(block) | printer.live_ins(block)) && function.first_inst(block).is_some() {
                printer.out.text("  \n");
            }
        });
    }

    #[inline(always)]
    fn lines(&mut self, block: Block, families: &mut Families) {
        let function = self.function;
        let mut next = function.first_inst(block);
        while let Some(first) = next {
            let plain = self.plain();
            let stop = if function.is_generic() {
                Stop::Before(first)
            } else {
                self.out.draw(|batch, at| plain.lines(batch, at, first, families))
            };
            next = match stop {
                Stop::BlockEnd => None,
                Stop::Before(inst) => {
                    self.line(inst, families);
                    function.next_inst(inst)
                }
                Stop::Within(inst, index) => {
                    self.head_from(inst, index);
                    self.memory_operands(function.memory(inst));
                    self.out.text("\n");
                    function.next_inst(inst)
                }
            };
        }
    }

    #[inline(never)]
    fn line(&mut self, inst: Inst, families: &mut Families) {
        let function = self.function;
        let (family, memory) = (function.family(inst), function.memory(inst));
        let bundled = function.info(inst).flags & InstFlags::BUNDLED;
        self.out.prefix(&[b' '; 8], if bundled.contains(InstFlags::BUNDLED_WITH_PREVIOUS) { 6 } else { 4 });
        match family {
            Some(family) => _ = self.out.bytes(families.head(function, self.spellings, family, inst)),
            None => self.head(inst),
        }
        self.memory_operands(memory);
        match bundled {
            InstFlags::BUNDLED_WITH_NEXT => self.out.text(" {\n"),
            InstFlags::BUNDLED_WITH_PREVIOUS => self.out.text("\n    }\n"),
            _ => self.out.text("\n"),
        };
    }

    #[inline(always)]
    fn label(&mut self, block: Block) {
        let (function, info) = (self.function, self.function.block(block));
        self.out.text("  bb.").unsigned(info.number);
        let is_plain = info.flags.is_empty()
            & info.address_taken_as.is_none()
            & (info.alignment <= 1)
            & info.section.is_none()
            & (info.call_frame_size == 0);
        match info.ir_block.map(|name| function.payload_text(name)) {
            None if is_plain => _ = self.out.text(":\n"),
            Some(name) if is_plain && name.bytes().all(|byte| byte.is_ascii_digit()) => {
                self.out.text(" (%ir-block.").text(name).text("):\n");
            }
            _ => self.with_copy(|printer| printer.label_end(block)),
        }
    }

    /// The name and the attributes of any block.
    #[inline(never)]
    fn label_end(&mut self, block: Block) {
        let (function, out) = (self.function, &mut self.out);
        let info = function.block(block);
        let origin = info.ir_block.map(|name| function.payload_text(name));
        let is_bare = |name: &&str| !name.starts_with('"') && !name.bytes().all(|byte| byte.is_ascii_digit());
        if let Some(name) = origin.filter(is_bare) {
            out.text(".").text(name);
        }
        let mut any = false;
        let mut attribute = |word: &str, value: &str| {
            out.text(if std::mem::replace(&mut any, true) { ", " } else { " (" }).text(word).text(value);
        };
        if let Some(name) = origin.filter(|name| !is_bare(name)) {
            attribute("%ir-block.", name);
        }
        for (name, flag) in BLOCK_FLAGS {
            if info.flags.contains(flag) {
                attribute(name, "");
            }
            if let Some(name) = info.address_taken_as.filter(|_| flag == BlockFlags::MACHINE_ADDRESS_TAKEN) {
                attribute("ir-block-address-taken %ir-block.", function.payload_text(name));
            }
        }
        if info.alignment > 1 {
            attribute("align ", &info.alignment.to_string());
        }
        if let Some(section) = info.section {
            attribute(function.payload_text(section), "");
        }
        if info.call_frame_size != 0 {
            attribute("call-frame-size ", &info.call_frame_size.to_string());
        }
        out.text(if any { "):\n" } else { ":\n" });
    }

    /// Prints the line of successors if it is needed, and says whether it was.
    #[inline(always)]
    fn successors(&mut self, block: Block) -> bool {
        let function = self.function;
        let mut edges = Cow::Borrowed(function.edges(block));
        let with_probabilities = if self.simplify { !is_even(&edges) } else { !edges.is_empty() };
        if !with_probabilities && function.successors(block).eq(function.guess_successors(block)) {
            return false;
        }
        if edges.iter().any(|edge| edge.probability == Probability::UNKNOWN) {
            Edge::share_out(edges.to_mut());
        }
        self.out.text("    successors:");
        for (index, edge) in edges.iter().enumerate() {
            self.out
                .prefix(b",", usize::from(index > 0))
                .text(" %bb.")
                .unsigned(function.block(edge.to).number);
            if with_probabilities {
                self.out.text("(0x").hex(edge.probability.0, b'a').text(")");
            }
        }
        self.out.text("\n");
        true
    }

    /// Prints the line of live-in registers if there are any, and says whether there are.
    #[inline(always)]
    fn live_ins(&mut self, block: Block) -> bool {
        let live_ins = &self.function.block(block).live_ins;
        for (index, live_in) in live_ins.iter().enumerate() {
            if index == 0 {
                self.out.text("    liveins: ")
            } else {
                self.out.text(", ")
            };
            self.register_name(live_in.reg);
            if live_in.lanes != LaneMask::MAX {
                self.out.text(":0x").hex((live_in.lanes >> 32) as u32, b'A').hex(live_in.lanes as u32, b'A');
            }
        }
        if !live_ins.is_empty() {
            self.out.text("\n");
        }
        !live_ins.is_empty()
    }
}
