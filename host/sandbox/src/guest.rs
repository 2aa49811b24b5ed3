//! One live instance of a module, and the calls that take a request through it.

use std::fmt;

use wasmill_types::function::Limits;
use wasmtime::{InstancePre, Memory, Store, TypedFunc, WasmParams, WasmResults};

use crate::Misconduct;
use crate::host::{Host, MEMORY, OverLimit};
use crate::log::excerpt;
use crate::request::Request;
use crate::usage::Charge;

pub(crate) const STATUS: &str = "wasmill_status";
pub(crate) const RESERVE: &str = "wasmill_reserve";
pub(crate) const LOAD: &str = "wasmill_load";
pub(crate) const RUN: &str = "wasmill_run";
pub(crate) const REPLY: &str = "wasmill_reply";

/// The fuel that moving data in and out may use, beyond a row's, for each byte of a message.
const FUEL_PER_BYTE: u64 = 64;
/// A shorter message counts as this long, which leaves enough to set up however low the limit is.
const LEAST_MESSAGE_BYTES: usize = 1 << 20;

/// What a small instance holds: the runtime's structures, page tables, and the parts that it has
/// touched of its stack, its data and the first page of its heap. Built-in ones take 40 to 55 KiB.
pub(crate) const FRESH_BYTES: usize = 64 << 10;
/// Rust's stack and the first page of the heap, little of which is ever touched.
const UNTOUCHED_BYTES: usize = (1 << 20) + (64 << 10);

/// A module's native code.
#[derive(Clone)]
pub(crate) struct Code {
    pub instance: InstancePre<Host>,
    /// The size of its data segments, which its instances share until they write to them.
    pub data_bytes: usize,
}

/// Why a request got no reply.
pub(crate) enum Failure {
    /// The instance is spoiled, but a fresh one may do better on other rows.
    Trap(Trap),
    /// The query can't go on.
    Fatal(Misconduct),
}

pub(crate) struct Trap {
    pub cause: Cause,
    /// The row that the guest says it was on, if it had come as far as the rows.
    pub row: Option<usize>,
}

pub(crate) enum Cause {
    Fuel(u64),
    Memory(usize),
    Panic(String),
    Other(String),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fuel(fuel) => write!(f, "used up its fuel of {fuel}"),
            Self::Memory(bytes) => write!(f, "needed more than its memory of {bytes} bytes"),
            Self::Panic(message) => write!(f, "panicked at {message}"),
            Self::Other(trap) => write!(f, "trapped: {trap}"),
        }
    }
}

impl Cause {
    /// What to add to the message about a function whose limits its user can set.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Fuel(_) => "; WITH (FUEL = …) raises that limit",
            Self::Memory(_) => "; WITH (MEMORY = …) raises that limit",
            Self::Panic(_) | Self::Other(_) => "",
        }
    }
}

/// What a request came to.
pub(crate) struct Answer {
    /// Where the reply is in the guest's memory.
    pub reply: u64,
    /// The fuel that the rows used.
    pub fuel: u64,
}

impl From<Misconduct> for Failure {
    fn from(cause: Misconduct) -> Self {
        Self::Fatal(cause)
    }
}

pub(crate) struct Guest {
    store: Store<Host>,
    memory: Memory,
    /// How much of the memory takes no room of its own.
    uncounted_bytes: usize,
    charge: Charge,
    /// How many of its bytes took long to set up, so that it is not evicted for them.
    set_up_bytes: usize,
    /// Whether it has started, so that the fuel which it burns counts as its rows'.
    is_bound: bool,
    /// Whether its memory grew during the rows of the last request.
    pub has_grown: bool,
    /// The most fuel that the rows of one request have used.
    pub most_fuel: u64,
    /// The address of three words: the current row, and the address and length of a panic's text.
    status: usize,
    /// What is left for the calls around `run`, in the present request.
    transfer_fuel: u64,
    reserve: TypedFunc<u32, u32>,
    load: TypedFunc<(), u64>,
    run: TypedFunc<(), ()>,
    reply: TypedFunc<(), u64>,
}

impl Guest {
    /// A fresh instance, bound by `binding` to the overload that `export` names. Binding may use
    /// `set_up_fuel` beyond what any message has.
    pub fn start(
        code: &Code,
        host: Host,
        charge: Charge,
        export: &str,
        (binding, set_up_fuel): (&Request, u64),
    ) -> Result<Self, Misconduct> {
        let limits = host.limits;
        let (mut guest, bind) = Self::instantiate(code, host, charge, export)
            .map_err(|error| Misconduct::Start(format!("it {}", cause_of(&error, limits))))?;
        let bound = guest.send(binding).and_then(|()| {
            guest.transfer_fuel = guest.transfer_fuel.saturating_add(set_up_fuel);
            guest.transfer(&bind, ())
        });
        match bound {
            Ok(0) => Ok(Self { is_bound: true, ..guest }),
            Ok(refusal) => Err(Misconduct::Start(excerpt(guest.bytes(refusal)?))),
            Err(Failure::Trap(Trap { cause, .. })) => {
                Err(Misconduct::Start(format!("it {cause}{}", cause.remedy())))
            }
            Err(Failure::Fatal(cause)) => Err(cause),
        }
    }

    fn instantiate(
        code: &Code,
        host: Host,
        charge: Charge,
        export: &str,
    ) -> wasmtime::Result<(Self, TypedFunc<(), u64>)> {
        let mut store = Store::new(code.instance.module().engine(), host);
        store.limiter(|host| host);
        // With no start function, this only fills in the segments.
        store.set_fuel(u64::MAX)?;
        let instance = code.instance.instantiate(&mut store)?;
        let status = instance.get_typed_func::<(), u32>(&mut store, STATUS)?;
        let bind = instance.get_typed_func(&mut store, export)?;
        let memory = instance.get_memory(&mut store, MEMORY).expect("checked on compiling");
        let mut guest = Self {
            memory,
            uncounted_bytes: UNTOUCHED_BYTES + code.data_bytes,
            charge,
            set_up_bytes: 0,
            is_bound: false,
            has_grown: false,
            most_fuel: 0,
            status: 0,
            transfer_fuel: 0,
            reserve: instance.get_typed_func(&mut store, RESERVE)?,
            load: instance.get_typed_func(&mut store, LOAD)?,
            run: instance.get_typed_func(&mut store, RUN)?,
            reply: instance.get_typed_func(&mut store, REPLY)?,
            store,
        };
        guest.status = guest.call(&status, (), guest.limits().fuel)?.0 as usize;
        Ok((guest, bind))
    }

    /// Takes `request` through the guest, with this much `fuel` for all its rows together.
    pub fn answer(&mut self, request: &Request, fuel: u64) -> Result<Answer, Failure> {
        self.send(request)?;
        match self.transfer(&self.load.clone(), ()) {
            Ok(0) => {}
            Ok(refusal) => return Err(Misconduct::State(excerpt(self.bytes(refusal)?)).into()),
            // A migration's panic is no row's fault, and would cost the group all its later rows.
            Err(Failure::Trap(Trap { cause: cause @ Cause::Panic(_), .. })) => {
                return Err(Misconduct::State(format!("it {cause}")).into());
            }
            Err(failure) => return Err(failure),
        }
        let (size, ran) = (self.memory.size(&self.store), self.call(&self.run.clone(), (), fuel));
        self.has_grown = self.memory.size(&self.store) > size;
        let ((), left) = ran.map_err(|error| self.trap(&error, true))?;
        self.most_fuel = self.most_fuel.max(fuel - left);
        Ok(Answer { reply: self.transfer(&self.reply.clone(), ())?, fuel: fuel - left })
    }

    fn send(&mut self, request: &Request) -> Result<(), Failure> {
        let (len, Limits { memory, fuel }) = (request.len(), self.limits());
        if len > memory.min(i32::MAX as usize) {
            return Err(Failure::Trap(Trap { cause: Cause::Memory(memory), row: None }));
        }
        // It follows the message, not the memory, whose size is the guest's own choice.
        self.transfer_fuel =
            fuel.saturating_add(FUEL_PER_BYTE * len.max(LEAST_MESSAGE_BYTES) as u64);
        let at = self.transfer(&self.reserve.clone(), len as u32)? as usize;
        let room = self.memory.data_mut(&mut self.store).get_mut(at..at + len);
        request.write(room.ok_or(Misconduct::Abi("the room for a request is outside its memory"))?);
        Ok(())
    }

    /// Makes a call whose work grows with the bytes that cross, not with any one row.
    fn transfer<P: WasmParams, R: WasmResults>(
        &mut self,
        function: &TypedFunc<P, R>,
        params: P,
    ) -> Result<R, Failure> {
        let called = self.call(function, params, self.transfer_fuel);
        let (results, left) = called.map_err(|error| self.trap(&error, false))?;
        self.transfer_fuel = left;
        Ok(results)
    }

    /// The results of a call, and what it left of `fuel`.
    fn call<P: WasmParams, R: WasmResults>(
        &mut self,
        function: &TypedFunc<P, R>,
        params: P,
        fuel: u64,
    ) -> wasmtime::Result<(R, u64)> {
        self.store.set_fuel(fuel)?;
        let results = function.call(&mut self.store, params);
        let own_bytes = self.memory.data_size(&self.store).saturating_sub(self.uncounted_bytes);
        self.charge.set(FRESH_BYTES + own_bytes);
        let left = self.store.get_fuel()?;
        if self.is_bound {
            self.store.data().account.burn(fuel.saturating_sub(left));
        }
        Ok((results?, left))
    }

    /// How many bytes it holds.
    pub fn size(&self) -> usize {
        self.charge.bytes()
    }

    /// Notes that all which it holds now would take long to set up again.
    pub fn note_set_up(&mut self) {
        self.set_up_bytes = self.size() - FRESH_BYTES;
    }

    /// How many bytes it holds besides those.
    pub fn evictable_size(&self) -> usize {
        self.size() - self.set_up_bytes
    }

    fn limits(&self) -> Limits {
        self.store.data().limits
    }

    /// The bytes at the address in the upper half of `span`, of the length in its lower half.
    pub fn bytes(&self, span: u64) -> Result<&[u8], Misconduct> {
        let (at, len) = ((span >> 32) as usize, span as u32 as usize);
        let bytes = self.memory.data(&self.store).get(at..at + len);
        bytes.ok_or(Misconduct::Abi("it points outside its memory"))
    }

    fn trap(&self, error: &wasmtime::Error, was_on_rows: bool) -> Failure {
        let status = self.memory.data(&self.store).get(self.status..).unwrap_or_default();
        let &[row, at, len, ..] = status.as_chunks().0 else {
            return Misconduct::Abi("its status is outside its memory").into();
        };
        let [row, at, len] = [row, at, len].map(u32::from_le_bytes);
        let cause = match self.bytes(u64::from(at) << 32 | u64::from(len)) {
            Ok(text) if !text.is_empty() => Cause::Panic(excerpt(text)),
            _ => cause_of(error, self.limits()),
        };
        Failure::Trap(Trap { cause, row: was_on_rows.then_some(row as usize) })
    }
}

fn cause_of(error: &wasmtime::Error, limits: Limits) -> Cause {
    match error.downcast_ref() {
        Some(wasmtime::Trap::OutOfFuel) => Cause::Fuel(limits.fuel),
        Some(trap) => Cause::Other(trap.to_string().replace("wasm trap: ", "")),
        None if matches!(error.downcast_ref(), Some(OverLimit::Memory)) => {
            Cause::Memory(limits.memory)
        }
        None => Cause::Other(format!("{error:#}")),
    }
}
