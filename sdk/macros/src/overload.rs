//! What every kind of function has: options, docs, an entry in the manifest and an export.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::{Attribute, Error, Expr, Generics, Lit, LitStr, ReturnType, Signature, Type};
use wasmill_abi::VERSION;

use crate::options::Options;
use crate::params::Params;
use crate::{returns, types};

/// A function or an `impl` block, taken apart.
pub struct Overload<'a> {
    pub options: Options,
    /// `scalar`, `table`, `aggregate` or `process`.
    pub kind: &'static str,
    /// The name in SQL, unless the options give another.
    pub name: String,
    /// Where the author named it.
    pub span: Span,
    /// What tells it from the other items of its module.
    pub item: String,
    /// An expression for its docs.
    pub docs: TokenStream,
    pub generics: &'a Generics,
    pub params: &'a Params,
    pub returns: TokenStream,
    /// An expression for more members of its entry, each with a comma after it.
    pub members: TokenStream,
    /// An expression for its kernel.
    pub kernel: TokenStream,
}

impl Overload<'_> {
    pub fn expand(&self) -> syn::Result<TokenStream> {
        let Some((param, types)) = &self.options.each else { return self.declare(None, 0) };
        if !self.generics.type_params().any(|declared| declared.ident == *param) {
            let cause = format!("no type parameter has this name; declare it, as in `<{param}>`");
            return Err(Error::new(param.span(), cause));
        }
        types.iter().enumerate().map(|(nth, ty)| self.declare(Some((param, ty)), nth)).collect()
    }

    /// The entry and the export of the `nth` overload, in which one type parameter may be `fixed`.
    fn declare(&self, fixed: Option<(&Ident, &Type)>, nth: usize) -> syn::Result<TokenStream> {
        let Self { kind, item, docs, members, kernel, .. } = self;
        let open = self.options.open(self.generics);
        let name =
            self.options.name.as_ref().map_or(self.name.clone(), LitStr::value).to_uppercase();
        let export = format!("::{item}#{nth}");
        let export = hygienic!(::core::concat!(::core::module_path!(), #export));
        let head = format!(r#"{{"abi":{VERSION},"kind":"{kind}","order":"#);
        let params = self.params.manifest(self.options.volatile);
        let (returns, check) = returns::declare(self, &open)?;
        let setup = self.params.setup();

        let declaration = hygienic! {
            #[allow(unused, clippy::all)]
            const _: () = {
                use ::wasmill_sdk::runtime as __rt;

                const __ENTRY: __rt::Text = {
                    use __rt::Text::{Escaped, Join, Plain};
                    #(
                        struct #open;
                        impl ::wasmill_sdk::Sql for #open {
                            const TYPE: __rt::Text = Plain(::core::stringify!(#open));
                        }
                    )*
                    #check
                    Join(&[
                        Plain(::core::concat!(#head, ::core::line!())),
                        Plain(r#","name":""#), Escaped(#name),
                        Plain(r#"","export":""#), Escaped(#export),
                        Plain(r#"","docs":""#), Escaped(#docs),
                        Plain(r#"","returns":""#), #returns,
                        Plain(r#"","#), { #(type #open = ::wasmill_sdk::Value;)* #members },
                        #params, Plain("}\n"),
                    ])
                };

                #[cfg_attr(target_arch = "wasm32", unsafe(link_section = "wasmill"))]
                static __MANIFEST: [u8; __ENTRY.size()] = __ENTRY.bytes();

                #[cfg_attr(target_arch = "wasm32", unsafe(export_name = #export))]
                extern "C" fn __bind() -> u64 {
                    #(type #open = ::wasmill_sdk::Value;)*
                    __rt::bind(|site| {
                        #setup
                        ::core::result::Result::Ok(#kernel)
                    })
                }
            };
        };
        // An alias would not do for `&str`, which needs another lifetime at each use.
        let fix = |tokens| {
            rewrite(tokens, &|_, name| {
                Some(fixed.filter(|(param, _)| *param == name)?.1.to_token_stream())
            })
        };
        let (declaration, claim) = (fix(declaration), self.claim(&name, fix)?);
        Ok(hygienic!(#declaration #claim))
    }

    /// An item that is named after the signature, so that the compiler refuses a twin. A macro
    /// sees one function at a time, so twins in other modules are left to `wasmill build`.
    fn claim(
        &self,
        name: &str,
        fix: impl Fn(TokenStream) -> TokenStream,
    ) -> syn::Result<TokenStream> {
        let mut signature = DefaultHasher::new();
        name.hash(&mut signature);
        for argument in self.params.0.iter().filter_map(|param| param.argument()) {
            let ty = syn::parse2(fix(argument.read_as.clone()))?;
            (types::essence(&ty), argument.variadic).hash(&mut signature);
        }
        let (hash, span) = (signature.finish() as u32, self.span);
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let claim = format_ident!(
            "overloads_of_{name}_need_different_parameter_types_{hash:08x}",
            span = span
        );
        Ok(quote::quote_spanned!(span=> #[allow(unused, nonstandard_style)] const #claim: () = ();))
    }
}

/// An expression for the way that SQL spells a type.
pub fn spelling(ty: &TokenStream) -> TokenStream {
    hygienic!(<#ty as ::wasmill_sdk::Sql>::TYPE)
}

/// A type with its lifetimes elided, so that it can be named outside its function.
pub fn nameable(ty: &impl ToTokens) -> TokenStream {
    rewrite(ty.to_token_stream(), &|is_lifetime, name| {
        (is_lifetime && name != "static").then(|| Ident::new("_", name.span()).into_token_stream())
    })
}

/// Replaces the names for which `replace`, told whether each is a lifetime's, has other tokens.
fn rewrite(
    tokens: TokenStream,
    replace: &dyn Fn(bool, &Ident) -> Option<TokenStream>,
) -> TokenStream {
    let (mut rewritten, mut is_lifetime) = (TokenStream::new(), false);
    for mut token in tokens {
        if let TokenTree::Group(group) = &mut token {
            let span = group.span();
            *group = Group::new(group.delimiter(), rewrite(group.stream(), replace));
            group.set_span(span);
        }
        let replacement =
            if let TokenTree::Ident(name) = &token { replace(is_lifetime, name) } else { None };
        is_lifetime = matches!(&token, TokenTree::Punct(mark) if mark.as_char() == '\'');
        rewritten.extend(replacement.unwrap_or_else(|| token.into()));
    }
    rewritten
}

/// The type that a function returns, where `example` is one that it could.
pub fn return_type<'a>(signature: &'a Signature, example: &str) -> syn::Result<&'a Type> {
    let ReturnType::Type(_, ty) = &signature.output else {
        let cause = format!("SQL needs a result; give its type, as in `-> {example}`");
        return Err(Error::new(signature.ident.span(), cause));
    };
    Ok(ty)
}

/// Refuses a function that can't simply be called.
pub fn check_callable(signature: &Signature) -> syn::Result<()> {
    let cause = "remove `async`: a function has no network, files or clock to wait for";
    signature.asyncness.map_or(Ok(()), |keyword| Err(Error::new(keyword.span, cause)))
}

/// The text of an item's doc comment.
pub fn docs(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(line), .. }) if attribute.path().is_ident("doc") => {
            let line = line.value();
            Some(line.strip_prefix(' ').unwrap_or(&line).to_owned())
        }
        _ => None,
    };
    attributes.iter().filter_map(line).collect::<Vec<_>>().join("\n")
}
