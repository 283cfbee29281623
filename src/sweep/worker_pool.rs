//! The threads of one process that run points of a sweep.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::Sender;

use serde::{Deserialize, Serialize};

use super::SweepJob;
use super::axis::ParameterGrid;
use super::journal::ResultCells;
use super::network_cache::NetworkCache;
use super::point::PointWorker;
use crate::backend::cpu::plan::Options;
use crate::error::Result;
use crate::system::machine::get_available_memory;
use crate::system::threads::build_thread_pool;

/// A point's index and its result.
pub type PointResult = (usize, Result<ResultCells>);

/// The inputs that determine how many points a process runs concurrently.
#[derive(Serialize, Deserialize)]
pub struct WorkerConfiguration {
    pub options: Options,
    /// The approximate number of points that it will run.
    pub point_count: usize,
    pub point_bytes: f64,
    /// This rank's part of the memory that it shares with other ranks.
    pub memory_limit: Option<u64>,
}

pub struct SweepWorkerPool {
    pub worker_count: usize,
    /// The options with which each point runs.
    pub options: Options,
    pub network_cache: NetworkCache,
    /// Once set, running points are cancelled.
    pub stop: AtomicBool,
}

impl SweepWorkerPool {
    pub fn new(
        WorkerConfiguration { options, point_count: points, point_bytes, memory_limit: memory_share }: WorkerConfiguration,
    ) -> Result<Self> {
        let (pool, free_bytes) =
            (build_thread_pool(options.threads)?, get_available_memory().into_iter().chain(memory_share).min());
        let max_workers_by_memory =
            free_bytes.map_or(usize::MAX, |free_bytes| (0.8 * free_bytes as f64 / point_bytes) as usize);
        let workers = pool.current_num_threads().min(points).min(max_workers_by_memory).max(1);
        let threads = if workers == 1 { options.threads } else { Some(pool.current_num_threads() / workers) };
        Ok(Self {
            worker_count: workers,
            options: Options { threads, ..options },
            network_cache: NetworkCache::new(pool),
            stop: false.into(),
        })
    }

    /// Runs each worker on its own thread, and returns when `next_point` has no more points.
    pub fn run_points(
        &self,
        grid: &ParameterGrid,
        work: &SweepJob,
        directory: &Path,
        next_point: impl Fn() -> Option<usize> + Sync,
        results: Sender<PointResult>,
    ) {
        let check_stop = |_| if self.stop.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let run_worker = || {
            let mut worker = PointWorker {
                job: work,
                options: &self.options,
                directory,
                network_cache: &self.network_cache,
                network_handle: <_>::default(),
            };
            while let Some(point) = next_point().filter(|_| !self.stop.load(Relaxed)) {
                drop(results.send((
                    point,
                    grid.build_model(point).and_then(|model| worker.run_point(point, model, check_stop)),
                )));
            }
        };
        std::thread::scope(|scope| (0..self.worker_count).for_each(|_| drop(scope.spawn(run_worker))));
    }
}
