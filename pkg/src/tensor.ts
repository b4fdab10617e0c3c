import { describe, invalid, reasonOf } from './error.ts';
import type { DType, RawTensor } from './generated/types.js';

export type TensorType = DType;

/** The array that holds each type. The 16-bit floats are held as bits. */
interface DataOf {
  bool: Uint8Array;
  uint8: Uint8Array;
  int8: Int8Array;
  uint16: Uint16Array;
  int16: Int16Array;
  uint32: Uint32Array;
  int32: Int32Array;
  uint64: BigUint64Array;
  int64: BigInt64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  float32: Float32Array;
  float64: Float64Array;
}

/** Arrays that are accepted too, and seen through the usual one. */
interface AlternativeOf extends Record<TensorType, unknown> {
  uint8: Uint8ClampedArray;
  float16: ArrayBufferView & { readonly [Symbol.toStringTag]: 'Float16Array' };
}

type Accepted<T extends TensorType> = DataOf[T] | (T extends 'uint8' | 'float16' ? AlternativeOf[T] : never);

interface ArrayConstructorOf<T extends TensorType> {
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): DataOf[T];
  new (length: number): DataOf[T];
  readonly name: string;
}

const ARRAYS: { [T in TensorType]: ArrayConstructorOf<T> } = {
  bool: Uint8Array,
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  uint64: BigUint64Array,
  int64: BigInt64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

const ALTERNATIVES: Partial<Record<TensorType, string>> = { uint8: 'Uint8ClampedArray', float16: 'Float16Array' };

function constructorOf<T extends TensorType>(type: T): ArrayConstructorOf<T> {
  if (typeof type !== 'string' || !Object.hasOwn(ARRAYS, type)) {
    throw invalid(`${describe(type)} is not a tensor type. Use one of ${Object.keys(ARRAYS).join(', ')}.`);
  }
  return ARRAYS[type];
}

export const arrayOf = <T extends TensorType>(type: T, length: number) => new (constructorOf(type))(length);

function checkedData<T extends TensorType>(type: T, data: unknown): DataOf[T] {
  const array = constructorOf(type);
  if (ArrayBuffer.isView(data)) {
    // By tag, since `instanceof` fails on arrays from another realm.
    const { [Symbol.toStringTag]: tag, length } = data as Uint8Array;
    if (tag === array.name) return data as DataOf[T];
    if (tag === ALTERNATIVES[type]) return new array(data.buffer, data.byteOffset, length);
  }
  throw invalid(`the data of a ${type} tensor must be a ${array.name}, but is ${describe(data)}.`);
}

function checkedDims(dims: unknown, length: number): readonly number[] {
  if (!Array.isArray(dims)) throw invalid(`dims must be an array of sizes, but is ${describe(dims)}.`);
  const wrong = dims.findIndex((size) => !Number.isSafeInteger(size) || size < 0);
  if (wrong >= 0) throw invalid(`dims[${wrong}] must be a whole number from 0 up, but is ${describe(dims[wrong])}.`);
  const size = dims.reduce((product, size) => product * size, 1);
  if (size !== length) throw invalid(`dims [${dims.join(', ')}] need ${size} values, but the data has ${length}.`);
  return [...dims];
}

/** A dense row-major tensor, as in onnxruntime-web. It holds the array that it is given, and does not copy it. */
export class Tensor<T extends TensorType = TensorType> {
  readonly type: T;
  readonly data: DataOf[T];
  readonly dims: readonly number[];

  /** Without `dims`, the tensor is a vector. */
  constructor(type: T, data: Accepted<T>, dims?: readonly number[]) {
    this.type = type;
    this.data = checkedData(type, data);
    this.dims = checkedDims(dims ?? [this.data.length], this.data.length);
  }

  /** The number of elements. */
  get size(): number {
    return this.data.length;
  }
}

/** Anything with a tensor's fields will do, such as a tensor of onnxruntime-web. `what` names it in an error. */
export function checkedTensor(value: Pick<Tensor, 'type' | 'data' | 'dims'>, what: string): Tensor {
  if (value?.type === undefined) throw invalid(`${what} must be a Tensor, but is ${describe(value)}.`);
  try {
    return new Tensor(value.type, value.data, value.dims);
  } catch (cause) {
    throw invalid(`${what}: ${reasonOf(cause)}.`);
  }
}

/** A copy, so that the caller may reuse its array at once. */
export function toRaw({ type, data, dims }: Tensor): RawTensor {
  const view = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  // Kernels count on a bool being 0 or 1.
  return { type, dims: [...dims], bytes: type === 'bool' ? view.map(Math.sign) : view.slice() };
}

export function fromRaw({ type, dims, bytes }: RawTensor): Tensor {
  return new Tensor(type, new ARRAYS[type](bytes.buffer), dims);
}
