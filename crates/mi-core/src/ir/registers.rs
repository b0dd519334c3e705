//! A function's virtual registers, reserved registers and register masks.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use super::{Function, Payload, Properties, RegMask};
use crate::bit_set;
use crate::desc::{Reg, RegClass, RegSet, VReg};

/// A wish for the register allocator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hint {
    /// 0 asks for `reg` itself. Other kinds are the target's own, and MIR text does not carry them.
    pub kind: u32,
    /// The register wished for.
    pub reg: Reg,
}

/// What few virtual registers have.
#[derive(Clone, Copy, Default)]
struct Details {
    /// Its bank and its type, which GlobalISel gives it before it has a class.
    bank: Option<u16>,
    type_name: Option<Payload>,
    name: Option<Payload>,
    hint: Hint,
}

#[derive(Clone, Default)]
pub(super) struct Registers {
    classes: PrimaryMap<VReg, Option<RegClass>>,
    details: SecondaryMap<VReg, Details>,
    has_names: bool,
    has_types: bool,
    arguments: Vec<(Reg, Reg)>,
    reserved: Option<Box<RegSet>>,
    /// The masks that follow the target's named ones.
    masks: Vec<Box<[u32]>>,
}

impl Function {
    /// Adds a virtual register.
    #[inline]
    pub fn create_vreg(&mut self, class: impl Into<Option<RegClass>>) -> Reg {
        self.properties -= Properties::NO_VREGS;
        if let Some(lists) = self.use_lists.get_mut() {
            lists.add_virtual_registers(1);
        }
        self.registers.classes.push(class.into()).into()
    }

    /// Gives a function without virtual registers one for each of `classes`.
    pub(crate) fn create_first_vregs(&mut self, classes: Vec<Option<RegClass>>) {
        self.properties.set(Properties::NO_VREGS, classes.is_empty());
        if let Some(lists) = self.use_lists.get_mut() {
            lists.add_virtual_registers(classes.len());
        }
        self.registers.classes = classes.into();
    }

    /// All virtual registers, unused ones included, in the order of creation.
    pub fn vregs(&self) -> impl ExactSizeIterator<Item = Reg> + DoubleEndedIterator + use<> {
        self.registers.classes.keys().map(Reg::from)
    }

    #[inline]
    fn details(&self, reg: Reg) -> Option<&Details> {
        self.registers.details.get(reg.vreg()?)
    }

    fn details_mut(&mut self, reg: Reg) -> &mut Details {
        &mut self.registers.details[reg.vreg().expect("a virtual register")]
    }

    /// The class of a virtual register. A physical register has none.
    #[inline]
    pub fn class(&self, reg: Reg) -> Option<RegClass> {
        *self.registers.classes.get(reg.vreg()?)?
    }

    /// Sets the class of the virtual register `reg`.
    pub fn set_class(&mut self, reg: Reg, class: RegClass) {
        self.registers.classes[reg.vreg().expect("a virtual register")] = Some(class);
    }

    /// The type that GlobalISel has given to a virtual register, as MIR spells it: `s32`, `p0` or `<4 x s16>`.
    pub fn register_type(&self, reg: Reg) -> Option<&str> {
        Some(self.payload_text(self.details(reg)?.type_name?))
    }

    /// Sets [`Function::register_type`].
    pub fn set_register_type(&mut self, reg: Reg, name: &str) {
        self.details_mut(reg).type_name = Some(self.intern(name, 0));
        self.registers.has_types = true;
    }

    /// Whether GlobalISel has yet to select its instructions, so that registers have types.
    #[inline]
    pub fn is_generic(&self) -> bool {
        self.registers.has_types
    }

    /// Whether [`Function::constrain_class`] would succeed.
    pub fn fits_class(&self, reg: Reg, class: RegClass) -> bool {
        match self.class(reg) {
            Some(current) => self.tables().common_subclass(current, class).is_some(),
            None => self.tables().class_contains(class, reg),
        }
    }

    /// Narrows the class of a virtual register to lie inside `class`. Returns whether `reg` now does.
    pub fn constrain_class(&mut self, reg: Reg, class: RegClass) -> bool {
        let Some(current) = self.class(reg) else { return self.tables().class_contains(class, reg) };
        self.tables().common_subclass(current, class).map(|common| self.set_class(reg, common)).is_some()
    }

    /// The allocation hint of a virtual register.
    #[inline]
    pub fn hint(&self, reg: Reg) -> Hint {
        self.details(reg).map(|data| data.hint).unwrap_or_default()
    }

    /// Sets the allocation hint of the virtual register `reg`.
    pub fn set_hint(&mut self, reg: Reg, hint: Hint) {
        let vreg = reg.vreg().expect("a virtual register");
        // Writing would make room for the details of all registers up to this one.
        if self.registers.details[vreg].hint != hint {
            self.registers.details[vreg].hint = hint;
        }
    }

    #[inline]
    pub(crate) fn vreg_name(&self, reg: Reg) -> Option<&str> {
        self.registers.has_names.then(|| Some(self.payload_text(self.details(reg)?.name?)))?
    }

    pub(crate) fn set_vreg_name(&mut self, reg: Reg, name: &str) {
        self.registers.has_names = true;
        self.details_mut(reg).name = Some(self.add_payload(name, 0));
    }

    /// What MIR text has after the colon of `reg`.
    #[inline]
    pub(crate) fn class_or_bank_name(&self, reg: Reg) -> &'static str {
        match (self.class(reg), self.details(reg).and_then(|details| details.bank)) {
            (Some(class), _) => self.tables().class_name(class),
            (_, Some(bank)) => self.tables().raw.bank_names.get(bank.into()),
            _ => "_",
        }
    }

    pub(crate) fn set_bank(&mut self, reg: Reg, bank: u16) {
        self.details_mut(reg).bank = Some(bank);
    }

    /// The physical registers that arguments arrive in, each with its virtual register or `$noreg`.
    pub fn arguments(&self) -> &[(Reg, Reg)] {
        &self.registers.arguments
    }

    /// Adds to [`Function::arguments`].
    pub fn add_argument(&mut self, physical: Reg, copy: Reg) {
        self.registers.arguments.push((physical, copy));
    }

    /// The registers that the allocator leaves alone, and whose liveness is not tracked.
    pub fn reserved_registers(&self) -> RegSet {
        if let Some(reserved) = &self.registers.reserved {
            return **reserved;
        }
        let mut reserved = self.subtarget().always_reserved();
        self.target().reserve_registers(self, &mut reserved);
        reserved
    }

    /// Fixes the reserved registers, for a host that knows them better than the target's rules do.
    pub fn set_reserved_registers(&mut self, reserved: RegSet) {
        self.registers.reserved = Some(Box::new(reserved));
    }

    /// The mask that preserves the registers whose bits are set in `words`.
    pub fn intern_mask(&mut self, words: &[u32]) -> RegMask {
        let count = self.tables().raw.masks.len() + self.registers.masks.len();
        (0..count)
            .map(RegMask::new)
            .find(|&mask| self.mask_words(mask) == words)
            .unwrap_or_else(|| self.add_mask(words))
    }

    /// A mask without a name, even if a named one is equal.
    pub(crate) fn add_mask(&mut self, words: &[u32]) -> RegMask {
        self.registers.masks.push(words.into());
        RegMask::new(self.tables().raw.masks.len() + self.registers.masks.len() - 1)
    }

    /// One bit for each physical register, set if `mask` preserves it.
    #[inline]
    pub fn mask_words(&self, mask: RegMask) -> &[u32] {
        let named = self.tables().raw.masks;
        match named.get(mask.index()) {
            Some(&list) => self.tables().words(list),
            None => &self.registers.masks[mask.index() - named.len()],
        }
    }

    /// Whether a call with `mask` may change `reg`.
    #[inline]
    pub fn clobbers(&self, mask: RegMask, reg: Reg) -> bool {
        reg.is_physical() && !bit_set::contains(self.mask_words(mask), reg.index())
    }
}
