//! Prints a function's header, from the IR and from what the function kept of its text.

use cranelift_entity::SecondaryMap;

use super::Printer;
use super::yaml::{Row, WRAP_COLUMN};
use crate::desc::Reg;
use crate::ir::{Function, Inst, StackKind, StackObject};
use crate::text::header::{
    DERIVED_PROPERTIES, FIXED_STACK_OBJECT, FRAME, FUNCTION, Fields, Key, PROPERTIES, STACK_OBJECT,
    SUBSTITUTION, Value,
};

static ONE: Value = Value::Number(1);

impl Printer<'_> {
    pub fn document(&mut self) {
        let function = self.function;
        let (name, lists) = (Value::Text(function.name.clone()), lists(function));
        let mut row = Row::new(FUNCTION);
        row.set("name", Some(&name))
            .set("alignment", Some(&ONE))
            .set("hasFakeUses", Some(&Value::Bool(false)));
        row.set_all(&function.header.fields);
        for (key, property) in PROPERTIES {
            match function.is(property) {
                true => row.set(key, Some(&Value::Bool(true))),
                false if DERIVED_PROPERTIES.contains(property) => row.set(key, Some(&Value::Bool(false))),
                false => continue,
            };
        }
        for (key, list) in &lists {
            row.set(key, list.as_ref());
        }
        self.out.text("---");
        for (key, value) in row.entries() {
            match key.name {
                "frameInfo" => {
                    self.out.text("\nframeInfo:");
                    self.map(
                        Row::new(FRAME).set("maxAlignment", Some(&ONE)).set_all(&function.header.frame),
                        2,
                        false,
                    );
                }
                "registers" => self.registers(),
                "liveins" => self.arguments(),
                "fixedStack" => self.stack(key, true),
                "stack" => self.stack(key, false),
                "machineFunctionInfo" => self.target_info(),
                "body" => {
                    self.out.text("\nbody:             |\n");
                    self.body();
                }
                _ => self.map_entry(key, value, 0, false),
            }
        }
        self.out.text("...\n");
    }

    fn empty_list(&mut self, key: &str) {
        if !self.simplify {
            self.out.new_line(0);
            self.padded_key(key);
            self.out.text("[]");
        }
    }

    /// Named registers are declared where they are written, and not here.
    #[inline(never)]
    fn registers(&mut self) {
        let function = self.function;
        let mut listed = function.vregs().filter(|&reg| function.vreg_name(reg).is_none()).peekable();
        if listed.peek().is_none() {
            return self.empty_list("registers");
        }
        self.out.text("\nregisters:");
        self.with_copy(|printer| {
            for reg in listed {
                let hint = function.hint(reg);
                let wish = if hint.kind == 0 { hint.reg } else { Reg::NONE };
                if wish.is_some() || printer.simplify || !printer.plain_register_entry(reg) {
                    printer.with_copy(|printer| printer.register_entry(reg, wish));
                }
            }
        });
    }

    #[inline(never)]
    fn register_entry(&mut self, reg: Reg, wish: Reg) {
        self.out.new_line(0).text("  - { id: ").unsigned(reg.index() as u32).text(", class: ");
        self.class(reg);
        if wish.is_some() || !self.simplify {
            self.flow_separator(4, false);
            self.out.text("preferred-register: '");
            if wish.is_some() {
                self.register_name(wish);
            }
            self.out.text("'");
        }
        if !self.simplify {
            self.flow_separator(4, false);
            self.out.text("flags: [  ]");
        }
        self.out.text(" }");
    }

    /// Prints the entry of a register without a hint, if its class has a name that needs no wrapping, and says so.
    #[inline(always)]
    fn plain_register_entry(&mut self, reg: Reg) -> bool {
        const LONGEST: usize = WRAP_COLUMN - "  - { id: 4294967295, class: , preferred-register: '', ".len();
        let Some(class) = self.function.class(reg) else { return false };
        let (name, length) = self.function.tables().raw.class_names.chunk::<LONGEST>(class.index());
        if length <= LONGEST {
            self.out.text("\n  - { id: ").unsigned(reg.index() as u32).text(", class: ").prefix(name, length);
            self.out.text(", preferred-register: '', flags: [  ] }");
        }
        length <= LONGEST
    }

    fn arguments(&mut self) {
        if self.function.arguments().is_empty() {
            return self.empty_list("liveins");
        }
        self.out.text("\nliveins:");
        for &(physical, copy) in self.function.arguments() {
            self.out.new_line(0).text("  - { reg: '");
            self.register_name(physical);
            if copy.is_some() || !self.simplify {
                self.out.text("', virtual-reg: '");
            }
            if copy.is_some() {
                self.register_name(copy);
            }
            self.out.text("' }");
        }
    }

    fn stack(&mut self, list: &Key, fixed: bool) {
        let function = self.function;
        let mut objects: Vec<&StackObject> = function
            .stack_objects()
            .map(|(_, object)| object)
            .filter(|object| object.fixed == fixed)
            .collect();
        if objects.is_empty() {
            return self.empty_list(list.name);
        }
        objects.sort_by_key(|object| object.number);
        self.out.new_line(0).text(list.name).text(":");
        for object in objects {
            let applies = |(key, _): &(&Key, _)| {
                object.kind != StackKind::Spill || !matches!(key.name, "isImmutable" | "isAliased")
            };
            let modelled = stack_fields(function, object);
            let mut row = Row::new(if fixed { FIXED_STACK_OBJECT } else { STACK_OBJECT });
            for (key, value) in &modelled {
                row.set(key, value.as_ref());
            }
            if let Some(entry) = object.entry {
                row.set_all(&function.header.stack[entry as usize]);
            }
            self.out.new_line(2).text("- ");
            self.record(row.entries().filter(applies), 4);
        }
    }

    fn target_info(&mut self) {
        let (given, defaults) =
            (&self.function.header.target_info, self.function.target().dialect().function_info);
        let given = given.iter().map(|(key, yaml)| (key.as_str(), yaml.as_str()));
        let missing =
            defaults.iter().copied().filter(|(key, _)| !given.clone().any(|(name, _)| name == *key));
        let mut entries = missing.chain(given.clone()).peekable();
        self.out.text(if entries.peek().is_some() {
            "\nmachineFunctionInfo:"
        } else {
            "\nmachineFunctionInfo: {}"
        });
        for (key, yaml) in entries {
            self.out.new_line(2);
            self.padded_key(key);
            self.out.text(yaml);
        }
    }
}

fn number(value: impl Into<i128>) -> Value {
    Value::Number(value.into())
}

/// The top-level lists that follow the code.
fn lists(function: &Function) -> [(&'static str, Option<Value>); 4] {
    let substitutions = function.debug_substitutions().iter().map(|entry| {
        let numbers = [entry.old.0, entry.old.1, entry.new.0, entry.new.1, entry.sub.index() as u32];
        Value::Map(Fields(SUBSTITUTION.iter().map(|key| key.name).zip(numbers.map(number)).collect()))
    });
    let sites = |key: &'static str| match function.header.fields.get(key) {
        Some(Value::List(sites)) => (key, list(placed_sites(function, sites))),
        _ => (key, None),
    };
    [
        sites("callSites"),
        ("debugValueSubstitutions", list(substitutions.collect())),
        ("jumpTable", jump_tables(function)),
        sites("calledGlobals"),
    ]
}

fn list(items: Vec<Value>) -> Option<Value> {
    (!items.is_empty()).then_some(Value::List(items))
}

/// The entries of the calls that are left, with where they are now.
fn placed_sites(function: &Function, sites: &[Value]) -> Vec<Value> {
    let mut offsets: SecondaryMap<Inst, u32> = SecondaryMap::new();
    for block in function.blocks() {
        for (inst, offset) in function.insts(block).zip(0..) {
            offsets[inst] = offset;
        }
    }
    let live = sites.iter().filter_map(|site| match *site {
        Value::Site(inst, ref fields) if !function.is_removed(inst) => {
            Some((function.block(function.block_of(inst)).number, offsets[inst], fields.clone()))
        }
        _ => None,
    });
    let mut placed: Vec<(u32, u32, Fields)> = live.collect();
    placed.sort_by_key(|&(block, offset, _)| (block, offset));
    let entries = placed.into_iter().map(|(block, offset, mut fields)| {
        fields.put("bb", number(block));
        fields.put("offset", number(offset));
        Value::Map(fields)
    });
    entries.collect()
}

fn jump_tables(function: &Function) -> Option<Value> {
    let mut tables = match function.header.fields.get("jumpTable") {
        _ if function.jump_tables().len() == 0 => return None,
        Some(Value::Map(tables)) => tables.clone(),
        _ => Fields(vec![("kind", Value::Text("block-address".to_owned()))]),
    };
    let entries = function.jump_tables().map(|table| {
        let mut entry = Fields(vec![("id", number(table.as_u32()))]);
        let blocks = list(function.jump_table(table).iter().copied().map(Value::Block).collect());
        entry.0.extend(blocks.map(|blocks| ("blocks", blocks)));
        Value::Map(entry)
    });
    tables.put("entries", Value::List(entries.collect()));
    Some(Value::Map(tables))
}

/// The keys of a stack object that the IR models.
fn stack_fields(function: &Function, object: &StackObject) -> [(&'static str, Option<Value>); 6] {
    let kind = match object.kind {
        StackKind::Default => None,
        StackKind::Spill => Some("spill-slot"),
        StackKind::VariableSized => Some("variable-sized"),
    };
    let text = |text: &str| Value::Text(text.to_owned());
    let has_size = if object.fixed { object.size != 0 } else { object.kind != StackKind::VariableSized };
    [
        ("id", Some(number(object.number))),
        ("name", object.name.map(|name| text(function.payload_text(name)))),
        ("type", kind.map(text)),
        ("offset", (object.offset != 0).then(|| number(object.offset))),
        ("size", has_size.then(|| number(object.size))),
        ("alignment", Some(number(object.alignment.max(1)))),
    ]
}
