//! The collector's series, to the byte: dashboards depend on them.

use healthz::Health;
use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::registry::Registry;

use crate::SECOND;

const HEAD: &str = "\
# HELP etcd_launcher_check Whether the check passes.
# TYPE etcd_launcher_check gauge
";

#[tokio::test(start_paused = true)]
async fn each_scrape_shows_the_checks_as_they_are() {
    let health = Health::new();
    let mut registry = Registry::with_prefix("etcd_launcher");
    registry.register_collector(Box::new(health.collector()));
    let series = || {
        let mut page = String::new();
        encode(&mut page, &registry).unwrap();
        page.strip_prefix(HEAD).expect(&page).lines().map(str::to_owned).collect::<Vec<_>>()
    };

    health.livez().check("a").pass();
    health.readyz().expiring_check("a", SECOND).pass();
    let expected = [
        r#"etcd_launcher_check{route="livez",check="a"} 1"#,
        r#"etcd_launcher_check{route="readyz",check="a"} 1"#,
    ];
    assert_eq!(series(), expected);

    health.livez().remove("a");
    tokio::time::advance(2 * SECOND).await;
    assert_eq!(series(), [r#"etcd_launcher_check{route="readyz",check="a"} 0"#]);
}
