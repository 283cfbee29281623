//! A bit set of states with rank and select queries, in two bits per possible state.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::signal::iterate_set_bits;
use crate::simd::{Aligned, prefetch};

/// States per `u64` cell. Its upper half counts the members of earlier cells, so that a rank query is one load.
const STATES_PER_CELL: usize = 32;

/// How many states ahead to prefetch. A large set exceeds every cache, so its misses must overlap.
pub const PREFETCH_DISTANCE: usize = 32;

pub struct StateSet {
    cells: Aligned<u64>,
    pub len: u64,
}

/// A view through which several threads insert into a set.
pub struct ConcurrentInserter<'a>(&'a [AtomicU64]);

impl ConcurrentInserter<'_> {
    #[inline]
    pub fn insert(&self, states: &[u32]) {
        for (index, &state) in states.iter().enumerate() {
            if let Some(&upcoming) = states.get(index + PREFETCH_DISTANCE) {
                prefetch(self.0, upcoming as usize / STATES_PER_CELL);
            }
            let (cell, bit) = (&self.0[state as usize / STATES_PER_CELL], 1 << (state as usize % STATES_PER_CELL));
            // Most states are already present, and a load is far cheaper than an atomic read-modify-write.
            if cell.load(Relaxed) & bit == 0 {
                cell.fetch_or(bit, Relaxed);
            }
        }
    }
}

impl StateSet {
    /// Builds the set of the states that `fill` inserts, out of `states` possible ones.
    pub fn build_with<E>(states: u64, fill: impl FnOnce(&ConcurrentInserter) -> Result<(), E>) -> Result<Self, E> {
        let mut cells = Aligned::<u64>::zeroed(states.div_ceil(STATES_PER_CELL as u64) as usize);
        // SAFETY: the cells are aligned to a cache line and borrowed exclusively, and the two types have one size.
        fill(&ConcurrentInserter(unsafe { &*(std::ptr::from_mut::<[u64]>(&mut cells) as *const [AtomicU64]) }))?;
        let mut len = 0;
        for cell in cells.iter_mut() {
            (*cell, len) = (*cell | len << STATES_PER_CELL, len + u64::from(cell.count_ones()));
        }
        Ok(Self { cells, len })
    }

    /// Prefetches the cell that [`rank`](Self::rank) will read.
    #[inline(always)]
    pub fn prefetch_rank(&self, state: u32) {
        prefetch(&self.cells, state as usize / STATES_PER_CELL);
    }

    /// The number of members less than `state`, if `state` is a member.
    #[inline(always)]
    pub fn rank(&self, state: u32) -> Option<u32> {
        let (cell, bit) = (self.cells[state as usize / STATES_PER_CELL], 1 << (state as usize % STATES_PER_CELL));
        (cell as u32 & bit != 0).then(|| (cell >> STATES_PER_CELL) as u32 + (cell as u32 & (bit - 1)).count_ones())
    }

    /// The member with the given `rank`.
    pub fn select_member(&self, rank: u32) -> u32 {
        let index = self.cells.partition_point(|cell| (cell >> STATES_PER_CELL) as u32 <= rank) - 1;
        let cell = self.cells[index];
        (index * STATES_PER_CELL
            + iterate_set_bits(cell).nth((rank - (cell >> STATES_PER_CELL) as u32) as usize).unwrap_or(0))
            as u32
    }

    /// Appends the members of all cells that overlap `range`.
    pub fn append_members(&self, range: Range<u64>, members: &mut Vec<u32>) {
        for index in range.start as usize / STATES_PER_CELL..(range.end as usize).div_ceil(STATES_PER_CELL) {
            members.extend(
                iterate_set_bits(self.cells[index] & u64::from(u32::MAX))
                    .map(|bit| (index * STATES_PER_CELL + bit) as u32),
            );
        }
    }
}
