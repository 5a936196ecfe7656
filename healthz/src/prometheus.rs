//! The checks as Prometheus series.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use crate::Health;

/// Gives the gauge `check{route="livez",check="NAME"}` for each check: 1 while it passes, else 0.
/// The routes are `livez` and `readyz`. Needs the feature `prometheus`.
///
/// Each scrape reads the checks anew, so an expiry shows and a removed check leaves no series.
///
/// ```
/// use prometheus_client::{encoding::prometheus_text::encode, registry::Registry};
///
/// let health = healthz::Health::new();
/// health.readyz().check("cache").pass();
/// let mut registry = Registry::with_prefix("shop");
/// registry.register_collector(Box::new(health.collector()));
///
/// let mut page = String::new();
/// encode(&mut page, &registry).unwrap();
/// assert!(page.contains(r#"shop_check{route="readyz",check="cache"} 1"#));
/// ```
#[derive(Clone)]
pub struct HealthCollector(Health);

impl Health {
    /// These checks for a registry of prometheus-client. Needs the feature `prometheus`.
    pub fn collector(&self) -> HealthCollector {
        HealthCollector(self.clone())
    }
}

impl Collector for HealthCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let help = "Whether the check passes.";
        let mut gauge = encoder.encode_descriptor("check", help, None, MetricType::Gauge)?;
        for (route, group) in [("livez", self.0.livez()), ("readyz", self.0.readyz())] {
            for check in group.statuses() {
                // No valid name has a character that a label would have to escape.
                let labels = [("route", route), ("check", &check.name)];
                gauge.encode_family(&labels)?.encode_gauge(&i64::from(check.failure.is_none()))?;
            }
        }
        Ok(())
    }
}

/// A collector's vtable keeps this in the binary, and a derived one would keep that of every field.
impl fmt::Debug for HealthCollector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HealthCollector")
    }
}
