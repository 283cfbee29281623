//! Random `[projection]` tables.

use super::{ModelGenerator, PopulationSpec, Style, Table, UnitKind};

/// The weights that a rule may bring.
#[derive(Clone, Copy, PartialEq)]
enum WeightConstraint {
    Ones,
    Positive,
    /// Positive, with a `weight` of the source's sign.
    Dale,
    Any,
}

impl WeightConstraint {
    fn get_candidates(self) -> &'static str {
        match self {
            Self::Ones => "1",
            Self::Positive | Self::Dale => "1 2 0.5 0.1",
            Self::Any => "1 1 -1 -1 2 -3 0.5 0.1 0.7 -0.2",
        }
    }
}

/// A projection that is being written.
struct ProjectionBuilder<'a> {
    table: Table,
    source: &'a PopulationSpec,
    target: &'a PopulationSpec,
    weights: WeightConstraint,
    /// The delays to choose from, until a rule has used them for its own.
    delays: Option<&'static str>,
    /// Whether no unit may connect to itself.
    excludes_autapses: bool,
}

impl ModelGenerator {
    pub(super) fn generate_projection(
        &mut self,
        number: usize,
        source: &PopulationSpec,
        target: &PopulationSpec,
    ) -> Table {
        let mut table = Table::new(format!("projection.onto{}_{number}", target.index));
        table.set("from", format!("'p{}'", source.index));
        table.set("to", format!("'p{}'", target.index));
        let loopless = source.index == target.index && source.size > 1 && self.rng.sample_bool(0.4);
        if loopless {
            table.set("autapses", false);
        }
        let may_veto = source.kind.is_binary() && source.dale_sign != Some("excitatory");
        let weights =
            if matches!(target.kind, UnitKind::Threshold | UnitKind::Sign) && may_veto && self.sample_option(0.12) {
                table.set("veto", true);
                WeightConstraint::Ones
            } else if self.configure_receptor(source.kind, target, &mut table) {
                WeightConstraint::Positive
            } else if source.dale_sign.is_some() {
                WeightConstraint::Dale
            } else {
                WeightConstraint::Any
            };
        let delays = match self.style {
            _ if target.allows_zero_delay && source.index < target.index => {
                self.rng.choose_item(&["0", "0", "0 0 1 3"])
            }
            Style::Quiet => {
                self.rng.choose_item(&["1", "1 2 9", "63 64 65 200", "1 255 256 257", "2 1023 1024 1025 1200"])
            }
            _ if self.steps > 70 && self.rng.sample_bool(0.3) => "1 31 63 64 65 70",
            _ => self.rng.choose_item(&["1", "1", "1", "1 2 3", "2 3 4", "4 5 8"]),
        };
        let mut link =
            ProjectionBuilder { table, source, target, weights, delays: Some(delays), excludes_autapses: loopless };
        let rule = self.generate_rule(&mut link);
        link.table.set("connect", rule);
        if weights != WeightConstraint::Ones {
            let weight = self.generate_weight(&link);
            link.table.set("weight", weight);
        }
        if let Some(delays) = link.delays {
            link.table.set("delay", self.generate_delay(target.size, delays));
        }
        link.table
    }

    /// Perhaps sets `tau_syn` and `reversal`, and says whether that makes a conductance.
    pub(super) fn configure_receptor(&mut self, source: UnitKind, target: &PopulationSpec, table: &mut Table) -> bool {
        if target.kind != UnitKind::Leaky || self.rng.sample_bool(0.4) {
            return false;
        }
        table.set("tau_syn", self.rng.choose_word("0.5 2 2 5"));
        // Sources that can be negative would make a conductance so.
        let conducts = self.style == Style::Spiking
            && self.rng.sample_bool(0.25)
            && !matches!(source, UnitKind::Sign | UnitKind::Typed);
        if conducts {
            table.set("reversal", self.rng.choose_word("6 0 -2"));
        }
        conducts
    }

    fn generate_weight(&mut self, link: &ProjectionBuilder) -> String {
        let size = link.target.size;
        match link.weights {
            WeightConstraint::Positive => self.rng.generate_value(size, "0.01 0.1 0.5", &["{ uniform = [0, 0.3] }"]),
            WeightConstraint::Dale if link.source.dale_sign == Some("excitatory") => {
                self.rng.generate_value(size, "0 0.3 1 2", &["{ normal = [0.5, 1] }"])
            }
            WeightConstraint::Dale => self.rng.generate_value(size, "0 -0.3 -1 -2", &["{ normal = [-0.5, 1] }"]),
            _ if self.style == Style::Wide => {
                let numbers = "3000000001 -3000000000 2147483647 -2147483648 40000 -32769 0.000000001 1 -1";
                self.rng.generate_value(size, numbers, &["{ normal = [0, 1e9] }"])
            }
            _ => {
                let numbers =
                    self.rng.choose_item(&[link.weights.get_candidates(), "1 -1", "1 2 -1 '1/3' 127 -128 200"]);
                self.rng.generate_value(
                    size,
                    numbers,
                    &["{ normal = [0, 1] }", "{ uniform = [-1, 2] }", "{ lognormal = [-1, 0.5] }"],
                )
            }
        }
    }

    fn generate_delay(&mut self, size: usize, delays: &str) -> String {
        let (shortest, longest) = (delays.split(' ').next().unwrap(), delays.split(' ').next_back().unwrap());
        if shortest == longest {
            shortest.into()
        } else if shortest == "0" {
            // A draw never gives 0.
            self.rng.generate_array(&[size], delays)
        } else {
            let uniform = format!("{{ uniform = [{shortest}, {longest}] }}");
            let listed = self.rng.generate_value(size, delays, &["{ normal = [3, 2] }"]);
            if self.rng.sample_bool(0.3) { uniform } else { listed }
        }
    }

    fn generate_rule(&mut self, link: &mut ProjectionBuilder) -> String {
        let (sources, targets) = (link.source.size, link.target.size);
        let (pairs, gap) = (sources * targets, usize::from(link.excludes_autapses));
        // The reference visits every synapse at every step.
        let budget = 400_000 / self.steps;
        let degree = self.rng.choose_item(&[0, 1, 2, 3, 5, 12, 40]).min(1 + budget / sources.max(targets));
        loop {
            return match self.rng.sample_below(13) {
                0 if pairs <= budget => "'all_to_all'".into(),
                1 if sources == targets && !link.excludes_autapses => "'one_to_one'".into(),
                2 if pairs <= 2 * budget => {
                    format!("{{ pairwise_bernoulli = {} }}", self.rng.choose_word("0.02 0.1 0.5"))
                }
                3 => self.generate_fixed_count_rule(link, "fixed_indegree", degree, sources - gap),
                4 => self.generate_fixed_count_rule(link, "fixed_outdegree", degree, targets - gap),
                5 => {
                    self.generate_fixed_count_rule(link, "fixed_total_number", degree * targets, pairs - gap * targets)
                }
                6 if !link.excludes_autapses => self.generate_edges(link, (degree * targets).min(400)),
                7 if pairs <= budget.min(5000) => {
                    let (rows, shape) =
                        self.rng.choose_item(&[("target", [targets, sources]), ("source", [sources, targets])]);
                    let values = self.rng.generate_array(&shape, &format!("0 0 {}", link.weights.get_candidates()));
                    format!("{{ matrix = {{ rows = '{rows}', values = {values} }} }}")
                }
                8 if sources == targets && pairs <= budget && link.weights == WeightConstraint::Any => {
                    format!("{{ hebbian = {{ random = {} }} }}", self.rng.choose_word("1 2 5 64 65"))
                }
                9.. if link.source.shape == link.target.shape => self.generate_lateral_rule(link, budget / targets),
                _ => continue,
            };
        }
    }

    fn generate_fixed_count_rule(
        &mut self,
        link: &mut ProjectionBuilder,
        rule: &str,
        count: usize,
        distinct: usize,
    ) -> String {
        let multapses = self.rng.sample_bool(0.4);
        link.table.set("multapses", multapses);
        format!("{{ {rule} = {} }}", if multapses { count } else { count.min(distinct) })
    }

    fn generate_edges(&mut self, link: &mut ProjectionBuilder, count: usize) -> String {
        let delays = link.delays.take_if(|_| self.rng.sample_bool(0.5));
        let edges = self.rng.generate_list(count, |dice| {
            let (source, target) = (dice.sample_below(link.source.size), dice.sample_below(link.target.size));
            let delay = delays.map_or(String::new(), |delays| format!(", {}", dice.choose_word(delays)));
            format!("[{source}, {target}, {}{delay}]", dice.choose_word(link.weights.get_candidates()))
        });
        format!("{{ edges = {edges} }}")
    }

    /// A lateral rule with about `most` synapses onto a unit at most.
    fn generate_lateral_rule(&mut self, link: &mut ProjectionBuilder, most: usize) -> String {
        let (shape, numbers) = (&link.target.shape, link.weights.get_candidates());
        let boundary = self.rng.choose_word("open reflect periodic");
        link.table.set("boundary", format!("'{boundary}'"));
        let affordable = ((most as f64).powf(1.0 / shape.len() as f64) / 2.0) as usize;
        let reach = self.rng.choose_item(&[1, 2, 3, 5, 9, 70]).min(affordable.max(1));
        match self.rng.sample_below(4) {
            0 => {
                let (inner, outer) = (self.rng.choose_word(numbers), self.rng.choose_word(numbers));
                format!("{{ rings = [[{}, {inner}], [{reach}.5, {outer}]] }}", self.rng.sample_below(reach + 1))
            }
            1 if link.weights == WeightConstraint::Any => {
                let terms = "excite = 1, excite_sigma = 1.2, inhibit = 0.6, inhibit_sigma = 2.5";
                format!("{{ mexican_hat = {{ radius = {reach}, {terms} }} }}")
            }
            2 => {
                let longest = |side: usize| if boundary == "periodic" { reach.min((side - 1) / 2) } else { reach };
                let sides: Vec<_> =
                    shape.iter().map(|&side| 2 * self.rng.sample_below(longest(side) + 1) + 1).collect();
                format!("{{ kernel = {} }}", self.rng.generate_array(&sides, &format!("0 {numbers}")))
            }
            _ => {
                if self.rng.sample_bool(0.4) {
                    link.table.set("probability", 0.6);
                }
                format!("{{ within = {reach}{} }}", self.rng.choose_item(&["", ".5"]))
            }
        }
    }
}
