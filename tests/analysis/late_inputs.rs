//! `run` and `check` name an input whose end comes too late to arrive.

use crate::program::TestDirectory;

#[test]
fn the_steps_that_the_last_row_needs_are_named() {
    let directory = TestDirectory::with_model(
        "run.steps = 3
         population.x = { model = 'input', size = 2, values = [[0, 0], [0, 1], [1, 0], [1, 1]] }
         population.hidden = { model = 'threshold', size = 1, threshold = 2 }
         population.y = { model = 'threshold', size = 1, threshold = 1 }
         projection.first = { from = 'x', to = 'hidden', connect = 'all_to_all' }
         projection.second = { from = 'hidden', to = 'y', connect = 'all_to_all', delay = 2 }",
    );
    for command in ["run net.toml --force", "check net.toml"] {
        let printed = directory.run_ok(command);
        assert!(printed.contains("row of `x` reaches `y` at step 6") && printed.contains("`steps = 6`"), "{printed}");
        assert!(!directory.run_ok(&format!("{command} --steps 6")).contains("the last row"));
    }
    let model = rheobase::Model::parse(&directory.read("net.toml").replace("steps = 3", "steps = 6")).unwrap();
    let recording = rheobase::record(&model, &rheobase::Options::default()).unwrap();
    assert_eq!(recording.population("y").output.concat(), [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
}
