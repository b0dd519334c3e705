//! Addresses in loops, for a CPU that moves a pointer for nothing and has no indexed access.
//!
//! LLVM saves registers by keeping one index for all arrays, takes negative displacements to be free, and
//! hoists every sum out of a loop, where it then takes the place of a variable.

use std::collections::HashSet;

use target_avr::Device;

use super::cost::Goal;
use crate::avr::loops::{Loop, loops};
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Block, Builder, Evolution, Module, Predicate, Value};

/// A loop can keep this many pointers in X and Z.
const POINTERS: usize = 2;
/// Accesses that are at most so far apart share a pointer.
const REACH: i64 = 60;

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.definitions().filter(|function| !function.has_attribute("optnone")) {
        let all = loops(function);
        let Some(evolution) = all.first().map(|_| Evolution::of(function)) else { continue };
        for body in &all {
            sink_sums(body);
            let is_innermost =
                all.iter().all(|other| other.header == body.header || !body.contains(other.header));
            if let (&[entry], &[latch]) = (&body.entries[..], &body.latches[..])
                && is_innermost
                && entry.terminator().has_opcode(LLVMBr)
                && body.header.instructions()[0].operands().len() == 2
                && body.header.instructions()[0].has_opcode(LLVMPHI)
            {
                Round { body, entry, latch, evolution: &evolution }.walk_arrays(Goal::of(function));
            }
        }
    }
}

/// `pointer` without the constants that are added to it, and their sum.
fn split_sums(pointer: Value<'_>) -> (Value<'_>, i64) {
    let bytes =
        pointer.stride().and_then(|stride| Some(pointer.operand(1).number()?.wrapping_mul(stride as i64)));
    bytes.map_or((pointer, 0), |bytes| {
        let (base, more) = split_sums(pointer.operand(0));
        (base, bytes.wrapping_add(more))
    })
}

/// Which operand is the address, if `inst` is a load or a store.
fn address_index(inst: Value<'_>) -> Option<usize> {
    [LLVMLoad, LLVMStore].iter().position(|&opcode| inst.has_opcode(opcode))
}

fn moved<'m>(out: &Builder<'m>, pointer: Value<'m>, bytes: i64) -> Value<'m> {
    if bytes == 0 { pointer } else { out.offset(pointer, out.module.int(16).number(bytes)) }
}

/// Adds a constant to a pointer where that is needed, if the loop holds the pointer anyway.
fn sink_sums(body: &Loop<'_>) {
    let code: Vec<Value<'_>> = body.instructions().filter(|inst| !inst.has_opcode(LLVMPHI)).collect();
    let outer: HashSet<Value<'_>> =
        code.iter().flat_map(|inst| inst.operands()).filter(|&operand| !body.defines(operand)).collect();
    let bases: Vec<Value<'_>> = outer.iter().map(|&pointer| split_sums(pointer).0).collect();
    for user in code {
        for (index, sum) in user.operands().enumerate().filter(|(_, operand)| outer.contains(operand)) {
            let (base, offset) = split_sums(sum);
            if base != sum
                && sum.ty().space().is_some()
                && bases.iter().filter(|&&other| other == base).count() > 1
            {
                user.set_operand(index, moved(&Builder::before(user), base, offset));
            }
        }
    }
}

/// Accesses in a loop that one pointer can serve.
struct Array<'m> {
    step: i64,
    /// Each with its address, and the distance of that from the first one's.
    accesses: Vec<(Value<'m>, Value<'m>, i64)>,
}

/// An innermost loop with one edge in and one back.
struct Round<'l, 'm> {
    body: &'l Loop<'m>,
    entry: Block<'m>,
    latch: Block<'m>,
    evolution: &'l Evolution<'m>,
}

impl<'m> Round<'_, 'm> {
    /// The arrays that the loop walks through, and how many other pointers it needs.
    fn arrays(&self) -> (Vec<Array<'m>>, usize) {
        let (mut arrays, mut others) = (Vec::<Array<'m>>::new(), HashSet::new());
        for access in self.body.instructions() {
            let Some(address) = address_index(access).map(|index| access.operand(index)) else { continue };
            let Some(step) = self.evolution.step(address, self.body.header) else {
                others.insert(split_sums(address).0);
                continue;
            };
            let near = |array: &Array<'m>| {
                let distance = self.evolution.distance(array.accesses[0].1, address)?;
                array
                    .accesses
                    .iter()
                    .all(|&(.., offset)| (offset - distance).abs() <= REACH)
                    .then_some(distance)
            };
            match arrays.iter_mut().find_map(|array| Some((near(array)?, array))) {
                Some((distance, array)) => array.accesses.push((access, address, distance)),
                None => arrays.push(Array { step, accesses: vec![(access, address, 0)] }),
            }
        }
        (
            arrays,
            others.iter().filter(|other| !other.is_constant() && other.allocated_type().is_none()).count(),
        )
    }

    // `for (i = 0; i < n; i++) a[i] = 0` => `for (i = 0, p = a; i < n; i++, p++) *p = 0`
    fn walk_arrays(&self, goal: Goal) {
        let (arrays, others) = self.arrays();
        let has_room = arrays.len() + others <= POINTERS;
        for Array { step, accesses } in arrays {
            let &(_, lowest, least) =
                accesses.iter().min_by_key(|&&(.., distance)| distance).expect("an access");
            let (base, offset) = split_sums(lowest);
            let is_walked = base.has_opcode(LLVMPHI) && base.block() == self.body.header;
            let pays = if is_walked {
                offset < 0 && self.is_only_accessed(base, base)
            } else {
                has_room
                    && goal < Goal::MinSize
                    && accesses.iter().any(|(access, ..)| self.body.always_runs(access.block()))
            };
            let Some(first) = pays.then(|| self.evolution.first(lowest, self.entry)).flatten() else {
                continue;
            };
            let pointer = Builder::before(self.body.header.instructions()[0]).phi(first.ty());
            // Right after the last access, a step costs nothing.
            let last = accesses
                .iter()
                .map(|&(access, ..)| access)
                .rfind(|access| self.body.always_runs(access.block()));
            let is_last = |last: &Value<'m>| accesses.iter().all(|(other, ..)| other.block() == last.block());
            let out =
                last.filter(is_last).map_or_else(|| Builder::before(self.latch.terminator()), Builder::after);
            pointer.add_incoming(first, self.entry);
            pointer.add_incoming(moved(&out, pointer, step), self.latch);
            for (access, _, distance) in accesses {
                let index = address_index(access).expect("an access");
                access.set_operand(index, moved(&Builder::before(access), pointer, distance - least));
            }
            if is_walked {
                self.move_tests(base, base, pointer, offset);
            }
        }
    }

    /// Whether only accesses and tests for the loop's end need `pointer`, which is `phi` plus a constant.
    fn is_only_accessed(&self, pointer: Value<'m>, phi: Value<'m>) -> bool {
        pointer.users().into_iter().filter(|&user| user != phi).all(|user| match user.opcode() {
            _ if !self.body.defines(user) => false,
            Some(LLVMLoad) => true,
            Some(LLVMStore) => user.operand(0) != pointer,
            Some(LLVMICmp) => self.end_of(user).is_some(),
            _ => split_sums(user).0 == phi && self.is_only_accessed(user, phi),
        })
    }

    /// The value from outside the loop that `test` compares for equality.
    fn end_of(&self, test: Value<'m>) -> Option<Value<'m>> {
        let is_equality = matches!(test.predicate()?, Predicate::LLVMIntEQ | Predicate::LLVMIntNE);
        test.operands().find(|&operand| is_equality && !self.body.defines(operand))
    }

    /// Lets the tests of `sum`, which is `old` plus a constant, go by `new`, which is `old + offset`.
    fn move_tests(&self, sum: Value<'m>, old: Value<'m>, new: Value<'m>, offset: i64) {
        for user in sum.users().into_iter().filter(|&user| user != old) {
            if let Some((predicate, end)) = user.predicate().zip(self.end_of(user)) {
                let (out, end) =
                    (Builder::before(user), moved(&Builder::before(self.entry.terminator()), end, offset));
                user.replace(out.compare(predicate, moved(&out, new, split_sums(sum).1), end));
            } else if user.stride().is_some() {
                self.move_tests(user, old, new, offset);
            }
        }
    }
}
