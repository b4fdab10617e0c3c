//! Tensors and types between their protobuf form and ours.

use std::rc::Rc;

use prost::bytes::Bytes;

use super::proto;
use super::read::element_name;
use crate::buffer::Buffer;
use crate::error::{Code, Result, bail, ensure, error};
use crate::graph::{Dim, Fact};
use crate::tensor::{Constant, DType, Origin, Stored, Tensor, Weight, packed_size, stated_dims};

pub fn dtype_of(code: i32) -> Result<DType> {
    DType::from_onnx_code(code.into()).ok_or_else(|| {
        error!(
            Unsupported,
            "{} is not supported, only bool, integers, real floats and strings",
            element_name(code)
        )
    })
}

impl proto::Tensor {
    /// All but the data.
    pub fn header(name: &str, dtype: DType, dims: &[usize]) -> Self {
        let dims = dims.iter().map(|&size| size as i64).collect();
        proto::Tensor {
            name: name.to_owned(),
            data_type: dtype.onnx_code() as i32,
            dims,
            ..Self::default()
        }
    }

    pub fn whole(tensor: &Tensor) -> Self {
        if tensor.dtype() == DType::Str {
            let header = Self::header("", tensor.dtype(), tensor.dims());
            return proto::Tensor { string_data: tensor.to_strings(), ..header };
        }
        proto::Tensor {
            raw_data: Some(Bytes::copy_from_slice(
                tensor.packed().as_ref().unwrap_or(tensor).bytes(),
            )),
            ..Self::header("", tensor.dtype(), tensor.dims())
        }
    }

    pub fn external_entry(&self, key: &str) -> Option<&str> {
        let entry = self
            .external_data
            .iter()
            .find(|entry| entry.key == key && self.data_location == proto::EXTERNAL);
        entry.map(|entry| entry.value.as_str())
    }

    pub fn constant(&self) -> Result<Constant> {
        self.decode().map_err(|error| {
            error
                .recode(Code::InvalidInput, Code::Damaged)
                .at(format_args!("the tensor {}", self.name))
        })
    }

    fn decode(&self) -> Result<Constant> {
        let dtype = dtype_of(self.data_type)?;
        let dims = stated_dims(&self.dims)?;
        if dtype == DType::Str {
            return Tensor::of_strings(&self.string_data).reshaped(&dims).map(Constant::Loaded);
        }
        let needed = packed_size(dtype, &dims);
        let (origin, offset, length) = match self.left_in_file[..] {
            [offset, length] => (Origin::Model, offset, length),
            _ if self.data_location == proto::EXTERNAL => {
                let number =
                    |key, default| self.external_entry(key).map_or(Ok(default), str::parse);
                let (Ok(offset), Ok(length)) = (number("offset", 0), number("length", needed))
                else {
                    bail!(Damaged, "the place of its data is not a number");
                };
                (
                    Origin::External(self.external_entry("location").unwrap_or_default().into()),
                    offset,
                    length,
                )
            }
            _ => return Ok(Constant::Loaded(self.inline_values(dtype, &dims)?)),
        };
        ensure!(length == needed, Damaged, "it needs {needed} bytes, but has {length}");
        let stored = Stored::plain(format!("the tensor {}", self.name), origin, offset, length);
        let lazy = |dtype, dims| Weight::contiguous(Rc::new(stored), dtype, dims).map(Rc::new);
        if !dtype.is_for_storage() {
            return lazy(dtype, dims).map(Constant::Lazy);
        }
        Constant::Lazy(lazy(DType::U8, stated_dims(&[length as i64])?)?).unpacked(dtype, &dims)
    }

    fn inline_values(&self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let flat = match (&self.raw_data, dtype) {
            (Some(bytes), _) if dtype.is_for_storage() => Tensor::vector(bytes),
            (Some(bytes), _) => return Tensor::new(dtype, dims.to_vec(), Buffer::copy_of(bytes)),
            (None, _) if dtype.is_for_storage() => {
                Tensor::vector(&self.int32_data).cast(DType::U8)?
            }
            (None, DType::F32) => Tensor::vector(&self.float_data),
            (None, DType::F64) => Tensor::vector(&self.double_data),
            (None, DType::I64) => Tensor::vector(&self.int64_data),
            (None, DType::U32 | DType::U64) => {
                Tensor::vector::<i64>(bytemuck::cast_slice(&self.uint64_data)).cast(dtype)?
            }
            // These come as their bits.
            (None, DType::F16 | DType::BF16) => {
                Tensor::vector(&self.int32_data).cast(DType::U16)?
            }
            (None, _) => Tensor::vector(&self.int32_data).cast(dtype)?,
        };
        flat.unpacked(dtype, dims)
    }
}

impl proto::ValueInfo {
    /// Runtimes take sizes of one name to be equal, which in a subgraph may hold for one round
    /// alone.
    pub fn of(name: &str, fact: &Fact, names_sizes: bool) -> Self {
        let name_of = |size: Dim| {
            // The difference of two sizes with one name would read as 0.
            let declared = Some(size.as_declared()).filter(|declared| declared.fixed().is_none());
            declared.unwrap_or(size).to_string()
        };
        let dimension = |size: &Dim| proto::Dimension {
            value: size.fixed(),
            name: (names_sizes && size.fixed().is_none()).then(|| name_of(*size)),
        };
        let shape = Some(proto::Shape { dim: fact.shape.iter().map(dimension).collect() });
        let tensor = Some(proto::TensorType { elem_type: fact.dtype.onnx_code() as i32, shape });
        let kind = Some(proto::Type { tensor, ..Default::default() });
        proto::ValueInfo { name: name.to_owned(), kind, ..Default::default() }
    }

    pub fn tensor_type(&self) -> Option<&proto::TensorType> {
        self.kind.as_ref()?.tensor.as_ref()
    }
}
