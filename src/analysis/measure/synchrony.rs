//! Golomb's χ: the deviation over time of the mean output, over the root of the mean variance of single outputs.
//! It is 1 where all units do the same, and about 1 / √N where they are independent.

pub struct Synchrony {
    /// For each unit, its output summed over the current bin, and over the completed bins.
    current_bin: Vec<f64>,
    sums: Vec<f64>,
    /// A superset of the units whose current bin is nonzero, so that a bin's cost is proportional to its spikes.
    dirty_units: Vec<u32>,
    bin_count: f64,
    /// Over the bins, the sum of each unit's square, and of the square of the sum of all.
    unit_squares: f64,
    population_squares: f64,
}

impl Synchrony {
    pub fn new(size: usize) -> Self {
        let (open, sums) = (vec![0.0; size], vec![0.0; size]);
        Self {
            current_bin: open,
            sums,
            dirty_units: Vec::new(),
            bin_count: 0.0,
            unit_squares: 0.0,
            population_squares: 0.0,
        }
    }

    #[inline]
    pub fn add_output(&mut self, unit: usize, output: f64) {
        if self.current_bin[unit] == 0.0 && output != 0.0 {
            self.dirty_units.push(unit as u32);
        }
        self.current_bin[unit] += output;
    }

    pub fn end_bin(&mut self) {
        // Sum in unit order, so that a resumed run rounds like an uninterrupted one.
        self.dirty_units.sort_unstable();
        let mut population_sum = 0.0;
        for unit in self.dirty_units.drain(..).map(|unit| unit as usize) {
            let output = std::mem::take(&mut self.current_bin[unit]);
            self.sums[unit] += output;
            self.unit_squares += output * output;
            population_sum += output;
        }
        self.population_squares += population_sum * population_sum;
        self.bin_count += 1.0;
    }

    /// χ over `unit_count` units, or `None` if none of them varies.
    pub fn compute_chi(&self, unit_count: f64) -> Option<f64> {
        let unit_variation = self.unit_squares - self.sums.iter().map(|sum| sum * sum).sum::<f64>() / self.bin_count;
        let population_variation = self.population_squares - self.sums.iter().sum::<f64>().powi(2) / self.bin_count;
        (unit_variation > 1e-10 * self.unit_squares)
            .then(|| (population_variation / (unit_count * unit_variation)).clamp(0.0, 1.0).sqrt())
    }

    pub fn save(&self) -> Vec<f64> {
        [&[self.bin_count, self.unit_squares, self.population_squares], &self.current_bin[..], &self.sums[..]].concat()
    }

    pub fn restore(&mut self, saved: &[f64]) -> Option<()> {
        let (&totals, arrays) =
            saved.split_first_chunk().filter(|(_, arrays)| arrays.len() == 2 * self.current_bin.len())?;
        let (current_bin, sums) = arrays.split_at(self.current_bin.len());
        [self.bin_count, self.unit_squares, self.population_squares] = totals;
        self.sums.copy_from_slice(sums);
        current_bin.iter().enumerate().for_each(|(unit, &output)| self.add_output(unit, output));
        Some(())
    }
}
