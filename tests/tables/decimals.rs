//! Exact numbers to and from text.

use super::*;

#[test]
fn decimals_are_exact_and_reduced() {
    let cases = [("0.1", 1, 10), (".28", 7, 25), ("-12.", -12, 1), ("+1.5E-3", 3, 2000), ("250e-2", 5, 2)];
    for (text, numer, denom) in cases.into_iter().chain([("2.50e3", 2500, 1), ("-0e999", 0, 1)]) {
        assert_eq!(parse_decimal(text).unwrap().into_raw(), (numer, denom), "{text}");
    }
    for text in ["", ".", "-", "e3", "1e", "1.2.3", "--1", "1 ", "inf", "1e39", "1e-39", "1e-2147483648", "1/3"] {
        assert_eq!(parse_decimal(text), None, "{text}");
    }
    assert_eq!(parse_exact("1/0"), None);
}

#[test]
fn numbers_are_written_as_they_are_read() {
    for (numer, denom, text) in [(1, 3, "1/3"), (-1, 8, "-0.125"), (1200, 1, "1200"), (0, 1, "0"), (-7, 6, "-7/6")] {
        assert_eq!(format_exact(Exact::new(numer, denom)), text);
        assert_eq!(parse_exact(text), Some(Exact::new(numer, denom)));
    }
}

#[test]
fn the_denominator_is_the_coarsest_or_the_finest_that_fits() {
    let exact = FixedPointArray::from_exact(&[Exact::new(1, 4), Exact::new(-1, 6), Exact::from(2)]);
    assert_eq!(exact, FixedPointArray { numerators: vec![3, -2, 24], denominator: 12, is_rounded: false });
    let rounded = FixedPointArray::from_exact(&[Exact::new(2, 3), Exact::from(1000), parse_decimal("1e-20").unwrap()]);
    let numerators = vec![666_666_666_666_667, 10i64.pow(18), 1];
    assert_eq!(rounded, FixedPointArray { numerators, denominator: 10i128.pow(15), is_rounded: true });
}
