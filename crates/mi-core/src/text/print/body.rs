//! Prints the blocks of a function.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use super::out::Out;
use super::spellings::Spellings;
use super::{Printer, Style};
use crate::desc::LaneMask;
use crate::ir::{Block, BlockFlags, Edge, Family, Inst, InstFlags, Probability};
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

/// What the members of each family of instructions have in common, printed once.
struct Families<'a> {
    printer: Printer<'a>,
    /// By family: where its text is in that printer's, or nothing.
    texts: Vec<Range<usize>>,
}

impl Families<'_> {
    #[inline]
    fn head(&mut self, family: Family, member: Inst) -> &[u8] {
        if family.index() >= self.texts.len() {
            self.texts.resize(family.index() + 1, 0..0);
        }
        let text = &mut self.texts[family.index()];
        if text.start == text.end {
            let start = self.printer.out.len();
            self.printer.head(member);
            *text = start..self.printer.out.len();
        }
        &self.printer.out.written()[text.clone()]
    }
}

impl Printer<'_> {
    pub fn body(&mut self) {
        let function = self.function;
        self.spellings = Spellings::of(function);
        let printer = Printer::new(function, Out::new(Vec::new()), Style::Full);
        let mut families = Families { printer, texts: Vec::new() };
        for block in function.blocks() {
            if Some(block) != function.entry() {
                self.out.text("  \n");
            }
            self.label(block);
            if (self.successors(block) | self.live_ins(block)) && function.first_inst(block).is_some() {
                self.out.text("  \n");
            }
            for inst in function.insts(block) {
                self.line(inst, &mut families);
            }
        }
    }

    #[inline(always)]
    fn line(&mut self, inst: Inst, families: &mut Families<'_>) {
        let bundled = self.function.info(inst).flags & InstFlags::BUNDLED;
        self.out.prefix(&[b' '; 8], if bundled.contains(InstFlags::BUNDLED_WITH_PREVIOUS) { 6 } else { 4 });
        match self.function.family(inst) {
            Some(family) => _ = self.out.bytes(families.head(family, inst)),
            None => self.head(inst),
        }
        self.memory_operands(inst);
        match bundled {
            InstFlags::BUNDLED_WITH_NEXT => self.out.text(" {\n"),
            InstFlags::BUNDLED_WITH_PREVIOUS => self.out.text("\n    }\n"),
            _ => self.out.text("\n"),
        };
    }

    fn label(&mut self, block: Block) {
        let (function, out) = (self.function, &mut self.out);
        let info = function.block(block);
        out.text("  bb.").unsigned(info.number);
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
                self.out.text("(").hex::<8>(edge.probability.0.into(), b"0123456789abcdef").text(")");
            }
        }
        self.out.text("\n");
        true
    }

    /// Prints the line of live-in registers if there are any, and says whether there are.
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
                self.out.text(":").hex::<16>(live_in.lanes, b"0123456789ABCDEF");
            }
        }
        if !live_ins.is_empty() {
            self.out.text("\n");
        }
        !live_ins.is_empty()
    }
}
