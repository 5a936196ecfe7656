//! Reads a Prometheus text page.

/// A page of metrics.
pub struct Metrics(pub(crate) String);

impl Metrics {
    /// The value of a series, written as on the page: `name{label="value"}`.
    #[track_caller]
    pub fn value(&self, series: &str) -> f64 {
        let value = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
        let Some(value) = self.0.lines().find_map(value) else {
            panic!("no series {series} in:\n{}", self.0)
        };
        value
    }
}
