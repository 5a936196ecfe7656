//! A service that is live while its worker runs, and ready after five seconds.

use std::time::Duration;

use healthz::{Health, Server};
use tokio::time::sleep;

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let health = Health::new();
    let worker = health.livez().progress_check("worker", Duration::from_secs(10));
    let cache = health.readyz().check("cache");
    tokio::spawn(async move {
        for percent in (0..100).step_by(20) {
            cache.fail(format!("{percent}% warm"));
            sleep(Duration::from_secs(1)).await;
        }
        cache.pass();
    });
    tokio::spawn(async move {
        loop {
            sleep(Duration::from_secs(1)).await;
            worker.advance();
        }
    });

    let server = Server::bind("127.0.0.1:0").await?;
    println!("http://{}/readyz?verbose", server.local_addr()?);
    server.serve(health, std::future::pending::<()>()).await;
    Ok(())
}
