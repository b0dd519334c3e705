//! Seeded numbers that are functions of a key, so that two runs agree without sharing any state.

use mi_core::semantics::mask;

/// Scrambles `state` together with `key`, with the finaliser of SplitMix64.
pub fn mix(state: u64, key: u64) -> u64 {
    let mut bits = (state.rotate_left(23) ^ key).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

pub fn mix_wide(state: u64, key: u128) -> u64 {
    mix(mix(state, key as u64), (key >> 64) as u64)
}

/// A uniformly random value.
pub fn uniform(key: u64, width: u32) -> u128 {
    (u128::from(mix(key, 1)) << 64 | u128::from(mix(key, 2))) & mask(width)
}

/// A value where arithmetic changes its behaviour, or one beside a constant of the code.
pub fn edge(key: u64, width: u32, constants: &[u128]) -> u128 {
    let (pick, nudge) = (mix(key, 3), [0, 0, 1, u128::MAX][mix(key, 4) as usize % 4]);
    let value = match mix(key, 5) % 8 {
        0 => u128::from(pick % 9),
        1 => nudge,
        2 => (1u128 << (width - 1)).wrapping_add(nudge),
        3 => (1u128 << (pick % u64::from(width))).wrapping_add(nudge),
        _ if constants.is_empty() => u128::from(pick % 33).wrapping_sub(16),
        // A comparison of words is cut into bytes, and subtracts each.
        4 if pick >> 32 & 1 == 0 => {
            constants[pick as usize % constants.len()].wrapping_neg().wrapping_add(nudge) & 0xff
        }
        4 => constants[pick as usize % constants.len()].wrapping_neg().wrapping_add(nudge),
        _ => constants[pick as usize % constants.len()].wrapping_add(nudge),
    };
    value & mask(width)
}
