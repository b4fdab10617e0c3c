import { decoderOf, encoderOf } from './elements.ts';
import { invalid } from './error.ts';
import { isForStorage, pack, type StorageType, unpack, wideTypeOf } from './storage-types.ts';
import { arrayOf, checkedTensor, type NumberType, Tensor, type TensorType } from './tensor.ts';

/** A copy with another type. Floats round to the nearest. Integers drop any fraction, and wrap around. */
export function cast<T extends TensorType>(tensor: Pick<Tensor, 'type' | 'data' | 'dims'>, type: T): Tensor<T> {
  const { type: from, data: held, dims, size } = checkedTensor(tensor, 'the tensor to cast');
  if (from === 'string' && type === 'string') return new Tensor('string', [...(held as string[])], dims) as Tensor<T>;
  if (from === 'string' || type === 'string') {
    throw invalid(`cast does not turn ${from} into ${type}. Map the data yourself, as with Number or String.`);
  }
  if (isForStorage(type)) {
    const bytes = type === from ? held.slice() : pack(type, cast(tensor, 'uint8').data);
    return new Tensor<StorageType>(type, bytes as Uint8Array, dims) as Tensor<T>;
  }
  const data = isForStorage(from) ? unpack(from, held as Uint8Array, size) : held;
  const result = arrayOf(type as NumberType, data.length);
  const elements = result as { [index: number]: number | bigint };
  const [decode, encode] = [decoderOf(from), encoderOf(type)];
  for (let index = 0; index < data.length; index++) elements[index] = encode(decode(data[index] as number));
  return new Tensor(type as NumberType, result, dims) as Tensor<T>;
}

/** A tensor of a storage type in an ordinary type, with one item for each element. Any other stays as it is. */
export const widened = (tensor: Tensor): Tensor =>
  isForStorage(tensor.type) ? cast(tensor, wideTypeOf(tensor.type)) : tensor;
