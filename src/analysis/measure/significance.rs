//! Whether a peak of a periodogram is a rhythm, rather than a fluctuation of noise or the effect of a drift.
//!
//! Ordinates at independent frequencies are exponentially distributed around the spectrum, so the ratio of two means
//! of them has an F distribution if the spectrum is the same at both.

/// The significance level against white noise, over all frequencies.
const WHITE_NOISE_LEVEL: f64 = 1e-3;
/// The level at which such a peak must also exceed both of its flanks, which a drift or filtered noise does not.
const FLANK_LEVEL: f64 = 0.01;
/// The level at which the flanks alone decide. A few regular spikes spread their power over too many harmonics for
/// the test against white noise.
const FLANK_ONLY_LEVEL: f64 = 1e-7;
/// Counting fewer segments than were averaged is conservative, and bounds the work.
const MAX_SEGMENT_COUNT: u64 = 64;

/// `power` is the sum of the periodograms of `segment_count` segments, each zero-padded by the factor `padding`.
pub fn is_significant(power: &[f64], peak_index: usize, padding: usize, segment_count: u64) -> bool {
    let ordinates = Vec::from_iter(power[peak_index % padding..].iter().step_by(padding).copied());
    let (centre, segment_count) = (peak_index / padding, segment_count.clamp(1, MAX_SEGMENT_COUNT));
    let test = |band: &[f64], reference: &[f64]| compute_p_value(band, reference, segment_count);
    // Ordinate 0 is left out everywhere, since the mean was subtracted.
    if centre < 2 {
        return false;
    }
    let others = [&ordinates[1..centre], &ordinates[centre + 1..]].concat();
    let white_noise_p = test(&ordinates[centre..=centre], &others) * power.len() as f64;

    let test_flanks = |(middle, half_width): (usize, usize)| {
        let (start, end) = (middle.saturating_sub(half_width).max(1), ordinates.len().min(middle + half_width + 1));
        let (band, above) = (&ordinates[start..end], &ordinates[end..]);
        let below_harmonic = &above[..above.len().min((2 * middle).saturating_sub(end))];
        let upper_p = if above.is_empty() { 0.0 } else { test(band, above).min(test(band, below_harmonic)) };
        // Bonferroni's correction for the bands of this width in an octave.
        test(band, &ordinates[1..start]).max(upper_p) * middle as f64 / band.len() as f64
    };
    let half_widths = std::iter::successors(Some(0), |&half_width| Some((2 * half_width).max(1)));
    // The highest ordinate of a broad rhythm can lie anywhere in its band.
    let list_bands =
        |half_width| (0..=4).map(move |offset| (centre - half_width + offset * half_width / 2, half_width));
    let flank_p = half_widths
        .take_while(|half_width| 2 * half_width < centre)
        .flat_map(list_bands)
        .map(test_flanks)
        .fold(1.0, f64::min);
    flank_p < if white_noise_p < WHITE_NOISE_LEVEL { FLANK_LEVEL } else { FLANK_ONLY_LEVEL }
}

/// The probability that the mean of `band` exceeds that of `reference` by as much, if their spectrum is the same.
fn compute_p_value(band: &[f64], reference: &[f64], segment_count: u64) -> f64 {
    if reference.is_empty() {
        return 1.0;
    }
    let [band_sum, reference_sum] = [band, reference].map(|ordinates| ordinates.iter().sum::<f64>());
    let [band_shape, reference_shape] = [band, reference].map(|ordinates| ordinates.len() as u64 * segment_count);
    // With even degrees of freedom, the tail of the F distribution is a finite negative binomial sum.
    let band_share = band_sum / (band_sum + reference_sum);
    let (mut log_term, mut p_value) = (reference_shape as f64 * libm::log1p(-band_share), 0.0);
    for index in 0..band_shape {
        p_value += libm::exp(log_term);
        log_term += libm::log(band_share * (reference_shape + index) as f64 / (index + 1) as f64);
    }
    p_value
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The upper 5% points of F(2, 10), F(10, 20) and F(4, 20), from standard tables.
    #[test]
    fn p_values_match_the_f_distribution() {
        for (band_count, reference_count, segment_count, ratio) in
            [(1, 5, 1, 4.103), (5, 10, 1, 2.348), (1, 5, 2, 2.866)]
        {
            let p_value = compute_p_value(&vec![ratio; band_count], &vec![1.0; reference_count], segment_count);
            assert!((p_value - 0.05).abs() < 1e-4, "{p_value}");
        }
    }
}
