//! Reads a launcher's environment variables, so that a single process never initializes MPI.

/// With this set to `off`, each process runs alone.
pub(super) const DISABLE_VARIABLE: &str = "RHEOBASE_MPI";

/// The variables for the rank count and the rank. Slurm's come last, since an `mpirun` within its job takes
/// precedence. They are those of a job step: a batch script has the job's task count, but is one process.
const LAUNCHER_VARIABLES: [[&str; 2]; 4] = [
    ["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"],
    ["PMI_SIZE", "PMI_RANK"],
    ["MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"],
    ["SLURM_STEP_NUM_TASKS", "SLURM_PROCID"],
];

/// One of several processes that were started together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The rank of this process, from 0.
    pub rank: usize,
    /// The number of ranks; at least 2.
    pub rank_count: usize,
}

impl Launch {
    /// None if this process was started alone.
    pub fn detect() -> Option<Self> {
        Self::from_environment(|name| std::env::var(name).ok(), is_batch_task)
    }

    fn from_environment(
        variable: impl Fn(&str) -> Option<String>,
        is_batch_task: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        let number = |name| variable(name)?.parse::<usize>().ok();
        // A command in the shell of `srun --pty` runs in task 0 only. The tasks of an `srun` in that shell inherit
        // `SLURM_PTY_PORT`, but not the terminal.
        let is_typed = |name: &str| {
            name.starts_with("SLURM")
                && variable("SLURM_PTY_PORT").is_some()
                && number("SLURM_PROCID") == Some(0)
                && !number("SLURM_TASK_PID").is_some_and(&is_batch_task)
        };
        let mut description = LAUNCHER_VARIABLES.into_iter().filter(|[ranks, _]| !is_typed(ranks));
        let launch =
            description.find_map(|[ranks, rank]| Some(Self { rank_count: number(ranks)?, rank: number(rank)? }))?;
        (launch.rank_count > 1 && variable(DISABLE_VARIABLE).is_none_or(|value| value != "off")).then_some(launch)
    }
}

/// Whether a task's process is not an interactive shell: it is this program, or has no controlling terminal.
fn is_batch_task(process_id: usize) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{process_id}/stat")).unwrap_or_default();
    // After the command's name come the state, the parent, the process group, the session and the terminal.
    let terminal = stat.rsplit_once(')').and_then(|(_, fields)| fields.split_whitespace().nth(4));
    process_id == std::process::id() as usize || terminal == Some("0")
}

#[cfg(test)]
mod tests {
    use super::Launch;

    #[test]
    fn only_several_processes_started_together_are_ranks() {
        let cases = [
            ("", None),
            ("OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=3", Some((3, 4))),
            ("OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=3 RHEOBASE_MPI=off", None),
            ("PMI_SIZE=2 PMI_RANK=0", Some((0, 2))),
            ("SLURM_NTASKS=8 SLURM_PROCID=0", None),
            ("SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0", None),
            ("SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=5", Some((5, 8))),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=0 SLURM_PTY_PORT=40000", None),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=0 SLURM_PTY_PORT=40000 SLURM_TASK_PID=100", None),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=0 SLURM_PTY_PORT=40000 SLURM_TASK_PID=200", Some((0, 8))),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=3 SLURM_PTY_PORT=40000", Some((3, 8))),
            ("SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0", None),
        ];
        for (environment, expected) in cases {
            let variable = |name: &str| {
                environment.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
            };
            assert_eq!(
                Launch::from_environment(variable, |process_id| process_id == 200).map(|it| (it.rank, it.rank_count)),
                expected,
                "{environment}"
            );
        }
    }
}
