//! `#[aggregate]`.

use proc_macro2::{Span, TokenStream};
use syn::{Error, Item, Signature};

use crate::methods::Methods;
use crate::options::Options;
use crate::overload::{nameable, return_type};
use crate::params::{Param, Params, name_of, per_row, typed};
use crate::stateful::{Stateful, borrowed, change, of_same_type, values_of};
use crate::types;

pub fn aggregate(options: Options, item: &Item) -> syn::Result<TokenStream> {
    let Item::Impl(block @ syn::ItemImpl { trait_: None, .. }) = item else {
        let cause =
            "#[aggregate] goes on the state's own `impl` block, which has `add` and `result`";
        return Err(Error::new(Span::call_site(), cause));
    };
    let (state, Methods { add, remove, merge, result }) = (&*block.self_ty, Methods::of(block)?);
    let params = &Params::of(add)?;
    // `remove` reads all that `add` does, so that a NULL skips the same rows.
    let read_all = per_row(params.0.iter());

    let (removes, merges) = (remove.is_some(), merge.is_some());
    let sequence = params.0.iter().any(|param| param.sequence().is_some());
    let members = format!(r#""remove":{removes},"merge":{merges},"sequence":{sequence},"#);

    let lacking = || hygienic!(::core::unreachable!("the manifest offers no such method"));
    let add = change(state, add, hygienic!(), &Vec::from_iter(&params.0));
    let remove = match remove {
        Some(remove) => {
            let call = change(state, remove, hygienic!(), &taken_back(remove, params)?);
            hygienic!(#read_all #call)
        }
        None => lacking(),
    };
    let merge = match merge {
        Some(merge) => {
            let fixed = borrowed(merge, 1, ("add", params), Param::is_fixed)?;
            let (read, call) =
                (per_row(fixed.iter().copied()), change(state, merge, hygienic!(other,), &fixed));
            hygienic!(#read #call)
        }
        None => lacking(),
    };

    let fixed = borrowed(result, 0, ("add", params), Param::is_fixed)?;
    let (read_for_result, for_result) = (per_row(fixed.iter().copied()), values_of(&fixed));
    let returns = return_type(result, "Option<f64>")?;
    types::check_result(returns)?;

    let run = hygienic! {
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
    };
    Stateful { kind: "aggregate", block, params, returns: nameable(returns), members, run }
        .expand(options)
}

/// The parameters of `add` that `remove` takes: those that it names, or else all, in order.
fn taken_back<'a>(remove: &Signature, params: &'a Params) -> syn::Result<Vec<&'a Param>> {
    let is_named =
        |wanted| params.0.iter().any(|param| Some(&param.name) == name_of(wanted).as_ref());
    if typed(remove).all(is_named) || typed(remove).count() != params.0.len() {
        return borrowed(remove, 0, ("add", params), |_| true);
    }
    typed(remove).zip(&params.0).map(|(wanted, param)| of_same_type(wanted, "add", param)).collect()
}
