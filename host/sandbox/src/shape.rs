//! Refuses a module that would be costly to compile, in time that is linear in its size.
//!
//! A compiler can't be interrupted, and some of its passes grow faster than their input. So each
//! limit here bounds one thing that makes Cranelift slow, and is far above what real modules have.

use wasmparser::{
    BinaryReaderError, ElementItems, FuncValidator, FunctionBody, Operator, Parser, Payload,
    ValidPayload, Validator, ValidatorResources, WasmFeatures,
};

use crate::host::MAX_TABLE_ELEMENTS;
use crate::{BadModule, Bound};

/// What a module may use. Other proposals would let results differ between machines, or memory
/// slip past its limit.
pub(crate) const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::TAIL_CALL)
    .union(WasmFeatures::EXTENDED_CONST)
    .difference(WasmFeatures::GC_TYPES);

const fn bound(most: u64, what: &'static str) -> Bound {
    Bound { what, most }
}

const TYPES: Bound = bound(2_000, "types");
const PARAMS: Bound = bound(64, "parameters in one type");
const RESULTS: Bound = bound(8, "results in one type");
const FUNCTIONS: Bound = bound(20_000, "functions");
const TABLES: Bound = bound(1, "tables");
const GLOBALS: Bound = bound(1_000, "globals");
const SEGMENTS: Bound = bound(1_000, "segments");
const ELEMENTS: Bound = bound(MAX_TABLE_ELEMENTS as u64 / 4, "table elements");
const CONSTANT_BYTES: Bound = bound(64 << 10, "bytes of globals or elements");
const CODE_BYTES: Bound = bound(8 << 20, "bytes of code");
const FUNCTION_BYTES: Bound = bound(256 << 10, "bytes of code in one function");
/// A parser that has been inlined into one function can have over 50, as that of `phonenumber` does.
const LOOP_DEPTH: Bound = bound(128, "loops within each other");
/// A unit is about 0.1 µs, so the worst module takes tens of seconds.
pub(crate) const WORK: Bound = bound(300_000_000, "units of work for the compiler");
/// This bounds the compiler's memory too.
const FUNCTION_WORK: Bound = bound(40_000_000, "units of work for the compiler in one function");

impl Bound {
    fn check(self, count: impl TryInto<u64>) -> Result<(), BadModule> {
        match count.try_into() {
            Ok(count) if count <= self.most => Ok(()),
            _ => Err(BadModule::TooCostly(self)),
        }
    }
}

impl From<BinaryReaderError> for BadModule {
    fn from(cause: BinaryReaderError) -> Self {
        Self::invalid(&cause)
    }
}

/// Validates a module, and returns an estimate of the work of compiling it.
pub(crate) fn check(bytes: &[u8]) -> Result<u64, BadModule> {
    let (mut validator, mut work) = (Validator::new_with_features(FEATURES), 0);
    for payload in Parser::new(0).parse_all(bytes) {
        let payload = payload?;
        check_section(&payload)?;
        if let ValidPayload::Func(function, body) = validator.payload(&payload)? {
            work += function_work(function.into_validator(Default::default()), &body)?;
            WORK.check(work)?;
        }
    }
    Ok(work)
}

fn check_section(payload: &Payload) -> Result<(), BadModule> {
    match payload {
        Payload::TypeSection(types) => {
            TYPES.check(types.count())?;
            types.clone().into_iter_err_on_gc_types().try_for_each(|ty| {
                let ty = ty?;
                PARAMS.check(ty.params().len()).and(RESULTS.check(ty.results().len()))
            })
        }
        Payload::ImportSection(imports) => FUNCTIONS.check(imports.count()),
        Payload::FunctionSection(functions) => FUNCTIONS.check(functions.count()),
        Payload::ExportSection(exports) => FUNCTIONS.check(exports.count()),
        Payload::TableSection(tables) => TABLES.check(tables.count()),
        Payload::GlobalSection(globals) => {
            GLOBALS.check(globals.count()).and(CONSTANT_BYTES.check(globals.range().len()))
        }
        Payload::ElementSection(segments) => {
            SEGMENTS.check(segments.count()).and(CONSTANT_BYTES.check(segments.range().len()))?;
            let mut elements = 0;
            for segment in segments.clone() {
                elements += u64::from(match segment?.items {
                    ElementItems::Functions(items) => items.count(),
                    ElementItems::Expressions(_, items) => items.count(),
                });
            }
            ELEMENTS.check(elements)
        }
        Payload::DataSection(segments) => {
            SEGMENTS.check(segments.count())?;
            let mut offsets = 0;
            for segment in segments.clone() {
                let segment = segment?;
                offsets += segment.range.len() - segment.data.len();
            }
            CONSTANT_BYTES.check(offsets)
        }
        Payload::CodeSectionStart { size, .. } => CODE_BYTES.check(*size),
        Payload::CodeSectionEntry(body) => FUNCTION_BYTES.check(body.range().len()),
        _ => Ok(()),
    }
}

/// Each edge between blocks may have to carry every local and operand, and be compared with every
/// other edge. The weights are fitted to the time of functions that do nothing else.
fn function_work(
    mut validator: FuncValidator<ValidatorResources>,
    body: &FunctionBody,
) -> Result<u64, BadModule> {
    validator.read_locals(&mut body.get_binary_reader())?;
    let mut operators = body.get_operators_reader()?;
    let (mut work, mut all_edges) = (u64::from(validator.len_locals()), 0);
    // The height of the control stack at each loop that is open.
    let mut loops = Vec::new();
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        let (own, edges) = weights(&operator);
        let values = u64::from(validator.len_locals() + validator.operand_stack_height());
        all_edges += edges;
        work += own + edges * (4 * values + all_edges / 8);
        FUNCTION_WORK.check(work)?;

        validator.op(offset, &operator)?;
        let height = validator.control_stack_height();
        loops.pop_if(|open| *open > height);
        loops.extend(matches!(operator, Operator::Loop { .. }).then_some(height));
        LOOP_DEPTH.check(loops.len())?;
    }
    operators.finish()?;
    Ok(work)
}

/// The work for an instruction on its own, and the number of edges that it becomes.
fn weights(operator: &Operator) -> (u64, u64) {
    use Operator::*;
    match operator {
        BrTable { targets } => (40, u64::from(targets.len()) + 1),
        If { .. } | Br { .. } | BrIf { .. } | Call { .. } => (40, 1),
        Loop { .. } => (400, 2),
        I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU => (200, 0),
        CallIndirect { .. } | ReturnCallIndirect { .. } | TableGet { .. } => (800, 2),
        MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } | MemoryGrow { .. } => (800, 2),
        TableCopy { .. } | TableFill { .. } | TableInit { .. } | TableGrow { .. } => (3000, 8),
        _ => (40, 0),
    }
}
