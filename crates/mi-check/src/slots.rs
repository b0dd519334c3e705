//! The variables of a lifted program, and how registers map onto them.
//!
//! A physical register is cut into the smallest pieces that can be written alone, so overlapping registers
//! share slots. A virtual register takes one slot for every 128 bits. The two sides share all slots but those
//! of virtual registers.

use std::ops::Index;
use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashMap;
use mi_core::desc::{Reg, RegClass, RegUnit, SubReg, Tables};
use mi_core::ir::Function;
use mi_core::semantics::{Convention, MAX_WIDTH};
use smallvec::SmallVec;

use crate::generic;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);
entity_impl!(Slot);

impl Slot {
    /// The state of data memory.
    pub const MEMORY: Self = Self(0);
    /// The state of the bytes that were pushed.
    pub const STACK: Self = Self(1);
    /// The same without those of the prologue, which no callee looks at.
    pub const ARGUMENTS: Self = Self(2);
}

/// The width of a state of memory, and of the outcome of an event.
pub const TOKEN_WIDTH: u32 = 64;

/// What a slot holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Memory,
    Flag(u32),
    /// The bits of this register that none of its parts covers.
    Physical(Reg),
    Virtual,
}

#[derive(Clone, Copy)]
pub struct SlotInfo {
    pub width: u32,
    pub holder: Holder,
    /// The lowest slot of the 32-bit register that it is a part of, or else itself.
    pub word: Slot,
}

/// Some bits of a slot.
#[derive(Clone, Copy)]
pub struct Field {
    pub slot: Slot,
    pub low: u32,
    pub width: u32,
}

/// The bits of an operand, lowest first.
pub type Fields = SmallVec<[Field; 4]>;

/// The slots of a virtual register.
#[derive(Clone)]
struct Virtual {
    /// A physical register with the same parts.
    model: Option<Reg>,
    chunks: SmallVec<[Slot; 2]>,
    clears_above: Slot,
}

pub struct Slots {
    tables: &'static Tables,
    slots: PrimaryMap<Slot, SlotInfo>,
    flag_names: &'static [&'static str],
    narrows_registers: bool,
    scalable_widths: Vec<(Reg, u32)>,
    stack_pointer: Reg,
    flags: Vec<Slot>,
    /// The slots of physical registers and flags.
    physical: Vec<Slot>,
    layouts: HashMap<Reg, Rc<[Slot]>>,
    units: HashMap<RegUnit, Slot>,
    virtuals: HashMap<(usize, Reg), Virtual>,
    /// The widths of the pieces of a model register, without making them part of the state.
    models: Option<Box<Slots>>,
}

impl Slots {
    pub fn new(tables: &'static Tables, convention: &Convention) -> Self {
        let bare = || {
            let mut slots = Self {
                tables,
                slots: [Slot::MEMORY, Slot::STACK, Slot::ARGUMENTS]
                    .map(|word| SlotInfo { width: TOKEN_WIDTH, holder: Holder::Memory, word })
                    .into_iter()
                    .collect(),
                stack_pointer: convention.stack_pointer,
                narrows_registers: convention.narrows_registers,
                scalable_widths: convention.scalable_widths.clone(),
                flag_names: convention.flags,
                flags: Vec::new(),
                physical: Vec::new(),
                layouts: HashMap::new(),
                units: HashMap::new(),
                virtuals: HashMap::new(),
                models: None,
            };
            slots.flags =
                (0..convention.flags.len() as u32).map(|flag| slots.add(1, Holder::Flag(flag))).collect();
            slots.layouts.insert(convention.status, slots.flags.as_slice().into());
            slots
        };
        Self { models: Some(Box::new(bare())), ..bare() }
    }

    /// The slots of the physical registers and flags that have been asked for.
    pub fn physical(&self) -> &[Slot] {
        &self.physical
    }

    pub fn pointer_bits(&self) -> u32 {
        self.total(self.of(self.stack_pointer))
    }

    pub fn flag(&self, flag: u32) -> Option<Slot> {
        self.flags.get(flag as usize).copied()
    }

    pub fn name(&self, slot: Slot) -> String {
        match self[slot].holder {
            Holder::Memory => "memory".to_owned(),
            Holder::Flag(flag) => format!("flag {}", self.flag_names[flag as usize]),
            Holder::Physical(reg) => format!("${}", self.tables.register_name(reg)),
            Holder::Virtual => "a virtual register".to_owned(),
        }
    }

    /// The slots of a physical register that has been [laid out](Self::layout), lowest first.
    pub fn of(&self, reg: Reg) -> &[Slot] {
        self.layouts.get(&reg).map_or(&[], |layout| layout)
    }

    /// The slots of a physical register, lowest first.
    pub fn layout(&mut self, reg: Reg) -> Rc<[Slot]> {
        if let Some(layout) = self.layouts.get(&reg) {
            return layout.clone();
        }
        let tables = self.tables;
        let mut children: Vec<(SubReg, Reg)> = Vec::new();
        for (index, part) in tables.parts(reg) {
            // The tables list a part before its own parts, and before any that straddle two.
            if !children.iter().any(|&(_, child)| tables.overlap(child, part)) {
                children.push((index, part));
            }
        }
        children.sort_by_key(|&(index, _)| tables.bit_range(index).map_or(u32::MAX, |bits| bits.start));
        let mut layout: Vec<Slot> =
            children.iter().flat_map(|&(_, child)| self.layout(child).to_vec()).collect();
        let width = self.declared_width(reg);
        if let Some(&(_, width)) = self.scalable_widths.iter().find(|&&(other, _)| other == reg) {
            for low in (0..width).step_by(MAX_WIDTH as usize) {
                layout.push(self.add(width - low, Holder::Physical(reg)));
            }
        } else if children.is_empty() {
            for unit in tables.units(reg) {
                let known = self.units.get(&unit).copied();
                let slot =
                    known.unwrap_or_else(|| self.add(width.unwrap_or(MAX_WIDTH), Holder::Physical(reg)));
                self.units.insert(unit, slot);
                layout.push(slot);
            }
        } else if let rest @ 1.. = width.unwrap_or(0).saturating_sub(self.total(&layout)) {
            layout.push(self.add(rest, Holder::Physical(reg)));
        }
        if self.total(&layout) == 32 {
            for &slot in layout.iter() {
                self.slots[slot].word = layout[0];
            }
        }
        self.layouts.entry(reg).or_insert(layout.into()).clone()
    }

    /// The bits that an operand of the function on `side` names, if its register has a class and that part.
    pub fn fields(&mut self, side: usize, function: &Function, reg: Reg, sub: SubReg) -> Option<Fields> {
        if !reg.is_virtual() {
            let layout = self.layout(self.tables.sub_register(reg, sub).filter(|reg| reg.is_some())?);
            return Some(layout.iter().map(|&slot| self.whole(slot)).collect());
        }
        let Virtual { model, chunks, .. } = self.virtual_register(side, function, reg)?;
        if !sub.is_some() {
            return Some(chunks.iter().map(|&slot| self.whole(slot)).collect());
        }
        // Not every member of a class has every part, but all have the same width.
        let has_part = |&member: &Reg| self.tables.sub_register(member, sub).is_some();
        let model = model.into_iter().chain(self.tables.members(function.class(reg)?)).find(has_part)?;
        let models = self.models.as_mut()?;
        let (whole, part) = (models.layout(model), models.layout(self.tables.sub_register(model, sub)?));
        let mut fields = Fields::new();
        for piece in part.iter() {
            let start = models.total(&whole[..whole.iter().position(|other| other == piece)?]);
            let (slot, low) = (*chunks.get((start / MAX_WIDTH) as usize)?, start % MAX_WIDTH);
            let width = Some(models[*piece].width).filter(|width| low + width <= self.slots[slot].width)?;
            match fields.last_mut() {
                Some(last) if last.slot == slot && last.low + last.width == low => last.width += width,
                _ => fields.push(Field { slot, low, width }),
            }
        }
        Some(fields)
    }

    /// The slot that says whether the bits above a virtual register, in the one that holds it, are zero.
    pub fn clears_above(&mut self, side: usize, function: &Function, reg: Reg) -> Option<Slot> {
        Some(self.virtual_register(side, function, reg)?.clears_above)
    }

    fn virtual_register(&mut self, side: usize, function: &Function, reg: Reg) -> Option<Virtual> {
        if let Some(known) = self.virtuals.get(&(side, reg)) {
            return Some(known.clone());
        }
        let model = function.class(reg).and_then(|class| self.tables.members(class).next());
        let width = if let Some(name) = function.register_type(reg) {
            generic::shape(name, self.pointer_bits()).map(|(lanes, bits)| lanes * bits)?
        } else {
            let (models, class_bits) = (self.models.as_mut()?, self.tables.class_bits(function.class(reg)?));
            let layout = models.layout(model?);
            models.total(&layout).min(if self.narrows_registers && class_bits > 0 {
                class_bits
            } else {
                u32::MAX
            })
        };
        let chunks = (0..width)
            .step_by(MAX_WIDTH as usize)
            .map(|low| self.add(width - low, Holder::Virtual))
            .collect();
        let made = Virtual { model, chunks, clears_above: self.add(1, Holder::Virtual) };
        Some(self.virtuals.entry((side, reg)).or_insert(made).clone())
    }

    /// The width that the index of `reg` in a larger register gives it, or else its classes.
    fn declared_width(&self, reg: Reg) -> Option<u32> {
        let tables = self.tables;
        let indices = tables.super_registers(reg).flat_map(|outer| tables.parts(outer));
        let as_part = indices.filter(|&(_, part)| part == reg).find_map(|(index, _)| tables.bit_range(index));
        let classes = tables.classes().filter(|&class: &RegClass| tables.class_contains(class, reg));
        let width = as_part
            .map(|bits| bits.len() as u32)
            .or_else(|| classes.map(|class| tables.class_bits(class)).max());
        width.filter(|&width| width > 0)
    }

    /// A new slot that no register stands for. It starts out undefined.
    pub fn scratch(&mut self, width: u32) -> Slot {
        self.add(width, Holder::Virtual)
    }

    fn add(&mut self, width: u32, holder: Holder) -> Slot {
        let slot =
            self.slots.push(SlotInfo { width: width.min(MAX_WIDTH), holder, word: self.slots.next_key() });
        if holder != Holder::Virtual {
            self.physical.push(slot);
        }
        slot
    }

    fn whole(&self, slot: Slot) -> Field {
        Field { slot, low: 0, width: self[slot].width }
    }

    pub fn total(&self, slots: &[Slot]) -> u32 {
        slots.iter().map(|&slot| self[slot].width).sum()
    }
}

impl Index<Slot> for Slots {
    type Output = SlotInfo;

    fn index(&self, slot: Slot) -> &SlotInfo {
        &self.slots[slot]
    }
}
