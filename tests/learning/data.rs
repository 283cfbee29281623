//! Files of examples, as they are distributed.

use std::io::Write;

use serde_json::json;

use super::program::TestDirectory;

const AND: [[u8; 3]; 4] = [[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 1]];

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_format_gives_the_same_weights() {
    let directory = TestDirectory::new();
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (4, 3), }\n";
    let npy = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), AND.as_flattened()].concat();
    directory.write("plain.data", "0,0,0\n0,1,0\n1,0,0\n1,1,1\n\n");
    directory.write("named.csv", "id;on;a;b\r\nk;no;0;0\r\nl;no;0;1\r\nm;no;1;0\r\nn;yes;1;1");
    directory.write("packed.gz", gzip(b"0 0 2\n0 1 2\n1 0 2\n1 1 4\n"));
    directory.write("array.npy", npy);
    directory.write("libsvm", "-1 1:0\n-1 2:1\n-1 1:1 \n+1 1:1 2:1\n");
    directory.write("images.gz", gzip(&[0, 0, 8, 3, 0, 0, 0, 4, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 1, 1, 0, 1, 1]));
    directory.write("labels", [0, 0, 8, 1, 0, 0, 0, 4, 3, 3, 3, 7]);
    directory.write("words.txt", "cat\ncat\ncat\ndog\n");
    for (data, flags, answers) in [
        ("plain.data", "", "y 0 0 0 1"),
        ("named.csv", "--target on --ignore id", "class no no no yes"),
        ("packed.gz", "", "class 2 2 2 4"),
        ("array.npy", "", "y 0 0 0 1"),
        ("libsvm", "", "class -1 -1 -1 1"),
        ("images.gz", "--labels labels", "class 3 3 3 7"),
        ("images.gz", "--labels words.txt", "class cat cat cat dog"),
    ] {
        directory.run_ok(&format!("train {data} {flags} --scale none --order given --rate 1 -o out --force"));
        assert_eq!(directory.read("out/x-y.csv"), "source,target,weight,delay\n0,0,2,0\n1,0,1,0\n", "{data}");
        assert_eq!(directory.run_ok(&format!("predict out {data}")).trim().replace('\n', " "), answers);
    }
    directory.assert_rejected("train images.gz -o other", &["no targets", "--labels"]);
}

#[test]
fn a_missing_value_is_refused_dropped_or_filled() {
    let directory = TestDirectory::new();
    directory.write("gaps.csv", "size,kind\n1,small\n?,large\n9,large\n2,small\n");
    directory.assert_rejected("train gaps.csv -o out", &["line 3", "`size`", "missing = \"drop\"", "--missing"]);
    assert_eq!(directory.run_json("train gaps.csv --missing drop -o dropped")["train_examples"], 3);
    directory.assert_rejected("predict dropped gaps.csv", &["line 3", "missing"]);
    assert_eq!(directory.run_json("train gaps.csv --missing mean -o filled")["train_examples"], 4);
    assert!(directory.read("filled/model.toml").contains("fill = [4.0]"));
    assert_eq!(directory.run_ok("predict filled gaps.csv"), "class\nsmall\nlarge\nlarge\nsmall\n");
}

#[test]
fn scaling_is_fitted_on_the_training_part_alone() {
    let directory = TestDirectory::new();
    directory.write("a.csv", "u,same,v,class\n1,7,10,0\n5,7,10,0\n1,7,30,1\n5,7,30,1\n");
    directory.write("b.csv", "v,u,same,class\n900,3,8,1\n-900,3,0,0\n");
    assert_eq!(directory.run_json("train a.csv --test b.csv -o standard")["test_accuracy"], 1.0);
    assert!(directory.read("standard/model.toml").contains("centre = [3.0, 7.0, 20.0]\nfactor = [0.5, 0.0, 0.1]"));
    directory.run_ok("train a.csv --scale range -o range");
    assert!(directory.read("range/model.toml").contains("centre = [1.0, 7.0, 10.0]\nfactor = [0.25, 0.0, 0.05]"));
}

#[test]
fn each_class_gives_its_share_to_the_test_and_numbers_sort_as_numbers() {
    let directory = TestDirectory::new();
    let rows = [(10, 40), (9, 20), (100, 5)].map(|(class, count)| format!("{},{class}\n", class % 7).repeat(count));
    directory.write("sorted.csv", rows.concat());
    let report = directory.run_json("train sorted.csv --test 0.2 --hidden 4 -o out");
    assert_eq!(report["classes"], json!(["9", "10", "100"]));
    let sum = |row: &serde_json::Value| row.as_array().unwrap().iter().filter_map(|count| count.as_u64()).sum::<u64>();
    assert_eq!(report["test_confusion"].as_array().unwrap().iter().map(sum).collect::<Vec<_>>(), [4, 8, 1]);
}

#[test]
fn measurements_are_fitted_by_a_linear_unit() {
    let directory = TestDirectory::new();
    directory.write("line.csv", "0,0.5\n1,2.5\n2,4.5\n3,6.5\n");
    directory.write("ten.csv", "10\n");
    assert_eq!(directory.run_json("train line.csv -o out")["rule"], "delta");
    super::assert_near(&[directory.run_json("predict out ten.csv")["outputs"][0][0].as_f64().unwrap()], &[20.5], 0.01);
}

#[test]
fn a_class_name_stays_text() {
    let directory = TestDirectory::new();
    directory.write("odd.csv", "0,=1+1\n1,\"a,\"\"b\"\"\"\n0,=1+1\n");
    directory.run_ok("train odd.csv -o out");
    assert_eq!(directory.run_ok("predict out odd.csv"), "class\n'=1+1\n\"a,\"\"b\"\"\"\n'=1+1\n");
}
