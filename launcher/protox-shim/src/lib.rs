//! Stands in for `tonic-prost-build` in etcd-client's build script, which would otherwise need
//! `protoc`. It has the three calls that the script makes, parses with protox, and generates clients
//! only. etcd-client is pinned, because a release that calls anything else will not compile.

use std::fmt::Write;
use std::io;

use prost_build::{Config, Method, Service, ServiceGenerator};

/// Starts a build.
pub fn configure() -> Builder {
    Builder
}

/// A build of clients.
#[derive(Debug)]
pub struct Builder;

impl Builder {
    /// Servers are not supported.
    pub fn build_server(self, wanted: bool) -> Self {
        assert!(!wanted, "this stand-in for tonic-prost-build generates clients only");
        self
    }

    /// Writes one file for each package to `OUT_DIR`.
    pub fn compile_protos(self, protos: &[&str], includes: &[&str]) -> io::Result<()> {
        let descriptors = protox::compile(protos, includes).map_err(io::Error::other)?;
        Config::new().service_generator(Box::new(Clients)).compile_fds(descriptors)
    }
}

struct Clients;

impl ServiceGenerator for Clients {
    fn generate(&mut self, service: Service, code: &mut String) {
        let (name, module) = (&service.name, service.name.to_lowercase());
        // The name on the wire is `KV`, where Rust's is `Kv`.
        let wire_name = format!("{}.{}", service.package, service.proto_name);
        let methods: String = service.methods.iter().map(|m| method(&wire_name, m)).collect();
        write!(
            code,
            "pub mod {module}_client {{
                use tonic::codegen::*;
                #[derive(Debug, Clone)]
                pub struct {name}Client<T>(tonic::client::Grpc<T>);
                impl<T> {name}Client<T>
                where
                    T: tonic::client::GrpcService<tonic::body::Body>,
                    T::Error: Into<StdError>,
                    T::ResponseBody: Body<Data = Bytes> + Send + 'static,
                    <T::ResponseBody as Body>::Error: Into<StdError> + Send,
                {{
                    pub fn new(channel: T) -> Self {{ Self(tonic::client::Grpc::new(channel)) }}
                    pub fn max_decoding_message_size(self, limit: usize) -> Self {{
                        Self(self.0.max_decoding_message_size(limit))
                    }}
                    pub fn max_encoding_message_size(self, limit: usize) -> Self {{
                        Self(self.0.max_encoding_message_size(limit))
                    }}
                    {methods}
                }}
            }}"
        )
        .expect("a string takes any text");
    }
}

fn method(service: &str, method: &Method) -> String {
    let Method { name, proto_name, input_type: input, output_type: output, .. } = method;
    let (parameter, into) = if method.client_streaming {
        (format!("IntoStreamingRequest<Message = super::{input}>"), "into_streaming_request")
    } else {
        (format!("IntoRequest<super::{input}>"), "into_request")
    };
    let stream = format!("tonic::codec::Streaming<super::{output}>");
    let (call, output) = match (method.client_streaming, method.server_streaming) {
        (false, false) => ("unary", format!("super::{output}")),
        (true, false) => ("client_streaming", format!("super::{output}")),
        (false, true) => ("server_streaming", stream),
        (true, true) => ("streaming", stream),
    };
    format!(
        "pub async fn {name}(
            &mut self,
            request: impl tonic::{parameter},
        ) -> Result<tonic::Response<{output}>, tonic::Status> {{
            self.0.ready().await.map_err(|error| tonic::Status::from_error(error.into()))?;
            let mut request = request.{into}();
            request.extensions_mut().insert(GrpcMethod::new({service:?}, {proto_name:?}));
            let path = http::uri::PathAndQuery::from_static(\"/{service}/{proto_name}\");
            self.0.{call}(request, path, tonic_prost::ProstCodec::default()).await
        }}"
    )
}
