//! Finds where a loop uses values that step with it, and which of those are a constant apart.

use hashbrown::HashSet;

use crate::avr::loops::Loop;
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Evolution, Value};

/// Accesses that are at most so far apart share a pointer.
const REACH: i64 = 60;
/// No more groups of a loop are looked at.
const MOST_GROUPS: usize = 32;

/// An operand that steps with the loop, of an instruction that does not.
#[derive(Clone, Copy)]
pub struct Use<'m> {
    pub user: Value<'m>,
    pub index: usize,
    /// How far it is from the value of its group.
    pub distance: i64,
}

impl<'m> Use<'m> {
    /// The instruction before which the value is needed.
    pub fn place(&self) -> Value<'m> {
        if self.user.has_opcode(LLVMPHI) { self.user.source(self.index).terminator() } else { self.user }
    }
}

/// Uses that one phi can serve.
pub struct Group<'m> {
    /// What the first of them reads.
    pub value: Value<'m>,
    pub uses: Vec<Use<'m>>,
    /// The loads and stores in the loop that have one of them as their address, in the order of the code.
    pub accesses: Vec<Value<'m>>,
    /// The least and the greatest distance of those.
    pub reach: Option<(i64, i64)>,
    /// What works the values out from the phis of the header.
    formula: Vec<Value<'m>>,
}

impl<'m> Group<'m> {
    /// The words of its formula, without the steps of the phis.
    pub fn words(&self) -> f32 {
        let is_step =
            |inst: &Value<'m>| inst.operand(0).has_opcode(LLVMPHI) && inst.users().contains(&inst.operand(0));
        self.formula.iter().copied().filter(|inst| !is_step(inst)).map(words).sum()
    }

    fn reach_with(&self, distance: i64) -> (i64, i64) {
        self.reach.map_or((distance, distance), |(least, most)| (least.min(distance), most.max(distance)))
    }
}

/// The words of an instruction in a formula, with the copy of its input.
fn words(inst: Value<'_>) -> f32 {
    let bytes = inst.ty().size() as f32;
    let scale = |factor: u64| match factor {
        0 | 1 => 0.0,
        _ if factor.is_power_of_two() => bytes * factor.ilog2().min(3) as f32,
        _ => 3.0 * bytes,
    };
    match inst.opcode() {
        Some(LLVMGetElementPtr) if inst.operands().skip(1).all(Value::is_constant) => 0.0,
        Some(LLVMGetElementPtr) => 3.0 + inst.stride().map_or(0.0, scale),
        Some(LLVMShl) => scale(1 << inst.operand(1).unsigned().unwrap_or(3).min(3)),
        Some(LLVMMul) => bytes * if bytes > 2.0 { 5.0 } else { 3.0 },
        Some(LLVMSub) if inst.operand(0).is_constant() => 2.0 * bytes,
        Some(LLVMZExt | LLVMSExt) => 1.0,
        Some(LLVMTrunc | LLVMPtrToInt) => 0.0,
        _ => bytes,
    }
}

/// Which operand is the address, if `inst` is a load or a store.
pub fn address_index(inst: Value<'_>) -> Option<usize> {
    [LLVMLoad, LLVMStore].iter().position(|&opcode| inst.has_opcode(opcode))
}

/// Whether `value` is a pointer or a number of up to 32 bits that each round adds the same to.
pub fn steps<'m>(value: Value<'m>, body: &Loop<'m>, evolution: &Evolution<'m>) -> bool {
    body.defines(value)
        && (value.ty().space().is_some() || matches!(value.ty().bits(), Some(8 | 16 | 32)))
        && evolution.is_linear(value, body.header)
}

/// The groups of all uses, in the loop and after it.
pub fn find<'m>(body: &Loop<'m>, evolution: &Evolution<'m>) -> Vec<Group<'m>> {
    let has_formula = |&value: &Value<'m>| {
        // LLVM's analysis is the slower test by far.
        body.has_formula(value) && steps(value, body, evolution)
    };
    let values: Vec<Value<'m>> = body.instructions().filter(has_formula).collect();
    let stepping: HashSet<Value<'m>> = values.iter().copied().collect();
    let later = values.iter().flat_map(|value| value.users()).filter(|&user| !body.defines(user));
    let (mut groups, mut seen) = (Vec::<Group<'m>>::new(), stepping.clone());
    for user in body.instructions().chain(later).filter(|&user| seen.insert(user)) {
        for (index, value) in user.operands().enumerate().filter(|(_, value)| stepping.contains(value)) {
            let is_access = address_index(user) == Some(index) && body.defines(user);
            let near = |(position, group): (usize, &Group<'m>)| {
                let distance = evolution.distance(group.value, value)?;
                let (least, most) = group.reach_with(distance);
                (!is_access || most - least <= REACH).then_some((position, distance))
            };
            let (position, distance) = groups.iter().enumerate().find_map(near).unwrap_or((groups.len(), 0));
            if position == groups.len() && position < MOST_GROUPS {
                groups.push(Group {
                    value,
                    uses: Vec::new(),
                    accesses: Vec::new(),
                    reach: None,
                    formula: Vec::new(),
                });
            }
            let Some(group) = groups.get_mut(position) else { continue };
            group.uses.push(Use { user, index, distance });
            body.add_formula(value, &mut group.formula);
            if is_access {
                group.accesses.push(user);
                group.reach = Some(group.reach_with(distance));
            }
        }
    }
    groups
}
