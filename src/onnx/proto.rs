//! The parts of ONNX's protobuf messages that we use.

use prost::Message;
use prost::bytes::Bytes;

pub const MODEL_GRAPH: u32 = 7;
pub const GRAPH_NODE: u32 = 1;
pub const GRAPH_INITIALIZER: u32 = 5;
pub const TENSOR_RAW_DATA: u32 = 9;
/// A tensor's `data_location` when its bytes are in another file.
pub const EXTERNAL: i32 = 1;

/// The values of an attribute's `kind`.
pub mod kind {
    pub const FLOAT: i32 = 1;
    pub const INT: i32 = 2;
    pub const STRING: i32 = 3;
    pub const TENSOR: i32 = 4;
    pub const GRAPH: i32 = 5;
    pub const FLOATS: i32 = 6;
    pub const INTS: i32 = 7;
    pub const STRINGS: i32 = 8;
    pub const SPARSE_TENSOR: i32 = 11;
    pub const TYPE: i32 = 13;
}

/// Declares messages without prost's `Debug`, which would only add to the wasm.
macro_rules! messages {
    ($($name:ident { $($(#[doc = $doc:literal])* $field:ident: $type:ty = ($($option:tt)*),)* })*) => {$(
        #[derive(Clone, Message)]
        #[prost(skip_debug)]
        pub struct $name { $($(#[doc = $doc])* #[prost($($option)*)] pub $field: $type,)* }
    )*};
}

messages! {
    Model {
        ir_version: i64 = (int64, tag = "1"),
        producer_name: String = (string, tag = "2"),
        producer_version: String = (string, tag = "3"),
        domain: Vec<u8> = (bytes = "vec", tag = "4"),
        model_version: i64 = (int64, tag = "5"),
        doc_string: Vec<u8> = (bytes = "vec", tag = "6"),
        graph: Option<Graph> = (message, optional, tag = "7"),
        opset_import: Vec<OperatorSet> = (message, repeated, tag = "8"),
        metadata: Vec<Property> = (message, repeated, tag = "14"),
        functions: Vec<Function> = (message, repeated, tag = "25"),
    }
    OperatorSet {
        domain: Option<String> = (string, optional, tag = "1"),
        version: i64 = (int64, tag = "2"),
    }
    Function {
        name: String = (string, tag = "1"),
        input: Vec<String> = (string, repeated, tag = "4"),
        output: Vec<String> = (string, repeated, tag = "5"),
        node: Vec<Node> = (message, repeated, tag = "7"),
        opset_import: Vec<OperatorSet> = (message, repeated, tag = "9"),
        domain: String = (string, tag = "10"),
        attribute_defaults: Vec<Attribute> = (message, repeated, tag = "11"),
        overload: String = (string, tag = "13"),
    }
    Graph {
        node: Vec<Node> = (message, repeated, tag = "1"),
        name: String = (string, tag = "2"),
        initializer: Vec<Tensor> = (message, repeated, tag = "5"),
        doc_string: Vec<u8> = (bytes = "vec", tag = "10"),
        input: Vec<ValueInfo> = (message, repeated, tag = "11"),
        output: Vec<ValueInfo> = (message, repeated, tag = "12"),
        value_info: Vec<ValueInfo> = (message, repeated, tag = "13"),
        sparse_initializer: Vec<SparseTensor> = (message, repeated, tag = "15"),
        metadata: Vec<Property> = (message, repeated, tag = "16"),
    }
    Node {
        input: Vec<String> = (string, repeated, tag = "1"),
        output: Vec<String> = (string, repeated, tag = "2"),
        name: String = (string, tag = "3"),
        op_type: String = (string, tag = "4"),
        attribute: Vec<Attribute> = (message, repeated, tag = "5"),
        doc_string: String = (string, tag = "6"),
        domain: String = (string, tag = "7"),
        overload: String = (string, tag = "8"),
        metadata: Vec<Entry> = (message, repeated, tag = "9"),
    }
    Attribute {
        name: String = (string, tag = "1"),
        float: Option<f32> = (float, optional, tag = "2"),
        int: Option<i64> = (int64, optional, tag = "3"),
        string: Option<Vec<u8>> = (bytes = "vec", optional, tag = "4"),
        tensor: Option<Tensor> = (message, optional, tag = "5"),
        graph: Option<Graph> = (message, optional, tag = "6"),
        floats: Vec<f32> = (float, repeated, packed = "false", tag = "7"),
        ints: Vec<i64> = (int64, repeated, packed = "false", tag = "8"),
        strings: Vec<Vec<u8>> = (bytes = "vec", repeated, tag = "9"),
        kind: i32 = (int32, tag = "20"),
        /// In a function's body: the attribute of the call whose value this takes.
        reference: String = (string, tag = "21"),
    }
    Tensor {
        dims: Vec<i64> = (int64, repeated, packed = "false", tag = "1"),
        data_type: i32 = (int32, tag = "2"),
        float_data: Vec<f32> = (float, repeated, tag = "4"),
        int32_data: Vec<i32> = (int32, repeated, tag = "5"),
        string_data: Vec<String> = (string, repeated, tag = "6"),
        int64_data: Vec<i64> = (int64, repeated, tag = "7"),
        name: String = (string, tag = "8"),
        raw_data: Option<Bytes> = (bytes = "bytes", optional, tag = "9"),
        double_data: Vec<f64> = (double, repeated, tag = "10"),
        uint64_data: Vec<u64> = (uint64, repeated, tag = "11"),
        external_data: Vec<Entry> = (message, repeated, tag = "13"),
        data_location: i32 = (int32, tag = "14"),
        /// Not part of ONNX: the offset and length of `raw_data` that `skeleton` left in the file.
        left_in_file: Vec<u64> = (uint64, repeated, tag = "100000"),
    }
    Entry {
        key: String = (string, tag = "1"),
        value: String = (string, tag = "2"),
    }
    Property {
        key: Vec<u8> = (bytes = "vec", tag = "1"),
        value: Vec<u8> = (bytes = "vec", tag = "2"),
    }
    SparseTensor {
        values: Option<Tensor> = (message, optional, tag = "1"),
        dims: Vec<i64> = (int64, repeated, packed = "false", tag = "3"),
    }
    ValueInfo {
        name: String = (string, tag = "1"),
        kind: Option<Type> = (message, optional, tag = "2"),
        doc_string: Vec<u8> = (bytes = "vec", tag = "3"),
        metadata: Vec<Property> = (message, repeated, tag = "4"),
    }
    Type {
        tensor: Option<TensorType> = (message, optional, tag = "1"),
        sequence: Option<ContainerType> = (message, optional, tag = "4"),
        map: Option<MapType> = (message, optional, tag = "5"),
        sparse: Option<TensorType> = (message, optional, tag = "8"),
        optional: Option<ContainerType> = (message, optional, tag = "9"),
    }
    ContainerType {
        item: Option<Box<Type>> = (message, optional, boxed, tag = "1"),
    }
    MapType {
        key: i32 = (int32, tag = "1"),
        value: Option<Box<Type>> = (message, optional, boxed, tag = "2"),
    }
    TensorType {
        elem_type: i32 = (int32, tag = "1"),
        shape: Option<Shape> = (message, optional, tag = "2"),
    }
    Shape {
        dim: Vec<Dimension> = (message, repeated, tag = "1"),
    }
    Dimension {
        value: Option<i64> = (int64, optional, tag = "1"),
        name: Option<String> = (string, optional, tag = "2"),
    }
}
