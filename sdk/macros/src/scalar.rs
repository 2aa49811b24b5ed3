//! `#[scalar]` and `#[table]`, which differ only in how a result is written.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::{
    Error, GenericArgument, Item, ItemFn, PathArguments, Type, TypeImplTrait, TypeParamBound,
};

use crate::options::Options;
use crate::overload::{Overload, check_callable, docs, nameable, return_type};
use crate::params::{Params, per_row};
use crate::types::{self, unwrap};

pub fn scalar(options: Options, item: &Item) -> syn::Result<TokenStream> {
    let function = function(item)?;
    let returns = return_type(&function.sig, "f64")?;
    if let Type::ImplTrait(opaque) = unwrap(returns, "Result").unwrap_or(returns)
        && opaque_item(opaque).is_some()
    {
        let cause = "a scalar has one result; return a `Vec` for an ARRAY, \
                     or write #[table] for a row for each item";
        return Err(Error::new_spanned(opaque, cause));
    }
    types::check_result(returns)?;
    let write = hygienic!(::wasmill_sdk::ToSql::write(&result, out));
    expand("scalar", options, function, nameable(returns), write)
}

pub fn table(options: Options, item: &Item) -> syn::Result<TokenStream> {
    let function = function(item)?;
    let returns = return_type(&function.sig, "impl Iterator<Item = String>")?;
    let (items, result) = match unwrap(returns, "Result") {
        Some(items) => (items, hygienic!(result.map_err(|cause| cause.to_string())?)),
        None => (returns, hygienic!(result)),
    };
    let write = hygienic!(__rt::write_items(#result, out));
    expand("table", options, function, item_type(items)?, write)
}

fn function(item: &Item) -> syn::Result<&ItemFn> {
    let Item::Fn(function) = item else {
        let cause = "this goes on a `fn`; an `impl` block with a state takes #[aggregate]";
        return Err(Error::new(Span::call_site(), cause));
    };
    if let Some(receiver) = function.sig.receiver() {
        let cause = "only an aggregate has `self`; move this function out of the `impl` block, \
                     or mark the block #[aggregate]";
        return Err(Error::new_spanned(receiver, cause));
    }
    check_callable(&function.sig).map(|()| function)
}

fn expand(
    kind: &'static str,
    options: Options,
    function: &ItemFn,
    returns: TokenStream,
    write: TokenStream,
) -> syn::Result<TokenStream> {
    let params = &Params::of(&function.sig)?;
    params.refuse_sequence()?;
    if let Some(state) = options.migrates.first() {
        return Err(Error::new_spanned(state, "only an aggregate has a state to migrate"));
    }
    let (ident, docs) = (&function.sig.ident, docs(&function.attrs));
    let (per_batch, per_row) = (params.per_batch(), per_row(params.0.iter()));
    let values = params.0.iter().map(|param| &param.value);
    let kernel = hygienic! {
        __rt::scalar(move |batch, results| {
            #per_batch
            results.for_each_row(batch, |row, out| {
                #per_row
                let result = #ident(#(#values),*);
                #write.map_err(__rt::Fault::Failed)
            });
        })
    };
    let name = ident.unraw().to_string();
    Overload {
        options,
        kind,
        item: name.clone(),
        name,
        span: ident.span(),
        docs: hygienic!(#docs),
        generics: &function.sig.generics,
        params,
        returns,
        members: hygienic!(Plain("")),
        kernel,
    }
    .expand()
}

/// The type of the items of a collection, or of an `impl Iterator`.
fn item_type(items: &Type) -> syn::Result<TokenStream> {
    let item = match items {
        Type::ImplTrait(opaque) => opaque_item(opaque).ok_or_else(|| {
            Error::new_spanned(items, "name the items, as in `impl Iterator<Item = String>`")
        })?,
        _ if types::is_single(items) => {
            let cause = format!(
                "a table function returns its rows; write `impl Iterator<Item = {}>`, \
                 or #[scalar] for one result",
                types::show(items)
            );
            return Err(Error::new_spanned(items, cause));
        }
        _ if let Some(item) = unwrap(items, "Vec") => item,
        _ => {
            let items = nameable(items);
            return Ok(hygienic!(<#items as ::core::iter::IntoIterator>::Item));
        }
    };
    types::check_result(item).map(|()| nameable(item))
}

fn opaque_item(opaque: &TypeImplTrait) -> Option<&Type> {
    opaque.bounds.iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else { return None };
        let PathArguments::AngleBracketed(arguments) = &bound.path.segments.last()?.arguments
        else {
            return None;
        };
        let GenericArgument::AssocType(item) = arguments.args.first()? else { return None };
        Some(&item.ty)
    })
}
