//! The kinds of step, one a file, and the one place where a node gets its kernel.

mod attention;
mod cache;
mod col2im;
mod concat;
mod converting;
mod convolution;
mod dynamic_quantize;
mod elementwise;
mod fill;
mod forest;
mod grid_sample;
mod half_convolution;
mod integer_convolution;
mod integer_linear;
mod linear;
mod lookup;
mod matmul;
mod non_zero;
mod norm;
mod pad;
mod pool;
mod quantized;
mod quantized_add;
mod ranking;
mod rearrange;
mod recurrent;
mod reduce;
mod reference;
mod resize;
mod roi_align;
mod rotary;
mod scan;
mod slice;
mod softmax;
mod triangle;
mod view;
mod word_counts;

pub use self::elementwise::{Elementwise, require_no_failure};
pub use self::linear::is_plain as is_plain_gemm;
use self::quantized::Product;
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
pub const FUSIONS: &[Fusion] = &[
    quantized::fuse_product,
    quantized_add::fuse,
    converting::fuse_casts,
    reduce::fuse_term,
    matmul::fuse_casts,
    half_convolution::fuse_casts,
];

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
            LayoutOp::Slice | LayoutOp::Split(_) | LayoutOp::Expand | LayoutOp::Tile => {
                slice::choose(node)
            }
            LayoutOp::Concat(concat) => concat::choose(chooser, node, concat),
            LayoutOp::Pad(pad) => pad::choose(node, pad),
            LayoutOp::Trilu(trilu) => triangle::choose(node, trilu),
            LayoutOp::ConstantOfShape(constant) => fill::choose(node, constant),
            LayoutOp::Range => None,
        },
        Operator::Index(op) => match op {
            IndexOp::Gather(_)
                if chooser.graph[node.input(1)?]
                    .tensor()
                    .is_some_and(|index| index.rank() == 0) =>
            {
                slice::choose(node)
            }
            IndexOp::Gather(_)
            | IndexOp::GatherElements(_)
            | IndexOp::GatherND(_)
            | IndexOp::ScatterElements(_)
            | IndexOp::ScatterND(_) => lookup::choose(chooser, node, op),
            IndexOp::NonZero => non_zero::choose(chooser, node),
        },
        Operator::Reduce(op) => match op {
            ReduceOp::ReduceSum(reduce)
            | ReduceOp::ReduceMean(reduce)
            | ReduceOp::ReduceProd(reduce)
            | ReduceOp::ReduceMax(reduce)
            | ReduceOp::ReduceMin(reduce) => reduce::choose(chooser, node, Some(reduce)),
            ReduceOp::ArgMax(arg) | ReduceOp::ArgMin(arg) => {
                ranking::choose_best(chooser, node, arg)
            }
            ReduceOp::TopK(top) => ranking::choose_top(chooser, node, top),
            ReduceOp::CumSum(scan) | ReduceOp::CumProd(scan) => scan::choose(node, scan),
        },
        Operator::Product(op) => match op {
            ProductOp::Gemm(gemm) => linear::choose(chooser, node, Some(gemm)),
            ProductOp::MatMul => {
                linear::choose(chooser, node, None).or_else(|| matmul::choose(chooser, node))
            }
        },
        Operator::Normalize(op) => match op {
            NormalizeOp::Softmax(softmax) | NormalizeOp::LogSoftmax(softmax) => {
                softmax::choose(chooser, node, softmax)
            }
            NormalizeOp::LayerNormalization(norm) => norm::choose(chooser, node, norm),
            NormalizeOp::InstanceNormalization(norm) => norm::choose_instance(chooser, node, norm),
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
            ResampleOp::GridSample(sample) => grid_sample::choose(chooser, node, sample),
            ResampleOp::Resize(resize) => resize::choose(chooser, node, resize),
        },
        Operator::Large(op) => match op {
            LargeOp::Attention(attention) => attention::choose(chooser, node, attention),
            LargeOp::AppendToCache => cache::choose(chooser, node),
            LargeOp::RotaryEmbedding(rotary) => rotary::choose(chooser, node, rotary),
            LargeOp::Swish(_) | LargeOp::QuantizeLinear(_) | LargeOp::DequantizeLinear(_) => {
                Elementwise::of(chooser, &[node])
            }
            LargeOp::DynamicQuantizeLinear => dynamic_quantize::choose(chooser, node),
            LargeOp::MatMulInteger | LargeOp::QLinearMatMul => {
                integer_linear::choose(chooser, Product::of(chooser, node)?)
            }

            LargeOp::RMSNormalization(norm) => norm::choose(chooser, node, norm),
            LargeOp::DepthToSpace(_) | LargeOp::SpaceToDepth(_) | LargeOp::ForInt8Activations => {
                None
            }

            LargeOp::LRN(_) | LargeOp::ReduceL2(_) => None,
            LargeOp::TfIdfVectorizer(vocabulary) => word_counts::choose(node, vocabulary),
            LargeOp::Forest(own) => forest::choose(chooser, node, own),
            LargeOp::Col2Im(sliding) => col2im::choose(chooser, node, sliding),
            LargeOp::ConvInteger(conv) | LargeOp::QLinearConv(conv) => {
                integer_convolution::choose(chooser, Product::of(chooser, node)?, conv)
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
