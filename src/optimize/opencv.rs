//! Forms for the nodes that OpenCV misreads or refuses.

use super::constants::COMPUTED;
use crate::build::{Val, emit, emit_many};
use crate::graph::{Dim, Node, Op, attrs};
use crate::tensor::{Constant, DType};

/// A larger filter is not worth its room in the file.
const MAX_FILTER_ELEMENTS: i64 = 1 << 18;

pub fn form(node: &Node) -> Option<Val> {
    let x = Val::from(node.input(0)?);
    match node.op {
        Op::AveragePool => padded_average(node, x),
        // OpenCV 5 takes scales only for images.
        Op::Resize if x.rank() == 3 && node.attrs.text("mode") == "linear" => {
            let mut scales = Val::from(node.input(2)?).as_tensor()?.to_f64s();
            scales.insert(2, 1.0);
            Some(as_image(node, &[None, Some(Val::numbers(&scales, DType::F32))]))
        }
        // It also takes only images in the layout that a convolution leaves.
        Op::InstanceNormalization if node.origin.operator.ends_with("group_norm") => {
            x.input_of(Op::Conv).filter(|_| x.rank() == 3)?;
            Some(as_image(node, &[1, 2].map(|position| node.input(position).map(Val::from))))
        }
        // OpenCV 4 crashes on a list of all axes, but not on none.
        op if op.name().starts_with("Reduce") && !node.attrs.flag("keepdims") => {
            let is_whole = x.rank() > 1 && Val::from(node.outputs[0]).rank() == 0;
            is_whole.then(|| emit(op, attrs!(keepdims = false), &[x]))
        }
        _ => None,
    }
}

/// The same operator on a signal as an image of one row.
fn as_image(node: &Node, others: &[Option<Val>; 2]) -> Val {
    let image = node.input(0).map(|signal| Val::from(signal).unsqueeze(2));
    emit_many(node.op, node.attrs.clone(), &[image, others[0], others[1]], 1)[0].squeeze(2)
}

/// OpenCV 4 ignores `count_include_pad`, and decides by the name of the file's producer. A
/// depthwise convolution counts the padding everywhere, and is one node too.
fn padded_average(node: &Node, x: Val) -> Option<Val> {
    let list = |name| node.attrs.ints(name).to_vec();
    let is_padded = list("pads").iter().any(|&pad| pad > 0);
    let is_misread = is_padded && node.attrs.flag("count_include_pad") && x.dtype() == DType::F32;
    let is_plain = !node.attrs.flag("ceil_mode") && list("dilations").iter().all(|&step| step == 1);
    let channels = x.size(1).fixed().filter(|&count| is_misread && is_plain && count > 0)?;
    let window: Vec<Dim> = list("kernel_shape").into_iter().map(Dim::Fixed).collect();
    let area = Dim::product(&window);
    (area * channels).fixed().filter(|&count| count <= MAX_FILTER_ELEMENTS)?;
    let shape = [vec![channels, 1], list("kernel_shape")].concat();
    let dims: Vec<usize> = shape.into_iter().map(|size| size as usize).collect();
    let filter = x.scalar(area).reciprocal().as_tensor()?.broadcast_to(&dims).ok()?;
    let attrs = attrs!(
        group = channels,
        kernel_shape = list("kernel_shape"),
        pads = list("pads"),
        strides = list("strides")
    );
    let filter = Val::named_constant(Constant::Loaded(filter), Some(COMPUTED.into()));
    Some(emit(Op::Conv, attrs, &[x, filter]))
}
