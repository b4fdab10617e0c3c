import { encoderOf } from './elements.ts';
import { describe, invalid, reasonOf } from './error.ts';
import type { DType, RawTensor } from './generated/types.js';
import {
  type FromImageOptions,
  fromImage,
  type ImageSource,
  type Picture,
  type ToImageOptions,
  toDataURL,
  toImageData,
} from './onnxruntime/images.ts';
import { elementsPerItem, isForStorage, pack, type StorageType } from './storage-types.ts';
import { checkedStrings, packStrings, unpackStrings } from './strings.ts';

export type TensorType = DType;
export type NumberType = Exclude<TensorType, 'string'>;

/** The array that holds each type. The 16-bit floats are held as bits, and the storage types as packed bits. */
interface DataOf extends Record<StorageType, Uint8Array> {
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
  /**
   * It is a plain array, to be read with `data as string[]`. The second half lets a program that knows its tensors to
   * hold numbers use `data.subarray` and the like without a check.
   */
  string: string[] & Uint8Array;
}

/** Arrays that are accepted too, and seen through the usual one. */
interface AlternativeOf extends Record<TensorType, unknown> {
  uint8: Uint8ClampedArray;
  int4: Int8Array;
  float16: ArrayBufferView & { readonly [Symbol.toStringTag]: 'Float16Array' };
}

type Accepted<T extends TensorType> =
  | DataOf[T]
  | (T extends 'uint8' | 'int4' | 'float16' ? AlternativeOf[T] : never)
  | (T extends 'string' ? readonly string[] : readonly (number | bigint | boolean)[]);

/** The types that an array implies by itself. */
type Implied = Exclude<TensorType, 'bool' | 'float16' | 'bfloat16' | StorageType>;
type TypeOf<Data> = { [T in Implied]: Data extends DataOf[T] ? T : never }[Implied];

interface ArrayConstructorOf<T extends NumberType> {
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): DataOf[T];
  new (length: number): DataOf[T];
  readonly name: string;
}

const ARRAYS: { [T in NumberType]: ArrayConstructorOf<T> } = {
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
  uint4: Uint8Array,
  int4: Uint8Array,
  uint2: Uint8Array,
  int2: Uint8Array,
  float8e4m3fn: Uint8Array,
  float8e4m3fnuz: Uint8Array,
  float8e5m2: Uint8Array,
  float8e5m2fnuz: Uint8Array,
  float4e2m1: Uint8Array,
};

const ALTERNATIVES: Partial<Record<TensorType, string>> = {
  uint8: 'Uint8ClampedArray',
  int4: 'Int8Array',
  float16: 'Float16Array',
};

function constructorOf<T extends NumberType>(type: T): ArrayConstructorOf<T> {
  if (typeof type !== 'string' || !Object.hasOwn(ARRAYS, type)) {
    throw invalid(`${describe(type)} is not a tensor type. Use one of ${Object.keys(ARRAYS).join(', ')}, string.`);
  }
  return ARRAYS[type];
}

export const arrayOf = <T extends NumberType>(type: T, length: number) => new (constructorOf(type))(length);

function fromList<T extends NumberType>(type: T, list: unknown[]): DataOf[T] {
  const data = arrayOf(type, list.length);
  const elements = data as { [index: number]: number | bigint };
  const [encode, mustBeWhole] = [encoderOf(type), type.endsWith('int64')];
  for (let index = 0; index < list.length; index++) {
    const value = typeof list[index] === 'boolean' ? Number(list[index]) : list[index];
    if (typeof value !== 'bigint' && (typeof value !== 'number' || (mustBeWhole && !Number.isInteger(value)))) {
      const expected = mustBeWhole ? 'a whole number' : 'a number';
      throw invalid(`data[${index}] of a ${type} tensor must be ${expected}, but is ${describe(value)}.`);
    }
    elements[index] = encode(value);
  }
  return isForStorage(type) ? (pack(type, data as Uint8Array) as DataOf[T]) : data;
}

function impliedType(data: unknown): TensorType {
  if (Array.isArray(data) && typeof data[0] === 'boolean') return 'bool';
  if (Array.isArray(data) && typeof data[0] === 'string') return 'string';
  const tag = ArrayBuffer.isView(data) ? String((data as Uint8Array)[Symbol.toStringTag]) : 'none';
  const implies = (type: TensorType) =>
    tag === ALTERNATIVES[type] || tag.toLowerCase().replace('big', '') === `${type}array`;
  const type = (Object.keys(ARRAYS) as TensorType[]).find(implies);
  if (type) return type;
  throw invalid(`a Tensor takes a type first, as in new Tensor('float32', data, dims), but got ${describe(data)}.`);
}

function checkedData<T extends NumberType>(type: T, data: unknown): DataOf[T] {
  const array = constructorOf(type);
  if (Array.isArray(data)) return fromList(type, data);
  if (ArrayBuffer.isView(data)) {
    // By tag, since `instanceof` fails on arrays from another realm.
    const { [Symbol.toStringTag]: tag, length } = data as Uint8Array;
    if (tag === array.name) return data as DataOf[T];
    if (tag === ALTERNATIVES[type]) return new array(data.buffer, data.byteOffset, length);
  }
  throw invalid(`the data of a ${type} tensor must be a ${array.name}, but is ${describe(data)}.`);
}

const sizeOf = (dims: readonly number[]) => dims.reduce((product, size) => product * size, 1);

function checkedDims(dims: unknown, length: number, perItem: number): readonly number[] {
  if (!Array.isArray(dims)) throw invalid(`dims must be an array of sizes, but is ${describe(dims)}.`);
  const wrong = dims.findIndex((size) => !Number.isSafeInteger(size) || size < 0);
  if (wrong >= 0) throw invalid(`dims[${wrong}] must be a whole number from 0 up, but is ${describe(dims[wrong])}.`);
  const size = sizeOf(dims);
  if (Math.ceil(size / perItem) !== length) {
    const needed = perItem === 1 ? `${size} values` : `${Math.ceil(size / perItem)} bytes of ${perItem} values each`;
    throw invalid(`dims [${dims.join(', ')}] need ${needed}, but the data has ${length}.`);
  }
  return [...dims];
}

/** A dense row-major tensor, as in onnxruntime-web. It holds the typed array that it is given, and does not copy it. */
export interface Tensor<T extends TensorType = TensorType> {
  readonly type: T;
  readonly data: DataOf[T];
  /** The same as `data`. */
  readonly cpuData: DataOf[T];
  readonly dims: readonly number[];
  /** The number of elements. */
  readonly size: number;
  /** `engine` for an output that `preferredOutputLocation` keeps there, and `none` once it is disposed. */
  readonly location: Tensor.DataLocation;
  /** A tensor in the engine gives a copy. With `releaseData`, it then leaves the engine and keeps that copy. */
  getData(releaseData?: boolean): Promise<DataOf[T]>;
  /** Shares the data. */
  reshape(dims: readonly number[]): Tensor<T>;
  /** The first picture of a batch. */
  toImageData(options?: ToImageOptions): Picture;
  /** The same picture as a PNG. It needs a page. */
  toDataURL(options?: ToImageOptions): string;
  /** Lets go of the data. Garbage collection does that too, but knows nothing of the size of a tensor in the engine. */
  dispose(): void;
}

/** onnxruntime-web's names. */
export declare namespace Tensor {
  type Type = TensorType;
  type DataTypeMap = DataOf;
  type DataType = DataOf[TensorType];
  type DataLocation = 'cpu' | 'engine' | 'none';
}
export type TypedTensor<T extends TensorType> = Tensor<T>;
export type OnnxValue = Tensor;

/** Without `dims`, a tensor is a vector. A class could not infer the type from the array. */
interface TensorConstructor {
  new <T extends TensorType>(type: T, data: Accepted<T>, dims?: readonly number[]): Tensor<T>;
  /** For data whose type is known only when it runs, such as an output's. */
  new <T extends TensorType, Data extends Tensor.DataType>(
    type: T,
    data: DataOf[T] extends Data ? Data : never,
    dims?: readonly number[],
  ): Tensor<T>;
  new <Data extends Tensor.DataType>(data: Data, dims?: readonly number[]): Tensor<TypeOf<Data>>;
  new (data: Uint8ClampedArray, dims?: readonly number[]): Tensor<'uint8'>;
  new (data: AlternativeOf['float16'], dims?: readonly number[]): Tensor<'float16'>;
  new (data: readonly string[], dims?: readonly number[]): Tensor<'string'>;
  new (data: readonly boolean[], dims?: readonly number[]): Tensor<'bool'>;
  /** A batch of one picture. */
  fromImage(image: ImageSource, options?: FromImageOptions): Promise<Tensor<'float32'> | Tensor<'uint8'>>;
  readonly prototype: Tensor;
}

export function disposed(): never {
  throw invalid('this tensor was disposed. Dispose of it only after its last use.');
}

export const Tensor = class {
  readonly type: TensorType;
  readonly data: DataOf[TensorType];
  readonly dims: readonly number[];

  constructor(...args: unknown[]) {
    const [type, data, dims] = typeof args[0] === 'string' ? args : [impliedType(args[0]), ...args];
    this.type = type as TensorType;
    this.data = this.type === 'string' ? (checkedStrings(data) as DataOf['string']) : checkedData(this.type, data);
    const perItem = elementsPerItem(this.type);
    // A list has one value for each element, and an array may have several in each item.
    const listed = Array.isArray(data) ? data.length : undefined;
    if (listed !== undefined && dims) checkedDims(dims, listed, 1);
    this.dims = checkedDims(dims ?? [listed ?? this.data.length * perItem], this.data.length, perItem);
  }

  static async fromImage(image: ImageSource, options?: FromImageOptions): Promise<Tensor> {
    const { type, data, dims } = await fromImage(image, options);
    return new Tensor(type, data, dims);
  }

  get cpuData(): Tensor.DataType {
    return this.data;
  }

  get size(): number {
    return sizeOf(this.dims);
  }

  get location(): Tensor.DataLocation {
    return 'cpu';
  }

  async getData(): Promise<Tensor.DataType> {
    return this.data;
  }

  reshape(dims: readonly number[]): Tensor {
    return new Tensor(this.type, this.data, checkedDims(dims, this.size, 1));
  }

  toImageData(options?: ToImageOptions): Picture {
    return toImageData(this, options);
  }

  toDataURL(options?: ToImageOptions): string {
    return toDataURL(this, options);
  }

  dispose(): void {
    // Until now `data` was a plain field, so that a tensor can be posted to a worker.
    Object.defineProperties(this, { data: { get: disposed, enumerable: false }, location: { value: 'none' } });
  }
} as TensorConstructor;

/** Anything with a tensor's fields will do, such as a tensor of onnxruntime-web. `what` names it in an error. */
export function checkedTensor(value: Pick<Tensor, 'type' | 'data' | 'dims'>, what: string | (() => string)): Tensor {
  const label = typeof what === 'string' ? () => what : what;
  if (value?.type === undefined) throw invalid(`${label()} must be a Tensor, but is ${describe(value)}.`);
  try {
    return new Tensor(value.type, value.data, value.dims);
  } catch (cause) {
    throw invalid(`${label()}: ${reasonOf(cause)}.`);
  }
}

export function toRaw({ type, data, dims }: Tensor): RawTensor {
  if (Array.isArray(data)) return { type, dims: [...dims], bytes: packStrings(data) };
  return { type, dims: [...dims], bytes: new Uint8Array(data.buffer as ArrayBuffer, data.byteOffset, data.byteLength) };
}

export function fromRaw({ type, dims, bytes }: RawTensor): Tensor {
  if (type === 'string') return new Tensor(type, unpackStrings(bytes), dims);
  return new Tensor(type, new ARRAYS[type](bytes.buffer), dims);
}

/** So many elements from `start` on, or those that there are. Numbers share their memory. */
export function elementsFrom(data: Tensor.DataType, start: number, count: number): Tensor.DataType {
  return Array.isArray(data)
    ? (data.slice(start, start + count) as DataOf['string'])
    : data.subarray(start, start + count);
}

export type Tensors = Record<string, Tensor>;

/** They are views of the caller's arrays. */
export function toRawFeeds(feeds: Readonly<Tensors>): [string, RawTensor][] {
  return Object.entries(feeds).map(([name, value]) => [
    name,
    toRaw(checkedTensor(value, () => `the input ${describe(name)}`)),
  ]);
}

export function byName(names: readonly string[], tensors: RawTensor[]): Tensors {
  return Object.fromEntries(tensors.map((tensor, index) => [names[index], fromRaw(tensor)]));
}
