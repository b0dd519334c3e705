//! Where pointers to constants go: through offsets, choices, calls and tables, up to their uses.

use std::collections::{HashMap, HashSet};

use super::{entries, library};
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::Value;

/// What an instruction does with a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It loads through it, or copies a block from it.
    Read,
    /// It is a call that has a twin for flash.
    Twin,
    /// It prints it by `%s`.
    Print,
    /// It compares it with another, or subtracts the two.
    Compare,
    /// Anything else, which needs the data in RAM.
    Escape,
}

#[derive(Clone, Copy)]
pub struct Use<'m> {
    pub kind: Kind,
    pub pointer: Value<'m>,
    /// An instruction, or a constant that holds the pointer.
    pub user: Value<'m>,
    /// Which operand the pointer is.
    pub index: usize,
}

/// A value, with all that it can come from.
type Join<'m> = (Value<'m>, Vec<Value<'m>>);

#[derive(Default)]
pub struct Flow<'m> {
    pub uses: Vec<Use<'m>>,
    /// The values that each pointer can become.
    next: HashMap<Value<'m>, Vec<Value<'m>>>,
    /// All that each of those can come from, be it a pointer to a constant or not.
    sources: HashMap<Value<'m>, Vec<Value<'m>>>,
}

/// Whether every call of `function` is in sight, and passes what it expects.
fn is_closed(function: Value<'_>) -> bool {
    let calls = function.calls();
    let fits = |call: &Value<'_>| {
        let types =
            |values: Vec<Value<'_>>| values.into_iter().map(|value| value.ty().space()).collect::<Vec<_>>();
        types(call.arguments()).starts_with(&types(function.parameters()))
            && !call.arguments().contains(&function)
    };
    function.is_function()
        && function.is_local()
        && !function.has_attribute("naked")
        && function.is_only_called()
        && calls.iter().all(fits)
}

impl<'m> Flow<'m> {
    pub fn new(constants: &[Value<'m>]) -> Self {
        let mut flow = Self::default();
        let mut tables = HashMap::new();
        let mut work = constants.to_vec();
        while let Some(pointer) = work.pop() {
            if flow.next.contains_key(&pointer) {
                continue;
            }
            let mut next = Vec::new();
            let mut seen = HashSet::new();
            for user in pointer.users().into_iter().filter(|&user| seen.insert(user)) {
                for (index, _) in user.operands().enumerate().filter(|&(_, operand)| operand == pointer) {
                    match flow.follow(pointer, user, index, &mut tables) {
                        Ok(values) => next.extend(values),
                        Err(kind) => flow.uses.push(Use { kind, pointer, user, index }),
                    }
                }
            }
            work.extend(&next);
            flow.next.insert(pointer, next);
        }
        flow
    }

    /// The values that `user` passes `pointer` on to, or else what it does with it.
    fn follow(
        &mut self,
        pointer: Value<'m>,
        user: Value<'m>,
        index: usize,
        tables: &mut HashMap<Value<'m>, Option<Vec<Join<'m>>>>,
    ) -> Result<Vec<Value<'m>>, Kind> {
        let is_difference = |inst: &Value<'_>| {
            inst.has_opcode(LLVMSub) && inst.operands().all(|side| side.converted_pointer().is_some())
        };
        let reached: Vec<Join<'m>> = match user.opcode() {
            _ if user.steps().is_some() => vec![(user, vec![pointer])],
            Some(LLVMPHI | LLVMSelect | LLVMFreeze) => {
                vec![(user, user.operands().filter(|input| input.ty().space().is_some()).collect())]
            }
            Some(LLVMLoad) if !user.is_volatile() && !user.is_atomic() => return Err(Kind::Read),
            Some(LLVMICmp) => return Err(Kind::Compare),
            Some(LLVMRet) if is_closed(user.block().function()) => {
                let function = user.block().function();
                let ends = function.blocks().into_iter().map(|block| block.terminator());
                let results: Vec<Value<'m>> =
                    ends.filter(|end| end.has_opcode(LLVMRet)).map(|end| end.operand(0)).collect();
                function.calls().into_iter().map(|call| (call, results.clone())).collect()
            }
            Some(LLVMCall) => {
                let callee = user.callee().ok_or(Kind::Escape)?;
                let parameter = is_closed(callee).then(|| callee.parameters().get(index).copied()).flatten();
                match parameter.filter(|_| !user.passes_copy(index)) {
                    Some(parameter) => vec![(
                        parameter,
                        callee.calls().into_iter().map(|call| call.operand(index)).collect(),
                    )],
                    None if index == 1 && callee.name().starts_with("llvm.memcpy.p0.p0") => {
                        return Err(Kind::Read);
                    }
                    None if library::has_twin(user, index) => return Err(Kind::Twin),
                    None if library::string_conversion(user, index).is_some() => return Err(Kind::Print),
                    None => return Err(Kind::Escape),
                }
            }
            _ if user.converted_pointer().is_some() => {
                let differences = user.users();
                if !differences.iter().all(is_difference) {
                    return Err(Kind::Escape);
                }
                self.uses.extend(differences.into_iter().map(|user| Use {
                    kind: Kind::Compare,
                    pointer,
                    user,
                    index,
                }));
                Vec::new()
            }
            Some(_) => return Err(Kind::Escape),
            None => {
                let mut reached = Vec::new();
                for table in holders(user).ok_or(Kind::Escape)? {
                    let loads = tables
                        .entry(table)
                        .or_insert_with(|| entries::loads(table))
                        .as_ref()
                        .ok_or(Kind::Escape)?;
                    reached.extend(loads.iter().filter(|(_, entries)| entries.contains(&pointer)).cloned());
                }
                reached
            }
        };
        let values = reached.iter().map(|&(value, _)| value).collect();
        self.sources.extend(reached);
        Ok(values)
    }

    /// `starts`, and every value that they can become.
    pub fn forwards(&self, starts: impl IntoIterator<Item = Value<'m>>) -> HashSet<Value<'m>> {
        closure(starts, &self.next)
    }

    /// `ends`, and every value that they can come from.
    pub fn backwards(&self, ends: impl IntoIterator<Item = Value<'m>>) -> HashSet<Value<'m>> {
        closure(ends, &self.sources)
    }

    /// Those of the values `reached` that can also be another pointer than these, and than null.
    pub fn mixed(&self, reached: &HashSet<Value<'m>>) -> HashSet<Value<'m>> {
        let is_foreign = |source: &Value<'m>| !source.is_null() && !reached.contains(source);
        self.forwards(
            reached.iter().copied().filter(|value| {
                self.sources.get(value).is_some_and(|sources| sources.iter().any(is_foreign))
            }),
        )
    }
}

/// The variables whose initial values have `part` in them as it is.
fn holders(part: Value<'_>) -> Option<Vec<Value<'_>>> {
    if part.is_variable() {
        return Some(vec![part]);
    }
    let is_aggregate = part.is_constant() && part.ty().space().is_none() && part.ty().bits().is_none();
    Some(part.users().into_iter().map(holders).collect::<Option<Vec<_>>>().filter(|_| is_aggregate)?.concat())
}

fn closure<'m>(
    starts: impl IntoIterator<Item = Value<'m>>,
    edges: &HashMap<Value<'m>, Vec<Value<'m>>>,
) -> HashSet<Value<'m>> {
    let (mut seen, mut work) = (HashSet::new(), Vec::from_iter(starts));
    while let Some(value) = work.pop() {
        if seen.insert(value) {
            work.extend(edges.get(&value).into_iter().flatten());
        }
    }
    seen
}
