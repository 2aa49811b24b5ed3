//! A module: checked and described when it arrives, and compiled when it is needed.

use std::borrow::Cow;
use std::sync::OnceLock;

use wasmill_abi::wire::MANIFEST_SECTION;
use wasmill_types::function::{Digest, Function, Resource};
use wasmparser::{Parser, Payload};
use wasmtime::{ExternType, FuncType, Linker, ValType};

use crate::guest::{Code, LOAD, REPLY, RESERVE, RUN, STATUS};
use crate::host::{Host, LOG, MEMORY};
use crate::log::excerpt;
use crate::{BadModule, MAX_MODULE_BYTES, shape};

const MAX_MANIFEST_BYTES: usize = 1 << 20;

/// A WebAssembly module that declares functions.
pub struct Module {
    digest: Digest,
    functions: Vec<Function>,
    manifest: Vec<u8>,
    bytes: Cow<'static, [u8]>,
    data_bytes: usize,
    /// Whether it is part of this binary, and so known not to be too costly to compile.
    is_built_in: bool,
    code: OnceLock<Result<Code, BadModule>>,
}

impl Module {
    /// Its digest.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Its functions, by name, each with the default limits.
    pub fn functions(&self) -> Vec<Function> {
        self.functions.clone()
    }

    /// The text that declares its functions.
    pub fn manifest(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.manifest)
    }

    /// The bytes of a resource that it carries.
    pub(crate) fn resource(&self, name: &str) -> Option<&[u8]> {
        let name = Resource::section(name);
        Parser::new(0).parse_all(&self.bytes).find_map(|payload| match payload {
            Ok(Payload::CustomSection(section)) if section.name() == name => Some(section.data()),
            _ => None,
        })
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// Makes the checks that need no compiler.
    pub fn inspect(bytes: Cow<'static, [u8]>) -> Result<Self, BadModule> {
        if bytes.len() > MAX_MODULE_BYTES {
            return Err(BadModule::TooLarge(bytes.len()));
        }
        let digest = Digest::of(&bytes);
        let Sections { manifest, data_bytes } = sections(&bytes)?;
        let functions = Function::from_manifest(&manifest, digest)
            .map_err(|cause| BadModule::Manifest(cause.into()))?;
        if functions.is_empty() {
            return Err(BadModule::NoFunctions);
        }
        let (is_built_in, code) = (false, OnceLock::new());
        Ok(Self { digest, functions, manifest, bytes, data_bytes, is_built_in, code })
    }

    pub(crate) fn built_in(bytes: &'static [u8]) -> Result<Self, BadModule> {
        Ok(Self { is_built_in: true, ..Self::inspect(bytes.into())? })
    }

    /// Its native code, which the first caller compiles.
    pub(crate) fn code(&self, linker: &Linker<Host>) -> Result<Code, BadModule> {
        self.code.get_or_init(|| self.compile(linker)).clone()
    }

    fn compile(&self, linker: &Linker<Host>) -> Result<Code, BadModule> {
        use ValType::{I32, I64};
        if !self.is_built_in {
            shape::check(&self.bytes)?;
        }
        let engine = linker.engine();
        // Unlike `deserialize`, this never takes its input for native code.
        let code = wasmtime::Module::from_binary(engine, &self.bytes)
            .map_err(|cause| BadModule::invalid(&cause))?;
        if !matches!(code.get_export(MEMORY), Some(ExternType::Memory(_))) {
            return Err(BadModule::Export(MEMORY.into()));
        }
        let fixed = [
            (STATUS, None, Some(I32)),
            (RESERVE, Some(I32), Some(I32)),
            (LOAD, None, Some(I64)),
            (RUN, None, None),
            (REPLY, None, Some(I64)),
        ];
        let overloads = self.functions.iter().flat_map(|function| &function.overloads);
        let binders = overloads.map(|overload| (overload.export.as_str(), None, Some(I64)));
        for (name, param, result) in fixed.into_iter().chain(binders) {
            match code.get_export(name) {
                Some(ExternType::Func(ty)) if ty.matches(&FuncType::new(engine, param, result)) => {
                }
                _ => return Err(BadModule::Export(excerpt(name.as_bytes()))),
            }
        }
        let wrong_log = |_| BadModule::Import(format!("{}.{}", LOG.0, LOG.1));
        let instance = linker.instantiate_pre(&code).map_err(wrong_log)?;
        Ok(Code { instance, data_bytes: self.data_bytes })
    }
}

struct Sections {
    manifest: Vec<u8>,
    data_bytes: usize,
}

/// Reads a module that imports nothing but the log, and has no start function.
fn sections(bytes: &[u8]) -> Result<Sections, BadModule> {
    if !Parser::is_core_wasm(bytes) {
        return Err(BadModule::Invalid("it does not begin as a core module does".into()));
    }
    let (mut manifest, mut data_bytes) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    if (import.module, import.name) != LOG {
                        let name = format!("{}.{}", import.module, import.name);
                        return Err(BadModule::Import(excerpt(name.as_bytes())));
                    }
                }
            }
            Payload::DataSection(section) => data_bytes += section.range().count(),
            Payload::StartSection { .. } => return Err(BadModule::Start),
            Payload::CustomSection(section) if section.name() == MANIFEST_SECTION => {
                manifest.extend_from_slice(section.data());
            }
            _ => {}
        }
    }
    if manifest.len() > MAX_MANIFEST_BYTES {
        Err(BadModule::ManifestTooLarge)
    } else {
        Ok(Sections { manifest, data_bytes })
    }
}
