import { cast, widened } from '../cast.ts';
import { checkedTensor, fromRaw, Tensor } from '../tensor.ts';
import { type Bytes, checkSize, damaged, viewOf } from './bytes.ts';
import { type NumpyType, readHeader, writeHeader } from './header.ts';
import { fromCodePoints, toCodePoints } from './unicode.ts';

/** Puts items of `itemBytes` each, whose first axis varies fastest, in the usual order. */
function fromFortran(source: Uint8Array, shape: number[], itemBytes: number): Uint8Array<ArrayBuffer> {
  const result = new Uint8Array(source.length);
  let next = itemBytes;
  const axes = shape.map((size) => {
    const stride = next;
    next *= size;
    return { size, stride, index: 0 };
  });
  const fastestFirst = axes.filter(({ size }) => size > 1).reverse();
  for (let from = 0, to = 0; to < result.length; ) {
    for (let byte = 0; byte < itemBytes; byte++) result[to++] = source[from + byte] as number;
    for (const axis of fastestFirst) {
      from += axis.stride;
      if (++axis.index < axis.size) break;
      from -= axis.size * axis.stride;
      axis.index = 0;
    }
  }
  return result;
}

function swapBytes(bytes: Uint8Array, width: number): void {
  for (let start = 0; start < bytes.length; start += width) {
    for (let low = start, high = start + width - 1; low < high; low++, high--) {
      const byte = bytes[low] as number;
      bytes[low] = bytes[high] as number;
      bytes[high] = byte;
    }
  }
}

/** Reads a file of `numpy.save`. A complex array gets a last axis of 2. The tensor shares no memory with `bytes`. */
export function readNpy(bytes: Bytes): Tensor {
  const file = viewOf(bytes);
  const { type, width, parts, isComplex, isBigEndian, isFortran, shape, end } = readHeader(file);
  const itemBytes = parts * width;
  const length = shape.includes(0) ? 0 : shape.reduce((product, size) => product * size, itemBytes);
  const held = file.length - end;
  if (length > held) throw damaged(`the array is cut off: [${shape.join(', ')}] needs ${length} bytes, not ${held}`);
  checkSize(length, 'the array');
  const stored = file.subarray(end, end + length);
  const values = isFortran ? fromFortran(stored, shape, itemBytes) : stored.slice();
  if (isBigEndian) swapBytes(values, width);
  if (type === 'string') return new Tensor(type, fromCodePoints(new Uint32Array(values.buffer), parts), shape);
  return fromRaw({ type, dims: isComplex ? [...shape, 2] : shape, bytes: values });
}

/** A file for `numpy.load`. The floats that NumPy lacks are written as float32, and the integers as bytes. */
export function writeNpy(tensor: Pick<Tensor, 'type' | 'data' | 'dims'>): Uint8Array<ArrayBuffer> {
  const given = widened(checkedTensor(tensor, 'the value to write'));
  // NumPy counts on a bool being 0 or 1.
  const castTo = ({ bfloat16: 'float32', bool: 'bool' } as const)[given.type as 'bfloat16' | 'bool'];
  const { type, data: held, dims } = castTo ? cast(given, castTo) : given;
  const { points: data, width } = Array.isArray(held) ? toCodePoints(held) : { points: held, width: undefined };
  const header = writeHeader(type as NumpyType, dims, width);
  checkSize(header.length + data.byteLength, 'the file');
  const file = new Uint8Array(header.length + data.byteLength);
  file.set(header);
  file.set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength), header.length);
  return file;
}
