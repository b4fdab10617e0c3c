//! The large operators that are neither attention nor quantised have their inference here.

use super::{Query, attention, quantized, reduce, require_broadcast_to, same_size};
use crate::error::{Result, ensure};
use crate::graph::attributes::{Blocks, Sliding};
use crate::graph::{Dim, Fact, LargeOp, ReduceOp, wrap_axis};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &LargeOp) -> Result<Vec<Fact>> {
    Ok(vec![match op {
        LargeOp::Attention(attributes) => return attention::attention(query, attributes),
        LargeOp::AppendToCache => attention::append_to_cache(query)?,
        LargeOp::RotaryEmbedding(attributes) => attention::rotary_embedding(query, attributes)?,
        LargeOp::RMSNormalization(norm) => {
            let x = query.floats(0)?;
            let scale = query.floats(1)?;
            wrap_axis(norm.axis, x.rank())?;
            require_broadcast_to(&scale.shape, &x.shape)?;
            x.with_dtype(scale.dtype)
        }
        LargeOp::ReduceL2(own) => return reduce::infer(query, &ReduceOp::ReduceSum(own.clone())),
        LargeOp::LRN(lrn) => {
            count("size", Some(lrn.size))?;
            query.input_of_rank(0, 3).and(query.floats(0))?.like()
        }
        LargeOp::Forest(_) => {
            let [rows, _] = query.sizes(0)?;
            let [groups, _] = query.sizes(1)?;
            let [_, width] = query.sizes(2)?;
            query.floats(0)?.with_shape(vec![rows, groups, width])
        }
        LargeOp::TfIdfVectorizer(vocabulary) => {
            let [rows, _] = query.sizes(0)?;
            Fact::new(DType::F32, vec![rows, Dim::Fixed(vocabulary.pool_strings.len() as i64)])
        }
        LargeOp::Swish(_) | LargeOp::ForInt8Activations => query.floats(0)?.like(),
        LargeOp::DepthToSpace(blocks) => depth_to_space(query, blocks)?,
        LargeOp::SpaceToDepth(blocks) => space_to_depth(query, blocks)?,
        LargeOp::Col2Im(window) => col2im(query, window)?,
        LargeOp::QuantizeLinear(quantize) => quantized::quantize(query, quantize)?,
        LargeOp::DequantizeLinear(quantization) => quantized::dequantize(query, quantization)?,
        LargeOp::DynamicQuantizeLinear => return quantized::dynamic_quantize(query),
        LargeOp::MatMulInteger => quantized::matmul_integer(query)?,
        LargeOp::QLinearMatMul => quantized::qlinear_matmul(query)?,
        LargeOp::ConvInteger(conv) => quantized::conv_integer(query, conv)?,
        LargeOp::QLinearConv(conv) => quantized::qlinear_conv(query, conv)?,
    }])
}

/// An attribute that counts something. It must be so small that products of a few cannot overflow.
pub fn count(name: &str, value: Option<i64>) -> Result<i64> {
    ensure!(value.is_some(), Damaged, "the attribute {name} is missing");
    let count = value.unwrap_or_default();
    ensure!((1..1 << 20).contains(&count), Damaged, "the attribute {name} cannot be {count}");
    Ok(count)
}

/// One of `parts` equal parts of a size.
pub fn equal_part(size: Dim, parts: impl Into<Dim>) -> Result<Dim> {
    let parts = parts.into();
    let divides = parts != 0 && size.modulo(parts).equals(0) != Some(false);
    ensure!(divides, InvalidInput, "the size {size} is no multiple of {parts}");
    Ok(size.floor_div(parts))
}

fn depth_to_space(query: &Query, blocks: &Blocks) -> Result<Fact> {
    let block = count("blocksize", Some(blocks.blocksize))?;
    let [batch, channels, height, width] = query.sizes(0)?;
    let depth = equal_part(channels, block * block)?;
    Ok(query.input(0)?.with_shape(vec![batch, depth, height * block, width * block]))
}

fn space_to_depth(query: &Query, blocks: &Blocks) -> Result<Fact> {
    let block = count("blocksize", Some(blocks.blocksize))?;
    let [batch, channels, height, width] = query.sizes(0)?;
    let depth = channels * (block * block);
    let shape = vec![batch, depth, equal_part(height, block)?, equal_part(width, block)?];
    Ok(query.input(0)?.with_shape(shape))
}

fn col2im(query: &mut Query, window: &Sliding) -> Result<Fact> {
    let [batch, rows, columns] = query.sizes(0)?;
    let image = query.new_sizes(1)?;
    let block = query.new_sizes(2)?;
    ensure!(!image.is_empty(), InvalidInput, "the image needs at least one axis");
    let places: Vec<Dim> = window.axes(&image, &block)?.iter().map(|axis| axis.output).collect();
    same_size(columns, Dim::product(&places))?;
    let channels = equal_part(rows, Dim::product(&block))?;
    Ok(query.input(0)?.with_shape([vec![batch, channels], image].concat()))
}
