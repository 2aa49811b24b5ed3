//! Takes out of a module what crates that expect a browser have put in through wasm-bindgen.
//!
//! Each of their imports becomes a function of the module's own: `Date` reads the host's clock, and the
//! rest panic with a message. Most are never called, as a crate brings them in just by being linked.

use std::collections::HashMap;

use anyhow::Result;
use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{CodeSection, ExportSection, Function, FunctionSection, ImportSection};
use wasmparser::{Parser, Payload, TypeRef};

/// What the names of wasm-bindgen's modules of imports, its exports and its sections start with.
const PREFIXES: [&str; 4] = ["__wbindgen", "__wbg", "__wasm_bindgen", "__externref"];

fn is_bindgen(name: &str) -> bool {
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The module and the name of each import but the log.
pub fn foreign(module: &[u8]) -> Result<Vec<(&str, &str)>> {
    let imports = Outline::of(module)?.imports.into_iter();
    Ok(imports.filter(|it| it.module != "wasmill").map(|it| (it.module, it.name)).collect())
}

/// The module with no trace of wasm-bindgen. One whose SDK lacks the stand-ins stays as it is.
pub fn without_browser(module: Vec<u8>) -> Result<Vec<u8>> {
    let Outline { imports, exports, own_functions } = Outline::of(&module)?;
    let stand_ins = exports.get("wasmill_date_now").zip(exports.get("wasmill_no_browser"));
    let Some((&date_now, &no_browser)) =
        stand_ins.filter(|_| imports.iter().any(|it| is_bindgen(it.module)))
    else {
        return Ok(module);
    };
    // The imports that stay come first, then the module's own functions, and then the new ones.
    let (replaced, kept): (Vec<_>, Vec<_>) =
        (0..imports.len()).partition(|&at| is_bindgen(imports[at].module));
    let own = imports.len()..imports.len() + own_functions;
    let order = kept.into_iter().chain(own).chain(replaced.iter().copied());
    let mut indexes = vec![0; imports.len() + own_functions];
    order.zip(0..).for_each(|(old, new)| indexes[old] = new);

    let [date_now, no_browser] = [date_now, no_browser].map(|old| indexes[old as usize]);
    let replaced = replaced.into_iter().map(|at| imports[at]).collect();
    let mut rewritten = wasm_encoder::Module::new();
    Rewriter { indexes, replaced, date_now, no_browser }.parse_core_module(
        &mut rewritten,
        Parser::new(0),
        &module,
    )?;
    Ok(rewritten.finish())
}

/// An imported function.
#[derive(Clone, Copy)]
struct Import<'a> {
    module: &'a str,
    name: &'a str,
    ty: u32,
}

#[derive(Default)]
struct Outline<'a> {
    imports: Vec<Import<'a>>,
    exports: HashMap<&'a str, u32>,
    own_functions: usize,
}

impl<'a> Outline<'a> {
    fn of(module: &'a [u8]) -> wasmparser::Result<Self> {
        let mut outline = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        if let wasmparser::Import { module, name, ty: TypeRef::Func(ty) } = import?
                        {
                            outline.imports.push(Import { module, name, ty });
                        }
                    }
                }
                Payload::FunctionSection(section) => {
                    outline.own_functions = section.count() as usize
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        outline.exports.extend([export.map(|it| (it.name, it.index))?]);
                    }
                }
                _ => {}
            }
        }
        Ok(outline)
    }
}

struct Rewriter<'a> {
    /// The new index of each function.
    indexes: Vec<u32>,
    replaced: Vec<Import<'a>>,
    date_now: u32,
    no_browser: u32,
}

impl Rewriter<'_> {
    /// What stands in for an import, whose name is `__wbg_`, JavaScript's name and a hash.
    fn stand_in(&self, import: &str) -> Function {
        let mut function = Function::new([]);
        let mut code = function.instructions();
        let name = import.strip_prefix("__wbg_").and_then(|rest| rest.rsplit_once('_'));
        match name.map_or(import, |(name, _hash)| name) {
            // The only `Date` that there can be is the present, so its handle means nothing.
            "new0" | "new_0" => code.i32_const(0),
            "getTime" | "now" => code.call(self.date_now),
            "getTimezoneOffset" => code.f64_const(0.0.into()),
            "__wbindgen_externref_statics_end" => code.i32_const(0),
            "__wbindgen_object_drop_ref" => code.nop(),
            _ => code.call(self.no_browser).unreachable(),
        }
        .end();
        function
    }
}

type Outcome<T = ()> = Result<T, reencode::Error>;

impl Reencode for Rewriter<'_> {
    type Error = std::convert::Infallible;

    fn function_index(&mut self, old: u32) -> Outcome<u32> {
        Ok(self.indexes[old as usize])
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: wasmparser::ImportSectionReader,
    ) -> Outcome {
        for import in section.into_imports() {
            let wasmparser::Import { module, name, ty } = import?;
            if !is_bindgen(module) {
                imports.import(module, name, self.entity_type(ty)?);
            }
        }
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: wasmparser::FunctionSectionReader,
    ) -> Outcome {
        utils::parse_function_section(self, functions, section)?;
        self.replaced.iter().for_each(|import| _ = functions.function(import.ty));
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: wasmparser::CodeSectionReader,
    ) -> Outcome {
        utils::parse_code_section(self, code, section)?;
        self.replaced.iter().for_each(|import| _ = code.function(&self.stand_in(import.name)));
        Ok(())
    }

    fn parse_export(&mut self, exports: &mut ExportSection, export: wasmparser::Export) -> Outcome {
        if is_bindgen(export.name) { Ok(()) } else { utils::parse_export(self, exports, export) }
    }

    fn parse_custom_section(
        &mut self,
        module: &mut wasm_encoder::Module,
        section: wasmparser::CustomSectionReader,
    ) -> Outcome {
        if is_bindgen(section.name()) {
            Ok(())
        } else {
            utils::parse_custom_section(self, module, section)
        }
    }
}
