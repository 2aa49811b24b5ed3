//! `#[aggregate]`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Item, Signature, Type};

use crate::methods::Methods;
use crate::options::Options;
use crate::overload::{Overload, docs, nameable, return_type};
use crate::params::{Param, Params, name_of, per_row, typed};
use crate::state::list;
use crate::types;

pub fn aggregate(options: Options, item: &Item) -> syn::Result<TokenStream> {
    let Item::Impl(block @ syn::ItemImpl { trait_: None, .. }) = item else {
        let cause =
            "#[aggregate] goes on the state's own `impl` block, which has `add` and `result`";
        return Err(Error::new(Span::call_site(), cause));
    };
    let (state, Methods { add, remove, merge, result }) = (&*block.self_ty, Methods::of(block)?);
    let params = Params::of(add)?;
    let per_batch = params.per_batch();
    let all: Vec<_> = params.0.iter().collect();
    // `remove` reads all that `add` does, so that a NULL skips the same rows.
    let read_all = per_row(params.0.iter());

    let (removes, merges) = (remove.is_some(), merge.is_some());
    let sequence = params.0.iter().any(|param| param.sequence().is_some());
    let head = format!(r#""remove":{removes},"merge":{merges},"sequence":{sequence},"state":"#);
    let layout = |ty| hygienic!(Plain("\""), <#ty as ::wasmill_sdk::State>::LAYOUT, Plain("\""));
    let own = layout(state);
    let migrates = list(r#","migrates":["#, options.migrates.iter().map(layout), "],");
    let members = hygienic!(Join(&[Plain(#head), #own, #migrates]));

    let change = |method: &Signature, other: TokenStream, taken: &[&Param]| {
        let (name, values) = (&method.ident, values_of(taken));
        let outcome = hygienic!(<#state>::#name(state, #other #(#values),*));
        let at = method.output.span();
        let returned = quote_spanned!(at=> returned);
        hygienic!(let #returned = #outcome; __rt::Outcome::into_result(#returned))
    };
    let lacking = || hygienic!(::core::unreachable!("the manifest offers no such method"));
    let add = change(add, hygienic!(), &all);
    let remove = match remove {
        Some(remove) => {
            let call = change(remove, hygienic!(), &taken_back(remove, &params)?);
            hygienic!(#read_all #call)
        }
        None => lacking(),
    };
    let merge = match merge {
        Some(merge) => {
            let fixed = borrowed(merge, 1, &params, Param::is_fixed)?;
            let (read, call) =
                (per_row(fixed.iter().copied()), change(merge, hygienic!(other,), &fixed));
            hygienic!(#read #call)
        }
        None => lacking(),
    };

    let fixed = borrowed(result, 0, &params, Param::is_fixed)?;
    let (read_for_result, for_result) = (per_row(fixed.iter().copied()), values_of(&fixed));
    let returns = return_type(result, "Option<f64>")?;
    types::check_result(returns)?;

    let migrations = migrations(state, &options.migrates);
    let kernel = hygienic! {
        __rt::aggregate::<#state>(#migrations, move |batch, groups, results| {
            #per_batch
            __rt::Groups::fold(groups, batch, results, #[inline(always)] |state, row, act| match act {
                __rt::Action::Add => { #read_all #add }
                __rt::Action::Remove => { #remove }
                __rt::Action::Merge(other) => { #merge }
                __rt::Action::Result(out) => {
                    #read_for_result
                    let result = <#state>::result(state, #(#for_result),*);
                    ::wasmill_sdk::ToSql::write(&result, out).map_err(__rt::Fault::Failed)
                }
            });
        })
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
        kind: "aggregate",
        name: sql_name(state)?,
        span: state.span(),
        item: state.to_token_stream().to_string().replace(' ', ""),
        docs,
        generics: &block.generics,
        params: &params,
        returns: nameable(returns),
        members,
        kernel,
    }
    .expand()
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

/// The parameters of `add` that `remove` takes: those that it names, or else all, in order.
fn taken_back<'a>(remove: &Signature, params: &'a Params) -> syn::Result<Vec<&'a Param>> {
    let is_named =
        |wanted| params.0.iter().any(|param| Some(&param.name) == name_of(wanted).as_ref());
    if typed(remove).all(is_named) || typed(remove).count() != params.0.len() {
        return borrowed(remove, 0, params, |_| true);
    }
    typed(remove).zip(&params.0).map(|(wanted, param)| of_same_type(wanted, param)).collect()
}

/// The parameters of `add` that `method` names after its first `skip`.
fn borrowed<'a>(
    method: &Signature,
    skip: usize,
    params: &'a Params,
    may_take: fn(&Param) -> bool,
) -> syn::Result<Vec<&'a Param>> {
    let find = |wanted: &syn::PatType| {
        let name = name_of(wanted);
        let cause = match params.0.iter().find(|param| Some(&param.name) == name.as_ref()) {
            Some(param) if may_take(param) => return of_same_type(wanted, param),
            Some(_) => "to take this here, mark it #[constant] in `add`",
            None => "`add` has no parameter of this name",
        };
        Err(Error::new_spanned(&wanted.pat, cause))
    };
    typed(method).skip(skip).map(find).collect()
}

fn of_same_type<'a>(wanted: &syn::PatType, param: &'a Param) -> syn::Result<&'a Param> {
    let ty = types::show(&param.ty);
    if types::show(&wanted.ty) == ty {
        return Ok(param);
    }
    let cause = format!("write `{ty}`, the type that `{}` has in `add`", param.name);
    Err(Error::new_spanned(&wanted.ty, cause))
}

fn values_of<'a>(params: &[&'a Param]) -> Vec<&'a Ident> {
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
