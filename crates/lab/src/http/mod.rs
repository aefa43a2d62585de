//! Runs the lab's three HTTP listeners. Each passes a complete [`Request`] to a function that returns a [`Reply`].

pub mod client;
mod reply;
mod request;

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
pub use reply::{HttpResult, Reply, escape};
pub use request::{Params, Request, encode};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::fault::{Defect, Faults};

const MAX_BODY: usize = 256 * 1024;

/// A shutdown signal, which fires when its sender is dropped.
pub type Shutdown = watch::Receiver<()>;

pub struct Listener {
    socket: TcpListener,
    port: u16,
}

impl Listener {
    pub async fn bind(port: u16) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { port: socket.local_addr()?.port(), socket })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Serves in the background until `stop` fires.
    pub fn serve(
        self,
        faults: Faults,
        mut stop: Shutdown,
        handler: impl Fn(&Request) -> HttpResult + Send + Sync + 'static,
    ) {
        let (handler, stop_streams) = (Arc::new(handler), stop.clone());
        let router = Router::new().fallback(move |request| async move {
            let (Ok(reply) | Err(reply)) = answer(request, faults, handler).await;
            response(reply, stop_streams)
        });
        let service = router.into_make_service_with_connect_info::<request::Connection>();
        let server = axum::serve(self.socket, service).with_graceful_shutdown(async move {
            let _ = stop.changed().await;
        });
        tokio::spawn(server.into_future());
    }
}

async fn answer(
    request: axum::extract::Request,
    faults: Faults,
    handler: Arc<impl Fn(&Request) -> HttpResult + Send + Sync + 'static>,
) -> HttpResult {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, MAX_BODY).await;
    if faults.has(Defect::Always500) {
        return Err(Reply::internal_error());
    }
    if faults.has(Defect::Always401) {
        return Err(Reply::text(401, "Unauthorized.").header("www-authenticate", r#"Bearer realm="lab""#));
    }
    let request = Request::new(head, body.map_err(|_| Reply::text(413, "The body is too large."))?);
    // A handler may block on the upstream, which this same thread may be serving.
    tokio::task::spawn_blocking(move || handler(&request)).await.map_err(|_| Reply::internal_error())?
}

fn response(reply: Reply, mut stop: Shutdown) -> Response {
    let body = match reply.feed {
        None => Body::from(reply.body),
        Some(mut feed) => {
            let events = stream::poll_fn(move |context| feed.poll_recv(context))
                .map(|message| reply::event(&message))
                .take_until(async move { stop.changed().await });
            Body::from_stream(stream::iter([reply.body]).chain(events).map(Ok::<_, Infallible>))
        }
    };
    let head = Response::builder().status(reply.status);
    let head = reply.headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
    head.body(body).unwrap_or_else(|_| axum::http::StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
