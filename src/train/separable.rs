//! Whether a system of homogeneous linear inequalities has a solution.
//!
//! By Motzkin's theorem, either some w satisfies all, or a sum of them with factors λ ≥ 0 yields 0 > 0. A
//! floating-point linear program finds the λ with the least residual, and its dual gives w. Either certificate is then
//! verified in integer arithmetic.

use std::time::Duration;

use microlp::{ComparisonOp, OptimizationDirection, Problem};
use num_bigint::BigInt;
use num_traits::{FromPrimitive, Signed, Zero};

const MAX_INPUTS: usize = 128;
const MAX_CELLS: usize = 1_000_000;
/// The simplex method can stall, though it rarely does.
const SOLVER_TIMEOUT: Duration = Duration::from_secs(20);

/// Whether one output unit can classify every training example correctly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Separability {
    /// It did so for a full epoch.
    Learned,
    /// It has not done so yet, but suitable weights exist.
    Separable,
    /// Weights exist for the data as given, but not for the rounded inputs that the unit receives.
    SeparableBeforeRounding,
    /// No weights classify even this subset of rows (numbered from 1) correctly.
    NotSeparable(Vec<u32>),
    /// Undecided, for the given reason.
    Unchecked(String),
}

/// terms · w > 0, or ≥ 0.
pub struct Inequality {
    pub terms: Vec<i128>,
    pub is_strict: bool,
    /// The data row that it derives from, if any.
    pub row: Option<u32>,
}

pub fn fits_solver_limits(examples: usize, inputs: usize) -> bool {
    inputs <= MAX_INPUTS && examples * inputs <= MAX_CELLS
}

pub fn describe_solver_limits() -> String {
    format!("the check stops at {MAX_INPUTS} inputs, or a million values")
}

pub fn decide_separability(inequalities: &[Inequality]) -> Separability {
    let Some((weights, factors)) = solve_linear_program(inequalities, |inequality| inequality.is_strict) else {
        return Separability::Unchecked("the linear program found no answer in time".into());
    };
    if satisfies_all(&weights, inequalities) {
        return Separability::Separable;
    }
    // Rounding can give irrelevant rows small nonzero factors, but a relevant row can have a tiny factor too.
    for cutoff in [1e-9, 0.0] {
        let used: Vec<_> = inequalities
            .iter()
            .zip(&factors)
            .filter(|&(_, &factor)| factor > cutoff)
            .map(|(inequality, _)| inequality)
            .collect();
        if proves_infeasibility(&used) {
            return Separability::NotSeparable(used.iter().filter_map(|inequality| inequality.row).collect());
        }
    }
    // Rounding can invalidate a solution that lies exactly on a bound, so retry for an interior one.
    let has_bounds = inequalities.iter().any(|inequality| !inequality.is_strict);
    match has_bounds
        .then(|| solve_linear_program(inequalities, |inequality| inequality.terms.iter().any(|&term| term != 0)))
        .flatten()
    {
        Some((weights, _)) if satisfies_all(&weights, inequalities) => Separability::Separable,
        _ => Separability::Unchecked("the classes come too close for the linear program's floats".into()),
    }
}

/// Returns the w that maximises the margin of the `strict` inequalities, and the factors λ.
fn solve_linear_program(
    inequalities: &[Inequality],
    strict: impl Fn(&Inequality) -> bool,
) -> Option<(Vec<BigInt>, Vec<f64>)> {
    let mut problem = Problem::new(OptimizationDirection::Minimize);
    problem.set_time_limit(SOLVER_TIMEOUT);
    let factors: Vec<_> = inequalities.iter().map(|_| problem.add_var(0.0, (0.0, f64::INFINITY))).collect();
    let data_inequalities = || inequalities.iter().filter(|inequality| inequality.row.is_some());
    let size = |unknown: usize| {
        data_inequalities().map(|inequality| inequality.terms[unknown].abs()).max().unwrap_or(0).max(1) as f64
    };
    let sizes: Vec<f64> = (0..inequalities[0].terms.len()).map(size).collect();
    for (unknown, size) in sizes.iter().enumerate() {
        // A bound on one unknown is scale-invariant.
        let scaled = |inequality: &Inequality| {
            inequality.terms[unknown] as f64 / if inequality.row.is_some() { *size } else { 1.0 }
        };
        let terms = factors.iter().copied().zip(inequalities.iter().map(scaled)).filter(|&(_, term)| term != 0.0);
        let slack = [1.0, -1.0].map(|sign| (problem.add_var(1.0, (0.0, f64::INFINITY)), sign));
        problem.add_constraint(terms.chain(slack).collect::<Vec<_>>(), ComparisonOp::Eq, 0.0);
    }
    let strict =
        factors.iter().zip(inequalities).filter(|(_, inequality)| strict(inequality)).map(|(&factor, _)| (factor, 1.0));
    problem.add_constraint(strict.collect::<Vec<_>>(), ComparisonOp::Eq, 1.0);
    let solution = problem.solve().ok()?.into_solution().ok()?;
    let to_integer = |(dual, size): (&f64, &f64)| BigInt::from_f64(-dual / size * 2f64.powi(200)).unwrap_or_default();
    let weights = solution.duals()?.iter().zip(&sizes).map(to_integer).collect();
    Some((weights, factors.iter().map(|&factor| solution.var_value(factor)).collect()))
}

fn satisfies_all(weights: &[BigInt], inequalities: &[Inequality]) -> bool {
    inequalities.iter().all(|inequality| {
        let sum: BigInt = inequality.terms.iter().zip(weights).map(|(&term, weight)| weight * term).sum();
        sum.is_positive() || sum.is_zero() && !inequality.is_strict
    })
}

/// Whether a non-negative combination of `used` yields 0 > 0.
fn proves_infeasibility(used: &[&Inequality]) -> bool {
    let Some(first) = used.first() else { return false };
    let equation =
        |unknown: usize| used.iter().map(|inequality| BigInt::from(inequality.terms[unknown])).collect::<Vec<_>>();
    let mut rows: Vec<Vec<BigInt>> = (0..first.terms.len()).map(equation).collect();
    // Gauss-Jordan elimination without fractions (Bareiss), up to the first column that depends on those before it.
    let mut pivot = BigInt::from(1);
    for column in 0..used.len() {
        let Some(pivot_index) = (column..rows.len()).find(|&row| !rows[row][column].is_zero()) else {
            // The factors are −rows[i][column] / pivot for the columns before, and 1 for this one.
            let factors = rows[..column].iter().map(|row| -&row[column] * pivot.signum()).chain([pivot.abs()]);
            let factors: Vec<BigInt> = factors.collect();
            return !factors.iter().any(Signed::is_negative)
                && factors.iter().zip(used).any(|(factor, inequality)| inequality.is_strict && factor.is_positive());
        };
        rows.swap(column, pivot_index);
        let pivot_row = rows[column].clone();
        for (_, row) in rows.iter_mut().enumerate().filter(|&(index, _)| index != column) {
            for next_column in column + 1..used.len() {
                row[next_column] =
                    (&row[next_column] * &pivot_row[column] - &row[column] * &pivot_row[next_column]) / &pivot;
            }
        }
        pivot = pivot_row[column].clone();
    }
    false
}
