//! The operators of a graph, as the newest ONNX defines them.

use super::attrs::{Attr, Attrs};
use crate::error::{Result, bail, ensure};

/// How an attribute is declared: its type, and its default if it has one.
#[derive(Clone, Copy)]
enum Declared {
    Int(i64),
    Float(f32),
    /// The values that it may take. The first is the default.
    Choice(&'static [&'static str]),
    OptionalInt,
    OptionalFloat,
    Ints,
    Floats,
    Texts,
    Tensor,
}

use Declared::*;

impl Declared {
    fn default(self) -> Option<Attr> {
        match self {
            Int(value) => Some(Attr::Int(value)),
            Float(value) => Some(Attr::Float(value)),
            Choice(choices) => Some(Attr::Text(choices[0].into())),
            _ => None,
        }
    }

    fn allows(self, value: &Attr) -> bool {
        match (self, value) {
            (Choice(choices), Attr::Text(text)) => choices.contains(&text.as_ref()),
            (Int(_) | OptionalInt, Attr::Int(_)) | (Float(_) | OptionalFloat, Attr::Float(_)) => {
                true
            }
            (Ints, Attr::Ints(_))
            | (Floats, Attr::Floats(_))
            | (Texts, Attr::Texts(_))
            | (Tensor, Attr::Tensor(_)) => true,
            _ => false,
        }
    }
}

/// Operators that are inferred by one file in `graph/infer`, and computed by its namesake in `ops`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Unary,
    Binary,
    Layout,
    Index,
    Reduce,
    Product,
    Window,
    Normalize,
    Resample,
    Recurrent,
    Detect,
    Fourier,
    Random,
    Unique,
    /// Only ever written. The graph holds its definition, as `Graph::composites` describes.
    Composite,
    /// Has subgraphs, so the builder infers it and the executor runs it.
    Control,
}

macro_rules! operators {
    ($($family:ident: $($name:ident $({ $($attribute:ident: $declared:expr),* $(,)? })?),* $(,)?;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[allow(clippy::upper_case_acronyms, reason = "these are the names in ONNX")]
        pub enum Op { $($($name,)*)* }

        const TABLE: &[(Op, &str, Family, &[(&str, Declared)])] =
            &[$($((Op::$name, stringify!($name), Family::$family, &[$($((stringify!($attribute), $declared)),*)?]),)*)*];
    };
}

const AUTO_PAD: Declared = Choice(&["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]);
const DIRECTION: Declared = Choice(&["forward", "reverse", "bidirectional"]);
const SCATTER_REDUCTION: Declared = Choice(&["none", "add", "mul", "max", "min"]);

operators! {
    Unary:
        Abs, Neg, Sign, Ceil, Floor, Round, Sqrt, Reciprocal, Exp, Log, Erf,
        Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
        Sigmoid, Relu, Softplus, HardSwish, Mish,
        LeakyRelu { alpha: Float(0.01) },
        Elu { alpha: Float(1.0) },
        Celu { alpha: Float(1.0) },
        Selu { alpha: Float(1.673_263_2), gamma: Float(1.050_701) },
        HardSigmoid { alpha: Float(0.2), beta: Float(0.5) },
        Gelu { approximate: Choice(&["none", "tanh"]) },
        Identity, Not, BitwiseNot, IsNaN, Clip,
        IsInf { detect_negative: Int(1), detect_positive: Int(1) },
        Cast { to: OptionalInt, saturate: Int(1) };

    Binary:
        Add, Sub, Mul, Div, Pow, Max, Min, PRelu,
        Mod { fmod: Int(0) },
        And, Or, Xor, BitwiseAnd, BitwiseOr, BitwiseXor,
        BitShift { direction: Choice(&["", "LEFT", "RIGHT"]) },
        Equal, Less, LessOrEqual, Greater, GreaterOrEqual, Where;

    Layout:
        Squeeze, Unsqueeze, Expand, Slice, Tile, Range,
        Shape { start: Int(0), end: OptionalInt },
        Reshape { allowzero: Int(0) },
        Flatten { axis: Int(1) },
        Transpose { perm: Ints },
        Concat { axis: OptionalInt },
        Split { axis: Int(0), num_outputs: OptionalInt },
        Pad { mode: Choice(&["constant", "reflect", "edge", "wrap"]) },
        Trilu { upper: Int(1) },
        ConstantOfShape { value: Tensor };

    Index:
        NonZero,
        Gather { axis: Int(0) },
        GatherElements { axis: Int(0) },
        GatherND { batch_dims: Int(0) },
        ScatterElements { axis: Int(0), reduction: SCATTER_REDUCTION },
        ScatterND { reduction: SCATTER_REDUCTION };

    Reduce:
        ReduceSum { keepdims: Int(1), noop_with_empty_axes: Int(0) },
        ReduceMean { keepdims: Int(1), noop_with_empty_axes: Int(0) },
        ReduceProd { keepdims: Int(1), noop_with_empty_axes: Int(0) },
        ReduceMax { keepdims: Int(1), noop_with_empty_axes: Int(0) },
        ReduceMin { keepdims: Int(1), noop_with_empty_axes: Int(0) },
        ArgMax { axis: Int(0), keepdims: Int(1), select_last_index: Int(0) },
        ArgMin { axis: Int(0), keepdims: Int(1), select_last_index: Int(0) },
        CumSum { exclusive: Int(0), reverse: Int(0) },
        TopK { axis: Int(-1), largest: Int(1), sorted: Int(1) };

    Product:
        MatMul,
        Gemm { alpha: Float(1.0), beta: Float(1.0), transA: Int(0), transB: Int(0) };

    Window:
        GlobalAveragePool,
        Conv { auto_pad: AUTO_PAD, dilations: Ints, group: Int(1), kernel_shape: Ints, pads: Ints, strides: Ints },
        ConvTranspose {
            auto_pad: AUTO_PAD, dilations: Ints, group: Int(1), kernel_shape: Ints, output_padding: Ints,
            output_shape: Ints, pads: Ints, strides: Ints,
        },
        MaxPool {
            auto_pad: AUTO_PAD, ceil_mode: Int(0), dilations: Ints, kernel_shape: Ints, pads: Ints,
            storage_order: Int(0), strides: Ints,
        },
        AveragePool {
            auto_pad: AUTO_PAD, ceil_mode: Int(0), count_include_pad: Int(0), dilations: Ints, kernel_shape: Ints,
            pads: Ints, strides: Ints,
        };

    Normalize:
        Softmax { axis: Int(-1) },
        LogSoftmax { axis: Int(-1) },
        BatchNormalization { epsilon: Float(1e-5), momentum: Float(0.9), training_mode: Int(0) },
        InstanceNormalization { epsilon: Float(1e-5) },
        LayerNormalization { axis: Int(-1), epsilon: Float(1e-5), stash_type: Int(1) };

    Resample:
        Resize {
            antialias: Int(0), axes: Ints, cubic_coeff_a: Float(-0.75), exclude_outside: Int(0),
            coordinate_transformation_mode: Choice(&[
                "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                "tf_half_pixel_for_nn", "tf_crop_and_resize",
            ]),
            extrapolation_value: Float(0.0),
            keep_aspect_ratio_policy: Choice(&["stretch", "not_larger", "not_smaller"]),
            mode: Choice(&["nearest", "linear", "cubic"]),
            nearest_mode: Choice(&["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        },
        GridSample {
            align_corners: Int(0), mode: Choice(&["linear", "nearest", "cubic"]),
            padding_mode: Choice(&["zeros", "border", "reflection"]),
        };

    Recurrent:
        RNN {
            activation_alpha: Floats, activation_beta: Floats, activations: Texts, clip: OptionalFloat,
            direction: DIRECTION, hidden_size: OptionalInt, layout: Int(0),
        },
        GRU {
            activation_alpha: Floats, activation_beta: Floats, activations: Texts, clip: OptionalFloat,
            direction: DIRECTION, hidden_size: OptionalInt, layout: Int(0), linear_before_reset: Int(0),
        },
        LSTM {
            activation_alpha: Floats, activation_beta: Floats, activations: Texts, clip: OptionalFloat,
            direction: DIRECTION, hidden_size: OptionalInt, layout: Int(0), input_forget: Int(0),
        };

    Detect:
        NonMaxSuppression { center_point_box: Int(0) },
        RoiAlign {
            coordinate_transformation_mode: Choice(&["half_pixel", "output_half_pixel"]),
            mode: Choice(&["avg", "max"]), output_height: Int(1), output_width: Int(1), sampling_ratio: Int(0),
            spatial_scale: Float(1.0),
        };

    Fourier:
        DFT { inverse: Int(0), onesided: Int(0) };

    Random:
        RandomUniformLike { dtype: OptionalInt, high: Float(1.0), low: Float(0.0), seed: OptionalFloat },
        RandomNormalLike { dtype: OptionalInt, mean: Float(0.0), scale: Float(1.0), seed: OptionalFloat };

    Unique:
        Unique { axis: OptionalInt, sorted: Int(1) };

    Composite:
        Attention, RMSNormalization, RotaryEmbedding, DepthToSpace, SpaceToDepth, LRN,
        QuantizeLinear, DequantizeLinear, DynamicQuantizeLinear, MatMulInteger, ConvInteger, QLinearMatMul, QLinearConv;

    Control:
        If, Loop;
}

impl Op {
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub fn from_name(name: &str) -> Option<Op> {
        TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn family(self) -> Family {
        TABLE[self as usize].2
    }

    /// Whether equal inputs give equal outputs, so that a node may be folded, shared or cached.
    pub fn is_deterministic(self) -> bool {
        !matches!(self.family(), Family::Control | Family::Random)
    }

    /// Whether a node may leave out its last outputs, and computes the others the same.
    pub fn has_optional_outputs(self) -> bool {
        matches!(self, Op::MaxPool | Op::LayerNormalization | Op::Unique)
            || self.family() == Family::Recurrent
    }

    /// The attributes under which ONNX stores `Node::bodies`.
    pub fn body_names(self) -> &'static [&'static str] {
        match self {
            Op::If => &["then_branch", "else_branch"],
            Op::Loop => &["body"],
            _ => &[],
        }
    }

    fn declared(self, name: &str) -> Option<Declared> {
        TABLE[self as usize]
            .3
            .iter()
            .find(|attribute| attribute.0 == name)
            .map(|attribute| attribute.1)
    }

    pub fn default_of(self, name: &str) -> Option<Attr> {
        self.declared(name)?.default()
    }

    /// Checks the attributes against their declarations, and adds the defaults.
    pub fn complete(self, mut attrs: Attrs) -> Result<Attrs> {
        for (name, value) in attrs.iter() {
            let Some(declared) = self.declared(name) else {
                bail!(Unsupported, "the attribute {name} is not supported")
            };
            ensure!(
                declared.allows(value),
                Unsupported,
                "the attribute {name} = {value:?} is not supported"
            );
        }
        for &(name, declared) in TABLE[self as usize].3 {
            if let (None, Some(default)) = (attrs.get(name), declared.default()) {
                attrs.set(name.into(), default);
            }
        }
        Ok(attrs)
    }
}

impl std::fmt::Debug for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
