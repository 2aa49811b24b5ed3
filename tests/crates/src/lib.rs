//! A function for each of 20 popular crates. `make crates` builds them and runs `test.sql`.

use std::error::Error;

use base64::Engine;
use itertools::Itertools;
use sha2::Digest;
use wasmill_sdk::{State, Timestamp, aggregate, scalar};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[scalar]
fn distinct_words(text: &str) -> i64 {
    text.split(' ').collect::<ahash::AHashSet<_>>().len() as i64
}

#[scalar]
fn count_fruit(text: &str) -> Result<i64> {
    Ok(aho_corasick::AhoCorasick::new(["apple", "pear"])?.find_iter(text).count() as i64)
}

#[scalar]
fn base64_of(text: &str) -> String {
    base64::prelude::BASE64_STANDARD.encode(text)
}

#[scalar]
fn weekday(date: &str) -> Result<String> {
    Ok(date.parse::<chrono::NaiveDate>()?.format("%A").to_string())
}

#[scalar]
fn age(at: Timestamp) -> i64 {
    chrono::Utc::now().timestamp_millis() - at.0
}

#[scalar(volatile)]
fn volatile_age(at: Timestamp) -> i64 {
    chrono::Utc::now().timestamp_millis() - at.0
}

#[scalar]
fn local_time(time: &str, zone: &str) -> Result<String> {
    let zone: chrono_tz::Tz = zone.parse()?;
    Ok(chrono::DateTime::parse_from_rfc3339(time)?.with_timezone(&zone).to_rfc3339())
}

#[scalar]
fn csv_fields(line: &str) -> Result<Vec<String>> {
    Ok(csv::Reader::from_reader(line.as_bytes()).headers()?.iter().map(String::from).collect())
}

#[scalar]
fn in_network(address: &str, network: &str) -> Result<bool> {
    Ok(network.parse::<ipnet::IpNet>()?.contains(&address.parse::<std::net::IpAddr>()?))
}

#[scalar]
fn unique_words(text: &str) -> String {
    text.split(' ').unique().join(" ")
}

#[scalar]
fn next_month(date: &str) -> Result<String> {
    Ok(date.parse::<jiff::civil::Date>()?.checked_add(jiff::Span::new().months(1))?.to_string())
}

#[scalar]
fn short_id(_seed: &str) -> String {
    nanoid::nanoid!()
}

#[scalar]
fn e164(number: &str) -> Result<Option<String>> {
    let number = phonenumber::parse(Some(phonenumber::country::GB), number)?;
    Ok(number.is_valid().then(|| number.format().mode(phonenumber::Mode::E164).to_string()))
}

#[scalar]
fn draw(_seed: &str) -> i64 {
    rand::random()
}

#[scalar]
fn first_match(text: &str, #[prepare(regex::Regex::new)] pattern: &regex::Regex) -> Option<String> {
    pattern.find(text).map(|found| found.as_str().into())
}

#[scalar]
fn with_tax(price: &str) -> Result<String> {
    let price: rust_decimal::Decimal = price.parse()?;
    Ok((price * rust_decimal::Decimal::new(119, 2)).round_dp(2).to_string())
}

#[scalar]
fn json_at(json: &str, pointer: &str) -> Result<Option<String>> {
    Ok(serde_json::from_str::<serde_json::Value>(json)?.pointer(pointer).map(ToString::to_string))
}

#[scalar]
fn sha256_of(text: &str) -> Vec<u8> {
    sha2::Sha256::digest(text).to_vec()
}

#[scalar]
fn edits(from: &str, to: &str) -> i64 {
    strsim::levenshtein(from, to) as i64
}

#[derive(Default, State)]
struct DigestMedian {
    #[state(serde)]
    digest: tdigest::TDigest,
}

#[aggregate]
impl DigestMedian {
    fn add(&mut self, value: f64) {
        self.digest = self.digest.merge_unsorted(vec![value]);
    }

    fn result(&self) -> f64 {
        self.digest.estimate_quantile(0.5)
    }
}

#[scalar]
fn host_of(url: &str) -> Result<Option<String>> {
    Ok(url::Url::parse(url)?.host_str().map(String::from))
}

#[scalar]
fn new_uuid(_seed: &str) -> String {
    uuid::Uuid::new_v4().to_string()
}
