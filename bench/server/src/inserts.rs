//! Rows through `/inserts-stream`: a flood on one connection, and single rows on many.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use futures_util::stream;
use tokio::sync::mpsc;

use crate::client::{Client, chunks};
use crate::figures::{Meter, Table, Target};
use crate::server::Server;

const ROWS: u64 = 3_000_000;
const WRITERS: u64 = 64;
const TARGET: Target = Target { rate: Some(200_000), p99: None };

const SET_UP: &str = "
    CREATE STREAM readings (sensor STRING KEY, site STRING, at BIGINT, celsius DOUBLE, ok BOOLEAN)
      WITH (KAFKA_TOPIC = 'readings', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
";

/// A reading's sensor, site, time and whole degrees.
fn values(number: u64) -> (u64, u64, u64, u64) {
    (number % 10_000, number % 50, 1_800_000_000_000 + number, number % 40)
}

fn given(number: u64) -> String {
    let (sensor, site, at, degrees) = values(number);
    format!(
        "{{\"sensor\":\"s-{sensor}\",\"site\":\"site-{site}\",\"at\":{at},\
         \"celsius\":{degrees}.25,\"ok\":true}}\n"
    )
}

fn stored(number: u64) -> String {
    let (sensor, site, at, degrees) = values(number);
    format!(r#"["s-{sensor}","site-{site}",{at},{degrees}.25,true]"#)
}

pub async fn measure(server: Server, span: Duration, table: &mut Table) -> Result<()> {
    let mut client = server.client().await?;
    client.ksql(SET_UP).await?;
    let meter = Meter::start(&server)?;
    client.insert("readings", chunks(ROWS, given)).await?.expect(ROWS).await?;
    table.row("inserts, one stream", &meter.stop(ROWS, Vec::new())?, TARGET);

    let (meter, until, mut writers) = (Meter::start(&server)?, Instant::now() + span, Vec::new());
    for _ in 0..WRITERS {
        writers.push(tokio::spawn(write_singly(server.client().await?, until)));
    }
    let latencies: Result<Vec<_>> = try_join_all(writers).await?.into_iter().collect();
    let latencies = latencies?.concat();
    let singles = latencies.len() as u64;
    table.row("inserts, a row at a time", &meter.stop(singles, latencies)?, Target::default());

    let server = server.crash().await?;
    let mut client = server.client().await?;
    let mut rows = client.query("SELECT * FROM readings;").await?;
    for number in (0..ROWS).chain((0..singles).map(|_| ROWS)) {
        rows.expect(&stored(number)).await?;
    }
    rows.end().await
}

/// Sends a row whenever the last is acknowledged, and gives how long each took.
async fn write_singly(mut client: Client, until: Instant) -> Result<Vec<Duration>> {
    let (rows, mut unsent) = mpsc::unbounded_channel();
    let body = stream::poll_fn(move |context| unsent.poll_recv(context));
    let (mut acks, mut latencies) = (client.insert("readings", body).await?, Vec::new());
    while let began = Instant::now()
        && began < until
    {
        rows.send(given(ROWS))?;
        acks.expect(1).await?;
        latencies.push(began.elapsed());
    }
    Ok(latencies)
}
