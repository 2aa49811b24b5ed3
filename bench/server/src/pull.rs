//! Pull queries for random keys of a table that a query keeps.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::client::{Client, chunks};
use crate::figures::{Meter, Table, Target};
use crate::server::Server;

const KEYS: u64 = 1_000_000;
const CONNECTIONS: u64 = 32;
const WARM_UP: Duration = Duration::from_secs(1);
const TARGET: Target = Target { rate: Some(20_000), p99: Some(Duration::from_millis(5)) };

const SET_UP: &str = "
    CREATE STREAM orders (customer STRING KEY, city STRING, cents BIGINT)
      WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
    CREATE TABLE customers AS
      SELECT customer, LATEST_BY_OFFSET(city) AS city, COUNT(*) AS orders, SUM(cents) AS cents
      FROM orders GROUP BY customer;
";

/// A key's query, and the row that it must give.
type Question = fn(u64) -> [String; 2];

fn order(key: u64) -> String {
    format!("{{\"customer\":\"c-{key}\",\"city\":\"city-{}\",\"cents\":{}}}\n", key % 997, key * 7)
}

fn whole_row(key: u64) -> [String; 2] {
    [
        format!("SELECT * FROM customers WHERE customer = 'c-{key}';"),
        format!(r#"["c-{key}","city-{}",1,{}]"#, key % 997, key * 7),
    ]
}

fn with_function(key: u64) -> [String; 2] {
    [
        format!("SELECT UCASE(city), cents FROM customers WHERE customer = 'c-{key}';"),
        format!(r#"["CITY-{}",{}]"#, key % 997, key * 7),
    ]
}

pub async fn measure(server: &Server, span: Duration, table: &mut Table) -> Result<()> {
    fill(server).await?;
    let cases: [(_, Question, _); 2] = [
        ("pull, whole row", whole_row, TARGET),
        ("pull, with a function", with_function, Target::default()),
    ];
    for (name, question, target) in cases {
        ask_together(server, question, WARM_UP).await?;
        let meter = Meter::start(server)?;
        let latencies = ask_together(server, question, span).await?;
        table.row(name, &meter.stop(latencies.len() as u64, latencies)?, target);
    }
    Ok(())
}

async fn fill(server: &Server) -> Result<()> {
    let mut client = server.client().await?;
    client.ksql(SET_UP).await?;
    client.insert("orders", chunks(KEYS, order)).await?.expect(KEYS).await?;
    let (mut client, [last, _]) = (server.client().await?, whole_row(KEYS - 1));
    while client.query(&last).await?.rest().await?.is_empty() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

async fn ask_together(
    server: &Server,
    question: Question,
    span: Duration,
) -> Result<Vec<Duration>> {
    let (until, mut askers) = (Instant::now() + span, Vec::new());
    for _ in 0..CONNECTIONS {
        askers.push(tokio::spawn(ask(server.client().await?, question, until)));
    }
    let latencies: Result<Vec<_>> = try_join_all(askers).await?.into_iter().collect();
    Ok(latencies?.concat())
}

/// Asks for one key after another, and gives how long each answer took.
async fn ask(mut client: Client, question: Question, until: Instant) -> Result<Vec<Duration>> {
    let (mut random, mut latencies) = (SmallRng::from_os_rng(), Vec::new());
    while let began = Instant::now()
        && began < until
    {
        let [sql, row] = question(random.random_range(0..KEYS));
        let mut rows = client.query(&sql).await?;
        rows.expect(&row).await?;
        rows.end().await?;
        latencies.push(began.elapsed());
    }
    Ok(latencies)
}
