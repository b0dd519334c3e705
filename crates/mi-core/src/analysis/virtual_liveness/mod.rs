//! Which virtual registers are live at the edges of blocks, in SSA form or out of it.
//!
//! The registers that cross an edge are taken in groups of 64, each a bit of one word. One scan finds what each
//! block does to each register. A [`dense`] table is the quickest way on from there, but it grows with the square of a
//! function, so a function with many groups takes the [`sparse`] way.
//!
//! A PHI reads its input at the end of the matching predecessor. Parts are not told apart.

mod dense;
mod queue;
mod sparse;
mod touches;

use cranelift_entity::EntityRef;

use self::sparse::Directory;
use self::touches::Touches;
use crate::bit_set;
use crate::desc::{Reg, VReg};
use crate::ir::{Block, Function, Inst};

const MOST_DENSE_GROUPS: usize = 24;

/// A dense numbering of the registers that cross an edge, in rising order.
#[derive(Clone, Default)]
struct Ranks {
    by_register: Vec<u32>,
    crossing: Vec<Reg>,
}

impl Ranks {
    /// The rank of the other registers, which is in no group.
    const LOCAL: u32 = u32::MAX;

    fn new(function: &Function, touches: &Touches) -> Self {
        let mut by_register: Vec<u32> = vec![Self::LOCAL; function.vregs().len()];
        for touch in touches.all() {
            by_register[touch.reg.index()] &= if touch.needs { 0 } else { Self::LOCAL };
        }
        for (reg, _) in &touches.phi_inputs {
            by_register[reg.index()] = 0;
        }
        // A branch on each register would be a guess.
        let (mut crossing, mut count) = (vec![Reg::NONE; by_register.len()], 0);
        for (index, rank) in by_register.iter_mut().enumerate() {
            crossing[count] = VReg::new(index).into();
            *rank |= count as u32;
            count += usize::from(*rank != Self::LOCAL);
        }
        crossing.truncate(count);
        Self { by_register, crossing }
    }

    #[inline]
    fn group_count(&self) -> usize {
        self.crossing.len().div_ceil(64)
    }

    /// The group of `reg`, and its bit there.
    #[inline]
    fn locate(&self, reg: Reg) -> (usize, u64) {
        let rank = self.by_register[reg.index()] as usize;
        (rank / 64, 1 << (rank % 64))
    }
}

/// The members of one group that are live at the edges of one block.
#[derive(Clone, Copy, Default)]
struct Live {
    on_entry: u64,
    into_successor: u64,
    into_phi: u64,
}

impl Live {
    fn on_exit(&self) -> u64 {
        self.into_successor | self.into_phi
    }

    fn is_empty(&self) -> bool {
        self.on_entry | self.on_exit() == 0
    }

    /// Adds `more` at a block that `writes` some members. Gives those that are newly live on entry.
    #[inline(always)]
    fn add(&mut self, more: Self, writes: u64) -> u64 {
        self.into_successor |= more.into_successor;
        self.into_phi |= more.into_phi;
        let entering = (more.on_entry | more.on_exit() & !writes) & !self.on_entry;
        self.on_entry |= entering;
        entering
    }
}

/// The virtual registers that are live into and out of each block.
#[derive(Clone, Default)]
pub struct VirtualLiveness {
    ranks: Ranks,
    entries: Vec<Live>,
    /// Without one, the table is dense.
    directory: Option<Directory>,
}

impl VirtualLiveness {
    /// The liveness in `function`. Debug instructions keep nothing alive.
    pub fn new(function: &Function) -> Self {
        Self::of(function, &Touches::of(function))
    }

    /// The same, after setting and clearing the kill and dead flags of all virtual registers to match.
    pub fn with_flags(function: &mut Function) -> Self {
        Self::with_flags_and_rest(function).0
    }

    /// As [`VirtualLiveness::with_flags`]. Also gives the instructions that it passes on its way and cannot speak for:
    /// those with a physical register or a mask. They come by block, each from its end up, without debug instructions.
    pub fn with_flags_and_rest(function: &mut Function) -> (Self, Vec<Inst>) {
        let touches = Touches::of(function);
        let liveness = Self::of(function, &touches);
        for site in &touches.wrong {
            site.mark(function, !site.is_marked());
        }
        // A group's word counts while its entry names the block being walked, so nothing needs clearing.
        // The last entry is for the registers in no group.
        let groups = liveness.ranks.group_count();
        let mut live: Vec<(u32, u64)> = vec![(u32::MAX, 0); groups + 1];
        for (block, touches) in touches.by_block() {
            let here = block.as_u32();
            liveness.at(block).for_each(|(group, at)| live[group] = (here, at.on_exit()));
            for touch in touches.iter().filter(|touch| touch.has_last) {
                let (group, bit) = liveness.ranks.locate(touch.reg);
                let (owner, word) = live[group.min(groups)];
                touch.last.mark(function, (owner != here) | (word & bit == 0));
            }
        }
        (liveness, touches.physical)
    }

    fn of(function: &Function, touches: &Touches) -> Self {
        let ranks = Ranks::new(function, touches);
        if ranks.group_count() <= MOST_DENSE_GROUPS {
            return Self { entries: dense::solve(function, touches, &ranks), directory: None, ranks };
        }
        let (entries, directory) = sparse::solve(function, touches, &ranks);
        Self { ranks, entries, directory: Some(directory) }
    }

    /// The groups that may have a live member at `block`, in rising order. A block that is newer than the analysis has none.
    #[inline]
    fn at(&self, block: Block) -> impl Iterator<Item = (usize, &Live)> {
        let listed = self.directory.iter().flat_map(move |directory| directory.at(block));
        let listed = listed.map(|&(group, index)| (group as usize, &self.entries[index as usize]));
        listed.chain(self.row(block).iter().enumerate())
    }

    /// The entries of `block`, if the table is dense.
    #[inline]
    fn row(&self, block: Block) -> &[Live] {
        let groups = if self.directory.is_none() { self.ranks.group_count() } else { 0 };
        self.entries.get(groups * block.index()..groups * (block.index() + 1)).unwrap_or_default()
    }

    fn list(&self, block: Block, word: fn(&Live) -> u64) -> impl Iterator<Item = Reg> {
        self.at(block).flat_map(move |(group, live)| {
            let members = bit_set::members([word(live) as u32, (word(live) >> 32) as u32]);
            members.map(move |member| self.ranks.crossing[64 * group + member])
        })
    }

    #[inline]
    fn has(&self, reg: Reg, block: Block, word: fn(&Live) -> u64) -> bool {
        if !reg.is_virtual() || reg.index() >= self.ranks.by_register.len() {
            return false;
        }
        let (group, bit) = self.ranks.locate(reg);
        let live = match &self.directory {
            None => self.row(block).get(group),
            Some(directory) => {
                let listed = directory.at(block);
                let place = listed.binary_search_by_key(&group, |&(group, _)| group as usize);
                place.ok().map(|place| &self.entries[listed[place].1 as usize])
            }
        };
        live.is_some_and(|live| word(live) & bit != 0)
    }

    /// The registers that are live on entry to `block`, in rising order. Its PHIs' results are not.
    pub fn live_in(&self, block: Block) -> impl Iterator<Item = Reg> {
        self.list(block, |live| live.on_entry)
    }

    /// The registers that are live at the end of `block`, in rising order.
    pub fn live_out(&self, block: Block) -> impl Iterator<Item = Reg> {
        self.list(block, Live::on_exit)
    }

    /// Whether `reg` is live on entry to `block`.
    pub fn is_live_in(&self, reg: Reg, block: Block) -> bool {
        self.has(reg, block, |live| live.on_entry)
    }

    /// Whether `reg` is live at the end of `block`.
    pub fn is_live_out(&self, reg: Reg, block: Block) -> bool {
        self.has(reg, block, Live::on_exit)
    }

    /// Whether `reg` is live on entry to a successor of `block`, and so needed by more than their PHIs.
    pub fn is_live_into_successor(&self, reg: Reg, block: Block) -> bool {
        self.has(reg, block, |live| live.into_successor)
    }
}
