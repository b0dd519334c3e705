//! Reads a function's document: the header into the IR, or into what the function keeps, then the body.

use cranelift_entity::SecondaryMap;

use super::body::Parser;
use super::lexer::Lexer;
use super::scope::Scope;
use super::yaml::{Kind, Node};
use crate::desc::SubReg;
use crate::ir::{Block, DebugSubstitution, Inst, Properties, StackKind, StackObject};
use crate::op;
use crate::text::error::{Error, Result};
use crate::text::header::{
    DERIVED_PROPERTIES, FIXED_STACK_OBJECT, FUNCTION, Fields, Key, PROPERTIES, STACK_OBJECT, SUBSTITUTION,
    Shape, Value,
};
use crate::text::print;

/// The `id` of an entry of one of the header's lists.
pub fn id(entry: &Node<'_>) -> Result<u32> {
    small_number(entry, "id")
}

fn small_number(entry: &Node<'_>, key: &str) -> Result<u32> {
    let node = entry.place_of(key);
    let number =
        node.text().and_then(|text| text.parse::<i32>().ok()).and_then(|number| u32::try_from(number).ok());
    number.ok_or_else(|| node.error(format!("`{key}` must be a number from 0 to {}", i32::MAX)))
}

fn items<'n, 'a>(map: &'n Node<'a>, key: &str) -> Result<&'n [Node<'a>]> {
    map.get(key).map_or(Ok(&[]), Node::items)
}

fn duplicate(entry: &Node<'_>) -> Error {
    entry.place_of("id").error("an earlier entry has the same id")
}

impl Scope {
    /// Reads the document `root`. `file` is the file up to the document's end.
    pub fn read(&mut self, root: &Node<'_>, file: &str) -> Result<()> {
        root.get("registers").map_or(Ok(()), |list| self.read_registers(list))?;
        self.read_stack(items(root, "fixedStack")?, true)?;
        self.read_stack(items(root, "stack")?, false)?;
        let is_unread = |key: &Key| {
            !matches!(key.shape, Shape::Special)
                && !matches!(key.name, "name" | "liveins" | "stack" | "fixedStack")
        };
        let mut fields = self.fields(root, FUNCTION, is_unread)?;
        root.get("liveins").map_or(Ok(()), |list| self.read_arguments(list))?;
        self.read_substitutions(items(root, "debugValueSubstitutions")?)?;
        for entry in items(root, "constants")? {
            self.constants.entry(id(entry)?).replace(()).map_or(Ok(()), |()| Err(duplicate(entry)))?;
        }
        self.read_jump_tables(root, &mut fields)?;
        self.read_target_info(root)?;
        self.read_body(root, file)?;
        for key in ["callSites", "calledGlobals"] {
            self.read_sites(items(root, key)?, key, &mut fields)?;
        }
        self.settle_properties(root, &mut fields)?;
        self.settle_frame(&mut fields);
        fields.0.retain(|(key, _)| *key != "debugValueSubstitutions");
        self.function.header.fields = fields;
        self.function.header.is_from_llc = self.from_llc;
        self.function.is_as_read = !self.has_late_phi;
        Ok(())
    }

    fn read_body(&mut self, root: &Node<'_>, file: &str) -> Result<()> {
        let Some(body) = root.get("body") else { return self.check_complete() };
        if let Kind::Literal(text) = body.kind {
            return Parser::new(Lexer::new(&file[..body.offset + text.len()], body.offset), self).body();
        }
        // Offsets into quoted text are not offsets into the file, so everything points at its start.
        self.reference(body, |parser| parser.body())?;
        for inst in self.function.all_insts().collect::<Vec<_>>() {
            self.function.info_mut(inst).source_offset = body.offset as u32;
        }
        Ok(())
    }

    /// Unless numbers are kept, objects are numbered as llc does: in order, and fixed ones backwards.
    fn read_stack(&mut self, entries: &[Node<'_>], fixed: bool) -> Result<()> {
        for (position, entry) in entries.iter().enumerate() {
            let keys = if fixed { FIXED_STACK_OBJECT } else { STACK_OBJECT };
            let (mut fields, id) = (self.fields(entry, keys, |key| key.name != "id")?, id(entry)?);
            let kind = match fields.take_text("type").as_deref() {
                None | Some("default") => StackKind::Default,
                Some("spill-slot") => StackKind::Spill,
                Some("variable-sized") if !fixed => StackKind::VariableSized,
                Some(other) => {
                    let valid = ["default", "spill-slot", "variable-sized"];
                    return Err(Error::unknown(entry.place_of("type").offset, "type", other, valid));
                }
            };
            let renumbered = if fixed { entries.len() - 1 - position } else { position };
            let object = StackObject {
                fixed,
                number: if self.verbatim { id } else { renumbered as u32 },
                kind,
                offset: fields.take_number("offset").unwrap_or(0) as i64,
                size: fields.take_number("size").unwrap_or(0) as u64,
                alignment: fields.take_number("alignment").unwrap_or(1) as u64,
                name: fields.take_text("name").map(|name| self.function.add_payload(&name, 0)),
                entry: Some(self.function.header.stack.len() as u32),
            };
            self.function.header.stack.push(fields);
            let slots = if fixed { &mut self.fixed_stack } else { &mut self.stack };
            slots
                .entry(id)
                .replace(self.function.add_stack_object(object))
                .map_or(Ok(()), |_| Err(duplicate(entry)))?;
        }
        Ok(())
    }

    fn read_substitutions(&mut self, entries: &[Node<'_>]) -> Result<()> {
        for entry in entries {
            let number = |index: usize| small_number(entry, SUBSTITUTION[index].name);
            let (old, new) = ((number(0)?, number(1)?), (number(2)?, number(3)?));
            let sub = number(4)?
                .try_into()
                .map_err(|_| entry.place_of("subreg").error("no such sub-register index"))?;
            self.function.reserve_debug_number(old.0.max(new.0));
            self.function.add_debug_substitution(DebugSubstitution { old, new, sub: SubReg::new(sub) });
        }
        Ok(())
    }

    fn read_jump_tables(&mut self, root: &Node<'_>, fields: &mut Fields) -> Result<()> {
        let (Some(Value::Map(mut tables)), Some(node)) = (fields.take("jumpTable"), root.get("jumpTable"))
        else {
            return Ok(());
        };
        for entry in items(node, "entries")? {
            let blocks = items(entry, "blocks")?
                .iter()
                .map(|block| self.reference(block, |parser| parser.block_reference()));
            let blocks = blocks.collect::<Result<_>>()?;
            let table = self.function.add_jump_table(blocks);
            self.jump_tables.entry(id(entry)?).replace(table).map_or(Ok(()), |_| Err(duplicate(entry)))?;
        }
        tables.take("entries");
        fields.put("jumpTable", Value::Map(tables));
        Ok(())
    }

    fn read_target_info(&mut self, root: &Node<'_>) -> Result<()> {
        for entry in root.get("machineFunctionInfo").map_or(Ok(&[][..]), Node::entries)? {
            let yaml = match &entry.value.kind {
                Kind::Plain(text) => (*text).to_owned(),
                Kind::Quoted(text) => print::yaml_scalar(text),
                _ => return Err(entry.value.error("expected a single value")),
            };
            self.function.header.target_info.push((print::yaml_scalar(&entry.key), yaml));
        }
        Ok(())
    }

    /// Ties entries that name a call by block position and offset to the instruction, so that they follow it.
    fn read_sites(&mut self, entries: &[Node<'_>], key: &'static str, fields: &mut Fields) -> Result<()> {
        let Some(Value::List(mut sites)) = fields.take(key) else { return Ok(()) };
        let in_order: Vec<Block> = self.function.blocks().collect();
        let mut insts: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
        for &block in in_order.iter() {
            insts[block] = self.function.insts(block).collect();
        }
        for (site, entry) in sites.iter_mut().zip(entries) {
            let (number, offset) = (small_number(entry, "bb")?, small_number(entry, "offset")?);
            // llc prints the block's number, but reads it back as a position.
            let block =
                self.labelled(number).filter(|_| self.from_llc).or(in_order.get(number as usize).copied());
            let inst = block.and_then(|block| insts[block].get(offset as usize));
            let inst =
                *inst.ok_or_else(|| entry.error("there is no instruction at this `bb` and `offset`"))?;
            if let Value::Map(details) = site {
                *site = Value::Site(inst, std::mem::take(details));
            }
        }
        fields.put(key, Value::List(sites));
        Ok(())
    }

    /// Takes the properties that the header states, and works out the others from the body.
    fn settle_properties(&mut self, root: &Node<'_>, fields: &mut Fields) -> Result<()> {
        let function = &mut self.function;
        let mut found = function.properties & (Properties::NO_PHIS | Properties::NO_VREGS);
        found.set(Properties::SSA, function.defines_each_vreg_once());
        function.has_single_definitions = found.contains(Properties::SSA);
        for (key, property) in PROPERTIES {
            let stated = fields.take(key).map(|value| value == Value::Bool(true));
            if stated == Some(true)
                && DERIVED_PROPERTIES.contains(property)
                && !found.contains(property)
                && !self.verbatim
            {
                return Err(root.place_of(key).error(format!("`{key}` is not true of this function")));
            }
            function.properties.set(property, stated.unwrap_or(found.contains(property)));
        }
        if fields.get("hasFakeUses").is_none() {
            let any = function.all_insts().any(|inst| function.opcode(inst) == op::FAKE_USE);
            fields.put("hasFakeUses", Value::Bool(any));
        }
        Ok(())
    }

    fn settle_frame(&mut self, fields: &mut Fields) {
        let function = &mut self.function;
        if let Some(Value::Map(frame)) = fields.take("frameInfo") {
            function.header.frame = frame;
        }
        if !self.verbatim {
            let stated = function.header.frame.take_number("maxAlignment").unwrap_or(1);
            let needed = function.stack_objects().map(|(_, object)| object.alignment.into());
            let alignment = needed.fold(stated, i128::max);
            function.header.frame.put("maxAlignment", Value::Number(alignment));
            let markers = function.target().dialect().call_frame_markers;
            if !markers.is_empty() && function.header.frame.get("maxCallFrameSize").is_none() {
                let calls = function.all_insts().filter(|&inst| markers.contains(&function.opcode(inst)));
                let size = calls.filter_map(|inst| function.operands(inst).first()?.as_imm()).max();
                function.header.frame.put("maxCallFrameSize", Value::Number(size.unwrap_or(0).into()));
            }
            if function.header.stack.iter().any(|object| object.get("callee-saved-register").is_some()) {
                function.header.frame.put("isCalleeSavedInfoValid", Value::Bool(true));
            }
        }
    }
}
