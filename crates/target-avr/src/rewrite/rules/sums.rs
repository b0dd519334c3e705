//! Rules that reorder or restate additions, for later passes or for the zero register.

use super::offsets::PointerMove;
use crate::body::At;
use crate::isa::Asm::*;
use crate::isa::Constant::Number;
use crate::isa::{Byte, Regs, UPPER, Y, Z, byte, pair};
use crate::rewrite::{Changes, Rule, Site, changes};

pub const ORDER: &[Rule] = &[("sums reordered", index_frame), ("sums reordered", add_frame)];

pub const NEGATIONS: &[Rule] =
    &[("additions shortened", add_small_constant), ("negations shortened", negate_in_place)];

/// Where `site` copies Y to, the step after that, and the operands and the end of an `add` and an `adc` that follow.
fn sum_after_frame_address(site: &Site<'_>) -> Option<(Byte, PointerMove, [Byte; 4], At)> {
    let Movw(target, Y) = site.item.asm else { return None };
    let step = PointerMove::at(site.body, site.following().next()?.0, target)?;
    let [(_, sum), (last, carry)] = Site::new(site.body, step.positions().last()?).next()?;
    let (Add(low, left), Adc(high, right)) = (sum.asm, carry.asm) else { return None };
    carry.live_flags().is_empty().then_some((target, step, [low, high, left, right], last))
}

/// `movw Z, Y; adiw Z, 9; add r30, r4; adc r31, r5` => `movw Z, r4; add r30, r28; adc r31, r29; adiw Z, 9`
///
/// The constant can then become a displacement, and the index can be worked out in Z.
fn index_frame(site: &Site<'_>) -> Option<Changes> {
    let (target, step, [low, high, left, right], last) = sum_after_frame_address(site)?;
    if [low, high] != [target, target + 1] || pair(target).intersects(byte(left) | byte(right)) {
        return None;
    }
    let is_spare_pair = left % 2 == 0 && right == left + 1 && !site.body[last].live.intersects(pair(left));
    let sum = match is_spare_pair {
        true => [Movw(target, left), Add(low, Y), Adc(high, Y + 1)],
        false if target == Z => [site.item.asm, Add(low, left), Adc(high, right)],
        false => return None,
    };
    let places = site.body.items_from(site.at).map(|(at, _)| at);
    changes(places.zip(sum.into_iter().chain(step.positions().map(|at| site.body[at].asm))))
}

/// `movw r18, Y; subi r18, -9; sbci r19, -1; add r30, r18; adc r31, r19` => `add r30, r28; adc r31, r29; subi r30, -9; sbci r31, -1`
fn add_frame(site: &Site<'_>) -> Option<Changes> {
    let (address, step, [low, high, left, right], last) = sum_after_frame_address(site)?;
    if [left, right] != [address, address + 1]
        || low < UPPER
        || low % 2 != 0
        || high != low + 1
        || [address, Y].contains(&low)
        || site.body[last].live.intersects(pair(address))
    {
        return None;
    }
    let [first, second] = (-step.amount as i16).to_le_bytes().map(Number);
    let code = [Add(low, Y), Adc(high, Y + 1), Subi(low, first), Sbci(high, second), Removed];
    changes(site.body.items_from(site.at).map(|(at, _)| at).take_while(|at| at.1 <= last.1).zip(code))
}

/// `ldi r18, -4; sub r2, r18; ldi r18, -1; sbc r3, r18` => `ldi r18, 4; add r2, r18; adc r3, r1`
fn add_small_constant(site: &Site<'_>) -> Option<Changes> {
    if let Ldi(amount, Number(value @ 1..)) = site.item.asm
        && let Some([(second, subtract), (third, load), (last, borrow)]) = site.next()
        && let (Sub(low, same), Ldi(ones, Number(0xff)), Sbc(high, also)) =
            (subtract.asm, load.asm, borrow.asm)
        && (same, also) == (amount, ones)
        && low != amount
        && high != ones
        && borrow.has_zero
        && !subtract.live.has(amount)
        && !borrow.live.intersects(byte(ones) | Regs::FLAGS)
    {
        return changes([
            (site.at, Ldi(amount, Number(value.wrapping_neg()))),
            (second, Add(low, amount)),
            (third, Removed),
            (last, Adc(high, site.body.abi.zero)),
        ]);
    }
    None
}

/// `neg r24; mov r0, r25; mov r25, r1; sbc r25, r0` => `com r25; neg r24; sbci r25, -1`, for any number of upper bytes
fn negate_in_place(site: &Site<'_>) -> Option<Changes> {
    let Neg(lowest) = site.item.asm else { return None };
    let (mut uppers, mut last) = (Vec::<Byte>::new(), site.at);
    while let Some([(_, save), (_, clear), (end, borrow)]) = Site::new(site.body, last).next()
        && let (Mov(spare, upper), Sbc(target, source)) = (save.asm, borrow.asm)
        && (target, source) == (upper, spare)
        && clear.asm == Mov(upper, site.body.abi.zero)
        && clear.has_zero
        && upper >= UPPER
        && ![lowest, spare].contains(&upper)
        && !uppers.contains(&upper)
        && !borrow.live.has(spare)
    {
        uppers.push(upper);
        last = end;
    }
    if uppers.is_empty() || !site.body[last].live_flags().is_empty() {
        return None;
    }
    let complements = uppers.iter().map(|&upper| Com(upper));
    let borrows = uppers.iter().map(|&upper| Sbci(upper, Number(0xff)));
    let code = complements.chain([site.item.asm]).chain(borrows).chain(std::iter::repeat(Removed));
    changes(site.body.items_from(site.at).map(|(at, _)| at).take_while(|at| at.1 <= last.1).zip(code))
}
