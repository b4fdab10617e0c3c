// What the tests of URL sources call, in Node and in Chromium.

import {
  convert,
  type Fetch,
  InferenceSession,
  inspect,
  inspectWeights,
  type LowtorchError,
  type Progress,
  type Source,
  Tensor,
} from 'lowtorch';

export async function inspected(url: string, size: number) {
  const seen: Progress[] = [];
  const { weights } = await inspect(url, { onProgress: (progress) => seen.push(progress) });
  return { weights: weights.length, downloaded: seen.some(({ done }) => done === size) };
}

export const shallowNodes = async (url: string) => (await inspect(url, { shallow: true })).graph.nodes.length;

export async function sizeByBlobUrl(url: string): Promise<number> {
  return (await inspect(URL.createObjectURL(await (await fetch(url)).blob()))).size;
}

export const failure = (url: string) =>
  inspect(url).then(
    () => 'no failure',
    ({ code, message }: LowtorchError) => `${code}: ${message}`,
  );

export async function progressOfConvert(url: string): Promise<Progress[]> {
  const seen: Progress[] = [];
  await convert(url, { onProgress: (progress) => seen.push(progress) });
  return seen;
}

/** What each call rejects with, when its first progress aborts it and when that throws. */
export async function interrupted(url: string): Promise<unknown[]> {
  const controller = new AbortController();
  const aborting = { signal: controller.signal, onProgress: () => controller.abort('aborted') };
  const onProgress = () => {
    throw 'thrown';
  };
  return [await inspect(url, aborting).catch(String), await convert(url, { onProgress }).catch(String)];
}

export async function lookUp(url: string, positions: number[]): Promise<number[]> {
  const session = await InferenceSession.create(url, { threads: 1 });
  const { y } = await session.run({ x: new Tensor('int32', Int32Array.from(positions), [positions.length]) });
  await session.release();
  return Array.from(y?.data as Uint8Array);
}

/** The first number that a model makes of its example. */
export async function firstOutput(source: Source): Promise<number> {
  const session = await InferenceSession.create(source, { threads: 1 });
  const [output] = Object.values(await session.run(await session.exampleInputs()));
  await session.release();
  return Number(output?.data[0]);
}

export const abortedAfter = (url: string, milliseconds: number) =>
  inspect(url, { signal: AbortSignal.timeout(milliseconds) }).catch(({ name }) => name);

/** Reads the biases of the wide model, which takes a range for each. */
export async function weightsWithToken(url: string, way: 'request' | 'fetch', header: string): Promise<number> {
  const token = { [header]: 'Bearer secret' };
  const withToken: Fetch = (to, init) => fetch(to, { ...init, headers: { ...init.headers, ...token } });
  const names = Array.from({ length: 24 }, (_, layer) => `${layer}.bias`);
  if (way === 'fetch') return (await inspectWeights(url, { names, fetch: withToken })).length;
  return (await inspectWeights(new Request(url, { headers: token }), { names })).length;
}

export async function fromResponses(url: string): Promise<unknown[]> {
  const response = await fetch(url);
  const outcome = (source: Response) => firstOutput(source).catch(({ message }) => message);
  return [await outcome(response), await outcome(response), await outcome(await fetch(`${url}x`))];
}

export async function sumOfPieces(url: string, length: number): Promise<number> {
  const session = await InferenceSession.create(new Request(url, { headers: { authorization: 'Bearer secret' } }));
  const s0 = new Tensor('float32', new Float32Array(length));
  const shape = new Tensor('int64', BigInt64Array.of(2n, -1n));
  const { y } = await session.run(session.inputNames.includes('shape') ? { s0, shape } : { s0 });
  await session.release();
  return Number(y?.data[length - 1]);
}
