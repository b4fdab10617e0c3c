import { zipSync } from 'fflate';
import { describe, invalid, LowtorchError } from '../error.ts';
import { checkedTensor, type Tensor } from '../tensor.ts';
import { type Bytes, checkSize, startsWith, viewOf } from './bytes.ts';
import { NPY_MAGIC } from './header.ts';
import { readNpy, writeNpy } from './npy.ts';
import { unzip } from './zip.ts';

/** The earliest that a zip file can state, as in NumPy, so that the same tensors give the same bytes. */
const NO_DATE = new Date(1980, 0, 1);
const MAX_NAME_BYTES = 0xffff - '.npy'.length;

/** The name of each array in a .npz file, and a function that reads it. */
export function arraysOfNpz(bytes: Bytes): [name: string, read: () => Tensor][] {
  const file = viewOf(bytes);
  if (startsWith(file, NPY_MAGIC)) throw invalid('this is a .npy file, and not a .npz file. Read it as one.');
  if (!startsWith(file, 'PK')) throw invalid('this is not a .npz file. Write one with numpy.savez.');
  return unzip(file).map(([name, content]) => {
    const read = () => {
      try {
        return readNpy(content);
      } catch (error) {
        if (!(error instanceof LowtorchError)) throw error;
        throw new LowtorchError(error.code, `${describe(name)} in the .npz file: ${error.message}`);
      }
    };
    return [name.replace(/\.npy$/, ''), read];
  });
}

/** Reads a file of `numpy.savez` or `numpy.savez_compressed`. */
export function readNpz(bytes: Bytes): Record<string, Tensor> {
  return Object.fromEntries(arraysOfNpz(bytes).map(([name, read]) => [name, read()]));
}

/** A file for `numpy.load`, without compression. */
export function writeNpz(
  tensors: Readonly<Record<string, Pick<Tensor, 'type' | 'data' | 'dims'>>>,
): Uint8Array<ArrayBuffer> {
  if (typeof tensors !== 'object' || tensors === null || Symbol.iterator in tensors) {
    throw invalid(`writeNpz takes an object such as { x: tensor }, but got ${describe(tensors)}.`);
  }
  let total = 0;
  for (const [name, tensor] of Object.entries(tensors)) {
    // Python ends a name at its first zero byte.
    if (name.includes('\0') || new TextEncoder().encode(name).length > MAX_NAME_BYTES) {
      throw invalid(`${describe(name)} cannot be a name in a .npz file. Choose a shorter and plainer one.`);
    }
    const { type, data } = checkedTensor(tensor, describe(name));
    total += type === 'string' ? writeNpy(tensor).length : data.byteLength * (type === 'bfloat16' ? 2 : 1);
  }
  checkSize(total, 'the file');
  const files = Object.entries(tensors).map(([name, tensor]) => [`${name}.npy`, writeNpy(tensor)]);
  return zipSync(Object.fromEntries(files), { level: 0, mtime: NO_DATE }) as Uint8Array<ArrayBuffer>;
}
