//! The attributes of the operators as types, with ONNX's names and defaults.
//!
//! An attribute without a default is required, unless it is an `Option` or a list.

use super::attrs::{Attr, Attrs};
use super::declare::{Declarations, Field, attributes, choices, read_field};
use crate::error::Result;
use crate::tensor::Tensor;

choices! {
    Approximation { None = "none", Tanh = "tanh" }
    ShiftDirection { Left = "LEFT", Right = "RIGHT" }
    PadMode { Constant = "constant", Reflect = "reflect", Edge = "edge", Wrap = "wrap" }
    ScatterReduction { None = "none", Add = "add", Mul = "mul", Max = "max", Min = "min" }
    AutoPad {
        NotSet = "NOTSET",
        SameUpper = "SAME_UPPER",
        SameLower = "SAME_LOWER",
        Valid = "VALID",
    }
    Interpolation { Nearest = "nearest", Linear = "linear", Cubic = "cubic" }
    CoordinateTransformation {
        HalfPixel = "half_pixel",
        HalfPixelSymmetric = "half_pixel_symmetric",
        PytorchHalfPixel = "pytorch_half_pixel",
        AlignCorners = "align_corners",
        Asymmetric = "asymmetric",
        TfHalfPixelForNn = "tf_half_pixel_for_nn",
        TfCropAndResize = "tf_crop_and_resize",
    }
    AspectRatioPolicy { Stretch = "stretch", NotLarger = "not_larger", NotSmaller = "not_smaller" }
    NearestMode {
        RoundPreferFloor = "round_prefer_floor",
        RoundPreferCeil = "round_prefer_ceil",
        Floor = "floor",
        Ceil = "ceil",
    }
    GridPadding { Zeros = "zeros", Border = "border", Reflection = "reflection" }
    Direction { Forward = "forward", Reverse = "reverse", Bidirectional = "bidirectional" }
    RoiCoordinates { HalfPixel = "half_pixel", OutputHalfPixel = "output_half_pixel" }
    RoiPooling { Average = "avg", Max = "max" }
    BlockOrder { DepthColumnRow = "DCR", ColumnRowDepth = "CRD" }
    Counting { Frequency = "TF" }
    Aggregate { Sum = "sum", Min = "min", Max = "max" }
    /// Where an attention comes from. The forms agree on all but the edge cases.
    AttentionForm {
        /// ONNX's operator. A short mask is padded, and a query that may see no key gives zeros.
        Standard = "standard",
        /// MatMul, Softmax and MatMul. The mask broadcasts, and such a query gives NaN.
        WrittenOut = "written_out",
        /// As `WrittenOut`, but weights that are NaN count as zero.
        WrittenOutWithoutNan = "written_out_without_nan",
    }
}

attributes! {
    LeakyRelu { alpha: f32 = 0.01 }
    /// These are the attributes of Elu, Celu and Swish.
    Alpha { alpha: f32 = 1.0 }
    Selu { alpha: f32 = 1.673_263_2, gamma: f32 = 1.050_701 }
    HardSigmoid { alpha: f32 = 0.2, beta: f32 = 0.5 }
    Gelu { approximate: Approximation = Approximation::None }
    IsInf { detect_negative: bool = true, detect_positive: bool = true }
    Cast { to: i64, saturate: bool = true }

    Mod { fmod: bool = false }
    BitShift { direction: ShiftDirection }

    Shape { start: i64 = 0, end: Option<i64> }
    Reshape { allowzero: bool = false }
    Flatten { axis: i64 = 1 }
    Transpose { perm: Vec<i64> }
    Concat { axis: i64 }
    Split { axis: i64 = 0, num_outputs: Option<i64> }
    Pad { mode: PadMode = PadMode::Constant }
    Trilu { upper: bool = true }
    ConstantOfShape { value: Option<Tensor> }

    Gather { axis: i64 = 0 }
    GatherND { batch_dims: i64 = 0 }
    ScatterElements { axis: i64 = 0, reduction: ScatterReduction = ScatterReduction::None }
    ScatterND { reduction: ScatterReduction = ScatterReduction::None }

    Reduce { keepdims: bool = true, noop_with_empty_axes: bool = false }
    ArgReduce { axis: i64 = 0, keepdims: bool = true, select_last_index: bool = false }
    /// These are the attributes of CumSum and CumProd.
    Cumulative { exclusive: bool = false, reverse: bool = false }
    TopK { axis: i64 = -1, largest: bool = true, sorted: bool = true }

    Gemm {
        alpha: f32 = 1.0,
        beta: f32 = 1.0,
        trans_a as "transA": bool = false,
        trans_b as "transB": bool = false,
    }

    /// How a window slides over the spatial axes.
    Sliding {
        auto_pad: AutoPad = AutoPad::NotSet,
        dilations: Vec<i64>,
        kernel_shape: Vec<i64>,
        pads: Vec<i64>,
        strides: Vec<i64>,
    }
    Conv(window: Sliding) { group: i64 = 1 }
    ConvTranspose(conv: Conv) { output_padding: Vec<i64>, output_shape: Vec<i64> }
    Pool(window: Sliding) { ceil_mode: bool = false }
    MaxPool(pool: Pool) { column_major as "storage_order": bool = false }
    AveragePool(pool: Pool) { count_include_pad: bool = false }

    Softmax { axis: i64 = -1 }
    BatchNorm { epsilon: f32 = 1e-5, momentum: f32 = 0.9, training_mode: bool = false }
    InstanceNorm { epsilon: f32 = 1e-5 }
    /// These are the attributes of LayerNormalization and RMSNormalization.
    LayerNorm { axis: i64 = -1, epsilon: f32 = 1e-5, stash_type: i64 = 1 }

    Resize {
        antialias: bool = false,
        axes: Vec<i64>,
        coordinate_transformation_mode: CoordinateTransformation =
            CoordinateTransformation::HalfPixel,
        cubic_coeff_a: f32 = -0.75,
        exclude_outside: bool = false,
        extrapolation_value: f32 = 0.0,
        keep_aspect_ratio_policy: AspectRatioPolicy = AspectRatioPolicy::Stretch,
        mode: Interpolation = Interpolation::Nearest,
        nearest_mode: NearestMode = NearestMode::RoundPreferFloor,
    }
    GridSample {
        align_corners: bool = false,
        mode: Interpolation = Interpolation::Linear,
        padding_mode: GridPadding = GridPadding::Zeros,
    }

    Recurrence {
        activation_alpha: Vec<f32>,
        activation_beta: Vec<f32>,
        activations: Vec<String>,
        clip: Option<f32>,
        direction: Direction = Direction::Forward,
        hidden_size: Option<i64>,
        batch_first as "layout": bool = false,
    }
    Gru(recurrence: Recurrence) { linear_before_reset: bool = false }
    Lstm(recurrence: Recurrence) { input_forget: bool = false }

    NonMaxSuppression { center_point_box: bool = false }
    RoiAlign {
        coordinate_transformation_mode: RoiCoordinates = RoiCoordinates::HalfPixel,
        mode: RoiPooling = RoiPooling::Average,
        output_height: i64 = 1,
        output_width: i64 = 1,
        sampling_ratio: i64 = 0,
        spatial_scale: f32 = 1.0,
    }

    Dft { inverse: bool = false, onesided: bool = false }

    Draw { dtype: Option<i64>, seed: Option<f32> }
    Uniform(draw: Draw) { high: f32 = 1.0, low: f32 = 0.0 }
    Normal(draw: Draw) { mean: f32 = 0.0, scale: f32 = 1.0 }

    Unique { axis: Option<i64>, sorted: bool = true }

    Attention {
        /// ONNX lacks this attribute, so a node that sets it is never written as it is.
        form: AttentionForm = AttentionForm::Standard,
        is_causal: bool = false,
        kv_num_heads: Option<i64>,
        left_window_size: i64 = -1,
        q_num_heads: Option<i64>,
        qk_matmul_output_mode: i64 = 0,
        right_window_size: i64 = -1,
        scale: Option<f32>,
        softcap: f32 = 0.0,
        softmax_precision: Option<i64>,
    }
    RotaryEmbedding {
        interleaved: bool = false,
        num_heads: Option<i64>,
        rotary_embedding_dim: i64 = 0,
    }
    /// These are the attributes of DepthToSpace and SpaceToDepth.
    Blocks { blocksize: i64, mode: BlockOrder = BlockOrder::DepthColumnRow }
    Lrn { alpha: f32 = 1e-4, beta: f32 = 0.75, bias: f32 = 1.0, size: i64 }
    /// ONNX lacks this operator. `opset/lift/ml/forest.rs` makes its inputs, and `depth` is the
    /// length of the longest path from a root.
    Forest { aggregate: Aggregate, depth: i64 }
    /// The graph has TfIdfVectorizer only to count each string of the pool in each row of a matrix.
    /// The other attributes are those that ONNX requires to say so.
    Vocabulary {
        max_gram_length: i64,
        max_skip_count: i64,
        min_gram_length: i64,
        mode: Counting,
        ngram_counts: Vec<i64>,
        ngram_indexes: Vec<i64>,
        pool_strings: Vec<String>,
    }

    /// How scales and zero points spread over a quantised tensor. A dtype of 0 is left open.
    Quantization { axis: i64 = 1, block_size: i64 = 0, output_dtype: i64 = 0 }
    Quantize(quantization: Quantization) { precision: i64 = 0, saturate: bool = true }
}
