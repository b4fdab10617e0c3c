export { type Conversion, type ConvertOptions, convert, convertToStream, type Destination } from './convert.ts';
export { type ErrorCode, LowtorchError } from './error.ts';
export type { ExternalData } from './external-data.ts';
export type { ModelInfo, Progress, Report, ValueInfo } from './generated/types.js';
export { inspect } from './inspect.ts';
export type { ModelOptions } from './model.ts';
export { InferenceSession, type Profile, type RunOptions, type SessionOptions } from './session.ts';
export type { Source } from './source.ts';
export { Tensor, type TensorType } from './tensor.ts';
