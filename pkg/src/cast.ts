import { decoderOf, encoderOf } from './elements.ts';
import { arrayOf, checkedTensor, Tensor, type TensorType } from './tensor.ts';

/** A copy with another type. Floats round to the nearest. Integers drop any fraction, and wrap around. */
export function cast<T extends TensorType>(tensor: Pick<Tensor, 'type' | 'data' | 'dims'>, type: T): Tensor<T> {
  const { type: from, data, dims } = checkedTensor(tensor, 'the tensor to cast');
  const result = arrayOf(type, data.length);
  const elements = result as { [index: number]: number | bigint };
  const [decode, encode] = [decoderOf(from), encoderOf(type)];
  for (let index = 0; index < data.length; index++) elements[index] = encode(decode(data[index] as number));
  return new Tensor(type, result, dims);
}
