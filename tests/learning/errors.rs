//! Mistakes, and the words that meet them.

use super::example;
use super::program::TestDirectory;

#[test]
fn a_model_that_cannot_learn_is_told_why() {
    for (name, flags, words) in [
        ("learn-and", "--rule percepton", &["did you mean `perceptron`"][..]),
        ("learn-and", "--rate 0", &["`rate` must be above 0"]),
        ("learn-and", "--momentum 0.5", &["`momentum` has no effect with the rule `perceptron`"]),
        ("learn-and", "--rule delta", &["graded units", "no slope"]),
        ("learn-and", "--rule reward", &["`temperature`"]),
        ("learn-and", "--input y", &["examples go into `input` units"]),
        ("learn-and", "--hidden 3", &["--hidden"]),
        ("learn-and", "--test 0.01", &["holds none out"]),
        ("learn-and", "--set train.data=[[0,1]]", &["2 inputs, and then its targets"]),
        ("learn-and", "--set train.data=[[0,1,1],[1]]", &["this row has 1 value"]),
        ("learn-and", "--set train.data=[[0,1,0.5]]", &["gives 0 or 1"]),
        ("learn-and", "--set train.data=[[0,1,1],[0,0,2],[1,1,3]]", &["3 classes", "size = 3"]),
        ("learn-and", "--set train.data=[[0,1,'cat']]", &["every example is of the class `cat`"]),
        ("learn-and", "--set train.test=[[0,1,'cat']]", &["words"]),
        ("learn-and", "--set population.y.refractory=1", &["`refractory`", "no memory"]),
        ("learn-and", "--set population.y.temperature=1", &["`reward`"]),
        ("learn-and", "--set projection.loop={from='y',to='y',connect='all_to_all'}", &["closes a loop"]),
        ("learn-and", "--set stimulus.more={to='y',apply={add=1}}", &["stimulus"]),
        ("learn-and", "--set trained.format_version=2", &["later release"]),
        ("learn-and", "--rate 1e-30 --set projection.xy.weight=1", &["18 digits"]),
        ("learn-xor", "--learn fixed", &["only projections into the output layer"]),
        ("learn-xor", "--learn lerned", &["did you mean `learned`"]),
        ("delta", "--rate 100", &["without bound", "lower the `rate`"]),
        ("delta", "--loss cross_entropy", &["`logistic`"]),
        ("backprop", "--set projection.in.weight=0.1 --set projection.out.weight=0.1", &["start identical"]),
        ("oja", "--set projection.xy.weight=0", &["no weight would change"]),
        ("kohonen", "--set population.y.net=linear", &["net = \"distance\""]),
        ("xor", "", &["no [train] table"]),
    ] {
        let directory = TestDirectory::with_model(&example(name));
        directory.assert_rejected(&format!("train net.toml {flags} -o out"), words);
        assert_eq!(directory.list_files(""), ["net.toml"]);
    }
}

#[test]
fn examples_that_do_not_fit_are_told_why() {
    let directory = TestDirectory::with_model(&example("learn-and"));
    directory.write("pets.csv", "kind,mass,age\ncat,4,2\ndog,20,3\n");
    directory.write("more.csv", "kind,mass,age\ndgo,4,2\n");
    directory.write("wide.csv", "1,2,3,4,0\n");
    directory.write("ids.csv", (0..30).map(|row| format!("{},{row}\n", row % 2)).collect::<String>());
    directory.assert_rejected("train pets.csv -o out", &["line 2", "`kind`", "--target"]);
    directory.assert_rejected("train pets.csv --target knid -o out", &["did you mean `kind`"]);
    directory.assert_rejected("train pets.csv --target kind --test more.csv -o out", &["`dgo` is none of the classes"]);
    directory.assert_rejected("train pets.csv --ignore kind --labels ids.csv -o out", &["30 targets", "2 examples"]);
    directory.assert_rejected("train ids.csv -o out", &["30 classes", "--target"]);
    directory.assert_rejected("train absent.csv -o out", &["cannot read absent.csv"]);
    directory.assert_rejected("train net.toml --data wide.csv -o out", &["4 inputs", "size = 4"]);
    directory.assert_rejected("predict net.toml wide.csv", &["5 columns", "--ignore"]);
}
