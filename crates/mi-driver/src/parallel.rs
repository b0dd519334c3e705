//! Work on several threads, with results in a fixed order.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use rayon::prelude::*;

use crate::failure::Failure;

/// As much as the main thread usually has.
const STACK_BYTES: usize = 8 << 20;

pub fn thread_count(tasks: usize, jobs: Option<NonZeroUsize>) -> usize {
    // Asking the system reads several files.
    if tasks <= 1 {
        return 1;
    }
    let wanted = jobs.or_else(|| std::thread::available_parallelism().ok());
    wanted.map_or(1, NonZeroUsize::get).min(tasks)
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

/// Hands `take` the result of `work` for each of `indices`, as soon as it and those before it are there.
pub fn in_order<T: Send>(
    indices: Range<usize>,
    threads: usize,
    work: impl Fn(usize) -> T + Sync,
    mut take: impl FnMut(T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (next, work) = (&AtomicUsize::new(indices.start), &work);
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for sender in vec![sender; threads] {
            let worker = move || {
                while let index = next.fetch_add(1, Ordering::Relaxed)
                    && index < indices.end
                    && sender.send((index, work(index))).is_ok()
                {}
            };
            let started = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
            started.map_err(|error| Failure::new(format!("cannot start a thread: {error}")))?;
        }
        let (mut waiting, mut due) = (BTreeMap::new(), indices.start);
        for (index, result) in receiver {
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(&due) {
                take(result)?;
                due += 1;
            }
        }
        Ok(())
    })
}
