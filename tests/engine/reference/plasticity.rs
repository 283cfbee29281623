//! Weights that learn, by `docs/plasticity.md`. STDP sums over pairs of spikes, and keeps no traces.
//!
//! A change that is rounded may come out one quantum apart, so each weight is checked and then adopted.

use rheobase::internals::model::{PlasticRule, Plasticity};
use rheobase::internals::network::Synapse;
use rheobase::internals::number::{Exact, Step, exact_to_f64};
use rheobase::job::RecordedWeights;

use super::{Real, Trial};

/// The multiple of 1 / `denominator` that is nearest to a number.
fn round_to_denominator(number: Real, denominator: i128) -> Exact {
    match number {
        Real::Exact(exact) => (exact * denominator).round() / denominator,
        Real::Float(value) => Exact::new((value * denominator as f64).round() as i128, denominator),
    }
}

/// What changes are rounded to, as a grid.
fn compute_rounding_denominator(plasticity: &Plasticity) -> i128 {
    let amount = match plasticity.rule {
        PlasticRule::Stdp { potentiate, depress, .. } => potentiate.abs().max(depress.abs()),
        PlasticRule::Hebb { rate } => exact_to_f64(rate).abs(),
    };
    let reach = exact_to_f64(plasticity.min).abs().max(exact_to_f64(plasticity.max).abs());
    let coarsest = if amount > 0.0 { (1e-10 * reach).min(1e-6 * amount) } else { 1e-10 * reach };
    let is_fine = |denominator: &i128| reach == 0.0 || *denominator as f64 * coarsest > 1.0 + 1e-9;
    (0..).map(|digits| 10_i128.pow(digits)).find(is_fine).unwrap()
}

impl Trial<'_> {
    /// Changes the weights after step `t`, and compares them with that step's row.
    pub(super) fn update_weights(&mut self, t: Step, recorded: &[RecordedWeights]) {
        let model = &self.network.model;
        let plastic = model.projections.iter().enumerate().filter_map(|(at, p)| Some((at, p, p.plasticity.as_ref()?)));
        for (place, (index, projection, plasticity)) in plastic.enumerate() {
            let (denominator, fine) =
                (self.network.weight_denominator(index), compute_rounding_denominator(plasticity));
            let fine = if denominator % fine == 0 { fine } else { denominator };
            let [min, max] =
                [plasticity.min, plasticity.max].map(|bound| round_to_denominator(Real::Exact(bound), denominator));
            let mut row = recorded[place].trials[self.number as usize][t as usize].iter();
            let mut incoming = std::mem::take(&mut self.incoming[projection.to]);
            for (_, synapse) in incoming.iter_mut().flatten().filter(|(of, _)| *of == index) {
                let (found, mut slack) = (*row.next().unwrap(), 0.0);
                for change in self.compute_weight_changes(index, plasticity.rule, synapse, t).into_iter().flatten() {
                    let is_exact = matches!(change, Real::Exact(_));
                    let change = round_to_denominator(change, if is_exact { denominator } else { fine });
                    synapse.weight = (synapse.weight + change).clamp(min, max);
                    slack += if is_exact { 0.0 } else { 1.1 / fine as f64 };
                }
                let (expected, name) = (exact_to_f64(synapse.weight), &projection.name);
                assert!(
                    (found - expected).abs() <= slack,
                    "{synapse:?} of `{name}` at step {t}: the engine has {found}"
                );
                if found != expected {
                    synapse.weight += round_to_denominator(Real::Float(found - expected), denominator);
                }
            }
            assert!(row.next().is_none(), "columns of `{}`", projection.name);
            self.incoming[projection.to] = incoming;
        }
    }

    /// What a rule adds to a weight at a step, in order.
    fn compute_weight_changes(&self, index: usize, rule: PlasticRule, synapse: &Synapse, t: Step) -> [Option<Real>; 2] {
        let projection = &self.network.model.projections[index];
        let x = |t: Step| match t.checked_sub(synapse.delay.into()) {
            Some(sent) => self.history[projection.from][sent as usize][synapse.source as usize].output,
            None => Real::ZERO,
        };
        let y = |t: Step| self.history[projection.to][t as usize][synapse.target as usize].output;
        match rule {
            PlasticRule::Hebb { rate } => {
                let product = x(t).to_f64() * y(t).to_f64();
                let change = match product.abs() == 1.0 {
                    true => Real::Exact(rate * product as i128),
                    false => Real::Float(exact_to_f64(rate) * product),
                };
                [(product != 0.0).then_some(change), None]
            }
            PlasticRule::Stdp { potentiate, depress, tau_plus, tau_minus } => {
                // Pairs further apart add less than a float can tell.
                let pairs = |output: &dyn Fn(Step) -> Real, closest: Step, tau: f64| {
                    let lags = (closest..=t.min((40.0 * tau) as Step)).filter(|lag| output(t - lag).is_on());
                    lags.map(|lag| (-(lag as f64) / tau).exp()).sum::<f64>()
                };
                [
                    x(t).is_on().then(|| Real::Float(-depress * pairs(&y, 1, tau_minus))),
                    y(t).is_on().then(|| Real::Float(potentiate * pairs(&x, 0, tau_plus))),
                ]
            }
        }
    }
}
