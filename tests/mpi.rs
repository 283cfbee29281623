//! The program under a launcher. With the feature `mpi`, that is a real `mpirun`.

mod program;

use program::{MIXED_MODEL, TestDirectory, get_stderr};

#[test]
fn one_task_of_slurm_runs_alone() {
    let directory = TestDirectory::with_model(MIXED_MODEL);
    let digest = directory.run_json("run net.toml")["digest"].to_string();
    for environment in [
        "SLURM_NTASKS=8 SLURM_PROCID=0",
        "SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0",
        "SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=3 RHEOBASE_MPI=off",
        "SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=0 SLURM_PTY_PORT=40000",
    ] {
        let output = directory.run_shell(&format!("{environment} rheobase run net.toml --json"));
        assert!(String::from_utf8_lossy(&output.stdout).contains(&digest), "{environment}: {}", get_stderr(&output));
    }
}

/// Without the feature, or with an MPI that is not the launcher's, each would think itself alone.
#[test]
fn ranks_that_cannot_work_together_run_nothing() {
    let directory = TestDirectory::with_model(MIXED_MODEL);
    let remedy = if cfg!(feature = "mpi") { "srun --mpi=pmix" } else { "make install MPI=yes" };
    // The last two are tasks that `srun` starts from the shell of `srun --pty`.
    for variables in [
        "SLURM_PROCID=0",
        "SLURM_PROCID=1",
        "SLURM_PROCID=0 SLURM_PTY_PORT=40000 SLURM_TASK_PID=$$",
        "SLURM_PROCID=1 SLURM_PTY_PORT=40000",
    ] {
        let output =
            directory.run_shell(&format!("{HERE} SLURM_STEP_NUM_TASKS=2 {variables} exec rheobase run net.toml"));
        assert!(
            output.status.code() == Some(2) && get_stderr(&output).contains(remedy),
            "{variables}: {}",
            get_stderr(&output)
        );
        assert_eq!(directory.list_files("."), ["net.toml"]);
    }
}

#[test]
fn check_shares_a_network_out_without_mpi() {
    let directory = TestDirectory::new();
    directory.run_ok("new microcircuit");
    let check = directory.run_json("check microcircuit.toml --ranks 4 --threads 1");
    let of_ranks = |key: &str| {
        check["ranks"].as_array().unwrap().iter().map(|rank| rank[key].as_f64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(of_ranks("units").iter().sum::<f64>(), 77169.0);
    assert!(
        of_ranks("memory_mb").iter().all(|mb| (0.2..0.35).contains(&(mb / check["memory_mb"].as_f64().unwrap()))),
        "{check}"
    );
    assert_eq!(check["exchanges_per_s"], 1e4);
    assert!(directory.run_ok("check microcircuit.toml --ranks 64").contains("Of 64 ranks"));
    directory.assert_rejected("check microcircuit.toml --ranks 0", &["--ranks"]);
}

/// Lets Open MPI start any number of ranks here, for any user, and keeps them to shared memory and loopback.
const HERE: &str = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1 \
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo";

#[cfg(feature = "mpi")]
mod under_mpirun {
    use std::process::Output;

    use serde_json::Value;

    use super::program::{
        MIXED_MODEL, TestDirectory, assert_datasets_equal, check_page_after, get_repository_path, get_stderr,
    };

    /// Graded units, weights that learn and a file, to go with the rest.
    const MORE: &str = r#"
        [population.rates]
        model = "logistic"
        size = 200

        [projection.smooth]
        from = "spins"
        to = "rates"
        connect = { edges = { file = "edges.csv" } }

        [projection.back]
        from = "rates"
        to = "spins"
        connect = { fixed_indegree = 3 }
        weight = 0.1
        delay = "0.3 ms"

        [projection.learning]
        from = "drive"
        to = "cells"
        connect = { fixed_indegree = 4 }
        weight = 0.1
        plasticity = { hebb = { rate = 0.01, min = 0, max = 1 } }
        record = [{ what = "weight", every = 40 }]
    "#;

    fn directory() -> TestDirectory {
        let directory = TestDirectory::with_model(&format!("{MIXED_MODEL}{MORE}"));
        let edge = |edge: usize| format!("{},{},0.{edge}\n", edge * 7 % 135, edge % 200);
        directory.write("edges.csv", "source,target,weight\n".to_owned() + &String::from_iter((0..900).map(edge)));
        directory
    }

    fn shell(directory: &TestDirectory, script: &str) -> Output {
        directory.run_shell(&format!("export {}\n{script}", super::HERE))
    }

    #[track_caller]
    fn json(directory: &TestDirectory, ranks: usize, arguments: &str) -> Value {
        let output = shell(directory, &format!("mpirun -n {ranks} rheobase {arguments} --json"));
        assert!(output.status.success(), "{arguments}: {}", get_stderr(&output));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[test]
    fn any_number_of_ranks_writes_and_resumes_the_trace_of_one_process() {
        let directory = directory();
        let whole = directory.run_json("run net.toml -o whole.h5");
        json(&directory, 3, "run net.toml --steps 50 --threads 2");
        for (ranks, steps) in [(1, 77), (4, 200), (2, 300)] {
            let part = json(&directory, ranks, &format!("resume net.h5 --steps {steps}"));
            assert_eq!((&part["ranks"], &part["synapses"]), (&ranks.into(), &whole["synapses"]));
        }
        assert_eq!(directory.run_json("resume net.h5")["digest"], whole["digest"]);
        assert_datasets_equal(&directory.read_datasets("net.h5"), &directory.read_datasets("whole.h5"));
    }

    #[test]
    fn workloads_give_the_digest_of_one_process() {
        let directory = TestDirectory::new();
        let paths = ["brunel", "cuba", "hopfield", "lateral", "tiny"].map(|name| {
            directory
                .write(name, std::fs::read(get_repository_path(&format!("benches/workloads/{name}.toml"))).unwrap());
            name
        });
        let arguments = format!("bench {} --steps 150 --trials 1 --repeat 1", paths.join(" "));
        let digests =
            |report: Value| Vec::from_iter((0..paths.len()).map(|at| report["results"][at]["digest"].to_string()));
        assert_eq!(digests(json(&directory, 3, &arguments)), digests(directory.run_json(&arguments)));
    }

    #[test]
    fn the_examples_of_the_docs_run() {
        check_page_after(&format!("export {}", super::HERE), "docs/cluster.md");
    }

    #[test]
    fn trials_and_points_are_spread() {
        let directory = directory();
        directory.run_ok("run net.toml --trials 5 -o alone.h5");
        json(&directory, 3, "run net.toml --trials 5 -o spread.h5");
        assert_datasets_equal(&directory.read_datasets("spread.h5"), &directory.read_datasets("alone.h5"));
        directory.run_ok("sweep net.toml --vary run.seed=1:7:1 -o alone");
        json(&directory, 3, "sweep net.toml --vary run.seed=1:7:1 -o spread");
        assert_eq!(directory.read("spread/summary.csv"), directory.read("alone/summary.csv"));
    }

    #[test]
    fn errors_and_other_commands_come_once() {
        let directory = directory();
        for (arguments, status, words) in [
            ("run net.toml --set population.cells.size=-1", 2, "error"),
            ("run net.toml --stpes 5", 2, "error"),
            ("new xor", 0, "rank 0 alone"),
        ] {
            let output = shell(&directory, &format!("mpirun -n 3 rheobase {arguments}"));
            let errors = get_stderr(&output);
            assert_eq!((output.status.code(), errors.matches(words).count()), (Some(status), 1), "{errors}");
        }
        assert_eq!(directory.list_files("."), ["edges.csv", "net.toml", "xor.toml"]);
    }

    #[test]
    fn a_rank_that_is_stopped_or_killed_leaves_a_trace_that_resumes() {
        for signal in ["TERM", "KILL"] {
            let directory = directory();
            // The trace grows only once the ranks are stepping.
            let script = format!(
                "run='rheobase run net.toml --steps 3000000 --checkpoint-every 0.2'
                 mpirun -n 2 $run : -n 1 sh -c 'echo $$ > pid; exec '\"$run\" &
                 while kill -0 $! && ! [ \"$(find . -name net.h5 -size +400k)\" ]; do sleep 0.05; done
                 kill -{signal} $(cat pid)
                 wait $!"
            );
            let output = shell(&directory, &script);
            assert!(!output.status.success());
            assert_eq!(
                get_stderr(&output).contains("rheobase resume net.h5"),
                signal == "TERM",
                "{}",
                get_stderr(&output)
            );
            let steps = directory.run_json("show net.h5")["steps_done"].as_i64().unwrap() + 50;
            let resumed = json(&directory, 2, &format!("resume net.h5 --steps {steps}"));
            assert!(signal == "KILL" || resumed["steps_kept"] == steps - 49);
            directory.run_ok(&format!("run net.toml --steps {steps} -o whole.h5"));
            assert_datasets_equal(&directory.read_datasets("net.h5"), &directory.read_datasets("whole.h5"));
        }
    }
}
