//! Binary and graded units.

use std::cmp::Ordering;

use rand::seq::SliceRandom;
use rheobase::internals::model::{Activation, Binary, Graded, Net, OutputKind, Receptor, Tie, Update};
use rheobase::internals::number::FixedPointArray;

use super::arrivals::{SynapticInput, sum_terms};
use super::{
    F32_TOLERANCE, F64_TOLERANCE, PopulationStep, Real, UnitResult, UnitState, get_unit_entry, is_event_sampled,
};

impl PopulationStep<'_> {
    pub(super) fn compute_initial_outputs(&self) -> Vec<UnitResult> {
        let initial = self.get_initial_values().unwrap_or(FixedPointArray::from_integers(vec![0]));
        let output = |unit| match self.population.output_kind() {
            OutputKind::Graded => Real::from_element(&initial, unit),
            _ => self.get_binary_output(initial.numerator(unit) > 0),
        };
        self.unit_range().map(|unit| UnitResult::exact(output(unit), Real::ZERO)).collect()
    }

    pub(super) fn step_graded(&self, graded: &Graded) -> Vec<UnitResult> {
        let (threshold, gain) =
            (self.get_parameter("threshold", &graded.threshold), self.get_parameter("gain", &graded.gain));
        let (tau, radius) = (graded.tau.as_ref().map(|tau| self.get_parameter("tau", tau)), self.get_radius());
        let outcome = |unit| {
            let (potential, slack) = self.compute_potential(unit, &self.collect_synaptic_inputs(unit, &[]), &radius);
            let activate = |u: f64| match &graded.activation {
                Activation::Linear => u,
                Activation::Relu => u.max(0.0),
                Activation::Saturating { low, high } => u.clamp(*low, *high),
                Activation::Logistic => 1.0 / (1.0 + (-u).exp()),
                Activation::Tanh => u.tanh(),
                Activation::Gaussian { amplitude, sigma } => {
                    let (amplitude, sigma) =
                        (self.get_parameter("amplitude", amplitude), self.get_parameter("sigma", sigma));
                    amplitude.get_f64(unit) * (-(u / sigma.get_f64(unit)).powi(2)).exp()
                }
            };
            let output = |potential: f64| {
                let goal = activate(gain.get_f64(unit) * (potential - threshold.get_f64(unit)));
                let last = self.get_previous_result(unit).map_or(0.0, |before| before.output.to_f64());
                tau.as_ref().map_or(goal, |tau| last + (goal - last) * (1.0 - (-1.0 / tau.get_f64(unit)).exp()))
            };
            let [low, y, high] = [-slack, 0.0, slack].map(|error| output(potential.to_f64() + error));
            let output_slack = (low - y).abs().max((high - y).abs()) + F32_TOLERANCE * (1.0 + y.abs());
            UnitResult { output: Real::Float(y), potential, potential_tolerance: slack, output_tolerance: output_slack }
        };
        self.unit_range().map(outcome).collect()
    }

    pub(super) fn step_binary(&self, binary: &Binary, memories: &[UnitState]) -> Vec<UnitResult> {
        let threshold = self.get_parameter("threshold", &binary.threshold);
        let refractory = self.get_parameter("refractory", &binary.refractory);
        let temperature = binary.temperature.as_ref().map(|temperature| self.get_parameter("temperature", temperature));
        let (radius, heat, clock) = (self.get_radius(), self.sample_noise("temperature"), self.sample_noise("update"));
        let in_turn = matches!(binary.update, Update::Sequential | Update::Random);
        let mut order: Vec<u32> = (0..self.population.size() as u32).collect();
        if binary.update == Update::Random {
            let key = self.trial.network.trial_key(self.index, "order", self.trial.number);
            order.shuffle(&mut key.with_index(self.t).create_rng());
        }

        let mut done = vec![None; order.len()];
        for unit in order.into_iter().map(|unit| unit as usize) {
            let arrivals = self.collect_synaptic_inputs(unit, if in_turn { &done } else { &[] });
            let (potential, slack) = self.compute_potential(unit, &arrivals, &radius);
            let recorded_on = self.get_recorded_output(unit) > 0.0;
            let u = (potential - Real::from_element(&threshold, unit)).shift_by_tolerance(recorded_on, slack);
            let was_on = self.get_previous_result(unit).is_some_and(|before| before.output.is_on());
            let waits = matches!(binary.update, Update::Poisson(mean) if !is_event_sampled(clock[unit], 1.0 - (-1.0 / mean).exp()));
            let vetoed = arrivals.iter().any(|arrival| arrival.receptor == Receptor::Veto && arrival.x.is_on());
            let on = if vetoed || memories[unit].is_refractory(self.t, refractory.numerator(unit)) {
                false
            } else if waits {
                was_on
            } else if let Some(temperature) = &temperature {
                let exponent = if binary.signed { -2.0 } else { -1.0 } * u.to_f64() / temperature.get_f64(unit);
                // The engine finds this probability in 32 bits.
                is_event_sampled(
                    heat[unit],
                    Real::Float(1.0 / (1.0 + exponent.exp())).shift_by_tolerance(recorded_on, 1e-6).to_f64(),
                )
            } else {
                match (u.compare(Real::ZERO), get_unit_entry(&binary.tie, unit)) {
                    (Ordering::Equal, Tie::Fire) => true,
                    (Ordering::Equal, Tie::Hold) => was_on,
                    (side, _) => side.is_gt(),
                }
            };
            let output = self.clamps[unit].unwrap_or(self.get_binary_output(on));
            done[unit] = Some(UnitResult { output, potential, potential_tolerance: slack, output_tolerance: 0.0 });
        }

        let mut row: Vec<UnitResult> = done.into_iter().flatten().collect();
        if let Some(winners) = binary.winners {
            self.keep_winners(&mut row, winners, &threshold);
        }
        row
    }

    fn keep_winners(&self, row: &mut [UnitResult], winners: usize, threshold: &FixedPointArray) {
        let merit = |unit: usize| {
            let merit = match self.population.neuron.net() {
                Net::Linear | Net::Quadratic => row[unit].potential - Real::from_element(threshold, unit),
                Net::Radial { .. } | Net::Distance { .. } => Real::ZERO - row[unit].potential,
            };
            merit.shift_by_tolerance(self.get_recorded_output(unit) > 0.0, row[unit].potential_tolerance)
        };
        let lots = self.sample_noise("lots");
        let mut rivals: Vec<usize> =
            self.unit_range().filter(|&unit| row[unit].output.is_on() && self.clamps[unit].is_none()).collect();
        rivals.sort_by(|&a, &b| merit(b).compare(merit(a)).then((lots[a], a).cmp(&(lots[b], b))));
        for &loser in rivals.iter().skip(winners) {
            row[loser].output = self.get_binary_output(false);
        }
    }

    /// Net input plus stimuli, and its slack.
    fn compute_potential(&self, unit: usize, arrivals: &[SynapticInput], radius: &FixedPointArray) -> (Real, f64) {
        let (net, radius) = (self.population.neuron.net(), Real::from_element(radius, unit));
        let direct = arrivals.iter().filter(|arrival| arrival.receptor == Receptor::Direct);
        let mut terms: Vec<Real> = direct.map(|arrival| arrival.compute_term(net)).collect();
        match net {
            Net::Linear | Net::Quadratic => {}
            Net::Radial { .. } => terms = vec![sum_terms(&terms) / (radius * radius)],
            Net::Distance { .. } => terms = vec![sum_terms(&terms).sqrt() / radius],
        }
        terms.extend(self.stimuli[unit].iter().map(|&(_, value)| value));
        match sum_terms(&terms) {
            // An irrational distance is a float even where its square is exact.
            Real::Float(value) => {
                (Real::Float(value), self.compute_tolerance(&terms).max(F64_TOLERANCE * (1.0 + value.abs())))
            }
            exact => (exact, self.compute_tolerance(&terms)),
        }
    }

    fn get_radius(&self) -> FixedPointArray {
        match self.population.neuron.net() {
            Net::Radial { radius } | Net::Distance { radius } => self.get_parameter("radius", radius),
            Net::Linear | Net::Quadratic => FixedPointArray::from_integers(vec![1]),
        }
    }

    /// The output of a binary unit.
    fn get_binary_output(&self, on: bool) -> Real {
        let off = if self.population.output_kind() == OutputKind::Sign { -1 } else { 0 };
        Real::from_integer(if on { 1 } else { off })
    }
}
