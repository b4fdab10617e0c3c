//! Finds how the file stores a constant matrix, so that it is packed straight from that form.

use super::choice::Chooser;
use super::shapes::{Operands, tensor};
use crate::error::Result;
use crate::graph::infer::transpose_order;
use crate::graph::{LargeOp, LayoutOp, Operator, ValueId, wrap_axis};
use crate::kernels::{Levels, LowBit, Matrix, Narrow, Packed};
use crate::ops::pack;
use crate::tensor::{DType, Tensor};

/// With fewer rows to a scale, the scales would undo the saving of 8 bits.
const SMALLEST_BLOCK: usize = 16;

/// A constant matrix that may be read transposed.
#[derive(Clone, Copy)]
pub struct Stored {
    pub value: ValueId,
    pub is_transposed: bool,
}

impl Stored {
    /// Looks through any Transpose, since packing transposes for nothing.
    pub fn of(chooser: &Chooser, mut value: ValueId, mut is_transposed: bool) -> Stored {
        while let Some(node) = chooser.constants.derivation(value)
            && let Operator::Layout(LayoutOp::Transpose(transpose)) = &*node.operator
            && let Some(source) = node.input(0)
        {
            is_transposed ^= transpose_order(transpose, 2).is_ok_and(|order| order == [1, 0]);
            value = source;
        }
        Stored { value, is_transposed }
    }
}

/// A weight in 8 bits or fewer, which stands for `(levels - zero_point) * scale`.
pub struct Quantized {
    pub levels: Stored,
    pub scale: ValueId,
    pub zero_point: Option<ValueId>,
    /// How many rows of a column share their scale and zero point.
    pub block: usize,
    /// These give the place of a block of rows, and of a column, among the scales and zero points.
    pub strides: [usize; 2],
}

impl Quantized {
    /// The quantised form of a matrix with `rows` and `cols`, if it has one that is worth keeping.
    pub fn of(chooser: &Chooser, matrix: Stored, [rows, cols]: [usize; 2]) -> Option<Quantized> {
        let graph = chooser.graph;
        let node = chooser.constants.derivation(matrix.value)?;
        let Operator::Large(LargeOp::DequantizeLinear(spread)) = &*node.operator else {
            return None;
        };
        let [levels, scale] = [node.input(0)?, node.input(1)?];
        let zero_point = node.input(2);
        let is_alike = |zero: ValueId| graph[zero].len() == graph[scale].len();
        let is_narrow = graph[levels].dtype.is_integer() && graph[levels].dtype.size() == 1;
        if !is_narrow || !zero_point.is_none_or(is_alike) {
            return None;
        }
        let is_along_rows =
            wrap_axis(spread.axis, 2).ok().map(|axis| (axis == 0) != matrix.is_transposed);
        let (block, strides) = match usize::try_from(spread.block_size) {
            _ if graph[scale].len() == 1 => (rows, [0, 0]),
            Ok(0) if !is_along_rows? => (rows, [0, 1]),
            Ok(block @ SMALLEST_BLOCK..) if is_along_rows? => {
                let block = block.min(rows);
                (block, if matrix.is_transposed { [1, rows.div_ceil(block)] } else { [cols, 1] })
            }
            _ => return None,
        };
        let levels = Stored::of(chooser, levels, matrix.is_transposed);
        Some(Quantized { levels, scale, zero_point, block, strides })
    }
}

/// The right operand of a float32 product, in as few bits as lose nothing.
pub enum Weights {
    Wide(Packed),
    Narrow(Narrow),
    LowBit(LowBit),
}

impl Weights {
    pub fn of_floats(floats: &Tensor, is_transposed: bool) -> Result<Weights> {
        let matrix = Matrix::row_major(floats.as_slice(), floats.dims()[0], floats.dims()[1]);
        let matrix = if is_transposed { matrix.transposed() } else { matrix };
        if let Some(narrow) = Narrow::of_floats(matrix) {
            return Ok(Weights::Narrow(narrow));
        }
        let mut packed = Packed::default();
        pack(matrix, &mut packed).map(|()| Weights::Wide(packed))
    }

    /// `sources` has the levels, the scales and any zero points.
    pub fn of_quantized(quantized: &Quantized, sources: &Operands) -> Result<Weights> {
        let levels = levels_of(tensor(sources, 0)?, quantized.levels.is_transposed);
        let scales = tensor(sources, 1)?.cast(DType::F32)?;
        let zero_points = sources[2].as_ref().map(|all| all.cast(DType::F32)).transpose()?;
        let scales: &[f32] = scales.as_slice();
        let zero_points: Option<&[f32]> = zero_points.as_ref().map(Tensor::as_slice);
        let parameters = |block: usize, col: usize| {
            let at = block * quantized.strides[0] + col * quantized.strides[1];
            (zero_points.map_or(0.0, |all| all[at]), scales[at])
        };
        if let Some(packed) = LowBit::new(levels, quantized.block, &parameters) {
            return Ok(Weights::LowBit(packed));
        }
        let narrow = Narrow::of_levels(levels, quantized.block, &parameters);
        narrow
            .map(Weights::Narrow)
            .ok_or_else(|| crate::buffer::no_memory(levels.data.len() as u64))
    }
}

/// The last two axes of a tensor of bytes.
pub fn levels_of(bytes: &Tensor, is_transposed: bool) -> Levels<'_> {
    let [rows, cols] = [2, 1].map(|from_end| bytes.dims()[bytes.rank() - from_end]);
    let levels = Levels {
        data: bytes.bytes(),
        is_signed: bytes.dtype().as_byte() == DType::I8,
        rows,
        cols,
        row_stride: cols,
        col_stride: 1,
    };
    match is_transposed {
        true => Levels { rows: cols, cols: rows, row_stride: 1, col_stride: cols, ..levels },
        false => levels,
    }
}
