export { cast } from './cast.ts';
export type { OutputError } from './checks/compare.ts';
export type { Report } from './checks/shrinking.ts';
export { type Conversion, type ConvertOptions, convert, convertToStream, type Destination } from './convert.ts';
export { type ErrorCode, LowtorchError } from './error.ts';
export type { ExternalData } from './external-data.ts';
export type {
  GraphInfo,
  NodeInfo,
  Progress,
  ValueInfo,
  WeightStatistics,
} from './generated/types.js';
// For `import ort from`, as onnxruntime-web allows.
export * as default from './index.ts';
export { type InspectOptions, inspect, inspectWeights, type ModelInfo, type WeightOptions } from './inspect.ts';
export type { ModelOptions } from './model.ts';
export { type Env, env } from './onnxruntime/env.ts';
export { InferenceSession, type Profile, type RunOptions, type SessionOptions, type ValueMetadata } from './session.ts';
export type { Fetch, Source } from './source.ts';
export { type OnnxValue, Tensor, type TensorType, type TypedTensor } from './tensor.ts';
export { type Verification, type VerifyOptions, verify } from './verify.ts';
