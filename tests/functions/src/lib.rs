//! The functions that the SQL files beside this crate call. `host/cli/tests/functions.rs` runs them.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use wasmill_sdk::{Context, State, Timestamp, aggregate, process, scalar};

/// Reports a terminal that has been silent for five minutes.
#[derive(Default, State)]
struct Silence {
    failures: i64,
}

#[process]
impl Silence {
    fn row(&mut self, cx: &mut Context<String>, ok: bool) {
        self.failures += i64::from(!ok);
        cx.wake_after(Duration::from_secs(300));
    }

    fn timer(&mut self, cx: &mut Context<String>) {
        cx.emit(format!("silent after {} failures", self.failures));
        cx.forget();
    }
}

/// Does what each row says, and gives the number of rows that its key has had, with the row's word.
#[derive(Default, State)]
struct Obey {
    rows: i32,
    last: String,
}

#[process]
impl Obey {
    fn row(&mut self, cx: &mut Context<String>, word: &str) -> Result<(), &'static str> {
        (self.rows, self.last) = (self.rows + 1, word.into());
        cx.emit(format!("{word} {}", self.rows));
        match word {
            "twice" => cx.emit("again".into()),
            "cancel" => cx.cancel(),
            "forget" => cx.forget(),
            "panic" => panic!("the row said so"),
            "fail" => return Err("the row said so"),
            "spin" => while black_box(true) {},
            "wake" | "repeat" | "stall" | "bomb" => cx.wake_after(Duration::from_millis(10)),
            _ => {}
        }
        Ok(())
    }

    fn timer(&mut self, cx: &mut Context<String>) {
        cx.emit(format!("timer {}", self.rows));
        match &*self.last {
            "repeat" => cx.wake_after(Duration::from_millis(10)),
            "stall" => cx.wake_at(cx.time()),
            "bomb" => panic!("the timer was told to"),
            _ => {}
        }
    }
}

/// Has its timer fire every millisecond, and gives how often it has at each row.
#[derive(Default, State)]
struct Ticks(i64);

#[process]
impl Ticks {
    fn row(&mut self, cx: &mut Context<i64>) {
        cx.emit(self.0);
        cx.wake_after(Duration::from_millis(1));
    }

    fn timer(&mut self, cx: &mut Context<i64>) {
        self.0 += 1;
        cx.wake_after(Duration::from_millis(1));
    }
}

/// A later [`Obey`], with another state.
#[derive(Default, State)]
struct ObeyAgain {
    hundreds: i64,
}

impl From<Obey> for ObeyAgain {
    fn from(old: Obey) -> Self {
        Self { hundreds: i64::from(old.rows) * 100 }
    }
}

#[process(migrates = [Obey])]
impl ObeyAgain {
    fn row(&mut self, cx: &mut Context<String>, word: &str) {
        self.hundreds += 100;
        cx.emit(format!("{word} {}", self.hundreds));
    }

    fn timer(&mut self, cx: &mut Context<String>) {
        cx.emit(format!("timer {}", self.hundreds));
    }
}

/// A later [`Obey`] that cannot read its state, and has no timer.
#[derive(Default, State)]
struct Echo;

#[process]
impl Echo {
    fn row(&mut self, cx: &mut Context<String>, word: &str) {
        cx.emit(word.into());
    }
}

struct Prices(BTreeMap<String, i64>);

impl Prices {
    fn parse(csv: &[u8]) -> Result<Self, String> {
        let price = |line: &str| {
            let (item, price) = line.split_once(',')?;
            Some((item.to_owned(), price.parse().ok()?))
        };
        let lines = (1..).zip(str::from_utf8(csv).expect("it is text").lines());
        let prices = lines.map(|(at, line)| price(line).ok_or(format!("line {at} has no price")));
        prices.collect::<Result<_, _>>().map(Self)
    }
}

#[scalar]
fn price(item: &str, #[resource(Prices::parse)] prices: &Prices) -> Option<i64> {
    assert_ne!(item, "panic");
    prices.0.get(item).copied()
}

/// Gives the running total of a key's items.
#[derive(Default, State)]
struct Bill(i64);

#[process]
impl Bill {
    fn row(&mut self, cx: &mut Context<i64>, item: &str, #[resource(Prices::parse)] of: &Prices) {
        self.0 += of.0.get(item).unwrap_or(&0);
        cx.emit(self.0);
    }
}

/// The highest address. `IpAddr` has serde's traits, and not `State`.
#[derive(Default, State)]
struct HighestAddress {
    #[state(serde)]
    highest: Option<IpAddr>,
}

#[aggregate]
impl HighestAddress {
    fn add(&mut self, address: &str) {
        self.highest = self.highest.max(address.parse().ok());
    }

    fn result(&self) -> Option<String> {
        self.highest.map(|it| it.to_string())
    }
}

/// Looks in a table that takes a few million units of fuel to make.
#[scalar]
fn lazy_square(n: i32) -> i64 {
    static SQUARES: LazyLock<Vec<i64>> =
        LazyLock::new(|| (0..200_000).map(|n| black_box(n * n)).collect());
    SQUARES[n as usize]
}

#[scalar]
fn age(at: Timestamp) -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_millis() as i64) - at.0
}

#[scalar]
fn draw(_seed: &str) -> i64 {
    wasmill_sdk::random() as i64
}
