//! The statistics of interspike intervals, as columns of `show`.

use rheobase::Trace;
use rheobase::analysis::IntervalStatistics;
use serde_json::{Value, json};

use super::print::format_optional_number;

/// Reports the mean interval in milliseconds if the trace has a `dt`, otherwise in steps.
#[derive(Clone, Copy)]
pub struct IntervalColumns {
    dt_ms: Option<f64>,
}

impl IntervalColumns {
    pub fn from_trace(trace: &Trace) -> Self {
        Self { dt_ms: trace.dt_ms }
    }

    pub fn get_headings(self) -> [&'static str; 4] {
        [self.dt_ms.map_or("interval (steps)", |_| "interval (ms)"), "CV", "CV2", "LV"]
    }

    /// The column names for JSON and CSV.
    pub fn get_keys(self) -> [&'static str; 4] {
        [self.dt_ms.map_or("interval_steps", |_| "interval_ms"), "cv", "cv2", "lv"]
    }

    pub fn get_values(self, intervals: Option<IntervalStatistics>) -> [Option<f64>; 4] {
        let numbers =
            |IntervalStatistics { mean, cv, cv2, lv }| [mean * self.dt_ms.unwrap_or(1.0), cv, cv2, lv].map(Some);
        intervals.map(numbers).unwrap_or_default()
    }

    pub fn format_cells(self, intervals: Option<IntervalStatistics>) -> [String; 4] {
        self.get_values(intervals).map(format_optional_number)
    }

    pub fn extend_json(self, mut object: Value, intervals: Option<IntervalStatistics>) -> Value {
        for (key, number) in self.get_keys().into_iter().zip(self.get_values(intervals)) {
            number.into_iter().for_each(|number| object[key] = json!(number));
        }
        object
    }
}
