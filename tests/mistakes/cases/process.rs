use wasmill_sdk::{Context, State, process, scalar};

#[process]
struct OnTheStruct;

struct NoRow;
#[process]
impl NoRow {
    fn timer(&mut self, _cx: &mut Context<i32>) {}
}

struct NoContext;
#[process]
impl NoContext {
    fn row(&mut self, _n: i32) {}
}

struct Synonym;
#[process]
impl Synonym {
    fn row(&mut self, _cx: &mut Context<i32>) {}
    fn on_timer(&mut self, _cx: &mut Context<i32>) {}
}

struct EmitsUnsigned;
#[process]
impl EmitsUnsigned {
    fn row(&mut self, _cx: &mut Context<u64>) {}
}

struct TimerNeedsConstant;
#[process]
impl TimerNeedsConstant {
    fn row(&mut self, _cx: &mut Context<i32>, _n: i32) {}
    fn timer(&mut self, _cx: &mut Context<i32>, _n: i32) {}
}

#[derive(Default, State)]
struct TimerEmitsAnother;
#[process]
impl TimerEmitsAnother {
    fn row(&mut self, _cx: &mut Context<i32>) {}
    fn timer(&mut self, _cx: &mut Context<String>) {}
}

#[scalar]
fn owns_resource(#[resource(String::from_utf8)] text: String) -> String { text }

#[derive(State)]
struct UnknownOption {
    #[state(json)]
    n: i32,
}

#[derive(State)]
struct Foreign {
    address: std::net::IpAddr,
}

fn main() {}
