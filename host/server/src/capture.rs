//! `/capture`: a persistent query and a range of its input, as a file for `wasmill replay`.

use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use wasmill_engine::CaptureRange;

use crate::body::BufferedBody;
use crate::media::JSON;
use crate::pump::pumped;
use crate::request::parse;
use crate::work::blocking;
use crate::{Failure, Server};

#[derive(Deserialize)]
struct Request {
    query: String,
    #[serde(flatten)]
    range: CaptureRange,
}

pub(crate) async fn stream(
    State(server): State<Server>,
    body: BufferedBody,
) -> Result<Response, Failure> {
    let Request { query, range } = parse(&body.bytes)?;
    let permit = server.slow_permit().await?;
    let engine = server.engine.clone();
    let capture = blocking(move || Ok(engine.capture(&query, range)?)).await?;
    Ok(pumped(&server, JSON, permit, capture))
}
