//! What `#[aggregate]` and `#[process]` share: an `impl` block whose type is a state.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, ItemImpl, Signature, Type};

use crate::options::Options;
use crate::overload::{Overload, docs};
use crate::params::{Param, Params, name_of, typed};
use crate::state::list;
use crate::types;

/// Such a block, taken apart.
pub struct Stateful<'a> {
    /// `aggregate` or `process`, which is also the function of the runtime that makes its kernel.
    pub kind: &'static str,
    pub block: &'a ItemImpl,
    pub params: &'a Params,
    pub returns: TokenStream,
    /// More members of its manifest entry, each with a comma after it.
    pub members: String,
    /// Statements that go through a `batch`, given its `groups` and its `results`.
    pub run: TokenStream,
}

impl Stateful<'_> {
    pub fn expand(self, options: Options) -> syn::Result<TokenStream> {
        let Self { kind, block, params, returns, members, run } = self;
        let (state, head) = (&*block.self_ty, format!(r#"{members}"state":"#));
        let layout =
            |ty| hygienic!(Plain("\""), <#ty as ::wasmill_sdk::State>::LAYOUT, Plain("\""));
        let own = layout(state);
        let migrates = list(r#","migrates":["#, options.migrates.iter().map(layout), "],");

        let (migrations, per_batch) = (migrations(state, &options.migrates), params.per_batch());
        let make = quote::format_ident!("{kind}");
        let kernel = hygienic! {
            __rt::#make::<#state>(#migrations, move |batch, groups, results| { #per_batch #run })
        };
        let docs = match docs(&block.attrs) {
            docs if docs.is_empty() => {
                let open = options.open(&block.generics);
                hygienic!({
                    #(type #open = ::wasmill_sdk::Value;)*
                    <#state as ::wasmill_sdk::State>::DOCS
                })
            }
            docs => hygienic!(#docs),
        };
        Overload {
            options,
            kind,
            name: sql_name(state)?,
            span: state.span(),
            item: state.to_token_stream().to_string().replace(' ', ""),
            docs,
            generics: &block.generics,
            params,
            returns,
            members: hygienic!(Join(&[Plain(#head), #own, #migrates])),
            kernel,
        }
        .expand()
    }
}

/// Statements that call a method that changes the `state`, with `first` before the values of `taken`, and
/// end with its outcome.
pub fn change(ty: &Type, method: &Signature, first: TokenStream, taken: &[&Param]) -> TokenStream {
    let (name, values) = (&method.ident, values_of(taken));
    let returned = quote_spanned!(method.output.span()=> returned);
    hygienic! {
        let #returned = <#ty>::#name(state, #first #(#values),*);
        __rt::Outcome::into_result(#returned)
    }
}

/// An expression for the migrations to `state` from these earlier ones.
fn migrations(state: &Type, earlier: &[Type]) -> TokenStream {
    let Some(last) = earlier.last() else { return hygienic!(&[]) };
    let check = quote_spanned! {last.span()=>
        ::core::assert!(
            ::wasmill_sdk::runtime::Migration::are_distinct(__MIGRATIONS),
            "two of these states have the same fields, so nothing tells them apart; rename a field",
        )
    };
    hygienic! {{
        const __MIGRATIONS: &[__rt::Migration<#state>] = &[#(__rt::Migration::of::<#earlier>()),*];
        const _: () = #check;
        __MIGRATIONS
    }}
}

/// The parameters of the method `owner` that `method` names after its first `skip`.
pub fn borrowed<'a>(
    method: &Signature,
    skip: usize,
    (owner, params): (&str, &'a Params),
    may_take: fn(&Param) -> bool,
) -> syn::Result<Vec<&'a Param>> {
    let find = |wanted: &syn::PatType| {
        let name = name_of(wanted);
        let cause = match params.0.iter().find(|param| Some(&param.name) == name.as_ref()) {
            Some(param) if may_take(param) => return of_same_type(wanted, owner, param),
            Some(_) => format!("to take this here, mark it #[constant] in `{owner}`"),
            None => format!("`{owner}` has no parameter of this name"),
        };
        Err(Error::new_spanned(&wanted.pat, cause))
    };
    typed(method).skip(skip).map(find).collect()
}

pub fn of_same_type<'a>(
    wanted: &syn::PatType,
    owner: &str,
    param: &'a Param,
) -> syn::Result<&'a Param> {
    let ty = types::show(&param.ty);
    if types::show(&wanted.ty) == ty {
        return Ok(param);
    }
    let cause = format!("write `{ty}`, the type that `{}` has in `{owner}`", param.name);
    Err(Error::new_spanned(&wanted.ty, cause))
}

pub fn values_of<'a>(params: &[&'a Param]) -> Vec<&'a Ident> {
    params.iter().map(|param| &param.value).collect()
}

/// `MeanSquare` as `Mean_Square`.
fn sql_name(state: &Type) -> syn::Result<String> {
    let last = if let Type::Path(path) = state { path.path.segments.last() } else { None };
    let ident = &last.ok_or_else(|| Error::new_spanned(state, "expected a struct"))?.ident;
    let mut name = String::new();
    for letter in ident.to_string().chars() {
        if letter.is_uppercase() && name.ends_with(|last: char| !last.is_uppercase()) {
            name.push('_');
        }
        name.push(letter);
    }
    Ok(name)
}
