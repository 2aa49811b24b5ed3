//! A keep-alive HTTP/1.1 connection to the server.

use std::convert::Infallible;
use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, future, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::Request;
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{HOST, HeaderValue};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpStream;

type Body = UnsyncBoxBody<Bytes, Infallible>;

pub struct Client {
    host: HeaderValue,
    requests: SendRequest<Body>,
}

impl Client {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let (requests, connection) = handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(Self { host: address.to_string().try_into()?, requests })
    }

    pub async fn ksql(&mut self, statements: &str) -> Result<()> {
        let body = Full::from(json!({"ksql": statements}).to_string());
        self.post("/ksql", body.boxed_unsync()).await?.rest().await.map(drop)
    }

    /// The rows of a query, once its header has come. `sql` needs no escapes in JSON.
    pub async fn query(&mut self, sql: &str) -> Result<Lines> {
        let body = Full::from(format!(r#"{{"sql":"{sql}"}}"#));
        let mut lines = self.post("/query-stream", body.boxed_unsync()).await?;
        lines.next().await?.context("a query's answer has no header")?;
        Ok(lines)
    }

    /// Sends chunks of rows as they come, and gives the acknowledgements as those do.
    pub async fn insert(
        &mut self,
        target: &str,
        rows: impl Stream<Item = String> + Send + 'static,
    ) -> Result<Acks> {
        let first = future::ready(format!("{}\n", json!({"target": target})));
        let frames = stream::once(first).chain(rows).map(|chunk| Ok(Frame::data(chunk.into())));
        let lines = self.post("/inserts-stream", StreamBody::new(frames).boxed_unsync()).await?;
        Ok(Acks { lines, count: 0 })
    }

    async fn post(&mut self, path: &'static str, body: Body) -> Result<Lines> {
        self.requests.ready().await?;
        let request = Request::post(path).header(HOST, &self.host).body(body)?;
        let (head, body) = self.requests.send_request(request).await?.into_parts();
        let lines = Lines { body, unread: Bytes::new() };
        if !head.status.is_success() {
            bail!("{path} answered {}: {}", head.status, lines.rest().await?.escape_ascii());
        }
        Ok(lines)
    }
}

/// A response, a line at a time.
pub struct Lines {
    body: Incoming,
    unread: Bytes,
}

impl Lines {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                return Ok(Some(self.unread.split_to(end + 1).slice(..end)));
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            let more = frame?.into_data().unwrap_or_default();
            self.unread =
                if self.unread.is_empty() { more } else { [&*self.unread, &more].concat().into() };
        }
    }

    /// Fails unless this is the next line.
    pub async fn expect(&mut self, wanted: &str) -> Result<()> {
        let line = self.next().await?.with_context(|| format!("{wanted} never came"))?;
        ensure!(line == wanted, "got {} in place of {wanted}", line.escape_ascii());
        Ok(())
    }

    /// Fails unless the response ends here.
    pub async fn end(self) -> Result<()> {
        let rest = self.rest().await?;
        ensure!(rest.is_empty(), "an answer has {} bytes too many", rest.len());
        Ok(())
    }

    pub async fn rest(self) -> Result<Vec<u8>> {
        Ok([self.unread, self.body.collect().await?.to_bytes()].concat())
    }
}

/// The answers to inserted rows.
pub struct Acks {
    lines: Lines,
    count: u64,
}

impl Acks {
    /// Fails unless the next `rows` rows are acknowledged.
    pub async fn expect(&mut self, rows: u64) -> Result<()> {
        for seq in self.count..self.count + rows {
            self.lines.expect(&format!(r#"{{"status":"ok","seq":{seq}}}"#)).await?;
        }
        self.count += rows;
        Ok(())
    }
}

/// The lines for the numbers below `count`, in chunks of the size that a buffered writer sends.
pub fn chunks(count: u64, line: fn(u64) -> String) -> impl Stream<Item = String> + Send {
    const LINES: u64 = 500;
    let chunk = move |first| (first..count.min(first + LINES)).map(line).collect();
    stream::iter((0..count).step_by(LINES as usize).map(chunk))
}
