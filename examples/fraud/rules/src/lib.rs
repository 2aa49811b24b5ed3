//! The functions of the fraud example that are the team's own.

use std::net::Ipv4Addr;

use wasmill_sdk::scalar;

/// Ranges of addresses that don't overlap, in order, each with its risk.
struct Ranges(Vec<(Ipv4Addr, Ipv4Addr, f64)>);

impl Ranges {
    /// Reads a header, and then lines of `first,last,risk`.
    fn parse(csv: &[u8]) -> Result<Self, String> {
        let range = |line: &str| {
            let (first, rest) = line.split_once(',')?;
            let (last, risk) = rest.split_once(',')?;
            Some((first.parse().ok()?, last.parse().ok()?, risk.parse().ok()?))
        };
        let text = String::from_utf8_lossy(csv);
        let ranges = (1..).zip(text.lines()).skip(1).map(|(number, line)| {
            range(line).ok_or_else(|| format!("line {number} is not `first,last,risk`"))
        });
        let mut ranges: Vec<_> = ranges.collect::<Result<_, _>>()?;
        ranges.sort_by_key(|&(first, ..)| first);
        Ok(Self(ranges))
    }
}

/// The risk of the range that an address is in, or 0 if it is in none.
#[scalar]
fn ip_risk(ip: &str, #[resource(Ranges::parse)] ranges: &Ranges) -> Result<f64, String> {
    let ip: Ipv4Addr = ip.parse().map_err(|_| format!("'{ip}' is not an IPv4 address"))?;
    let started = &ranges.0[..ranges.0.partition_point(|&(first, ..)| first <= ip)];
    Ok(started.last().filter(|&&(_, last, _)| ip <= last).map_or(0.0, |&(.., risk)| risk))
}
