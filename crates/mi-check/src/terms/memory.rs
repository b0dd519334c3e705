//! The normal form of memory: a chain of stores, sorted where their addresses are a known distance apart.

use mi_core::semantics::mask;

use super::{Kind, Term, Terms};
use crate::program::Space;
use crate::slots::TOKEN_WIDTH;

/// How many stores an access looks back over.
const REACH: usize = 256;

impl Terms {
    pub fn load(&mut self, space: Space, address: Term, mut memory: Term, width: u32) -> Term {
        let size = i128::from(width / 8);
        for _ in 0..REACH {
            let Some((distance, value, earlier)) = self.last_store(memory, address) else { break };
            let stored = i128::from(self[value].width / 8);
            if distance >= 0 && distance + size <= stored {
                return self.extract(value, 8 * distance as u32, width);
            }
            if distance < stored && distance + size > 0 {
                break;
            }
            memory = earlier;
        }
        self.make(Kind::Load(space), width, &[address, memory])
    }

    pub fn store(&mut self, address: Term, mut memory: Term, value: Term) -> Term {
        let size = i128::from(self[value].width / 8);
        let mut passed = Vec::new();
        while let Some((distance, old, earlier)) =
            self.last_store(memory, address).filter(|_| passed.len() < REACH)
        {
            if distance + size <= 0 {
                passed.push((self[memory].inputs[0], old));
            } else if distance != 0 || self[old].width > self[value].width {
                break;
            }
            memory = earlier;
        }
        passed.push((address, value));
        passed.iter().rfold(memory, |memory, &(address, value)| {
            self.make(Kind::Store, TOKEN_WIDTH, &[address, memory, value])
        })
    }

    /// How far `address` is above that of the last store, if that is fixed; its value; and the memory before it.
    fn last_store(&mut self, memory: Term, address: Term) -> Option<(i128, Term, Term)> {
        let (Kind::Store, &[place, earlier, value]) = (self[memory].kind, self[memory].inputs.as_slice())
        else {
            return None;
        };
        let width = self[address].width;
        // The samples propose the distance, and the normal form confirms it.
        let distance = self[address].sample.wrapping_sub(self[place].sample) & mask(width);
        let signed = (distance << (u128::BITS - width)) as i128 >> (u128::BITS - width);
        // Addresses wrap, so two that are nearly half the space apart have no order.
        let is_near = signed.unsigned_abs() <= mask(width.min(26)) / 4;
        (is_near && self[place].width == width && self.plus(place, distance) == address)
            .then_some((signed, value, earlier))
    }
}
