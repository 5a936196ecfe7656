//! Probes beside the routes of an axum app.

use axum::{Router, routing::get};
use healthz::{Health, Schedule};

async fn ping_database() -> std::io::Result<()> {
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let health = Health::new();
    health.readyz().periodic_check("database", Schedule::default(), ping_database)?;

    let mut app = Router::new().route("/", get(async || "hello\n"));
    for route in Health::ROUTES {
        app = app.route_service(route, health.clone());
    }

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/readyz?verbose", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
