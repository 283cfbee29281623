//! Rasters and rate curves show rates as they are.

use crate::program::TestDirectory;

/// `a` and `b` fire at 2 Hz until 1 s, and `a` at 62 Hz from then on.
const CUED: &str = "
    run = { dt = '0.1 ms', duration = '2 s' }
    population.a = { model = 'lif', size = 1000, tau = '20 ms', threshold = 1 }
    population.b = { model = 'lif', size = 1000, tau = '20 ms', threshold = 1 }
    stimulus.baseline = { to = ['a', 'b'], apply.poisson = '2 Hz', weight = 2 }
    stimulus.cue = { to = 'a', apply.poisson = '60 Hz', weight = 2, start = '1 s' }";

/// The mean opacity in the first 45% of each raster of an SVG. Blue lacks all red, and vermilion all blue.
fn measure_opacities(svg: &str) -> Vec<f64> {
    use base64::Engine;
    let measure = |(text, channel): (&str, usize)| {
        let png = base64::prelude::BASE64_STANDARD.decode(text.split('"').next().unwrap()).unwrap();
        let image = image::load_from_memory(&png).unwrap().into_rgb8();
        let pixels = image.enumerate_pixels().filter(|(x, ..)| *x < image.width() * 45 / 100);
        let opacities = Vec::from_iter(pixels.map(|(.., pixel)| 1.0 - f64::from(pixel[channel]) / 255.0));
        opacities.iter().sum::<f64>() / opacities.len() as f64
    };
    svg.split("base64,").skip(1).zip([0, 2]).map(measure).collect()
}

#[test]
fn equal_rates_are_shaded_equally() {
    let directory = TestDirectory::with_model(CUED);
    for sizes in ["", "--set population.a.size=4000 --set population.b.size=200"] {
        directory.run_ok(&format!("run net.toml {sizes} --force"));
        directory.run_ok("plot net.h5 -o out.svg --force");
        let opacities = measure_opacities(&directory.read("out.svg"));
        assert!(opacities[0] > 0.005 && (opacities[0] / opacities[1] - 1.0).abs() < 0.2, "{opacities:?}");
    }
}

#[test]
fn the_terminal_shades_all_populations_on_one_scale() {
    let directory = TestDirectory::with_model(CUED);
    directory.run_ok("run net.toml");
    let printed = directory.run_ok("show net.h5 --raster");
    let (cued, baseline) = printed.split_once("\nb, ").unwrap();
    assert!(cued.contains('█') && baseline.contains('░') && !baseline.contains(['▒', '▓', '█']), "{printed}");
}

/// A spike every 4 steps is 250 Hz in any bin of 4 steps, and would be 1,000 Hz in a last bin of 1.
#[test]
fn the_last_bin_of_a_steady_rate_is_no_peak() {
    let directory = TestDirectory::with_model(
        "run = { dt = '1 ms', steps = 196 }
         population.x = { model = 'input', size = 1, values = [[1], [0], [0], [0]], then = 'repeat', record = [] }",
    );
    directory.run_ok("run net.toml");
    directory.run_ok("plot net.h5 -o out.svg");
    let svg = directory.read("out.svg");
    assert!(svg.contains("\n200\n") && !svg.contains("\n1000\n"), "{svg}");
}

#[test]
fn a_picture_of_one_trial_among_many_says_so() {
    let directory = TestDirectory::with_model(crate::program::MIXED_MODEL);
    directory.run_ok("run net.toml --trials 3");
    for what in ["raster", "potential", "sheet"] {
        directory.run_ok(&format!("plot net.h5 --what {what} --trial 1 -o {what}.svg"));
        assert!(directory.read(&format!("{what}.svg")).contains("trial 1 of 3"), "{what}");
    }
    assert!(directory.run_ok("show net.h5 --raster").contains("trial 0 of 3"));
}
