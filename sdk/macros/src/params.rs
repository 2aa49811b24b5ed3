//! A function's parameters: what the manifest says of them, and the code that gets their values.

use proc_macro2::{Ident, Span, TokenStream};
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, FnArg, LitStr, Pat, PatType, Signature, Type};

use crate::overload::{nameable, spelling};
use crate::state::list;
use crate::types::{self, unwrap};

pub struct Params(pub Vec<Param>);

pub struct Param {
    pub name: String,
    /// The variable that holds its value in a row.
    pub value: Ident,
    /// The variable that holds what it keeps between rows.
    kept: Ident,
    pub ty: Type,
    source: Source,
}

enum Source {
    Argument(Box<Argument>),
    Setting(LitStr),
    /// The method of the batch that supplies it.
    Host(Ident),
}

/// A parameter that a call in SQL supplies.
#[derive(Default)]
pub struct Argument {
    pub constant: bool,
    pub variadic: bool,
    pub default: Option<Expr>,
    prepare: Option<Expr>,
    /// What parses the resource that it names, if it names one.
    resource: Option<Expr>,
    /// An expression for the position of its first argument.
    position: TokenStream,
    /// The type that is read from each of its arguments.
    pub read_as: TokenStream,
}

impl Params {
    pub fn of(signature: &Signature) -> syn::Result<Self> {
        let params = typed(signature).enumerate().map(Param::new);
        let mut params: Vec<_> = params.collect::<syn::Result<_>>()?;

        let count = params.iter().filter_map(Param::argument).count();
        let (mut at, mut follows_variadic, mut follows_default) = (0, false, false);
        for Param { source, ty, .. } in &mut params {
            let Source::Argument(argument) = source else { continue };
            let has_default = argument.default.is_some();
            if follows_default && !has_default {
                return Err(Error::new_spanned(
                    ty,
                    "after a parameter with a #[default], this needs one too",
                ));
            }
            if (follows_variadic && argument.variadic)
                || (has_default && (follows_variadic || argument.variadic))
            {
                let cause = "a #[variadic] parameter rules out another, and any #[default]";
                return Err(Error::new_spanned(ty, cause));
            }
            let from_end = count - at;
            argument.position =
                if follows_variadic { hygienic!(arity - #from_end) } else { hygienic!(#at) };
            (at, follows_variadic, follows_default) =
                (at + 1, follows_variadic || argument.variadic, has_default);
        }
        Ok(Self(params))
    }

    /// Refuses the parameter that only an aggregate can have.
    pub fn refuse_sequence(&self) -> syn::Result<()> {
        let cause = "only an aggregate can take #[sequence]";
        let found = self.0.iter().find_map(Param::sequence);
        found.map_or(Ok(()), |attribute| Err(Error::new(attribute.span(), cause)))
    }

    /// An expression for the members of a manifest entry that describe them.
    pub fn manifest(&self, is_volatile: bool) -> TokenStream {
        let arguments = self.0.iter().filter_map(|param| Some((&param.name, param.argument()?)));
        let params = arguments.map(|(name, argument)| {
            let Argument { constant, variadic, default, resource, read_as, .. } = argument;
            let optional = default.is_some();
            let resource = if resource.is_some() { r#","resource":true"# } else { "" };
            let flags =
                format!(r#""constant":{constant},"optional":{optional},"variadic":{variadic}"#);
            let head = format!(r#"{{"name":"{name}",{flags}{resource},"type":""#);
            let ty = spelling(read_as);
            hygienic!(Plain(#head), #ty, Plain("\"}"))
        });
        let settings =
            self.settings().map(|(_, name)| hygienic!(Plain("\""), Escaped(#name), Plain("\"")));
        let volatile = is_volatile
            || self.0.iter().any(|p| matches!(&p.source, Source::Host(h) if h != "sequence"));
        let head = format!(r#""volatile":{volatile},"params":["#);
        let (params, settings) =
            (list(&head, params, "],"), list(r#""settings":["#, settings, "]"));
        hygienic!(Join(&[#params, #settings]))
    }

    /// Statements that run once, with the `site` at hand.
    pub fn setup(&self) -> TokenStream {
        let settings = self.settings().enumerate().map(|(at, (Param { kept, ty, .. }, name))| {
            hygienic!(let #kept: #ty = site.setting(#at, #name)?;)
        });
        let prepared = self.0.iter().filter_map(|param| {
            let (Argument { position, prepare, .. }, kept) = (param.argument()?, &param.kept);
            let prepare = prepare.as_ref()?;
            Some(hygienic! {
                let mut #kept = __rt::Prepared::new(site, #position, |text| {
                    (#prepare)(text).map_err(|cause| ::std::string::ToString::to_string(&cause))
                });
            })
        });
        let resources = self.0.iter().filter_map(|param| {
            let Argument { position, resource, .. } = param.argument()?;
            Some((&param.kept, position, resource.as_ref()?))
        });
        let resources = resources.enumerate().map(|(nth, (kept, position, parse))| {
            hygienic!(let #kept = site.resource(#nth, #position, #parse)?;)
        });
        hygienic!(let arity = site.arity(); #(#settings)* #(#prepared)* #(#resources)*)
    }

    /// Statements that run for each `batch`. An argument is cloned because the optimizer can keep a
    /// local's buffers in registers, knowing that no result overwrites them.
    pub fn per_batch(&self) -> TokenStream {
        let others = self.0.iter().filter_map(Param::argument).count().saturating_sub(1);
        let statements = self.0.iter().filter_map(|param| {
            let Argument { position, variadic, default, .. } = param.argument()?;
            let (column, kept) = (param.column(), &param.kept);
            Some(if *variadic {
                hygienic! {
                    let #column = &batch.arguments[#position..][..arity - #others];
                    let mut #kept = ::std::vec::Vec::new();
                }
            } else if default.is_some() {
                hygienic!(let #column = batch.arguments.get(#position).cloned();)
            } else {
                hygienic!(let #column = batch.arguments[#position].clone();)
            })
        });
        statements.collect()
    }

    fn settings(&self) -> impl Iterator<Item = (&Param, &LitStr)> {
        self.0.iter().filter_map(|param| match &param.source {
            Source::Setting(name) => Some((param, name)),
            _ => None,
        })
    }
}

/// Statements that get these parameters' values in a `row`. All are read before any is prepared, so
/// that a NULL skips the row before a bad pattern can fail it.
pub fn per_row<'a>(params: impl Iterator<Item = &'a Param> + Clone) -> TokenStream {
    params.clone().map(Param::read).chain(params.filter_map(Param::prepare)).collect()
}

/// The parameters other than `self`.
pub fn typed(signature: &Signature) -> impl Iterator<Item = &PatType> {
    signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(param) => Some(param),
        FnArg::Receiver(_) => None,
    })
}

/// A parameter's name, without an underscore that marks it as unused.
pub fn name_of(param: &PatType) -> Option<String> {
    let Pat::Ident(pattern) = &*param.pat else { return None };
    Some(pattern.ident.unraw().to_string().trim_start_matches('_').to_owned())
}

impl Param {
    fn new((at, param): (usize, &PatType)) -> syn::Result<Self> {
        let (mut argument, mut other) = (Argument::default(), None);
        for attribute in param.attrs.iter().filter(|attribute| !is_lint(attribute)) {
            let Some(name) = attribute.path().get_ident() else { return Err(unknown(attribute)) };
            match name.to_string().as_str() {
                "constant" => argument.constant = true,
                "variadic" => argument.variadic = true,
                "default" => argument.default = Some(attribute.parse_args()?),
                "prepare" => argument.prepare = Some(attribute.parse_args()?),
                "resource" => {
                    (argument.resource, argument.constant) = (Some(attribute.parse_args()?), true)
                }
                "setting" => other = Some(Source::Setting(attribute.parse_args()?)),
                "now" | "random" | "sequence" => other = Some(Source::Host(name.clone())),
                _ => return Err(unknown(attribute)),
            }
        }
        match other {
            None => argument.read_as = argument.read_as(&param.ty)?,
            Some(Source::Setting(_)) if unwrap(&param.ty, "Option").is_none() => {
                let ty = types::show(&param.ty);
                let cause = format!("a setting may be unset; write `Option<{ty}>`");
                return Err(Error::new_spanned(&param.ty, cause));
            }
            Some(_) => {}
        }
        Ok(Self {
            name: name_of(param).unwrap_or_else(|| format!("arg{}", at + 1)),
            value: format_ident!("value{at}", span = Span::mixed_site()),
            kept: format_ident!("kept{at}", span = Span::mixed_site()),
            ty: (*param.ty).clone(),
            source: other.unwrap_or(Source::Argument(argument.into())),
        })
    }

    /// Whether it is the same for every row.
    pub fn is_fixed(&self) -> bool {
        matches!(self.source, Source::Setting(_)) || self.argument().is_some_and(|a| a.constant)
    }

    /// Its attribute, if it is the row's number in the order of arrival.
    pub fn sequence(&self) -> Option<&Ident> {
        if let Source::Host(name) = &self.source
            && name == "sequence"
        {
            Some(name)
        } else {
            None
        }
    }

    /// What a call supplies for it, if anything.
    pub fn argument(&self) -> Option<&Argument> {
        if let Source::Argument(argument) = &self.source { Some(argument) } else { None }
    }

    fn column(&self) -> Ident {
        format_ident!("{}_column", self.value)
    }

    fn read(&self) -> TokenStream {
        let (Self { name, value, kept, .. }, column) = (self, self.column());
        let Argument { variadic, default, read_as, .. } = match &self.source {
            Source::Argument(argument) if argument.resource.is_some() => {
                return hygienic!(let #value = &#kept;);
            }
            Source::Argument(argument) => &**argument,
            Source::Setting(_) => {
                return hygienic!(let #value = ::core::clone::Clone::clone(&#kept););
            }
            Source::Host(method) => return hygienic!(let #value = batch.#method(row);),
        };
        let get = hygienic!(#column.get::<#read_as>(row, #name)?);
        match default {
            Some(default) => hygienic! {
                let #value = match &#column {
                    ::core::option::Option::Some(#column) => #get,
                    ::core::option::Option::None => #default,
                };
            },
            None if *variadic => hygienic! {
                #kept.clear();
                for #column in #column {
                    #kept.push(#get);
                }
                let #value = #kept.as_slice();
            },
            None => hygienic!(let #value = #get;),
        }
    }

    fn prepare(&self) -> Option<TokenStream> {
        let Self { value, kept, ty, .. } = self;
        self.argument()?.prepare.as_ref()?;
        Some(match unwrap(ty, "Option") {
            Some(_) => hygienic!(let #value = #value.map(|text| #kept.get(text)).transpose()?;),
            None => hygienic!(let #value = #kept.get(#value)?;),
        })
    }
}

impl Argument {
    fn read_as(&self, ty: &Type) -> syn::Result<TokenStream> {
        let refuse = |cause| Err(Error::new_spanned(ty, cause));
        let optional = unwrap(ty, "Option");
        if self.resource.is_some() {
            let is_plain = !self.variadic && self.default.is_none() && self.prepare.is_none();
            return match ty {
                Type::Reference(_) if is_plain => Ok(hygienic!(&str)),
                _ => refuse("a #[resource] parameter has the type `&T`, and no other attribute"),
            };
        }
        match (self.variadic, &self.prepare, optional.unwrap_or(ty)) {
            (false, None, _) => types::check_argument(ty).map(|()| nameable(ty)),
            (false, Some(_), Type::Reference(_)) if optional.is_some() => {
                Ok(hygienic!(::core::option::Option<&str>))
            }
            (false, Some(_), Type::Reference(_)) => Ok(hygienic!(&str)),
            (_, Some(_), _) => refuse("a #[prepare] parameter has the type `&T` or `Option<&T>`"),
            (true, None, Type::Reference(reference))
                if let (None, Type::Slice(slice)) = (optional, &*reference.elem) =>
            {
                types::check_argument(&slice.elem).map(|()| nameable(&slice.elem))
            }
            (true, None, _) => refuse("a #[variadic] parameter has the type `&[T]`"),
        }
    }
}

/// Takes off the parameters' attributes, which the compiler doesn't know.
pub fn strip(signature: &mut Signature) {
    for input in &mut signature.inputs {
        if let FnArg::Typed(param) = input {
            param.attrs.retain(is_lint);
        }
    }
}

fn is_lint(attribute: &Attribute) -> bool {
    attribute.path().is_ident("allow") || attribute.path().is_ident("expect")
}

fn unknown(attribute: &Attribute) -> Error {
    let known =
        "expected default, variadic, constant, prepare, resource, setting, now, random or sequence";
    Error::new_spanned(attribute, known)
}
