//! Many push queries on one stream, each of which must get every row.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::client::Lines;
use crate::figures::{Figures, Meter, Table, Target};
use crate::server::Server;

const QUERIES: u32 = 1000;
const ROWS_PER_SECOND: u32 = 100;
const TARGET: Target = Target { rate: None, p99: Some(Duration::from_millis(50)) };

const SET_UP: &str = "
    CREATE STREAM trades (symbol STRING KEY, number INT, price DOUBLE, venue STRING)
      WITH (KAFKA_TOPIC = 'trades', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
";

/// The `WHERE` clause of the query of some number. Every row passes it.
type Filter = fn(u32) -> String;

pub async fn measure(server: &Server, span: Duration, table: &mut Table) -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    server.client().await?.ksql(SET_UP).await?;
    let cases: [(_, Filter); 3] = [
        ("push, identical queries", |_| String::new()),
        ("push, different filters", |n| format!("WHERE price < {n} + 100 AND venue <> 'v-{n}'")),
        ("push, filters with a function", |n| format!("WHERE ABS(price - {n}) < 2000")),
    ];
    for (name, filter) in cases {
        let rows = span.as_secs() as u32 * ROWS_PER_SECOND;
        table.row(name, &fan_out(server, filter, rows).await?, TARGET);
    }
    Ok(())
}

async fn fan_out(server: &Server, filter: Filter, rows: u32) -> Result<Figures> {
    let mut queries = Vec::new();
    for number in 0..QUERIES {
        let sql = format!("SELECT * FROM trades {} EMIT CHANGES;", filter(number));
        queries.push(server.client().await?.query(&sql).await?);
    }
    let mut writer = server.client().await?;
    let (meter, start) = (Meter::start(server)?, Instant::now());
    let readers = Vec::from_iter(queries.into_iter().map(|it| tokio::spawn(read(it, rows, start))));
    let trades = stream::iter(0..rows).then(move |number| async move {
        tokio::time::sleep_until(due(start, number).into()).await;
        format!("{{\"symbol\":\"S{number}\",\"number\":{number},\"price\":7.5,\"venue\":\"v\"}}\n")
    });
    writer.insert("trades", trades).await?.expect(rows.into()).await?;
    let readings: Result<Vec<_>> = try_join_all(readers).await?.into_iter().collect();
    // The queries stay open until now, as ending one would take time from the last rows of others.
    let (latencies, _open): (Vec<_>, Vec<_>) = readings?.into_iter().unzip();
    meter.stop(u64::from(rows * QUERIES), latencies.concat())
}

/// When a row is to be sent. Its latency counts from then, so a late sender hides nothing.
fn due(start: Instant, number: u32) -> Instant {
    start + Duration::from_secs(u64::from(number) + 1) / ROWS_PER_SECOND
}

async fn read(mut query: Lines, rows: u32, start: Instant) -> Result<(Vec<Duration>, Lines)> {
    let mut latencies = Vec::with_capacity(rows as usize);
    for number in 0..rows {
        query.expect(&format!(r#"["S{number}",{number},7.5,"v"]"#)).await?;
        latencies.push(due(start, number).elapsed());
    }
    Ok((latencies, query))
}
