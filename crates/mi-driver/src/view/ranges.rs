//! The lines after which each register holds a value that is still needed.
//!
//! Physical registers overlap, so they are followed unit by unit. Reserved ones are not followed.

use std::collections::{BTreeMap, BTreeSet};

use mi_core::analysis::{UnitLiveness, VirtualLiveness};
use mi_core::desc::{Reg, RegClass, RegUnit};
use mi_core::ir::{Block, Function, Inst};
use mi_core::op;
use serde::Serialize;

/// What a line of a body stands for.
#[derive(Clone, Copy)]
pub enum LineKind {
    Label(Block),
    Inst(Inst),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Virtual(Reg),
    Unit(RegUnit),
    /// A whole register of a class, which counts once towards the pressure however many of its units are live.
    Whole(RegClass, Reg),
}

#[derive(Serialize)]
pub struct Ranges {
    /// For each virtual register and each unit, the runs of lines, as their first and one past their last.
    live: BTreeMap<String, Vec<(usize, usize)>>,
    /// The keys of `live` that each physical register is made of.
    units: BTreeMap<String, Vec<String>>,
    /// The keys of `live` by class. Classes that share registers go by the name of the largest.
    classes: BTreeMap<&'static str, Vec<String>>,
}

/// The ranges being gathered on the way up through a function.
#[derive(Default)]
struct Sweep {
    /// What is live at the current line, with the line at which its run ends.
    open: BTreeMap<Holder, usize>,
    closed: BTreeMap<Holder, Vec<(usize, usize)>>,
}

impl Sweep {
    fn set(&mut self, holder: Holder, is_live: bool, line: usize) {
        if is_live {
            self.open.entry(holder).or_insert(line);
        } else if let Some(end) = self.open.remove(&holder) {
            self.closed.entry(holder).or_default().push((line, end));
        }
    }
}

/// `places` says what each line of the function's listing is.
pub fn live_ranges(function: &Function, places: &[LineKind]) -> Ranges {
    let (tables, reserved) = (function.tables(), function.reserved_registers());
    let (virtuals, physicals) = (VirtualLiveness::new(function), UnitLiveness::new(function));
    let named =
        function.all_insts().flat_map(|inst| function.reg_operands(inst)).map(|(_, operand)| operand.reg);
    let named: BTreeMap<Reg, Vec<RegUnit>> = named
        .filter(|&reg| reg.is_physical() && !reserved.contains(reg))
        .map(|reg| (reg, tables.units(reg).collect()))
        .collect();
    let mut units: Vec<RegUnit> = named.values().flatten().copied().collect();
    units.sort_unstable();
    units.dedup();

    let widest = widest_classes(function);
    let whole = |unit: RegUnit| {
        let class = *widest.get(&unit)?;
        Some(Holder::Whole(
            class,
            tables.members(class).find(|&reg| tables.units(reg).any(|part| part == unit))?,
        ))
    };
    let wholes: BTreeSet<Holder> = units.iter().filter_map(|&unit| whole(unit)).collect();
    let set_physical = |sweep: &mut Sweep, is_live: &dyn Fn(RegUnit) -> bool, line: usize| {
        for holder in units.iter().map(|&unit| Holder::Unit(unit)).chain(wholes.iter().copied()) {
            match holder {
                Holder::Whole(_, reg) => sweep.set(holder, tables.units(reg).any(is_live), line),
                Holder::Unit(unit) => sweep.set(holder, is_live(unit), line),
                Holder::Virtual(_) => {}
            }
        }
    };
    let (mut sweep, mut end) = (Sweep::default(), places.len());
    for (start, place) in places.iter().enumerate().rev() {
        let LineKind::Label(block) = *place else { continue };
        let mut live = physicals.live_out(function, block);
        for reg in virtuals.live_out(block) {
            sweep.set(Holder::Virtual(reg), true, end);
        }
        set_physical(&mut sweep, &|unit| live.contains(unit), end);
        for line in (start..end).rev() {
            let LineKind::Inst(inst) = places[line] else { continue };
            let operands = function.reg_operands(inst).map(|(_, operand)| operand);
            let operands = operands.filter(|operand| operand.reg.is_virtual() && !function.is_debug(inst));
            for def in operands.clone().filter(|operand| operand.is_def()) {
                sweep.set(Holder::Virtual(def.reg), false, line);
            }
            let reads = operands.filter(|operand| operand.reads() && function.opcode(inst) != op::PHI);
            for read in reads {
                sweep.set(Holder::Virtual(read.reg), true, line);
            }
            live.step_backward(function, inst);
            set_physical(&mut sweep, &|unit| live.contains(unit), line);
        }
        while let Some((&holder, _)) = sweep.open.first_key_value() {
            sweep.set(holder, false, start);
        }
        end = start;
    }

    let key = |holder: Holder| match holder {
        Holder::Virtual(reg) => function.display_reg(reg).to_string(),
        Holder::Unit(unit) => format!("u{}", unit.index()),
        Holder::Whole(class, reg) => format!("{} {}", tables.class_name(class), tables.register_name(reg)),
    };
    let keys = |units: Vec<RegUnit>| units.into_iter().map(|unit| key(Holder::Unit(unit))).collect();
    let mut classes = BTreeMap::<_, Vec<String>>::new();
    for &holder in sweep.closed.keys() {
        let unit = match holder {
            Holder::Virtual(reg) => {
                function.class(reg).and_then(|class| tables.units(tables.members(class).next()?).next())
            }
            Holder::Unit(unit) if widest.contains_key(&unit) => continue,
            Holder::Unit(_) => None,
            Holder::Whole(_, reg) => tables.units(reg).next(),
        };
        let name = unit.and_then(|unit| widest.get(&unit)).map_or("other", |&class| tables.class_name(class));
        classes.entry(name).or_default().push(key(holder));
    }
    Ranges {
        classes,
        live: sweep.closed.into_iter().map(|(holder, runs)| (key(holder), runs)).collect(),
        units: named
            .into_iter()
            .map(|(reg, units)| (function.display_reg(reg).to_string(), keys(units)))
            .collect(),
    }
}

/// For each unit, the class with the most units among those that hold it and that the function uses.
fn widest_classes(function: &Function) -> BTreeMap<RegUnit, RegClass> {
    let tables = function.tables();
    let operands = function.all_insts().flat_map(|inst| function.desc(inst).operands());
    let named = function
        .all_insts()
        .flat_map(|inst| function.reg_operands(inst))
        .filter_map(|(_, it)| function.class(it.reg));
    let used: BTreeSet<RegClass> = operands.filter_map(|operand| operand.class()).chain(named).collect();
    let with_units = |class: RegClass| {
        (tables.members(class).flat_map(|reg| tables.units(reg)).collect::<BTreeSet<_>>(), class)
    };
    let mut classes: Vec<_> = used.into_iter().map(with_units).collect();
    classes.sort_by_key(|(units, class)| (units.len(), tables.members(*class).len()));
    classes.into_iter().flat_map(|(units, class)| units.into_iter().map(move |unit| (unit, class))).collect()
}
