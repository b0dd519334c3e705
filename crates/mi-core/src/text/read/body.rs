//! Reads the blocks of a function: their labels, successors and live-in lists.

use cranelift_entity::EntityRef;

use super::lexer::Lexer;
use super::repeats::Repeats;
use super::scope::Scope;
use super::shapes::Shape;
use crate::desc::{LaneMask, Tables};
use crate::ir::{Block, Edge, Inst, InstFlags, InstInfo, LiveIn, MemOperand, Payload, Probability};
use crate::text::error::{Error, Result};
use crate::text::spelling::{BLOCK_FLAGS, is_name_byte};

/// Few lines are shorter.
pub const LINE_BYTES: usize = 48;

const ATTRIBUTES_WITH_VALUES: [&str; 5] =
    ["ir-block-address-taken", "align", "call-frame-size", "bbsections", "bb_id"];

/// Reads body text into the function of `scope`.
pub struct Parser<'a, 's> {
    pub lexer: Lexer<'a>,
    pub scope: &'s mut Scope,
    pub tables: &'static Tables,
    /// Where the operands of the instruction that is being read start in the function's pool.
    pub first_operand: usize,
    pub shape: Shape,
    /// Its debug location and the like, unless it is plain.
    pub info: InstInfo,
    pub ties: Vec<(usize, usize, usize)>,
    pub memory: Vec<MemOperand>,
    pub attachments: String,
    live_ins: Vec<LiveIn>,
    /// Where its flags start, or else its opcode.
    pub opcode_offset: usize,
}

impl<'a, 's> Parser<'a, 's> {
    pub fn new(lexer: Lexer<'a>, scope: &'s mut Scope) -> Self {
        Self {
            lexer,
            tables: scope.function.tables(),
            scope,
            first_operand: 0,
            shape: Shape::EMPTY,
            info: InstInfo::default(),
            ties: Vec::new(),
            memory: Vec::new(),
            attachments: String::new(),
            live_ins: Vec::new(),
            opcode_offset: 0,
        }
    }

    pub fn body(&mut self) -> Result<()> {
        let lines = self.lexer.rest().len() / LINE_BYTES;
        let block_count = (lines / 6).min(1024);
        self.scope.reserve_blocks(block_count);
        let mut repeats = Repeats::new(&self.scope.function, lines);
        // Edges are added at the end, when each block's place is known, and in the order of the text.
        let mut blocks: Vec<(Block, Option<std::ops::Range<usize>>)> = Vec::with_capacity(block_count);
        let mut edges: Vec<Edge> = Vec::with_capacity(2 * block_count);
        while self.lexer.skip_lines() {
            let block = self.label(blocks.last().map(|(block, _)| *block), blocks.len() as u32)?;
            let start = edges.len();
            let mut listed = self.plain_successors(&mut edges);
            while self.lexer.skip_lines() {
                if self.lexer.eat_word("successors") {
                    listed = true;
                    self.list(|parser| parser.edge().map(|edge| edges.push(edge)))?;
                } else if self.lexer.eat_word("liveins") {
                    self.list(Self::live_in)?;
                    self.scope.function.block_mut(block).live_ins.append(&mut self.live_ins);
                } else {
                    break;
                }
            }
            self.instructions(block, &mut repeats)?;
            blocks.push((block, listed.then_some(start..edges.len())));
        }
        self.scope.check_complete()?;
        let function = &mut self.scope.function;
        for (block, listed) in blocks {
            match listed {
                Some(range) => {
                    for edge in &edges[range] {
                        function.add_edge(block, edge.to, edge.probability);
                    }
                }
                None => {
                    for to in function.guess_successors(block) {
                        function.add_edge(block, to, Probability::UNKNOWN);
                    }
                }
            }
            let is_unweighted = |edge: &Edge| edge.probability == Probability(0);
            if !self.scope.verbatim || function.edges(block).iter().all(is_unweighted) {
                function.normalize_probabilities(block);
            }
        }
        Ok(())
    }

    fn instructions(&mut self, block: Block, repeats: &mut Option<Repeats>) -> Result<()> {
        let mut open_bundle: Option<usize> = None;
        while self.lexer.skip_lines() && !self.lexer.rest().starts_with(b"bb.") {
            if open_bundle.is_some() && self.lexer.eat(b'}') {
                open_bundle = None;
                continue;
            }
            let goes_on = open_bundle.is_none();
            let inst = match repeats {
                Some(repeats) => {
                    self.in_a_row(goes_on, |parser| parser.instruction_or_repeat(block, repeats))?
                }
                None => self.in_a_row(goes_on, |parser| parser.instruction_with_memory(block))?,
            };
            if open_bundle.is_none() && self.lexer.at_line_end() {
                continue;
            }
            let function = &mut self.scope.function;
            if let Some(previous) = function.previous_inst(inst).filter(|_| open_bundle.is_some()) {
                function.info_mut(previous).flags |= InstFlags::BUNDLED_WITH_NEXT;
                function.info_mut(inst).flags |= InstFlags::BUNDLED_WITH_PREVIOUS;
            }
            let at = self.lexer.at;
            if open_bundle.is_none() && self.lexer.eat(b'{') {
                open_bundle = Some(at);
            } else if !self.lexer.at_line_end() && (open_bundle.is_none() || self.lexer.peek() != b'}') {
                return Err(self.lexer.expected("`,` or the end of the line"));
            }
        }
        open_bundle.map_or(Ok(()), |at| Err(Error::at(at, 1, "this bundle has no closing `}`")))
    }

    /// Reads an instruction and, if it `goes_on`, those that follow it as llc lays them out. Gives the last.
    #[inline(never)]
    fn in_a_row(
        &mut self,
        goes_on: bool,
        mut instruction: impl FnMut(&mut Self) -> Result<Inst>,
    ) -> Result<Inst> {
        loop {
            let inst = instruction(self)?;
            match self.lexer.rest().strip_prefix(b"\n    ") {
                Some([b'$' | b'%' | b'A'..=b'Z' | b'c'..=b'z', ..]) if goes_on => {
                    self.lexer.at += "\n    ".len()
                }
                _ => return Ok(inst),
            }
        }
    }

    #[inline(always)]
    fn instruction_with_memory(&mut self, block: Block) -> Result<Inst> {
        let inst = self.instruction(block)?;
        if self.lexer.eat_prefix("::") {
            self.memory_operands(inst)?;
        }
        Ok(inst)
    }

    /// `: item, item` to the end of the line.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.lexer.expect(b':')?;
        while !self.lexer.at_line_end() {
            item(self)?;
            if !self.lexer.eat(b',') && !self.lexer.at_line_end() {
                return Err(self.lexer.expected("`,` or the end of the line"));
            }
        }
        Ok(())
    }

    fn edge(&mut self) -> Result<Edge> {
        let to = self.block_reference()?;
        let mut probability = Probability(0);
        if self.lexer.eat(b'(') {
            probability = Probability(self.lexer.unsigned()?);
            self.lexer.expect(b')')?;
        }
        Ok(Edge { to, probability })
    }

    fn live_in(&mut self) -> Result<()> {
        let live_in = match self.plain_live_in() {
            Some(live_in) => live_in,
            None => {
                let reg = self.physical_register()?;
                self.lexer.skip_spaces();
                LiveIn {
                    reg,
                    lanes: if self.lexer.eat(b':') { self.lexer.unsigned()? } else { LaneMask::MAX },
                }
            }
        };
        self.live_ins.push(live_in);
        Ok(())
    }

    /// `%bb.N`, which may be followed by the block's name.
    #[inline]
    pub fn block_reference(&mut self) -> Result<Block> {
        let start = self.lexer.at;
        if !self.lexer.eat_prefix("%bb.") {
            return Err(self.lexer.expected("a block such as `%bb.1`"));
        }
        let number = self.lexer.index()?;
        if self.lexer.peek() == b'.' {
            self.lexer.take_while(is_name_byte);
        }
        self.lexer.skip_spaces();
        Ok(self.scope.block(number, start))
    }

    /// `bb.N.name (attributes):`, which makes the block the one after `previous`.
    fn label(&mut self, previous: Option<Block>, position: u32) -> Result<Block> {
        let start = self.lexer.at;
        if !self.lexer.eat_prefix("bb.") {
            return Err(self.lexer.expected("a block label such as `bb.0:`"));
        }
        let number = self.lexer.index()?;
        let block = self.scope.block(number, start);
        if self.scope.unlabelled[block.index()].take().is_none() {
            return Err(Error::at(
                start,
                self.lexer.at - start,
                format!("an earlier block is also `bb.{number}`"),
            ));
        }
        self.scope.function.place_block(block, previous, if self.scope.verbatim { number } else { position });
        if self.lexer.eat_prefix(".") {
            let (at, name) = (self.lexer.at, self.block_name());
            // A name in quotes is printed as an attribute, where it has to be one whole string.
            if name.is_empty() || name.starts_with('"') && Lexer::new(name, 0).symbol().ok() != Some(name) {
                return Err(Error::at(at, name.len(), "expected the name of an IR block after the dot"));
            }
            self.scope.function.block_mut(block).ir_block = Some(self.scope.function.add_payload(name, 0));
        }
        if let Some(name) = self.plain_label_end() {
            self.scope.function.block_mut(block).ir_block = Some(self.scope.function.add_payload(name, 0));
            return Ok(block);
        }
        self.lexer.skip_spaces();
        if self.lexer.eat(b'(') {
            self.block_attribute(block)?;
            while self.lexer.eat(b',') {
                self.block_attribute(block)?;
            }
            self.lexer.expect(b')')?;
        }
        self.lexer.expect(b':')?;
        Ok(block)
    }

    /// llc prints the name of an IR block without quotes, whatever is in it.
    fn block_name(&mut self) -> &'a str {
        let (start, line) = (self.lexer.at, self.lexer.line());
        let name = self.lexer.take_while(is_name_byte);
        let mut after = self.lexer.clone();
        after.skip_spaces();
        if after.eat(b':') && after.at_line_end() {
            return name;
        }
        let starts_attributes = |&(at, _): &(usize, &str)| {
            let first = Lexer::new(line, at + 1).word();
            ATTRIBUTES_WITH_VALUES.contains(&first) || BLOCK_FLAGS.iter().any(|(flag, _)| *flag == first)
        };
        let attributes =
            line.match_indices('(').find(starts_attributes).map(|(at, _)| line[..at].trim_end().len());
        let is_misspelt = line[name.len()..].starts_with(" (") && line.trim_end().ends_with("):");
        let end = attributes.or_else(|| line.rfind(':').filter(|_| !is_misspelt)).unwrap_or(name.len());
        self.lexer.at = start + end;
        &line[..end]
    }

    fn ir_block(&mut self) -> Result<Option<Payload>> {
        if !self.lexer.eat_prefix("%ir-block.") {
            return Err(self.lexer.expected("an IR block such as `%ir-block.0`"));
        }
        let name = self.lexer.symbol()?;
        self.lexer.skip_spaces();
        Ok(Some(self.scope.function.add_payload(name, 0)))
    }

    fn block_attribute(&mut self, block: Block) -> Result<()> {
        let start = self.lexer.at;
        if self.lexer.peek() == b'%' {
            self.scope.function.block_mut(block).ir_block = self.ir_block()?;
            return Ok(());
        }
        match self.lexer.word() {
            "ir-block-address-taken" => {
                self.scope.function.block_mut(block).address_taken_as = self.ir_block()?
            }
            "align" => self.scope.function.block_mut(block).alignment = self.lexer.unsigned()?,
            "call-frame-size" => {
                self.scope.function.block_mut(block).call_frame_size = self.lexer.unsigned()?
            }
            "bbsections" | "bb_id" => {
                self.lexer.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b' ');
                let function = &mut self.scope.function;
                let earlier =
                    function.block(block).section.map(|text| format!("{}, ", function.payload_text(text)));
                let text = earlier.unwrap_or_default() + self.lexer.since(start).trim_end();
                function.block_mut(block).section = Some(function.add_payload(&text, 0));
            }
            name => {
                let valid = BLOCK_FLAGS.iter().map(|(name, _)| *name).chain(ATTRIBUTES_WITH_VALUES);
                let flag = BLOCK_FLAGS.iter().find(|(flag, _)| *flag == name);
                self.scope.function.block_mut(block).flags |=
                    flag.ok_or_else(|| Error::unknown(start, "block attribute", name, valid))?.1;
            }
        }
        Ok(())
    }
}
