// Imports nothing at first, since importing is part of what is timed.

import type { Case } from '../../tests/support/cases.ts';

type Library = typeof import('lowtorch');

/** Both libraries have the same classes. */
function feedsOf({ Tensor }: Library, { inputs }: Case, length?: number) {
  const tensor = ({ dtype, shape, data }: Case['inputs'][number]) => {
    const [dims, values] = length ? [[1, length], data.slice(0, length)] : [shape, data];
    return new Tensor(
      dtype,
      dtype === 'int64' ? BigInt64Array.from(values, BigInt) : Float32Array.from(values, Number),
      dims,
    );
  };
  return Object.fromEntries(inputs.map((input) => [input.name, tensor(input)]));
}

const exampleOf = async (folder: string): Promise<Case> => (await fetch(`${folder}/cases/example.json`)).json();

/** Milliseconds from the import to the first result, with the download from loopback. */
export async function firstResult(
  library: 'lowtorch' | 'onnxruntime-web',
  folder: string,
  model: string,
  threads: number,
) {
  const example = await exampleOf(folder);
  const start = performance.now();
  const imported = await import(library);
  if (imported.env) imported.env.wasm.numThreads = threads;
  const session = await imported.InferenceSession.create(model, library === 'lowtorch' ? { threads } : {});
  await session.run(feedsOf(imported, example));
  return performance.now() - start;
}

let text: Promise<(length: number) => Promise<unknown>> | undefined;

/** Runs a text model on lengths that change every time. */
export async function runLengths(folder: string, model: string, runs: number, threads: number) {
  text ??= (async () => {
    const [library, example] = [await import('lowtorch'), await exampleOf(folder)];
    const session = await library.InferenceSession.create(model, { threads });
    return (length: number) => session.run(feedsOf(library, example, length));
  })();
  for (let run = 0; run < runs; run++) await (await text)(2 + ((run * 17) % 47));
}

/** Creates, runs and releases a session so many times. */
export async function cycle(model: string, cycles: number, threads: number) {
  const [{ InferenceSession }, file] = [await import('lowtorch'), await (await fetch(model)).bytes()];
  for (let done = 0; done < cycles; done++) {
    const session = await InferenceSession.create(file, { threads });
    await session.run(await session.exampleInputs());
    await session.release();
  }
}
