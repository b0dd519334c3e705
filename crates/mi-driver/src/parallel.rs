//! Work on several threads, with results in a fixed order.

use std::num::NonZeroUsize;

use rayon::prelude::*;

use crate::failure::Failure;

pub fn thread_count(tasks: usize, jobs: Option<NonZeroUsize>) -> usize {
    let wanted = jobs.or_else(|| std::thread::available_parallelism().ok());
    wanted.map_or(1, NonZeroUsize::get).min(tasks).max(1)
}

/// The result of `work` for each index below `count`, in order; or the failure that comes first.
pub fn for_each<T: Send>(
    count: usize,
    jobs: Option<NonZeroUsize>,
    work: impl Fn(usize) -> Result<T, Failure> + Sync + Send,
) -> Result<Vec<T>, Failure> {
    let threads = thread_count(count, jobs);
    if threads == 1 {
        return (0..count).map(work).collect();
    }
    log::info!("{count} tasks on {threads} threads");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|error| Failure::new(format!("cannot start {threads} threads: {error}")))?;
    pool.install(|| (0..count).into_par_iter().with_max_len(1).map(work).collect::<Vec<_>>())
        .into_iter()
        .collect()
}
