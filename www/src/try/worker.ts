import { writeNpz } from 'lowtorch/numpy';
import { readArrays, typedTensor } from './tasks/arrays.ts';
import { audioTensor } from './tasks/audio.ts';
import { findBoxes } from './tasks/boxes.ts';
import { topClasses } from './tasks/classes.ts';
import { imageTensor, shownImage } from './tasks/image.ts';
import { readKit } from './tasks/kit.ts';
import { readLabels } from './tasks/labels.ts';
import { cosineOf, describeTokenizer, encodeText, nextToken } from './tasks/language.ts';
import { paintImage, paintMask } from './tasks/paint.ts';
import { randomTensor, resizedExample } from './tasks/random.ts';
import { playable, wavOf } from './tasks/sound.ts';
import { summarise } from './tasks/summary.ts';
import { textTensors } from './tasks/text.ts';
import { transcribe } from './tasks/transcript.ts';
import type { PlainTensor } from './tensors.ts';
import { arraysIn } from './transfer.ts';

const TASKS = {
  readKit,
  readArrays,
  typedTensor,
  randomTensor,
  resizedExample,
  imageTensor,
  textTensors,
  audioTensor,
  describeTokenizer,
  encodeText,
  nextToken,
  cosineOf,
  readLabels,
  topClasses,
  paintImage,
  paintMask,
  shownImage,
  findBoxes,
  transcribe,
  playable,
  wavOf,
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
