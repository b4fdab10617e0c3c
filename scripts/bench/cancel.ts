// How soon an abort takes effect, under Node.

import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { convnet, fixtures } from '../../tests/support/fixtures.ts';
import { generatedModel } from '../../tests/support/generated-models.ts';
import { exportModels, modelsFolder, sourceOf } from '../../tests/support/models.ts';
import { type BenchOptions, row } from './options.ts';

const MOMENTS = 16;
/** How long a call that is not aborted may take. */
const MOST_MS = 8000;

export async function timeCancelling(_: string[], { threads }: BenchOptions): Promise<void> {
  const { convert, InferenceSession, Tensor } = await import('lowtorch');
  const create = (path: string, signal?: AbortSignal) => InferenceSession.create(path, { threads, signal });
  const vit = join(modelsFolder, sourceOf(exportModels(['vit_base'], { peer: false })[0] as string));
  const long = generatedModel('long', 50_000);
  const [probe, products, loop] = [
    await create(convnet),
    await create(join(fixtures, 'api/slow.pt2')),
    await create(join(fixtures, 'api/counting.onnx')),
  ];
  const small = await probe.exampleInputs();
  const square = { x: new Tensor('float32', new Float32Array(4096 ** 2), [4096, 4096]) };
  const forever = { ...(await loop.exampleInputs()), rounds: new Tensor('int64', BigInt64Array.of(2n ** 62n), []) };
  const calls: Record<string, (signal: AbortSignal) => Promise<unknown>> = {
    'convert ViT-Base': (signal) => convert(vit, { signal }),
    'create ViT-Base': (signal) => create(vit, signal).then((session) => session.release()),
    'convert 50,000 nodes': (signal) => convert(long, { signal }),
    'a product of 4096 x 4096': (signal) => products.run(square, { signal }),
    'an endless Loop': (signal) => loop.run(forever, { signal }),
  };
  console.log('The most milliseconds from an abort until');
  row('call', 'it rejects', 'another has run');
  for (const [name, call] of Object.entries(calls)) {
    let [rejected, freed] = [0, 0];
    const start = performance.now();
    await call(AbortSignal.timeout(MOST_MS)).catch(() => {});
    const whole = performance.now() - start;
    for (let moment = 0; moment < MOMENTS; moment++) {
      const delay = (whole * (moment + 0.5)) / MOMENTS;
      const controller = new AbortController();
      const work = call(controller.signal).catch(() => {});
      // From when the timer is due, so that a blocked thread counts.
      const due = performance.now() + delay;
      await setTimeout(delay);
      controller.abort();
      await work;
      rejected = Math.max(rejected, performance.now() - due);
      await probe.run(small);
      freed = Math.max(freed, performance.now() - due);
    }
    row(name, rejected.toFixed(0), freed.toFixed(0));
  }
}
