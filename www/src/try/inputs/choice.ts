// What the user has chosen for an input, and which choices suit it.

import type { ModelInfo, ValueInfo } from 'lowtorch';
import { countOf } from '../../ui/counts.ts';
import { numberOf } from '../keys.ts';
import type { Kit } from '../kit/kit.ts';
import { PRESETS, type Recipe } from '../presets.ts';
import type { Frame } from '../tasks/geometry.ts';
import type { Summary } from '../tasks/summary.ts';
import { imageLayout, isFloat, type Layout, type Pixels, type PlainTensor } from '../tensors.ts';
import { mayHoldIds, type Purpose } from './roles.ts';

const KINDS = {
  example: 'Example',
  random: 'Random',
  image: 'Image',
  text: 'Text',
  audio: 'Audio',
  numbers: 'Numbers',
  array: 'NumPy',
};
export type Kind = keyof typeof KINDS;

export interface TokenizerFile {
  file: File;
  /** Tells the worker whether it has read this file, since it gets a new object each time. */
  key: number;
}

/** The settings of every kind are kept, so that switching back loses nothing. */
export interface Choice {
  kind: Kind;
  purpose?: Purpose;
  array?: File;
  numbers: string;
  image?: File;
  recipe: Recipe;
  audio?: File;
  rate: number;
  level: 'unchanged' | 'peak' | 'standard';
  tokenizer?: TokenizerFile;
  text: string;
  padding: 'auto' | 'left' | 'right';
}

/** What the user has changed. The rest follows the model and its files, even those that come later. */
export type Edits = Partial<Choice>;

/** The dynamic sizes that the user has set, by name. */
export type Sizes = ReadonlyMap<string, number>;

/** Tensors made from a file, for its own input and perhaps for others. */
export interface Prepared {
  feeds: [string, PlainTensor][];
  /** What was done to make them fit. */
  notes: string[];
  /** Why the result may mislead. */
  warning?: string;
  /** What the user has yet to do. */
  missing?: string;
  /** `pixels` is the image as the model sees it. */
  picture?: { pixels: Pixels; layout: Layout; file: File; frame: Frame };
  waveform?: Summary;
  rate?: number;
  /** The text has `count` tokens from `start`, among `length` with the padding. */
  tokens?: {
    tokenizer: TokenizerFile;
    vocabulary: number;
    start: number;
    count: number;
    length: number;
    shown: string[];
  };
}

/** Ten milliseconds at 16 kHz. */
export const MIN_SAMPLES = 160;
const MAX_TYPED = 16;
/** YOLO has this many candidates for an image of 224 × 224. */
const LEAST_CANDIDATES = 1029;

/** The title of each kind that suits the input's type and shape. */
export function kindsFor(input: ValueInfo): Partial<Record<Kind, string>> {
  const { type, dims } = input;
  const last = dims.at(-1) ?? 0;
  const isLong = (min: number) => typeof last === 'string' || last >= min;
  const suits: Record<Kind, boolean> = {
    example: true,
    random: type !== 'string',
    array: true,
    numbers: type !== 'string' && dims.length <= 1 && !(countOf(dims) > MAX_TYPED),
    image: (isFloat(type) || type === 'uint8') && imageLayout(dims) !== undefined,
    text: mayHoldIds(input) && isLong(2),
    audio: isFloat(type) && (dims.length <= 2 || (dims.length === 3 && dims[1] === 1)) && isLong(MIN_SAMPLES),
  };
  return Object.fromEntries(Object.entries(KINDS).filter(([kind]) => suits[kind as Kind]));
}

/** A model's files speak of the first input that they suit. */
function usualKind(input: ValueInfo, inputs: ValueInfo[], kit: Kit): Kind {
  const isFirst = (kind: Kind) => inputs.find((other) => kind in kindsFor(other)) === input;
  if (kit.tokenizer && isFirst('text')) return 'text';
  if (kit.recipe && isFirst('image')) return 'image';
  if (kit.recording && isFirst('audio')) return 'audio';
  return kit.scales && input.name === 'scales' && 'numbers' in kindsFor(input) ? 'numbers' : 'example';
}

/** Most detectors take values from 0 to 1. torchvision's normalise them by themselves. */
function usualRecipe(channels: number, outputs: ValueInfo[]): Recipe {
  const isYolos = ({ name, dims }: ValueInfo) => {
    const sizes = dims.slice(1).map(Number);
    const [width, rows] = [Math.min(...sizes), Math.max(...sizes)];
    return (
      dims.length === 3 &&
      width > 4 &&
      rows >= LEAST_CANDIDATES &&
      rows > 4 * width &&
      !/logit|hidden|score/i.test(name)
    );
  };
  if (channels !== 3) return PRESETS.unit;
  if (outputs[0] && isYolos(outputs[0])) return PRESETS.yolo;
  const isTorchvisions = ['boxes', 'scores'].every((word) => outputs.some(({ name }) => name.endsWith(word)));
  return isTorchvisions ? PRESETS.unit : PRESETS.imagenet;
}

function recipeFor({ type, dims }: ValueInfo, outputs: ValueInfo[], kit: Kit, edited?: Recipe): Recipe {
  const channels = imageLayout(dims)?.channels ?? 1;
  const suits = edited && (edited.mean.length <= channels || edited.title === kit.recipe?.title);
  const own = suits ? edited : kit.recipe;
  if (type === 'uint8') return { ...(own ?? PRESETS.raw), mean: PRESETS.raw.mean, deviation: PRESETS.raw.deviation };
  return own ?? usualRecipe(channels, outputs);
}

/** An input's type and shape may have changed since the edits were made. */
export function choiceFor(input: ValueInfo, { inputs, outputs }: ModelInfo, kit: Kit, edits: Edits = {}): Choice {
  const hasLaterTokenizer = (edits.tokenizer?.key ?? 0) > (kit.tokenizer?.key ?? 0);
  return {
    numbers: input.name === 'scales' ? (kit.scales?.join(', ') ?? '') : '',
    rate: kit.recording?.rate ?? 16_000,
    level: kit.recording?.level ?? 'unchanged',
    text: '',
    padding: 'auto',
    ...edits,
    kind: edits.kind && edits.kind in kindsFor(input) ? edits.kind : usualKind(input, inputs, kit),
    recipe: recipeFor(input, outputs, kit, edits.recipe),
    tokenizer: hasLaterTokenizer ? edits.tokenizer : kit.tokenizer,
  };
}

export const asTokenizer = (file: File): TokenizerFile => ({ file, key: numberOf(file) });

export const withFile = (kind: Kind, file: File): Edits =>
  kind === 'text' ? { kind, tokenizer: asTokenizer(file) } : { kind, [kind]: file };

export function kindOfFile({ name, type }: File): Kind | undefined {
  if (/\.np[yz]$/i.test(name)) return 'array';
  if (/token.*\.json$|\.onnx\.json$/i.test(name) && !/(config|map)\.json$/i.test(name)) return 'text';
  if (type.startsWith('image/') || /\.(png|jpe?g|gif|webp|avif|bmp|tiff?|heic)$/i.test(name)) return 'image';
  return /^(audio|video)\//.test(type) || /\.(wav|mp3|ogg|opus|flac|m4a|webm)$/i.test(name) ? 'audio' : undefined;
}

/** The label of each dynamic size, by its name. An export names them s53 and the like, so their meaning is added. */
export function sizeLabels({ dims }: ValueInfo, kind: Kind): Map<string, string> {
  if (kind === 'example' || kind === 'array' || kind === 'numbers') return new Map();
  const layout = kind === 'image' ? imageLayout(dims) : undefined;
  function meaningOf(axis: number): string | undefined {
    if (kind === 'random') return `Axis ${axis}`;
    if (!layout) return axis === dims.length - 1 ? 'Length' : 'Batch';
    if (axis < layout.first) return 'Batch';
    return axis === layout.height ? 'Height' : axis === layout.width ? 'Width' : undefined;
  }
  const labels = new Map<string, string>();
  for (const [axis, name] of dims.entries()) {
    const meaning = meaningOf(axis);
    if (typeof name === 'string' && meaning) labels.set(name, /^[a-z_]+$/i.test(name) ? name : `${meaning} (${name})`);
  }
  return labels;
}

export function sized(input: ValueInfo, sizes: Sizes): ValueInfo {
  return { ...input, dims: input.dims.map((size) => (typeof size === 'string' ? (sizes.get(size) ?? size) : size)) };
}
