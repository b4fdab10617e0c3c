//! The operators of a graph, as the newest ONNX defines them.

use super::attributes::*;
use super::attrs::{Attr, Attrs};
use super::declare::Declarations;
use crate::error::{Result, ensure};

/// Declares `Op`, which only names an operator, and `Operator`, which also holds its attributes.
macro_rules! operators {
    ($(
        $(#[$doc:meta])*
        $family:ident($member:ident): $($name:ident $(($attributes:ident))?),* $(,)?;
    )*) => {
        /// Operators that one file of `graph/infer` infers, and its namesake in `ops` computes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Family { $($(#[$doc])* $family),* }

        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[allow(clippy::upper_case_acronyms, reason = "these are the names in ONNX")]
        pub enum Op { $($($name,)*)* }

        const TABLE: &[(Op, &str, Family)] =
            &[$($((Op::$name, stringify!($name), Family::$family),)*)*];

        /// An operator with its attributes.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Operator { $($family($member)),* }

        $(
            #[derive(Clone, Debug, PartialEq)]
            #[allow(clippy::upper_case_acronyms, reason = "these are the names in ONNX")]
            pub enum $member { $($name $(($attributes))?),* }

            impl From<$member> for Operator {
                fn from(member: $member) -> Operator {
                    Operator::$family(member)
                }
            }
        )*

        impl Operator {
            fn read(op: Op, attrs: &Attrs) -> Result<Operator> {
                Ok(match op {
                    $($(Op::$name => {
                        Operator::$family($member::$name $(($attributes::read(attrs)?))?)
                    })*)*
                })
            }

            pub fn op(&self) -> Op {
                match self {
                    $($(Operator::$family($member::$name { .. }) => Op::$name,)*)*
                }
            }
        }

        impl Op {
            fn declarations(self) -> Declarations {
                let mut all = Vec::new();
                match self {
                    $($(Op::$name => { $($attributes::declare(&mut all))? })*)*
                }
                all
            }
        }
    };
}

operators! {
    Unary(UnaryOp):
        Abs, Neg, Sign, Ceil, Floor, Round, Sqrt, Reciprocal, Exp, Log, Erf,
        Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
        Sigmoid, Relu, Softplus, HardSwish, Mish,
        LeakyRelu(LeakyRelu), Elu(Alpha), Celu(Alpha), Selu(Selu), HardSigmoid(HardSigmoid),
        Gelu(Gelu), Identity, Not, BitwiseNot, IsNaN, IsInf(IsInf), Clip, Cast(Cast);

    Binary(BinaryOp):
        Add, Sub, Mul, Div, Pow, Max, Min, PRelu, Mod(Mod),
        And, Or, Xor, BitwiseAnd, BitwiseOr, BitwiseXor, BitShift(BitShift),
        Equal, Less, LessOrEqual, Greater, GreaterOrEqual, Where;

    Layout(LayoutOp):
        Squeeze, Unsqueeze, Expand, Slice, Tile, Range, Shape(Shape), Reshape(Reshape),
        Flatten(Flatten), Transpose(Transpose), Concat(Concat), Split(Split), Pad(Pad),
        Trilu(Trilu), ConstantOfShape(ConstantOfShape);

    Index(IndexOp):
        NonZero, Gather(Gather), GatherElements(Gather), GatherND(GatherND),
        ScatterElements(ScatterElements), ScatterND(ScatterND);

    Reduce(ReduceOp):
        ReduceSum(Reduce), ReduceMean(Reduce), ReduceProd(Reduce), ReduceMax(Reduce),
        ReduceMin(Reduce), ArgMax(ArgReduce), ArgMin(ArgReduce), CumSum(Cumulative),
        CumProd(Cumulative), TopK(TopK);

    Product(ProductOp):
        MatMul, Gemm(Gemm);

    Window(WindowOp):
        GlobalAveragePool, Conv(Conv), ConvTranspose(ConvTranspose), MaxPool(MaxPool),
        AveragePool(AveragePool);

    Normalize(NormalizeOp):
        Softmax(Softmax), LogSoftmax(Softmax), BatchNormalization(BatchNorm),
        InstanceNormalization(InstanceNorm), LayerNormalization(LayerNorm);

    Resample(ResampleOp):
        Resize(Resize), GridSample(GridSample);

    Recurrent(RecurrentOp):
        RNN(Recurrence), GRU(Gru), LSTM(Lstm);

    Detect(DetectOp):
        NonMaxSuppression(NonMaxSuppression), RoiAlign(RoiAlign);

    Fourier(FourierOp):
        DFT(Dft);

    Random(RandomOp):
        RandomUniformLike(Uniform), RandomNormalLike(Normal);

    Unique(UniqueOp):
        Unique(Unique);

    /// These have no function in `ops`. `decompose` defines each by simpler operators.
    Large(LargeOp):
        Attention(Attention), AppendToCache, RotaryEmbedding(RotaryEmbedding),
        RMSNormalization(LayerNorm), ReduceL2(Reduce),
        LRN(Lrn), Swish(Alpha), DepthToSpace(Blocks), SpaceToDepth(Blocks), Col2Im(Sliding),
        QuantizeLinear(Quantize), DequantizeLinear(Quantization), DynamicQuantizeLinear,
        MatMulInteger, ConvInteger(Conv), QLinearMatMul, QLinearConv(Conv), ForInt8Activations,
        Forest(Forest), TfIdfVectorizer(Vocabulary);

    /// These have subgraphs, so the builder infers them and the executor runs them.
    Control(ControlOp):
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

    /// Whether the operator only gives its input another shape.
    pub fn is_reshape(self) -> bool {
        matches!(self, Op::Reshape | Op::Flatten | Op::Squeeze | Op::Unsqueeze)
    }

    /// Whether a node may leave out its last outputs, and computes the others the same.
    pub fn has_optional_outputs(self) -> bool {
        matches!(self, Op::MaxPool | Op::LayerNormalization | Op::Unique)
            || self.family() == Family::Recurrent
    }

    /// Whether the values of an input are sizes, axes or counts, which inference reads.
    pub fn is_shaped_by(self, position: usize) -> bool {
        match self {
            Op::ConstantOfShape | Op::Range => true,
            Op::Pad => position == 1 || position == 3,
            Op::AppendToCache => position == 3,
            Op::Reshape | Op::Squeeze | Op::Unsqueeze | Op::Expand | Op::Tile => position > 0,
            Op::Slice | Op::Split | Op::Resize | Op::DFT | Op::Col2Im => position > 0,
            _ => self.family() == Family::Reduce && position > 0,
        }
    }

    /// The attributes under which ONNX stores `Node::bodies`.
    pub fn body_names(self) -> &'static [&'static str] {
        match self {
            Op::If => &["then_branch", "else_branch"],
            Op::Loop => &["body"],
            _ => &[],
        }
    }

    pub fn default_of(self, name: &str) -> Option<Attr> {
        self.declarations().into_iter().find(|declared| declared.0 == name)?.1
    }

    /// Checks the attributes against their declarations. It gives them as types, and by name with
    /// their defaults added.
    pub fn with(self, mut attrs: Attrs) -> Result<(Operator, Attrs)> {
        let declarations = self.declarations();
        for (name, _) in attrs.iter() {
            let is_declared = declarations.iter().any(|declared| declared.0 == name);
            ensure!(is_declared, Unsupported, "the attribute {name} is not supported");
        }
        let operator = Operator::read(self, &attrs)?;
        for (name, default) in declarations {
            if let (None, Some(default)) = (attrs.get(name), default) {
                attrs.set(name.into(), default);
            }
        }
        Ok((operator, attrs))
    }
}

impl std::fmt::Debug for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl RecurrentOp {
    pub fn recurrence(&self) -> &Recurrence {
        match self {
            RecurrentOp::RNN(recurrence)
            | RecurrentOp::GRU(Gru { recurrence, .. })
            | RecurrentOp::LSTM(Lstm { recurrence, .. }) => recurrence,
        }
    }
}

impl RandomOp {
    pub fn draw(&self) -> &Draw {
        match self {
            RandomOp::RandomUniformLike(Uniform { draw, .. })
            | RandomOp::RandomNormalLike(Normal { draw, .. }) => draw,
        }
    }
}
