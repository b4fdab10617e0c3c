//! Weights of a few bits with a scale for each block. They become a DequantizeLinear, which the
//! executor's linear kernel reads in its packed form.

use crate::build::{Operand, Val, emit_many};
use crate::decompose::wide;
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Op, attrs};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType::{self, F32, I4, I8, I32, I64, U2, U4, U8};

pub const OPERATORS: Definitions = &[
    ("com.microsoft::MatMulNBits", matmul_nbits),
    ("com.microsoft::MatMulBnb4", matmul_bnb4),
    ("com.microsoft::GatherBlockQuantized", gather_block_quantized),
];

/// The magnitudes of bitsandbytes' FP4. The high bit of a code is its sign.
const FP4: [f64; 8] = [0.0, 1.0 / 192.0, 2.0 / 3.0, 1.0, 1.0 / 3.0, 0.5, 1.0 / 6.0, 0.25];
/// The values of QLoRA's NormalFloat, which are quantiles of the normal distribution.
const NF4: [f64; 16] = [
    -1.0,
    -0.696_192_801,
    -0.525_073_051,
    -0.394_917_488,
    -0.284_441_382,
    -0.184_773_430,
    -0.091_050_036,
    0.0,
    0.079_580_300,
    0.160_930_201,
    0.246_112_302,
    0.337_915_242,
    0.440_709_829,
    0.562_617_004,
    0.722_956_836,
    1.0,
];

/// A matrix whose rows are packed into bytes, lowest bits first.
pub struct PackedRows {
    pub bytes: Val,
    pub bits: i64,
    pub rows: Dim,
    /// A row has so many blocks, each of so many levels.
    pub blocks: Dim,
    pub block_size: Dim,
    pub scales: Val,
    /// They are floats, or packed as the levels are. The default is the middle of the range.
    pub zero_points: Option<Val>,
}

pub fn checked_bits(bits: i64) -> Result<i64> {
    ensure!(matches!(bits, 2 | 4 | 8), Unsupported, "it has {bits} bits, and not 2, 4 or 8");
    Ok(bits)
}

/// Spells out each byte of the last axis as its unsigned levels.
pub fn levels_in(bytes: Val, bits: i64) -> Val {
    if bits == 8 {
        return bytes;
    }
    let places: Vec<f64> = (0..8 / bits).map(|at| f64::from(1 << (at * bits))).collect();
    (bytes.unsqueeze(-1) / Val::numbers(&places, U8)).modulo(1 << bits).flatten(-2, -1)
}

/// A DequantizeLinear by 1. Unlike a Cast, it is never folded, so a weight stays quantised.
fn as_floats(levels: Val) -> Val {
    dequantize(levels, 1.0.to_val(F32), None, 1, 0)
}

fn dequantize(levels: Val, scales: Val, zero_points: Option<Val>, axis: i64, block: i64) -> Val {
    let attrs = attrs!(axis = axis, block_size = block);
    emit_many(Op::DequantizeLinear, attrs, &[Some(levels), Some(scales), zero_points], 1)[0]
}

impl PackedRows {
    /// The levels that `bytes` pack, as a matrix with this many columns. A constant becomes one of
    /// `dtype`, with `bias` taken away, and anything else bytes.
    fn unpacked(&self, bytes: Val, columns: Dim, dtype: DType, bias: u8) -> Result<Val> {
        ensure!(bytes.dtype() == U8, InvalidInput, "packed levels must be of type uint8");
        let sizes = [self.rows, columns].map(|size| usize::try_from(size.fixed()?).ok());
        let (Some(constant), [Some(rows), Some(count)]) = (bytes.as_constant(), sizes) else {
            let rows = bytes.reshape(&[self.rows, (columns * self.bits).floor_div(8)]);
            let levels = levels_in(rows, self.bits);
            return Ok(if bias == 0 {
                levels
            } else {
                (levels.cast(I32) - i64::from(bias)).cast(I8)
            });
        };
        let packed = [U2, U4, U8][self.bits.ilog2() as usize - 1];
        let levels = constant.unpacked(packed, &[rows, count])?.shifted(bias, dtype)?;
        Ok(Val::named_constant(levels, bytes.name()))
    }

    /// Gives the levels, the scales and any zero points, each as a matrix.
    fn parts(&self) -> Result<(Val, Val, Option<Val>)> {
        let depth = self.blocks * self.block_size;
        let grid = [self.rows, self.blocks];
        let scales = self.scales.reshape(&grid).cast(F32);
        let is_narrow = self.bits < 8;
        let Some(zero_points) = self.zero_points else {
            if is_narrow {
                return Ok((
                    self.unpacked(self.bytes, depth, I4, 1 << (self.bits - 1))?,
                    scales,
                    None,
                ));
            }
            // onnxruntime's own rewrite of int8 weights for x86 breaks those without zero points.
            return Ok((
                self.unpacked(self.bytes, depth, U8, 0)?,
                scales,
                Some(Val::full(&grid, 128, U8)),
            ));
        };
        // Only whole constants can be of four bits, since no opset slices or unpacks those.
        let padded = (self.blocks * self.bits).ceil_div(8) * (8 / self.bits);
        let are_held = [self.bytes, zero_points].iter().all(|own| own.as_constant().is_some());
        let unsigned = if is_narrow && are_held && padded == self.blocks { U4 } else { U8 };
        let zero_points = match zero_points.dtype() {
            U8 => self.unpacked(zero_points, padded, unsigned, 0)?.narrow(1, 0, self.blocks),
            _ => zero_points.reshape(&grid).cast(F32),
        };
        Ok((self.unpacked(self.bytes, depth, unsigned, 0)?, scales, Some(zero_points)))
    }

    /// The matrix in float32.
    pub fn dequantized(&self) -> Result<Val> {
        let Some(block_size) = self.block_size.fixed() else {
            bail!(Undecided, "the size of the weights must be fixed")
        };
        let (levels, scales, zero_points) = self.parts()?;
        Ok(dequantize(levels, scales, zero_points, 1, block_size))
    }

    /// As `dequantized`, where `groups` has the block of each column.
    fn dequantized_by_group(&self, groups: Val) -> Result<Val> {
        let (levels, scales, zero_points) = self.parts()?;
        let steps = as_floats(levels).narrow(1, 0, groups.numel());
        let by_column = |parameters: Val| parameters.cast(F32).gather(1, groups);
        Ok(zero_points.map_or(steps, |zeros| steps - by_column(zeros)) * by_column(scales))
    }
}

/// The first input, which must have this many values in each row.
fn left_operand(node: &Foreign, depth: i64) -> Result<Val> {
    let x = node.ranked(0, 1..=i64::MAX)?;
    let fits = x.size(-1).equals(depth) != Some(false);
    ensure!(fits, InvalidInput, "rows of {} values do not suit weights for {depth}", x.size(-1));
    Ok(wide(x))
}

/// An attribute that is a size of the weights.
fn size(node: &Foreign, name: &str) -> Result<i64> {
    let size = node.required_int(name)?;
    ensure!((1..1 << 30).contains(&size), Damaged, "the attribute {name} cannot be {size}");
    Ok(size)
}

/// `accuracy_level` allows less precision and demands none. Only 8-bit activations are any faster.
fn matmul_nbits(node: &Foreign) -> Result<Vec<Val>> {
    ensure!(
        node.int("weight_prepacked", 0) == 0,
        Unsupported,
        "its weights are laid out for a GPU"
    );
    let depth = size(node, "K")?;
    let x = left_operand(node, depth)?;
    let block_size = node.count("block_size")?;
    let weights = PackedRows {
        bytes: node.input(1),
        bits: checked_bits(node.int("bits", 4))?,
        rows: size(node, "N")?.into(),
        blocks: Dim::Fixed(depth).ceil_div(block_size),
        block_size: block_size.into(),
        scales: node.input(2),
        zero_points: node.optional(3),
    };
    let product = match node.optional(4) {
        // Empty weights stand for a projection that is left out.
        _ if weights.bytes.numel() == 0 => Val::full(&x.shape_with(-1, &[weights.rows]), 0, F32),
        Some(groups) => {
            // Beside groups, onnxruntime reads only zero points that are floats.
            let zero_points = weights.zero_points.filter(|own| own.dtype() != U8);
            let weights = PackedRows { zero_points, ..weights };
            x.matmul(weights.dequantized_by_group(groups.ravel().narrow(0, 0, depth))?.transposed())
        }
        None => {
            let filler = weights.blocks * block_size - depth;
            let x = if filler == 0 { x } else { x.pad_axis(-1, 0, filler, 0) };
            let matrix = weights.dequantized()?.transposed();
            let allows_bytes =
                node.int("accuracy_level", 0) == 4 && weights.bytes.as_constant().is_some();
            x.matmul(if allows_bytes { matrix.unary(Op::ForInt8Activations) } else { matrix })
        }
    };
    let result = node.optional(5).map_or(product, |bias| product + wide(bias));
    Ok(vec![result.cast(node.input(0).dtype())])
}

fn matmul_bnb4(node: &Foreign) -> Result<Vec<Val>> {
    ensure!(
        node.int("transB", 1) == 1,
        Unsupported,
        "transB = 0, which is for training, is not supported"
    );
    let values: Vec<f64> = match node.required_int("quant_type")? {
        0 => FP4.into_iter().chain(FP4.map(|value| -value)).collect(),
        1 => NF4.to_vec(),
        other => bail!(Unsupported, "the attribute quant_type cannot be {other}"),
    };
    // Here the high bits of a byte come first.
    let pairs: Vec<f64> =
        (0..256).flat_map(|byte| [values[byte / 16], values[byte % 16]]).collect();
    let table = Val::numbers(&pairs, F32).reshape(&[256.into(), 2.into()]);
    let shape = [size(node, "N")?, size(node, "K")?];
    let count = Dim::Fixed(shape[0] * shape[1]);
    let block_size = node.count("block_size")?;
    let blocks = count.ceil_div(block_size);
    let flat = table.gather(0, as_floats(node.input(1)).cast(I32)).ravel();
    let filler = blocks * block_size - flat.numel();
    let flat = if filler == 0 { flat } else { flat.pad_axis(0, 0, filler, 0) };
    let scaled = flat.reshape(&[blocks, block_size.into()])
        * wide(node.input(2)).reshape(&[blocks, 1.into()]);
    let weights = scaled.ravel().narrow(0, 0, count).reshape(&shape.map(Dim::Fixed));
    Ok(vec![left_operand(node, shape[1])?.matmul(weights.transposed()).cast(node.input(0).dtype())])
}

/// The levels of `data` at these indices. A table is looked up while it is still packed.
fn gathered_levels(data: Val, bits: i64, axis: i64, indices: Val) -> Result<Val> {
    let dtype = data.dtype();
    if dtype == U8 {
        return Ok(levels_in(data.gather(axis, indices), bits));
    }
    let Some(constant) = data.as_constant().filter(|_| dtype.is_for_storage()) else {
        return Ok(data.cast(F32).gather(axis, indices));
    };
    let mut dims = constant.dims().to_vec();
    let last = dims.len() - 1;
    let bits = i64::from(dtype.bits());
    let codes = if bits == 4 && dims[last].is_multiple_of(2) && axis != last as i64 {
        dims[last] /= 2;
        levels_in(
            Val::named_constant(constant.packed(&dims)?, data.name()).gather(axis, indices),
            4,
        )
    } else {
        let bytes =
            Val::named_constant(constant.shifted(0, U8)?, data.name()).gather(axis, indices);
        if bits < 8 { bytes.modulo(1 << bits) } else { bytes }
    };
    Ok(codes.decoded_as(dtype))
}

fn gather_block_quantized(node: &Foreign) -> Result<Vec<Val>> {
    let data = node.ranked(0, 1..=i64::MAX)?;
    let scales = node.ranked(2, data.rank()..=data.rank())?;
    let axis = data.axis(node.int("gather_axis", 0));
    let block_axis = data.axis(node.int("quantize_axis", 1));
    let bits = if data.dtype() == U8 { checked_bits(node.int("bits", 4))? } else { 8 };
    ensure!(bits == 8 || axis != data.rank() - 1, InvalidInput, "it gathers along the packed axis");
    let block_size = match node.int("block_size", 128) {
        0 => data.size(block_axis).at_least(1),
        _ => Dim::Fixed(node.int("block_size", 128).max(1)),
    };

    // An index outside the axis gives zeros.
    let given = node.input(1).cast(I64).ravel();
    let wrapped = given.less(0).choose(given + data.size(axis), given);
    let indices = wrapped.clip(0, data.size(axis) - 1);
    let levels = gathered_levels(data, bits, axis, indices)?.cast(F32);
    let blocks = if axis == block_axis { indices / block_size } else { indices };
    let spread = |parameters: Val| match parameters.cast(F32) {
        own if axis == block_axis || scales.size(block_axis) == 1 => own,
        own => {
            let repeated = own.repeat_each(block_axis, own.size(block_axis) * block_size);
            repeated.narrow(block_axis, 0, levels.size(block_axis))
        }
    };
    let steps = match node.optional(3) {
        Some(packed) => {
            let zeros = gathered_levels(packed, bits, axis, blocks)?;
            let width = if axis == data.rank() - 1 { blocks.numel() } else { scales.size(-1) };
            levels - spread(zeros.narrow(-1, 0, width))
        }
        None if data.dtype() == U8 => levels - (1 << (bits - 1)),
        None => levels,
    };
    let factors = if scales.size(axis) == 1 { scales } else { scales.gather(axis, blocks) };
    let values = (steps * spread(factors))
        .fill_where(indices.not_equal(wrapped).align(axis, data.rank()), 0);
    Ok(vec![values.reshape(&values.shape_with(axis, &node.input(1).shape())).cast(scales.dtype())])
}
