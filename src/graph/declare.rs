//! The machinery that turns the declarations of `attributes.rs` into types.

use super::attrs::{Attr, Attrs};
use crate::error::{Result, error};
use crate::tensor::Tensor;

/// The type of one attribute.
pub trait Field: Sized {
    /// Gives `None` if the attribute has another type, or a value that this one lacks.
    fn from_attr(attr: &Attr) -> Option<Self>;

    /// The value of an attribute that is left out and has no default, unless it is required.
    fn when_absent() -> Option<Self> {
        None
    }
}

macro_rules! fields {
    ($($type:ty: $variant:ident($value:ident) => $field:expr $(, or $absent:expr)?;)*) => {$(
        impl Field for $type {
            fn from_attr(attr: &Attr) -> Option<Self> {
                if let Attr::$variant($value) = attr { Some($field) } else { None }
            }

            $(fn when_absent() -> Option<Self> {
                Some($absent)
            })?
        }
    )*};
}

fields! {
    i64: Int(value) => *value;
    bool: Int(value) => *value != 0;
    f32: Float(value) => *value;
    Tensor: Tensor(value) => value.clone();
    Vec<i64>: Ints(values) => values.clone(), or Vec::new();
    Vec<f32>: Floats(values) => values.clone(), or Vec::new();
    Vec<String>: Texts(values) => values.clone(), or Vec::new();
}

impl<T: Field> Field for Option<T> {
    fn from_attr(attr: &Attr) -> Option<Self> {
        T::from_attr(attr).map(Some)
    }

    fn when_absent() -> Option<Self> {
        Some(None)
    }
}

pub fn read_field<T: Field>(attrs: &Attrs, name: &str, default: Option<T>) -> Result<T> {
    match attrs.get(name) {
        Some(attr) => T::from_attr(attr)
            .ok_or_else(|| error!(Unsupported, "the attribute {name} = {attr:?} is not supported")),
        None => default
            .or_else(T::when_absent)
            .ok_or_else(|| error!(Damaged, "the attribute {name} is missing")),
    }
}

/// The names of some attributes in ONNX, each with its default if it has one.
pub type Declarations = Vec<(&'static str, Option<Attr>)>;

/// Declares an enum for each text attribute, with the spelling of each value in ONNX.
macro_rules! choices {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($(#[$value_doc:meta])* $value:ident = $text:literal),* $(,)? }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$value_doc])* $value),* }

        impl Field for $name {
            fn from_attr(attr: &Attr) -> Option<Self> {
                let Attr::Text(text) = attr else { return None };
                match text.as_ref() {
                    $($text => Some(Self::$value),)*
                    _ => None,
                }
            }
        }

        impl From<$name> for Attr {
            fn from(choice: $name) -> Attr {
                Attr::from(match choice { $($name::$value => $text),* })
            }
        }
    )*};
}

/// Declares a struct for each set of attributes. `Conv(window: Sliding)` has those of `Sliding`
/// too, and `trans_a as "transA"` has another name in ONNX.
macro_rules! attributes {
    ($(
        $(#[$doc:meta])*
        $name:ident $(($part:ident: $part_type:ident))? {
            $(
                $(#[$field_doc:meta])*
                $field:ident $(as $spelling:literal)?: $type:ty $(= $default:expr)?
            ),* $(,)?
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $(pub $part: $part_type,)?
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl $name {
            /// Attributes that the struct lacks are ignored.
            pub fn read(attrs: &Attrs) -> Result<Self> {
                Ok(Self {
                    $($part: $part_type::read(attrs)?,)?
                    $($field: read_field(
                        attrs,
                        attributes!(@name $field $($spelling)?),
                        attributes!(@default $($default)?),
                    )?,)*
                })
            }

            pub(super) fn declare(all: &mut Declarations) {
                $($part_type::declare(all);)?
                all.extend([$((
                    attributes!(@name $field $($spelling)?),
                    attributes!(@default $(Attr::from($default as $type))?),
                )),*]);
            }
        }
    )*};
    (@name $field:ident) => { stringify!($field) };
    (@name $field:ident $spelling:literal) => { $spelling };
    (@default) => { None };
    (@default $default:expr) => { Some($default) };
}

pub(super) use {attributes, choices};
