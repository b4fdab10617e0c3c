// What exporters write into the metadata of an ONNX file.

import type { Kit } from '../kit/kit.ts';
import { PRESETS, type Recipe } from '../presets.ts';
import { rateOf } from './json.ts';

const SOURCE = "the model's metadata";
const TITLE = 'From the metadata';
const MAX_LABELS = 2 ** 18;
/** The height of a line of text in PaddleOCR, since its third version. */
const LINE_HEIGHT = 48;
const ENTRY = /(?:["']?(\d+)["']?\s*:\s*)?(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")/g;

const unescaped = (text: string) =>
  text.replace(/\\(u[\da-f]{4}|x[\da-f]{2}|.)/gi, (_, code: string) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : code,
  );

/** A list or a map from index to name, as Python or JSON writes it. */
function namesOf(text = ''): string[] | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  const names: string[] = [];
  for (const [, key, single, double] of text.matchAll(ENTRY)) {
    const index = key === undefined ? names.length : Number(key);
    if (index < MAX_LABELS) names[index] = unescaped(single ?? double ?? '');
  }
  return names.length > 0 ? Array.from(names, (name = '') => name) : undefined;
}

function recipeOf({ task, imgsz, character }: Record<string, string>): Recipe | undefined {
  if (character) return { ...PRESETS.signed, title: TITLE, order: 'bgr', size: { height: LINE_HEIGHT } };
  const [height, width = height] = imgsz?.match(/\d+/g)?.map(Number) ?? [];
  if (!task || !height) return undefined;
  return { ...PRESETS.yolo, title: TITLE, fit: task === 'classify' ? 'crop' : 'pad', size: { width, height } };
}

/** In TorchScript, Ultralytics keeps its metadata as JSON in an extra file. */
function entriesIn(json = '{}'): Record<string, string> {
  const textOf = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value));
  try {
    return Object.fromEntries(Object.entries(JSON.parse(json)).map(([key, value]) => [key, textOf(value)]));
  } catch {
    return {};
  }
}

/** Ultralytics writes `names`, `task` and `imgsz`, and RapidOCR writes `character`. */
export function fromMetadata(stated: Record<string, string>): Partial<Kit> {
  const metadata = { ...entriesIn(stated['config.txt']), ...stated };
  const names = namesOf(metadata.names ?? metadata.labels);
  const characters = metadata.character?.replace(/\r?\n$/, '').split(/\r?\n/);
  return {
    labels: names && { names, source: SOURCE },
    alphabet: characters && { names: characters, source: SOURCE },
    recipe: recipeOf(metadata),
    outputRate: rateOf(metadata.sample_rate ?? metadata.sampling_rate),
    hasTurnedBoxes: metadata.task === 'obb',
  };
}
