//! Aligns the instructions of two functions: each one of the first, with what has become of it in the second.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use mi_core::ir::{Function, Inst};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Instructions of each side that stand for each other.
pub type Group = [Vec<Inst>; 2];

pub fn align(functions: &[Function; 2]) -> Vec<Group> {
    let [before, after] = functions.each_ref().map(|function| function.all_insts().collect::<Vec<_>>());
    let has_virtuals = |function: &Function| {
        function.all_insts().any(|inst| function.reg_operands(inst).any(|(_, it)| it.reg.is_virtual()))
    };
    // Across register allocation, only the opcodes are left to go by.
    let is_allocation = has_virtuals(&functions[0]) != has_virtuals(&functions[1]);
    let spell = |function: &Function, inst: Inst| {
        if is_allocation {
            return function.tables().opcode_name(function.opcode(inst)).to_owned();
        }
        let text = function.display_inst(inst).to_string();
        ["killed ", "dead ", "renamable "].iter().fold(text, |text, flag| text.replace(flag, ""))
    };
    let texts = [(0, &before), (1, &after)]
        .map(|(side, insts)| insts.iter().map(|&inst| spell(&functions[side], inst)).collect::<Vec<_>>());
    let runs: Vec<_> = capture_diff_slices(Algorithm::Patience, &texts[0], &texts[1])
        .iter()
        .map(|run| run.as_tag_tuple())
        .map(|(tag, old, new)| (tag == DiffTag::Equal, [&before[old], &after[new]]))
        .collect();

    let equal = runs.iter().filter(|(is_equal, _)| *is_equal);
    let mut twins: HashMap<Inst, Inst> =
        equal.flat_map(|(_, [old, new])| old.iter().copied().zip(new.iter().copied())).collect();
    if !is_allocation {
        // A scheduler moves an instruction, and may change it on the way.
        add_twins(functions, &mut twins, |function, inst| Some(spell(function, inst)));
        add_twins(functions, &mut twins, |function, inst| {
            let result = function.reg_operand(inst, 0).filter(|it| it.is_def() && it.reg.is_virtual())?;
            Some(function.display_reg(result.reg).to_string())
        });
    }

    let taken: HashSet<Inst> = twins.values().copied().collect();
    let mut groups: Vec<Group> = Vec::new();
    for (_, [old, new]) in runs {
        let mut later: Vec<Inst> = new.iter().copied().filter(|inst| !taken.contains(inst)).collect();
        for &inst in old {
            let partners = match twins.get(&inst) {
                Some(&twin) => vec![twin],
                None => later.drain(..descendants(functions, inst, &later)).collect(),
            };
            groups.push([vec![inst], partners]);
        }
        // What only the second side has is the rewrite itself. It can only go along with what comes before it.
        match groups.last_mut() {
            Some([_, last]) => last.extend(later),
            None => groups.push([Vec::new(), later]),
        }
    }
    groups
}

/// Pairs the instructions that are left and have equal keys, in their order.
fn add_twins<K: Eq + Hash>(
    [before, after]: &[Function; 2],
    twins: &mut HashMap<Inst, Inst>,
    key: impl Fn(&Function, Inst) -> Option<K>,
) {
    let taken: HashSet<Inst> = twins.values().copied().collect();
    let mut waiting: HashMap<K, VecDeque<Inst>> = HashMap::new();
    for inst in after.all_insts().filter(|inst| !taken.contains(inst)) {
        if let Some(key) = key(after, inst) {
            waiting.entry(key).or_default().push_back(inst);
        }
    }
    for inst in before.all_insts() {
        if !twins.contains_key(&inst)
            && let Some(twin) = key(before, inst).and_then(|key| waiting.get_mut(&key)?.pop_front())
        {
            twins.insert(inst, twin);
        }
    }
}

/// How many of the instructions that `later` starts with have come from `inst`.
fn descendants([before, after]: &[Function; 2], inst: Inst, later: &[Inst]) -> usize {
    if later.first().is_some_and(|&first| after.opcode(first) == before.opcode(inst)) {
        return 1;
    }
    let is_related =
        |&&other: &&Inst| match after.reg_operand(other, 0).filter(|it| it.is_def() && !it.is_implicit()) {
            Some(result) => before.writes_reg(inst, result.reg),
            None => before.desc(inst).def_count() == 0,
        };
    later.iter().take_while(is_related).count()
}
