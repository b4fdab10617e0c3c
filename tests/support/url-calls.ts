// What the tests of URL sources call, in Node and in Chromium.

import { convert, InferenceSession, inspect, type LowtorchError, type Progress, Tensor } from 'lowtorch';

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
