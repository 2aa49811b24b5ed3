//! Answers that take long to make, and are made only as fast as their client takes them.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use tokio::runtime::Handle;

use crate::Server;
use crate::body::channel;

/// An answer of `chunks`. No more of them are made once its client goes or stalls, and `permit` is held
/// until then.
pub(crate) fn pumped(
    server: &Server,
    media: &'static str,
    permit: impl Send + 'static,
    mut chunks: impl Iterator<Item = Vec<u8>> + Send + 'static,
) -> Response {
    let (timeout, (sender, body)) = (server.engine.config().settings.stall_timeout(), channel(1));
    tokio::task::spawn_blocking(move || {
        let _held = permit;
        chunks.all(|chunk| Handle::current().block_on(sender.send_timeout(chunk, timeout)).is_ok())
    });
    ([(CONTENT_TYPE, media)], body).into_response()
}
