//! Parses and formats exact numbers, and converts them to a common denominator.

use num_integer::Integer;

use super::{Exact, FixedPointArray, decimal_denominator, rescale_numerator, to_f64};

/// Parses `-12`, `.28` or `1.5e-3` exactly. Returns `None` for any other text, and beyond about 38 digits.
pub fn parse_decimal(text: &str) -> Option<Exact> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, exponent.parse::<i32>().ok()?),
        None => (unsigned, 0),
    };
    let (integer_part, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if integer_part.is_empty() && fraction.is_empty() {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let mut numer = integer_part
        .bytes()
        .chain(fraction.bytes())
        .try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into()))?;
    if numer == 0 {
        return Some(Exact::ZERO);
    }
    let exponent = i64::from(exponent) - fraction.len() as i64;
    let decimal_places = u32::try_from(exponent.unsigned_abs()).ok()?;
    let mut denom = 10i128.checked_pow(decimal_places)?;
    if exponent >= 0 {
        (numer, denom) = (numer.checked_mul(denom as u128)?, 1);
    } else {
        // Only factors of 2 and 5 can cancel; removing them is much cheaper than a 128-bit gcd.
        let twos = numer.trailing_zeros().min(decimal_places);
        (numer, denom) = (numer >> twos, denom >> twos);
        while numer % 5 == 0 && denom % 5 == 0 {
            (numer, denom) = (numer / 5, denom / 5);
        }
    }
    let numer = i128::try_from(numer).ok()?;
    Some(Exact::new_raw(if text.starts_with('-') { -numer } else { numer }, denom))
}

/// Parses a decimal or a fraction of integers: every output of [`format_exact`].
pub fn parse_exact(text: &str) -> Option<Exact> {
    let Some((numer, denom)) = text.split_once('/') else { return parse_decimal(text) };
    let (numer, denom) = (numer.parse::<i128>().ok()?, denom.parse::<i128>().ok()?);
    (denom > 0 && numer != i128::MIN).then(|| Exact::new(numer, denom))
}

/// Formats a number as a decimal, or as `1/3` if it has no decimal form of at most 38 digits.
pub fn format_exact(number: Exact) -> String {
    let (numer, denom) = number.into_raw();
    let decimal = (0..=38).find(|&decimal_places| 10i128.pow(decimal_places) % denom == 0).and_then(|decimal_places| {
        Some((numer.checked_mul(10i128.pow(decimal_places) / denom)?.unsigned_abs(), decimal_places as usize))
    });
    match decimal {
        None => format!("{numer}/{denom}"),
        Some((_, 0)) => numer.to_string(),
        Some((digits, decimal_places)) => {
            let digits = format!("{digits:0width$}", width = decimal_places + 1);
            let (integer_part, fraction) = digits.split_at(digits.len() - decimal_places);
            format!("{}{integer_part}.{fraction}", if numer < 0 { "-" } else { "" })
        }
    }
}

impl FixedPointArray {
    /// A scalar that is broadcast to every index.
    pub fn from_scalar(number: Exact) -> Self {
        Self::from_exact(&[number])
    }

    /// Converts to the least common denominator or, if that overflows 64 bits, rounds to the largest power-of-ten
    /// denominator that fits. A magnitude above 2^63 is clamped, so the caller must reject it first.
    pub fn from_exact(numbers: &[Exact]) -> Self {
        Self::from_exact_iter(numbers.iter().copied())
    }

    /// Like [`Self::from_exact`], in several passes over an iterator, for inputs too large to store as fractions.
    pub fn from_exact_iter(numbers: impl Iterator<Item = Exact> + Clone) -> Self {
        let common = numbers.clone().try_fold(1i128, |denominator, number| match *number.denom() {
            denom if denominator % denom == 0 => Some(denominator),
            denom => (denominator / denominator.gcd(&denom)).checked_mul(denom),
        });
        let exact = common.and_then(|denominator| {
            let numerator =
                |number: Exact| i64::try_from(number.numer().checked_mul(denominator / number.denom())?).ok();
            let numerators = numbers.clone().map(|number| numerator(number).filter(|&numerator| numerator != i64::MIN));
            Some(Self { numerators: numerators.collect::<Option<_>>()?, denominator, is_rounded: false })
        });
        exact.unwrap_or_else(|| {
            const MAX_NUMERATOR: i128 = i64::MAX as i128;
            let magnitude = numbers.clone().map(|x| to_f64(*x.numer(), *x.denom()).abs()).fold(0.0, f64::max);
            let denominator = decimal_denominator(MAX_NUMERATOR as f64 / magnitude);
            let numerators = numbers
                .map(|x| {
                    rescale_numerator(*x.numer(), *x.denom(), denominator).clamp(-MAX_NUMERATOR, MAX_NUMERATOR) as i64
                })
                .collect();
            Self { numerators, denominator, is_rounded: true }
        })
    }
}
