import { writeNpz } from 'lowtorch/numpy';
import { readArrays } from './tasks/arrays.ts';
import { audioTensor } from './tasks/audio.ts';
import { readLabels, topClasses } from './tasks/classes.ts';
import { imageTensor } from './tasks/image.ts';
import { paintImage, paintMask } from './tasks/paint.ts';
import { randomTensor } from './tasks/random.ts';
import { summarise } from './tasks/summary.ts';
import { textTensors } from './tasks/text.ts';
import type { PlainTensor } from './tensors.ts';
import { arraysIn } from './transfer.ts';

const TASKS = {
  readArrays,
  randomTensor,
  imageTensor,
  textTensors,
  audioTensor,
  readLabels,
  topClasses,
  paintImage,
  paintMask,
  summarise,
  // As pairs, since a tensor may have any name.
  packArrays: (tensors: [string, PlainTensor][]) => new Blob([writeNpz(Object.fromEntries(tensors))]),
};
export type Tasks = typeof TASKS;
export type Reply = { result: unknown } | { error: string };

self.onmessage = async ({ data: { name, request } }: MessageEvent<{ name: keyof Tasks; request: never }>) => {
  try {
    const result = await TASKS[name](request);
    const transfer = new Set(arraysIn(result).map(({ buffer }) => buffer));
    postMessage({ result } satisfies Reply, { transfer: [...transfer] });
  } catch (error) {
    postMessage({ error: (error as Error).message } satisfies Reply);
  }
};
