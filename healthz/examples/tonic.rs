//! The gRPC health service on a tonic server.

use healthz::Health;
use tonic::transport::{Server, server::TcpIncoming};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let health = Health::new();
    health.readyz().check("config").pass();

    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?;
    println!("{}", incoming.local_addr()?);
    let service = health.grpc().with_service("shop.v1.Orders");
    Ok(Server::builder().add_service(service).serve_with_incoming(incoming).await?)
}
