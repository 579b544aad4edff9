//! `#[derive(FlowKey)]`. Use it through the crate `mr`, which its code refers to.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DataEnum, DeriveInput, Error, Fields, parse_macro_input, parse_quote};

/// Lets a struct or an enum be a key. It sorts as `#[derive(Ord)]` would have it: by variant, and
/// then field by field. Each field must be a key itself, and the type must be `Debug`.
#[proc_macro_derive(FlowKey)]
pub fn derive_flow_key(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    implement(&input)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// The bodies of the trait's two methods.
struct Methods {
    write: TokenStream,
    read: TokenStream,
}

fn implement(input: &DeriveInput) -> syn::Result<TokenStream> {
    let Methods { write, read } = match &input.data {
        Data::Struct(data) => {
            let FieldCode {
                pattern,
                write,
                read,
            } = code_for(&data.fields, quote!(Self));
            Methods {
                write: quote!(let #pattern = self; #write),
                read: quote!(Some(#read)),
            }
        }
        Data::Enum(data) => methods_of_enum(data)?,
        Data::Union(_) => {
            return Err(Error::new_spanned(
                input,
                "a union cannot be a key; use an enum",
            ));
        }
    };

    // A key that borrows does so from the bytes that it is read from.
    let mut generics = input.generics.clone();
    let lifetime = match input.generics.lifetimes().next() {
        Some(own) => own.lifetime.clone(),
        None => {
            generics.params.insert(0, parse_quote!('key));
            parse_quote!('key)
        }
    };
    for parameter in generics.type_params_mut() {
        parameter
            .bounds
            .push(parse_quote!(::mr::FlowKey<#lifetime>));
    }
    let (impl_generics, _, _) = generics.split_for_impl();
    let (_, type_generics, where_clause) = input.generics.split_for_impl();
    let name = &input.ident;
    Ok(quote! {
        impl #impl_generics ::mr::FlowKey<#lifetime> for #name #type_generics #where_clause {
            #[inline]
            fn write(&self, out: &mut ::std::vec::Vec<u8>) {
                #write
            }

            #[inline]
            fn read(reader: &mut ::mr::flow::KeyReader<#lifetime>) -> ::std::option::Option<Self> {
                #read
            }
        }
    })
}

/// An enum is the position of its variant in one byte, and then that variant's fields.
fn methods_of_enum(data: &DataEnum) -> syn::Result<Methods> {
    let mut write_arms = Vec::new();
    let mut read_arms = Vec::new();
    for (position, variant) in data.variants.iter().enumerate() {
        let Ok(position) = u8::try_from(position) else {
            return Err(Error::new_spanned(
                variant,
                "a key may have 256 variants at most",
            ));
        };
        if variant.discriminant.is_some() {
            let advice = "a key sorts by the order of its variants, so they take no numbers; use the number as the key";
            return Err(Error::new_spanned(variant, advice));
        }
        let name = &variant.ident;
        let FieldCode {
            pattern,
            write,
            read,
        } = code_for(&variant.fields, quote!(Self::#name));
        write_arms.push(quote!(#pattern => { out.push(#position); #write }));
        read_arms.push(quote!(#position => Some(#read),));
    }
    Ok(Methods {
        write: quote!(match self { #(#write_arms)* }),
        read: quote!(match <u8 as ::mr::FlowKey>::read(reader)? { #(#read_arms)* _ => None }),
    })
}

/// The code for the fields of a struct or a variant.
struct FieldCode {
    /// Binds each field to a variable.
    pattern: TokenStream,
    /// Writes those variables.
    write: TokenStream,
    /// Makes the value of fields that it reads.
    read: TokenStream,
}

fn code_for(fields: &Fields, path: TokenStream) -> FieldCode {
    let members: Vec<_> = fields.members().collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let variables: Vec<_> = (0..members.len())
        .map(|index| format_ident!("field_{index}"))
        .collect();
    FieldCode {
        pattern: quote!(#path { #(#members: #variables),* }),
        write: quote!(#(<#types as ::mr::FlowKey>::write(#variables, out);)*),
        read: quote!(#path { #(#members: <#types as ::mr::FlowKey>::read(reader)?),* }),
    }
}
