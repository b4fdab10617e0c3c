"""Small ONNX models for what we define on reading. onnxruntime gives their outputs, or else ONNX's reference.

Inputs that a case does not give are random, with 3 for a named size.
"""

from collections.abc import Iterator

import numpy as np
import onnx
import onnxruntime
from numpy import ndarray
from onnx.reference import ReferenceEvaluator

CASES: list[tuple[str, int, str, dict[str, object]]] = []


def case(name: str, opset: int, graph: str, **inputs: object) -> None:
    CASES.append((name, opset, graph, inputs))


def node(opset: int, inputs: str, call: str, outputs: str = "float y", **given: object) -> None:
    """One node, as in `Softmax<axis=1>(x)`. The shapes of its outputs are left to inference."""
    names = ", ".join(output.split()[1] for output in outputs.split(", "))
    typed = ", ".join(output.replace(" ", "[] ") for output in outputs.split(", "))
    name = f"{call.replace('<', '(').partition('(')[0]}_{opset}_{len(CASES)}"
    case(name, opset, f"({inputs}) => ({typed}) {{ {names} = {call} }}", **given)


X, IMAGE = "float[N,4] x", "float[N,4,6,5] x"
for call in [
    "Sum(x, x, x)", "Mean(x, x)", "Softsign(x)", "ThresholdedRelu<alpha=0.2>(x)", "Shrink<bias=0.1, lambd=0.3>(x)",
    "Hardmax<axis=0>(x)", "ReduceL1<axes=[1]>(x)", "ReduceL2<keepdims=0>(x)", "ReduceSumSquare<axes=[0]>(x)",
    "ReduceLogSumExp<axes=[1]>(x)", "LpNormalization<p=1>(x)", "EyeLike<k=1>(x)", "Dropout(x)", "CastLike(x, x)",
    'Einsum<equation="ij,kj->ki">(x, x)',
]:  # fmt: skip
    node(17, X, call)
for call in ["Swish<alpha=0.5>(x)", "SwiGLU(x, x)", "GeGLU(x, x)", "Expm1(x)", "LogCumSumExp<axis=1>(x)"]:
    node(29, X, call)
for call in [
    "GlobalMaxPool(x)", "GlobalLpPool<p=3>(x)", "LRN<size=3, alpha=0.5>(x)", "MeanVarianceNormalization(x)",
    'DepthToSpace<blocksize=2, mode="CRD">(x)', "DepthToSpace<blocksize=2>(x)",
    "LpPool<kernel_shape=[2,3], strides=[2,1], pads=[1,0,0,1]>(x)",
]:  # fmt: skip
    node(18, IMAGE, call)
node(13, "float[1,2,4,6] x", "SpaceToDepth<blocksize=2>(x)")
node(13, X, "Size(x)", "int64 y")
node(26, X, "BitCast<to=6>(x)", "int32 y")
node(26, X + ", int64 axis", "CumProd<reverse=1, exclusive=1>(x, axis)", axis=1)
node(22, "float[2,3,3] x", "Det(x)")
node(11, X + ", bool[4] c", "Compress<axis=1>(x, c)", c=[True, False, True, True])
node(11, "int64[3] i, int64 d, float[2] v", "OneHot<axis=0>(i, d, v)", i=[0, -1, 7], d=4)
node(10, "float[4,2] x, int64[2] n", "ReverseSequence(x, n)", n=[3, 4])
node(18, X + ", int64[2] s", "CenterCropPad(x, s)", s=[6, 1])
node(18, "float[1,8,9] x, int64[2] i, int64[2] b", "Col2Im<pads=[1,0,0,0]>(x, i, b)", i=[3, 4], b=[2, 2])
node(22, "float[1,1,2] x, int64[1,1,2] i", "MaxUnpool<kernel_shape=[2], strides=[2]>(x, i)", i=[[[1, 2]]])
node(24, "float[2,4,3] x, float[2,2,3] u, int64[2] i", 'TensorScatter<mode="circular">(x, u, i)', i=[1, 3])
node(21, IMAGE + ", float[4] s, float[4] b", "GroupNormalization<num_groups=2>(x, s, b)")
node(23, X + ", float[4] s", "RMSNormalization(x, s)")
node(15, "float[5,2] x, float[2] p", "BatchNormalization<training_mode=1>(x, p, p, p, p)", "float y, float m, float v")
node(
    13,
    X + ", int64[N] t, float[4] w",
    "SoftmaxCrossEntropyLoss<ignore_index=1>(x, t, w)",
    "float y, float p",
    t=[0, 1, 3],
)
node(13, X + ", int64[N] t", 'NegativeLogLikelihoodLoss<reduction="none">(x, t)', t=[0, 1, 3])
node(20, "float[2,2,3] t, int64[4] s", "AffineGrid(t, s)", s=[2, 1, 3, 4])
node(19, "float[1,2,4,4] x, float[3,2,2,2] w, float[1,8,3,4] o", "DeformConv<pads=[0,1,0,0]>(x, w, o)")
node(11, IMAGE + ", float[1,5] r", "MaxRoiPool<pooled_shape=[2,2]>(x, r)", r=[[1, 0, 1, 4, 5]])
node(29, "float[2,3,4] x, float[5,4] w, float[5] c", "Gemm<transB=1, beta=2.0>(x, w, c)")
node(29, "float[4] x, int64[3] i, float[3] u", 'ScatterElements<reduction="mean">(x, i, u)', i=[0, 2, 0])
node(29, X + ", float[2,4,5] w, int64[N,1] g", "GroupedMatMul(x, w, g)", g=[[1], [0], [1]])
node(
    23,
    "float[2,3,8] q, float[2,2,4] k, bool[3,4] m, float[2,1,2,4] p",
    "Attention<q_num_heads=2, kv_num_heads=1, softcap=2.0>(q, k, k, m, p, p)",
    "float y, float a, float b",
    m=[[True, False, True, True]] * 3,
)
node(
    25,
    "float[2,2,3,4] q, float[2,2,5,4] k, int64[2] n",
    'Attention<is_causal=1, left_window_size=1>(q, k, k, "", "", "", n)',
    n=[4, 5],
)
node(
    23,
    "float[1,2,3,6] x, float[5,2] c, int64[1,3] i",
    "RotaryEmbedding<interleaved=1, rotary_embedding_dim=4>(x, c, c, i)",
    i=[[4, 0, 2]],
)
node(
    27,
    "float[1,3,4] q, float[1,3,2] k, float[1,3,1] g",
    'LinearAttention<q_num_heads=2, kv_num_heads=1>(q, k, k, "", g, g)',
    "float y, float s",
)
node(27, "float[1,2,4] x, float[2,1,3] w", 'CausalConvWithState<activation="silu">(x, w)', "float y, float s")
for window in ["Hann", "Hamming", "Blackman"]:
    node(17, "int64 n", f"{window}Window<periodic=0>(n)", n=7)
node(17, "float[1,20,1] x, int64 s, float[8] w", "STFT(x, s, w)", s=3)
node(
    17, "int64 b, int64 n, int64 r, float l, float h", "MelWeightMatrix(b, n, r, l, h)", b=5, n=32, r=8000, l=50, h=3900
)
node(17, "float[2,5,3,1] x", "DFT(x)")
node(
    9,
    "int32[2,5] x",
    'TfIdfVectorizer<mode="TF", min_gram_length=1, max_gram_length=2, max_skip_count=1, ngram_counts=[0,2], '
    "ngram_indexes=[3,0,1,2], pool_int64s=[1,2,1,2,2,2]>(x)",
    x=[[1, 2, 2, 1, 2], [0, 1, 0, 2, 5]],
)
node(29, "uint8[2,5] x", "Pack<bits=3>(x)", "uint8 y", x=[[1, 7, 0, 5, 2]] * 2)
node(29, "uint8[2] x, int64 n", "Unpack<radix=3, group_size=5>(x, n)", "uint8 y", x=[200, 17], n=8)
node(29, "uint8[22] x", 'DequantizePacked<format="gguf:q5_0", shape=[32]>(x)', x=[0, 56, *range(7, 240, 12)])

# Quantisation.
node(13, X + ", float[4] s, int8[4] z", "QuantizeLinear(x, s, z)", "int8 y", s=[0.01, 0.02, 0.1, 0.003])
node(21, "uint8[2,5] x, float[2,3] s, uint8[2,3] z", "DequantizeLinear<block_size=2>(x, s, z)")
node(11, X, "DynamicQuantizeLinear(x)", "uint8 y, float s, uint8 z")
node(10, "uint8[2,3,4] a, uint8[4,5] b, uint8 z, uint8[5] w", "MatMulInteger(a, b, z, w)", "int32 y")
node(10, "uint8[1,2,4,4] x, uint8[3,2,2,2] w, uint8 z", "ConvInteger<pads=[1,1,0,0]>(x, w, z, z)", "int32 y")
node(
    10,
    "uint8[3,4] a, uint8[4,5] b, float s, uint8 z",
    "QLinearMatMul(a, s, z, b, s, z, s, z)",
    "uint8 y",
    s=0.007,
    z=60,
)
node(
    10,
    "uint8[1,2,4,4] x, uint8[3,2,2,2] w, float s, uint8 z, int32[3] b",
    "QLinearConv(x, s, z, w, s, z, s, z, b)",
    "uint8 y",
    s=0.007,
    z=60,
)

# Older versions.
node(7, "float[2,3,4] x", "Softmax(x)")
node(7, "float[2,3,4] x", "Hardmax(x)")
node(7, IMAGE, 'Upsample<mode="linear", scales=[1.0,1.0,2.0,1.5]>(x)')
node(7, "float[2,3,4] x, float[3,4] p", "BatchNormalization<spatial=0>(x, p, p, p, p)", p=np.full((3, 4), 0.5))
node(7, X, "Pad<pads=[1,0,0,2], value=3.0>(x)")
node(9, X, "Slice<starts=[1], ends=[3], axes=[1]>(x)")
node(9, X, "TopK<k=2>(x)", "float y, int64 i")
node(9, "float[4] x, int64[2] i, float[2] u", "Scatter(x, i, u)", i=[3, 0])
node(10, X, "Clip<min=-0.5>(x)")
node(10, IMAGE + ", float[4] s", "Resize(x, s)", s=[1, 1, 0.6, 1.7])
node(10, IMAGE + ", float[1,4] r, int64[1] i", "RoiAlign<output_height=2>(x, r, i)", r=[[0.5, 1, 3, 4]], i=[1])
node(
    16,
    IMAGE + ", float[2,4] r, int64[2] i",
    "RoiAlign<output_height=2>(x, r, i)",
    r=[[0.5, 1, 3, 4], [1, 1, 1.4, 4]],
    i=[1, 0],
)
node(16, IMAGE + ", float[N,2,2,2] g", 'GridSample<mode="bilinear">(x, g)')
node(14, "float[2,3,4] x, float[1,5,4] w, float[1,5,5] r", "RNN<hidden_size=5, layout=1>(x, w, r)", "float y, float h")

case(
    "written_out_layer_norm",
    11,
    """(float[N,4] x, float[4] g, float[4] b) => (float[] y) <float two = {2}, float tiny = {0.01}> {
        m = ReduceMean<axes=[-1]>(x) c = Sub(x, m) p = Pow(c, two) v = ReduceMean<axes=[-1]>(p) e = Add(v, tiny)
        d = Sqrt(e) s = Div(c, d) t = Mul(s, g) y = Add(t, b)
    }""",
)

# Ranks and axes that depend on the inputs.
node(13, "float[] x", "Transpose(x)", x=np.arange(6).reshape(1, 2, 3))
node(13, "float[A,B,2] x", "Squeeze(x)", x=np.arange(6).reshape(1, 3, 2))
node(13, X + ", int64[1] a", "ReduceSum<keepdims=0>(x, a)", a=[1])
case(
    "rank_by_branch",
    13,
    """(float[N,M] x) => (float[] y) <int64 one = {1}, int64[1] axes = {1}> {
        shape = Shape(x) width = Gather(shape, one) is_one = Equal(width, one)
        y = If(is_one) <then_branch = a () => (float[] z) { z = Squeeze(x, axes) },
            else_branch = b () => (float[] z) { z = Neg(x) }>
    }""",
    x=[[1], [2]],
)

# Scans and sequences.
SCAN_BODY = "body = b (float[] s, float[] x) => (float[] t, float[] u) { t = Add(s, x) u = Mul(t, x) }"
node(
    16,
    "float[2] s, float[2,N] x",
    "Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1], "
    f"{SCAN_BODY}>(s, x)",
    "float y, float z",
)
node(8, "float[2,4] s, float[2,3,4] x", f'Scan<num_scan_inputs=1, {SCAN_BODY}>("", s, x)', "float y, float z")
case(
    "fixed_list",
    13,
    """(float[2,3] a, float[1,3] b, int64 i) => (float[] y, float[] z, int64 n) <int64 first = {0}> {
        two = SequenceConstruct(a, b) three = SequenceInsert(two, b, first) rest = SequenceErase(three)
        y = ConcatFromSequence<axis=0>(rest) z = SequenceAt(three, i) n = SequenceLength(rest)
    }""",
    i=-2,
)
case(
    "growing_list",
    13,
    """(float[2,5,3] x, int64 n, int64 i) => (float[] y, float[] z, int64 count)
    <bool go = {1}, int64[1] zero = {0}, int64[1] one = {1}> {
        none = SequenceEmpty()
        all = Loop(n, go, none) <body = b (int64 round, bool on, seq(float[]) list)
            => (bool still, seq(float[]) longer) {
            still = Identity(on) end = Add(round, one) part = Slice(x, zero, end, one)
            longer = SequenceInsert(list, part)
        }>
        fewer = SequenceErase(all, i)
        y = ConcatFromSequence<axis=1>(fewer) z = SequenceAt(all, i) count = SequenceLength(fewer)
    }""",
    n=4,
    i=1,
)
case(
    "split_and_map",
    17,
    """(float[N,4] x, int64 size) => (float[] y, float[] z) {
        rows = SplitToSequence<keepdims=0>(x) pieces = SplitToSequence<axis=1>(x, size)
        doubled = SequenceMap<body = b (float[] row) => (float[] twice) { twice = Add(row, row) }>(rows)
        y = ConcatFromSequence<axis=1, new_axis=1>(doubled) z = ConcatFromSequence<axis=-1>(pieces)
    }""",
    size=3,
)
case(
    "list_by_branch",
    16,
    """(float[2] x, bool c) => (float[] y) {
        list = If(c) <then_branch = a () => (seq(float[]) l) { l = SequenceConstruct(x, x) },
            else_branch = b () => (seq(float[]) l) { l = SequenceConstruct(x) }>
        y = ConcatFromSequence<axis=0>(list)
    }""",
    c=True,
)
case(
    "optional",
    18,
    "(float[2] x) => (float[] y, bool z) { o = Optional(x) y = OptionalGetElement(o) z = OptionalHasElement(o) }",
)
case(
    "local_function",
    18,
    """(float[N,4] x) => (float[] y) { y = local.Twice<slope=0.3>(x) }
    <domain: "local", opset_import: ["" : 18]>
    Twice<slope>(a) => (b) { leaky = LeakyRelu<alpha: float = @slope>(a) b = Add(leaky, leaky) }""",
)

case(
    "input_left_out_of_a_function",
    18,
    """(float[4] x, float high, bool c) => (float[] y) { y = local.Bound(x, c, "", high) }
    <domain: "local", opset_import: ["" : 18]>
    Bound(a, c, low, high) => (b) {
        b = If(c) <then_branch = p () => (float[] z) { z = Clip(a, low, high) },
            else_branch = q () => (float[] z) { z = Neg(a) }>
    }""",
    c=True,
)

# Corners that a shortcut would get wrong.
case(
    "halves_through_integers",
    18,
    """(float16[2] a, float16[2] b) => (float16[] y) {
        i = Cast<to=6>(a) j = Cast<to=6>(b) p = Mul(i, j) y = Cast<to=10>(p)
    }""",
    a=[1.5, 2.75],
    b=[2.5, 1.5],
)
for old, new in [(14, 18), (21, 27), (28, 36)]:
    NEAREST = 'axes=[0], mode="nearest", nearest_mode="floor", coordinate_transformation_mode="asymmetric"'
    case(
        f"nearest_{old}_to_{new}",
        18,
        f'(float[{old}] x) => (float[] y) <int64[1] s = {{{new}}}> {{ y = Resize<{NEAREST}>(x, "", "", s) }}',
    )
case(
    "size_named_as_we_name_ours",
    18,
    '(float["unknown.1"] x) => (int64 y) { found = NonZero(x) a = Size(x) b = Size(found) y = Sub(a, b) }',
    x=[1, 0, 0],
)
OVERHANGING = "kernel_shape=[2], strides=[2], dilations=[2], ceil_mode=1"
node(19, "float[1,1,6] x", f"AveragePool<{OVERHANGING}, count_include_pad=1, pads=[0,0]>(x)")
node(19, "float[1,1,6] x", f'AveragePool<{OVERHANGING}, count_include_pad=1, auto_pad="NOTSET">(x)')
node(19, "float[1,1,6] x", f"LpPool<{OVERHANGING}>(x)")
node(13, "int32[2,2] x", "Gemm<alpha=0.5>(x, x)", "int32 y")
case("squeeze_by_no_axes", 13, "(float[1,2] x) => (float[] y) <int64[0] a = {}> { y = Squeeze(x, a) }")
node(
    14,
    "float[2,2,1] x, float[1,4,1] w, int32[2] n, float[1,2,1] s",
    'LSTM<hidden_size=1>(x, w, w, "", n, s, s)',
    "float y, float h, float c",
    n=[0, 1],
)
for mode in ["constant", "edge", "reflect", "wrap"]:
    node(19, "float[4,5] x, int64[4] p", f'Pad<mode="{mode}">(x, p)', p=[2, -1, -1, 2])

# Only constant weights take the integer kernels.
BYTES = ",".join(str(index * 37 % 256) for index in range(54))
SCALES = "uint8 z = {60}, float s = {0.02}, float t = {0.1}"
for name, x, w, y, call in [
    ("MatMulInteger", "2,3,9", "9,6", "int32", "(x, w, z, z)"),
    ("QLinearMatMul", "3,9", "9,6", "uint8", "(x, s, z, w, s, z, t, z)"),
    ("ConvInteger", "2,3,5,4", "3,3,3,2", "int32", "<pads=[1,0,2,1], strides=[2,1]>(x, w, z, z)"),
    ("QLinearConv", "1,6,7", "6,3,3", "uint8", "<group=2, pads=[1,1]>(x, s, z, w, s, z, t, z)"),
]:
    constants = f"<uint8[{w}] w = {{{BYTES}}}, {SCALES}>"
    case(f"{name}_constant", 10, f"(uint8[{x}] x) => ({y}[] y) {constants} {{ y = {name}{call} }}")


def input_for(value: onnx.ValueInfoProto, given: dict[str, object], random: np.random.Generator) -> ndarray:
    kind = value.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    if value.name in given:
        return np.array(given[value.name], dtype)
    shape = [size.dim_value or 3 for size in kind.shape.dim]
    return np.array(random.normal(size=shape) if dtype.kind == "f" else random.integers(0, 120, shape), dtype)


def built_cases() -> Iterator[tuple[str, bytes, list[ndarray], list[ndarray]]]:
    onnxruntime.set_default_logger_severity(4)
    for name, opset, graph, given in CASES:
        imports = f'"" : {opset}' + (', "local" : 1' if "local." in graph else "")
        model = onnx.parser.parse_model(f"<ir_version: 8, opset_import: [{imports}]> main {graph}")
        random = np.random.default_rng(0)
        feeds = {value.name: input_for(value, given, random) for value in model.graph.input}
        try:
            outputs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
        except Exception:
            outputs = ReferenceEvaluator(model).run(None, feeds)
        yield name, model.SerializeToString(), list(feeds.values()), [np.asarray(output) for output in outputs]
