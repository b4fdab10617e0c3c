//! The kinds of step, one a file, and the one place where a node gets its kernel.

mod attention;
mod col2im;
mod concat;
mod convolution;
mod dynamic_quantize;
mod elementwise;
mod grid_sample;
mod integer_convolution;
mod integer_linear;
mod linear;
mod matmul;
mod norm;
mod pool;
mod rearrange;
mod recurrent;
mod reduce;
mod reference;
mod resize;
mod roi_align;
mod rotary;
mod slice;
mod softmax;
mod view;

pub use self::elementwise::{Elementwise, require_no_failure};
pub use self::linear::is_plain as is_plain_gemm;
pub use self::rearrange::Rearrange;
pub use self::reference::reference;
use super::choice::{Choice, Chooser};
use crate::graph::{
    DetectOp, IndexOp, LargeOp, LayoutOp, Node, NormalizeOp, Operator, ProductOp, ReduceOp,
    ResampleOp, UnaryOp, WindowOp,
};

/// Looks for a pattern that ends in a node. It gives a kernel, and the nodes of the match.
pub type Fusion = for<'a> fn(&Chooser<'a>, &Node) -> Option<(Choice, Vec<&'a Node>)>;

/// The kernels that compute several nodes at once, apart from programs and epilogues.
pub const FUSIONS: &[Fusion] =
    &[integer_linear::fuse_scale, integer_convolution::fuse_scale, matmul::fuse_casts];

/// The kernel for one node. Without one, a large operator is decomposed, and any other runs through
/// the reference.
pub fn fast_path(chooser: &Chooser, node: &Node) -> Option<Choice> {
    match &*node.operator {
        Operator::Unary(UnaryOp::Identity) => view::choose(node),
        Operator::Unary(_) | Operator::Binary(_) => Elementwise::of(chooser, &[node]),
        Operator::Layout(op) => match op {
            LayoutOp::Reshape(_)
            | LayoutOp::Flatten(_)
            | LayoutOp::Squeeze
            | LayoutOp::Unsqueeze
            | LayoutOp::Transpose(_)
            | LayoutOp::Shape(_) => view::choose(node),
            LayoutOp::Slice | LayoutOp::Split(_) | LayoutOp::Expand => slice::choose(chooser, node),
            LayoutOp::Concat(concat) => concat::choose(chooser, node, concat),
            LayoutOp::Tile
            | LayoutOp::Range
            | LayoutOp::Pad(_)
            | LayoutOp::Trilu(_)
            | LayoutOp::ConstantOfShape(_) => None,
        },
        Operator::Index(op) => match op {
            IndexOp::Gather(_) => slice::choose(chooser, node),
            IndexOp::GatherElements(_)
            | IndexOp::GatherND(_)
            | IndexOp::ScatterElements(_)
            | IndexOp::ScatterND(_)
            | IndexOp::NonZero => None,
        },
        Operator::Reduce(op) => match op {
            ReduceOp::ReduceSum(reduce) | ReduceOp::ReduceMean(reduce) => {
                reduce::choose(chooser, node, Some(reduce))
            }
            ReduceOp::ReduceProd(_)
            | ReduceOp::ReduceMax(_)
            | ReduceOp::ReduceMin(_)
            | ReduceOp::ArgMax(_)
            | ReduceOp::ArgMin(_)
            | ReduceOp::CumSum(_)
            | ReduceOp::TopK(_) => None,
        },
        Operator::Product(op) => match op {
            ProductOp::Gemm(gemm) => linear::choose(chooser, node, Some(gemm)),
            ProductOp::MatMul => {
                linear::choose(chooser, node, None).or_else(|| matmul::choose(chooser, node))
            }
        },
        Operator::Normalize(op) => match op {
            NormalizeOp::Softmax(softmax) => softmax::choose(chooser, node, softmax),
            NormalizeOp::LayerNormalization(norm) => norm::choose(chooser, node, norm),
            NormalizeOp::LogSoftmax(_) | NormalizeOp::InstanceNormalization(_) => None,
            // It has been rewritten as a product and a sum.
            NormalizeOp::BatchNormalization(_) => None,
        },
        Operator::Window(op) => match op {
            WindowOp::GlobalAveragePool => reduce::choose(chooser, node, None),
            WindowOp::Conv(conv) => convolution::choose(chooser, node, conv),
            WindowOp::MaxPool(_) | WindowOp::AveragePool(_) => pool::choose(chooser, node, op),
            WindowOp::ConvTranspose(_) => None,
        },
        Operator::Resample(op) => match op {
            ResampleOp::Resize(resize) => resize::choose(node, resize),
            ResampleOp::GridSample(sample) => grid_sample::choose(chooser, node, sample),
        },
        Operator::Large(op) => match op {
            LargeOp::Attention(attention) => attention::choose(chooser, node, attention),
            LargeOp::RotaryEmbedding(rotary) => rotary::choose(chooser, node, rotary),
            LargeOp::Swish(_) | LargeOp::QuantizeLinear(_) | LargeOp::DequantizeLinear(_) => {
                Elementwise::of(chooser, &[node])
            }
            LargeOp::DynamicQuantizeLinear => dynamic_quantize::choose(chooser, node),
            LargeOp::MatMulInteger | LargeOp::QLinearMatMul => {
                integer_linear::choose(chooser, node)
            }

            LargeOp::RMSNormalization(_) => None,
            LargeOp::DepthToSpace(_) | LargeOp::SpaceToDepth(_) => None,

            LargeOp::LRN(_) => None,
            LargeOp::Col2Im(sliding) => col2im::choose(chooser, node, sliding),
            LargeOp::ConvInteger(conv) | LargeOp::QLinearConv(conv) => {
                integer_convolution::choose(chooser, node, conv)
            }
        },
        Operator::Recurrent(op) => recurrent::choose(chooser, node, op),
        Operator::Detect(DetectOp::RoiAlign(roi)) => roi_align::choose(chooser, node, roi),
        Operator::Detect(DetectOp::NonMaxSuppression(_)) => None,
        Operator::Fourier(_) => None,
        Operator::Random(_) => None,
        Operator::Unique(_) => None,
        Operator::Control(_) => None,
    }
}
