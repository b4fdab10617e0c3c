//! Attention, with grouped heads, a cache, a window and causality. It reads heads where they lie.

use bytemuck::Pod;

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::memory::Buffers;
use crate::exec::order::{Order, padded, row_major, strides};
use crate::exec::shapes::{Action, Operands, Shapes, optional_values, required, tensor, values};
use crate::exec::step::{Growing, Kernel};
use crate::graph::Node;
use crate::graph::attributes::{self, AttentionForm};
use crate::kernels::{self, Heads, Mask, Reach, UnseenRows};
use crate::ops::require_room;
use crate::tensor::{DType, Tensor};

const QUERIES: usize = 0;
const KEYS: usize = 1;
const VALUES: usize = 2;
const MASK: usize = 3;
const PAST_KEYS: usize = 4;
const PAST_VALUES: usize = 5;
const LENGTHS: usize = 6;

struct Attention {
    attributes: attributes::Attention,
    dtype: DType,
    /// Whether the keys and values are joined to the past ones, or are results themselves.
    gathers_cache: bool,
}

pub fn choose(chooser: &Chooser, node: &Node, attention: &attributes::Attention) -> Option<Choice> {
    let has = |position, dtypes: &[DType]| {
        node.input(position).is_none_or(|input| dtypes.contains(&chooser.graph[input].dtype))
    };
    let dtype = chooser.graph[node.outputs[0]].dtype;
    let is_handled = dtype.widened() == DType::F32
        && [QUERIES, KEYS, VALUES, PAST_KEYS, PAST_VALUES]
            .into_iter()
            .all(|position| has(position, &[dtype]))
        && has(MASK, &[dtype, DType::F32, DType::Bool])
        && has(LENGTHS, &[DType::I64])
        && attention.softmax_precision != Some(DType::F64.onnx_code())
        && node.outputs.len() < 4;
    let gathers_cache = node.input(PAST_KEYS).is_some() || node.outputs.len() > 1;
    is_handled.then(|| {
        Choice::new(Attention { attributes: attention.clone(), dtype, gathers_cache }, &node.inputs)
    })
}

/// The sizes and the strides of batch, head, position and depth.
#[derive(Clone, Copy)]
struct Geometry {
    dims: [usize; 4],
    strides: [usize; 4],
}

impl Geometry {
    /// `heads` is given for a tensor of three axes, whose last has its heads side by side.
    fn new(dims: &[usize], order: &[usize], heads: Option<i64>) -> Geometry {
        let own = strides(dims, order);
        match (dims, heads) {
            (&[batch, length, width], Some(heads)) => {
                let depth = width / heads as usize;
                Geometry {
                    dims: [batch, heads as usize, length, depth],
                    strides: [own[0], depth * own[2], own[1], own[2]],
                }
            }
            _ => {
                let [dims, strides] = [padded(dims, 4, 1), padded(&own, 4, 0)];
                Geometry {
                    dims: std::array::from_fn(|axis| dims[axis]),
                    strides: std::array::from_fn(|axis| strides[axis]),
                }
            }
        }
    }

    fn of(shapes: &Shapes, position: usize, heads: Option<i64>) -> Result<Geometry> {
        Ok(Geometry::new(shapes.dims(position)?, shapes.order(position)?, heads))
    }

    /// The operand for an attention whose queries have `heads` heads.
    fn heads<T>(self, data: &[T], heads: usize) -> Heads<'_, T> {
        Heads { data, strides: self.strides, group: (heads / self.dims[1].max(1)).max(1) }
    }

    /// As `heads`, for queries, keys or values. The kernel looks for a stride of 1 along a row,
    /// which a row of one value may as well have.
    fn rows<T>(mut self, data: &[T], heads: usize) -> Heads<'_, T> {
        self.strides[3] = self.strides[3].max(1);
        self.heads(data, heads)
    }
}

/// Joins the new keys or values, whose rows are contiguous, to the past ones. The result is
/// row-major.
fn join(
    new: &Tensor,
    geometry: Geometry,
    past: &[u8],
    joined: Geometry,
    buffers: &mut Buffers,
) -> Result<Tensor> {
    let mut result = buffers.take(new.dtype(), &joined.dims)?;
    let [_, heads, length, depth] = joined.dims;
    let row_bytes = depth * new.dtype().size();
    let strides = geometry.strides.map(|stride| stride * new.dtype().size());
    let past_len = (length - geometry.dims[2]) * row_bytes;
    for (index, head) in
        result.as_mut_slice().chunks_exact_mut((length * row_bytes).max(1)).enumerate()
    {
        let (old, rest) = head.split_at_mut(past_len);
        old.copy_from_slice(&past[index * past_len..][..past_len]);
        let start = index / heads * strides[0] + index % heads * strides[1];
        for (position, row) in rest.chunks_exact_mut(row_bytes).enumerate() {
            row.copy_from_slice(&new.bytes()[start + position * strides[2]..][..row_bytes]);
        }
    }
    Ok(result)
}

/// An attention for one set of shapes.
#[derive(Clone)]
struct Prepared {
    attributes: attributes::Attention,
    queries: Geometry,
    /// These are the keys and the values as they are given, and then as the kernel reads them.
    given: [Geometry; 2],
    read: [Geometry; 2],
    mask: Option<Geometry>,
    result: Geometry,
    keys: usize,
}

/// A standard mask hides the keys that it has no column for.
fn keys_in_use(
    attributes: &attributes::Attention,
    mask: Option<Geometry>,
    values: Geometry,
) -> usize {
    match mask.filter(|_| attributes.form == AttentionForm::Standard) {
        Some(mask) => mask.dims[3],
        None => values.dims[2],
    }
}

impl Kernel for Attention {
    fn name(&self) -> Option<String> {
        Some("attention".into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        // Keys and values that need no copy are read in any order. Other rows must be contiguous.
        let reads_in_place = !self.gathers_cache && self.dtype == DType::F32;
        let order = |position: usize| match layouts.order(position) {
            order if order.last() == order.iter().max() => order,
            order if matches!(position, KEYS | VALUES) && reads_in_place => order,
            order => row_major(order.len()),
        };
        // A model goes on to join the heads of each position.
        let has_heads_inside = layouts.result().rank() == 4 && layouts.node().outputs.len() == 1;
        Arrangement {
            operands: (QUERIES..=MASK).map(order).collect(),
            results: has_heads_inside.then(|| vec![0, 2, 1, 3]),
        }
    }

    fn growing(&self, shapes: &Shapes) -> Vec<Growing> {
        let length = |position: usize, from_end: usize| {
            let dims = shapes.dims(position).ok()?;
            let axis = dims.len().checked_sub(from_end)?;
            Some((Growing::Axis(position, axis), dims[axis]))
        };
        // A size of 1 may be broadcast.
        let keys = length(KEYS, 2).filter(|&(_, keys)| keys > 1 && !self.gathers_cache);
        let all = [keys, length(VALUES, 2), length(MASK, 1)].into_iter().flatten();
        all.filter(|own| keys.is_some_and(|keys| keys.1 == own.1)).map(|own| own.0).collect()
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let attributes = self.attributes.clone();
        let dims = shapes.result_dims(0)?;
        let given = [
            Geometry::of(shapes, KEYS, attributes.kv_num_heads)?,
            Geometry::of(shapes, VALUES, attributes.kv_num_heads)?,
        ];
        let past = if shapes.has(PAST_KEYS) { shapes.dims(PAST_KEYS)?[2] } else { 0 };
        let joined = given.map(|Geometry { dims: [batch, heads, length, depth], .. }| {
            Geometry::new(&[batch, heads, past + length, depth], &row_major(4), None)
        });
        let mask = shapes.has(MASK).then(|| Geometry::of(shapes, MASK, None)).transpose()?;
        let keys = keys_in_use(&attributes, mask, joined[1]);
        let prepared = Prepared {
            queries: Geometry::of(shapes, QUERIES, attributes.q_num_heads)?,
            result: Geometry::new(&dims, shapes.result_order(), attributes.q_num_heads),
            read: if self.gathers_cache { joined } else { given },
            attributes,
            given,
            mask,
            keys,
        };
        let &Attention { dtype, gathers_cache, .. } = self;
        prepared.require_room(dtype)?;
        let orders = [KEYS, VALUES, MASK].map(|at| shapes.order(at).unwrap_or_default().to_vec());
        Ok(Box::new(move |operands, buffers| {
            let grown = prepared.grown(operands, &orders, dtype)?;
            let prepared = grown.as_ref().unwrap_or(&prepared);
            let mut cache = Vec::new();
            for (side, [new, past]) in
                [[KEYS, PAST_KEYS], [VALUES, PAST_VALUES]].into_iter().enumerate()
            {
                cache.push(match gathers_cache {
                    true => {
                        let past = operands
                            .get(past)
                            .and_then(Option::as_ref)
                            .map_or(&[][..], Tensor::bytes);
                        join(
                            tensor(operands, new)?,
                            prepared.given[side],
                            past,
                            prepared.read[side],
                            buffers,
                        )?
                    }
                    false => tensor(operands, new)?.clone(),
                });
            }
            let mut result = buffers.take(dtype, &dims)?;
            if !dims.contains(&0) {
                prepared.compute(operands, &cache, &mut result)?;
            }
            Ok([result].into_iter().chain(cache).collect())
        }))
    }
}

impl Prepared {
    /// The kernel packs the keys and the values of a head. It widens 16-bit ones first.
    fn require_room(&self, dtype: DType) -> Result<()> {
        let rows = if dtype.is_half() { 2 * self.keys + self.queries.dims[2] } else { self.keys };
        require_room(&[rows + 3, self.given[0].dims[3] + self.given[1].dims[3] + 32])
    }

    /// The same attention for more keys, if there are more. `orders` has those of the keys, the
    /// values and the mask.
    fn grown(
        &self,
        operands: &Operands,
        orders: &[Order; 3],
        dtype: DType,
    ) -> Result<Option<Prepared>> {
        let dims = tensor(operands, KEYS)?.dims();
        if dims[dims.len() - 2] == self.given[0].dims[2] {
            return Ok(None);
        }
        let heads = self.attributes.kv_num_heads;
        let given = [
            Geometry::new(dims, &orders[0], heads),
            Geometry::new(tensor(operands, VALUES)?.dims(), &orders[1], heads),
        ];
        let mask = operands
            .get(MASK)
            .and_then(Option::as_ref)
            .map(|mask| Geometry::new(mask.dims(), &orders[2], None));
        let keys = keys_in_use(&self.attributes, mask, given[1]);
        let grown = Prepared { given, read: given, mask, keys, ..self.clone() };
        grown.require_room(dtype).map(|()| Some(grown))
    }

    fn compute(&self, operands: &Operands, cache: &[Tensor], out: &mut Tensor) -> Result<()> {
        let mask = operands.get(MASK).and_then(Option::as_ref);
        let widened = mask.map(|mask| mask.cast(mask.dtype().widened())).transpose()?;
        let mask = widened.as_ref();
        let [batches, heads, ..] = self.result.dims;
        let [batch_stride, head_stride, query_stride, _] = self.result.strides;
        let strides = [batch_stride, head_stride, query_stride];
        match out.dtype() {
            DType::F32 => self.bind(operands, cache, mask)?.compute(
                batches,
                heads,
                out.as_mut_slice(),
                strides,
            ),
            half => self.bind(operands, cache, mask)?.compute_halves(
                half.element(),
                [batches, heads],
                out.as_mut_slice(),
                strides,
            ),
        }
        Ok(())
    }

    fn bind<'a, T: Pod>(
        &self,
        operands: &'a Operands,
        cache: &'a [Tensor],
        mask: Option<&'a Tensor>,
    ) -> Result<kernels::Attention<'a, T>> {
        let attributes = &self.attributes;
        let [_, heads, queries, value_depth] = self.result.dims;
        let depth = self.queries.dims[3];
        let mask = match mask {
            Some(mask) if mask.dtype() == DType::Bool => {
                Some(Mask::Boolean(required(self.mask)?.heads(mask.bytes(), heads)))
            }
            Some(mask) => Some(Mask::Additive(required(self.mask)?.heads(mask.as_slice(), heads))),
            None => None,
        };
        let window = |size: i64| (size >= 0).then(|| size.min(i32::MAX.into()) as usize);
        let reach = Reach {
            offset: self.read[1].dims[2] - self.given[1].dims[2],
            lengths: optional_values(operands, LENGTHS),
            before: window(attributes.left_window_size),
            after: if attributes.is_causal {
                Some(0)
            } else {
                window(attributes.right_window_size)
            },
        };
        Ok(kernels::Attention {
            q: self.queries.rows(values(operands, QUERIES)?, heads),
            k: self.read[0].rows(cache[0].as_slice(), heads),
            v: self.read[1].rows(cache[1].as_slice(), heads),
            mask,
            reach,
            queries,
            keys: self.keys,
            depth,
            value_depth,
            scale: attributes.scale.unwrap_or((depth.max(1) as f32).sqrt().recip()),
            softcap: attributes.softcap,
            unseen_rows: match attributes.form {
                AttentionForm::Standard => UnseenRows::ZeroIfHidden,
                AttentionForm::WrittenOut => UnseenRows::Nan,
                AttentionForm::WrittenOutWithoutNan => UnseenRows::ZeroWeights,
            },
        })
    }
}
