//! Statistical tests. Seeds are fixed, so a test that passes once always does.

/// Deviations beyond which a statistic is rejected: about once in 150,000 honest samples.
const LIMIT: f64 = 4.5;

/// How often each number below `bins` occurs.
pub fn histogram(values: impl IntoIterator<Item = usize>, bins: usize) -> Vec<usize> {
    let mut counts = vec![0; bins];
    values.into_iter().for_each(|value| counts[value] += 1);
    counts
}

/// Pearson's chi-squared test of counts against relative chances. Too good a fit fails as well.
#[track_caller]
pub fn assert_fits(what: &str, counts: &[usize], chances: &[f64]) {
    assert_eq!(counts.len(), chances.len());
    let scale = counts.iter().sum::<usize>() as f64 / chances.iter().sum::<f64>();
    // Neighbours are pooled until each bin expects enough for the approximation to hold.
    let (mut bins, mut open) = (Vec::new(), (0.0, 0.0));
    for (&count, chance) in counts.iter().zip(chances) {
        open = (open.0 + count as f64, open.1 + chance * scale);
        if open.1 >= 10.0 {
            bins.push(std::mem::take(&mut open));
        }
    }
    let last = bins.pop().unwrap();
    bins.push((last.0 + open.0, last.1 + open.1));
    assert!(bins.len() > 1, "{what}: too few samples");
    let statistic: f64 = bins.iter().map(|(found, expected)| (found - expected).powi(2) / expected).sum();
    // The cube root is close to normal (Wilson and Hilferty).
    let freedom = (bins.len() - 1) as f64;
    let variance = 2.0 / (9.0 * freedom);
    let z = ((statistic / freedom).cbrt() - 1.0 + variance) / variance.sqrt();
    assert!(z.abs() < LIMIT, "{what}: chi-squared is {statistic:.1} with {freedom} degrees of freedom");
}

/// Tests that independent samples have this mean, given their deviation.
#[track_caller]
pub fn assert_mean(what: &str, samples: impl IntoIterator<Item = f64>, mean: f64, sd: f64) {
    let (sum, count) = samples.into_iter().fold((0.0, 0.0_f64), |(sum, count), x| (sum + x, count + 1.0));
    let found = sum / count;
    assert!((found - mean).abs() <= LIMIT * sd / count.sqrt(), "{what}: {found} from {count} samples, not {mean}");
}

/// Tests the first, second and fourth moments of independent samples against a normal's.
#[track_caller]
pub fn assert_normal(what: &str, samples: &[f64], mean: f64, sd: f64) {
    for (power, moment, spread) in [(1, 0.0, 1.0), (2, 1.0, 2.0_f64.sqrt()), (4, 3.0, 96.0_f64.sqrt())] {
        let powers = samples.iter().map(|x| ((x - mean) / sd).powi(power));
        assert_mean(&format!("{what}, standard moment {power}"), powers, moment, spread);
    }
}

pub fn ln_factorial(n: usize) -> f64 {
    libm::lgamma(n as f64 + 1.0)
}

fn ln_choose(n: usize, k: usize) -> f64 {
    if k > n { f64::NEG_INFINITY } else { ln_factorial(n) - ln_factorial(k) - ln_factorial(n - k) }
}

/// The chance of `k` successes in `n` tries.
pub fn binomial(n: usize, p: f64, k: usize) -> f64 {
    (ln_choose(n, k) + k as f64 * p.ln() + (n as f64 - k as f64) * (1.0 - p).ln()).exp()
}

/// The chance that `k` of `marked` things are among `drawn` of `all`, taken without replacement.
pub fn hypergeometric(all: usize, marked: usize, drawn: usize, k: usize) -> f64 {
    (ln_choose(marked, k) + ln_choose(all - marked, drawn - k) - ln_choose(all, drawn)).exp()
}
