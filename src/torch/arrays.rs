//! The NumPy arrays and scalars in a checkpoint. Their elements lie in the pickle itself.

use super::archive::MAX_PICKLE_MB;
use super::pickle::{Id, Object, Pickle};
use super::state::walk;
use super::{Listed, ScalarType};
use crate::buffer::Buffer;
use crate::error::{Result, ensure, error};
use crate::graph::Size;
use crate::tensor::{Constant, DType, MAX_RANK, Tensor, stated_dims};

struct Array<'a> {
    /// NumPy's code of the type, such as `f4`.
    code: &'a str,
    is_big_endian: bool,
    sizes: Vec<i64>,
    data: Id,
}

/// The name of a function of NumPy or of `_codecs`, its arguments, and the state that was then set.
fn call(pickle: &Pickle, id: Id) -> Option<(&str, &[Id], &[Id])> {
    let Object::Call { callee, arguments, contents } = &pickle.objects[id] else { return None };
    let Object::Global { module, name } = &pickle.objects[*callee] else { return None };
    let state = contents.first().and_then(|&state| pickle.sequence(state)).unwrap_or_default();
    let is_known = module.starts_with("numpy") || module == "_codecs";
    is_known.then_some((name, pickle.sequence(*arguments)?, state))
}

fn text(pickle: &Pickle, id: Id) -> Option<&str> {
    if let Object::Text(text) = &pickle.objects[id] { Some(text) } else { None }
}

impl<'a> Array<'a> {
    /// `None` unless the object is an array or a scalar of numbers.
    fn at(pickle: &'a Pickle, id: Id) -> Option<Self> {
        let (shape, dtype, data) = match call(pickle, id)? {
            ("_reconstruct", _, &[_, shape, dtype, _, data]) => {
                (pickle.sequence(shape)?, dtype, data)
            }
            ("scalar", &[dtype, data], _) => (&[][..], dtype, data),
            _ => return None,
        };
        let ("dtype", &[code, ..], &[_, order, ..]) = call(pickle, dtype)? else { return None };
        let code = text(pickle, code)?;
        let is_number = code.len() <= 3 && code.starts_with(['b', 'i', 'u', 'f', 'c']);
        let sizes = shape.iter().take(MAX_RANK + 1).map(|&size| pickle.int(size));
        let sizes = sizes.collect::<Option<_>>()?;
        is_number.then_some(Array { code, is_big_endian: text(pickle, order)? == ">", sizes, data })
    }

    fn scalar_type(&self) -> Option<ScalarType> {
        let (kind, bytes) = self.code.split_at(1);
        let bits = 8 * bytes.parse::<u32>().ok()?;
        let name = match kind {
            "b" => "bool".to_owned(),
            "i" => format!("int{bits}"),
            "u" => format!("uint{bits}"),
            "f" => format!("float{bits}"),
            _ => format!("float{}", bits / 2),
        };
        let dtype = DType::from_name(&name).filter(|dtype| !dtype.is_for_storage())?;
        Some(ScalarType { dtype, complex: kind == "c" })
    }

    /// They stay in the file's order, which may be Fortran's. Statistics are the same either way.
    fn values(&self, pickle: &Pickle, own: ScalarType, room: &mut usize) -> Result<Constant> {
        let corrupt = || error!(Damaged, "the NumPy array is corrupt. Save it as a tensor");
        // Before protocol 3, bytes are pickled as the call that encodes a text in Latin-1.
        let encoded = match (&pickle.objects[self.data], call(pickle, self.data)) {
            (Object::Bytes(bytes), _) => Ok(bytes),
            (_, Some(("encode", &[own, _], _))) => Err(text(pickle, own).ok_or_else(corrupt)?),
            _ => return Err(corrupt()),
        };
        let length = encoded.map_or_else(str::len, Vec::len);
        ensure!(length <= *room, Limit, "the NumPy arrays are too large. Save them as tensors");
        *room -= length;
        let mut bytes =
            encoded.cloned().unwrap_or_else(|text| text.chars().map(|own| own as u8).collect());
        if self.is_big_endian {
            bytes.chunks_mut(own.dtype.size()).for_each(<[u8]>::reverse);
        }
        let mut dims = stated_dims(&self.sizes)?;
        dims.extend(own.complex.then_some(2));
        let tensor = Tensor::new(own.dtype, dims, Buffer::copy_of(&bytes));
        tensor.map(Constant::Loaded).map_err(|_| corrupt())
    }
}

pub fn named_arrays(pickle: &Pickle) -> Vec<Listed> {
    let mut arrays = Vec::new();
    // Arrays may share their data, so the size of the pickle does not bound that of the copies.
    let mut room = (MAX_PICKLE_MB << 20) as usize;
    walk(pickle, &mut |id, path| {
        let Some(array) = Array::at(pickle, id) else { return false };
        arrays.push(match array.scalar_type() {
            Some(own) => {
                let info = own.describe(path, &mut array.sizes.iter().copied().map(Size::Fixed));
                Listed::new(info, array.values(pickle, own, &mut room))
            }
            None => Listed::other(path, format!("NumPy's {}", array.code), &array.sizes),
        });
        true
    });
    arrays
}
