// Whether outputs match, as docs/verify.md defines it.

import type { Tensor } from 'lowtorch';
import { errorOf, matches } from '../../pkg/src/checks/compare.ts';
import type { Contender, Tensors } from './duel.ts';

const signatureOf = (tensor?: Tensor) => (tensor ? `${tensor.type}[${tensor.dims.join(', ')}]` : 'missing');
const bytesOf = ({ data }: Tensor) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

/** Most large outputs are settled by this, which is far quicker than comparing numbers. */
function areSameBytes(got: Uint8Array, expected: Uint8Array): boolean {
  for (let index = 0; index < expected.length; index++) if (got[index] !== expected[index]) return false;
  return true;
}

/** Names the first output of another type or shape. */
export function signatureMismatch(got: Tensors, expected: Tensors): string | undefined {
  const name = Object.keys(expected).find((name) => signatureOf(got[name]) !== signatureOf(expected[name]));
  return name && `${name} is ${signatureOf(got[name])}, not ${signatureOf(expected[name])}`;
}

/** Names the first output that does not match. */
export async function mismatch(got: Tensors, expected: Tensors, tolerance?: number): Promise<string | undefined> {
  const wrongSignature = signatureMismatch(got, expected);
  if (wrongSignature) return wrongSignature;
  for (const [name, tensor] of Object.entries(expected)) {
    const compared = { got: got[name] as Tensor, expected: tensor };
    if (areSameBytes(bytesOf(compared.got), bytesOf(tensor))) continue;
    const error = await errorOf(name, compared);
    if (await matches(compared, error, { tolerance })) continue;
    return `${name} is off by up to ${error.maxError.toPrecision(3)}, and by ${error.relativeError.toPrecision(3)} of its length`;
  }
  return undefined;
}

/** For unsigned integers that we round and the other side truncates, so that ours are equal or one more. */
export function truncatedMismatch(got: Tensors, truncated: Tensors): string | undefined {
  const isOff = (name: string) =>
    truncated[name]?.data.some((value, index) => ![0, 1].includes(Number(got[name]?.data[index]) - Number(value)));
  const name = Object.keys(truncated).find(isOff);
  return signatureMismatch(got, truncated) ?? (name && `${name} differs by more than its rounding`);
}

/** Says so if one more of our runs, which reuses the buffers of earlier ones, does not match the first. */
export async function drift({ outputs, run }: Contender): Promise<string | undefined> {
  const wrong = await mismatch((await run()) as Tensors, outputs);
  return wrong && `a later run differs from the first: ${wrong}`;
}
