// What the user has chosen for an input, and which choices suit it.

import type { ValueInfo } from 'lowtorch';
import { PRESETS, type Preset, type PresetName, presetTitles } from '../presets.ts';
import type { Summary } from '../tasks/summary.ts';
import { imageLayout, isFloat, type Layout, type Pixels, type PlainTensor } from '../tensors.ts';

const KINDS = { example: 'Example', random: 'Random', image: 'Image', text: 'Text', audio: 'Audio', array: 'NumPy' };
export type Kind = keyof typeof KINDS;

export interface ImageChoice {
  file?: File;
  preset: PresetName;
  fit: Preset['fit'];
}

export interface AudioChoice {
  file?: File;
  rate: number;
  level: 'unchanged' | 'peak' | 'standard';
}

export interface TokenizerFile {
  file: File;
  /** Tells the worker whether it has read this file, since it gets a new object each time. */
  key: number;
}

/** The settings of every kind are kept, so that switching back loses nothing. */
export interface Choice {
  kind: Kind;
  arrays?: File;
  image: ImageChoice;
  audio: AudioChoice;
  tokenizer?: TokenizerFile;
  text: string;
}

/** The dynamic sizes that the user has set, by name. */
export type Sizes = ReadonlyMap<string, number>;

/** Tensors made from a file, for its own input and perhaps for others. */
export interface Prepared {
  feeds: [string, PlainTensor][];
  /** What was done to make them fit. */
  notes: string[];
  /** What the user has yet to do. */
  missing?: string;
  /** The image as the model sees it. */
  picture?: { pixels: Pixels; layout: Layout };
  waveform?: Summary;
  /** `count` is without the padding, and `length` with it. */
  tokens?: { tokenizer: TokenizerFile; vocabulary: number; count: number; length: number; shown: string[] };
}

/** Ten milliseconds at 16 kHz. */
const MIN_SAMPLES = 160;

/** Of an input that goes with token ids, by its usual names. */
export function roleOf({ name, type, dims }: ValueInfo): 'mask' | 'segment' | 'position' | undefined {
  if (/(attention|attn|input)_?mask/i.test(name)) return 'mask';
  if (/mask/i.test(name) && (!isFloat(type) || dims.length <= 2) && !/pad/i.test(name)) return 'mask';
  if (isFloat(type)) return undefined;
  if (/token_?type|segment_?id/i.test(name)) return 'segment';
  return /position/i.test(name) ? 'position' : undefined;
}

/** The inputs that a text fills along with the ids. */
export function companionsOf(ids: ValueInfo, inputs: ValueInfo[]): ValueInfo[] {
  const isDecoders = ({ name }: ValueInfo) => name.startsWith('decoder');
  // Files name the same dynamic size in different ways, but a sum is that of a cache and the text.
  const shapeOf = ({ dims }: ValueInfo) => dims.map((size) => `${size}`.replace(/^[a-z_]\w*$/i, '?')).join();
  return inputs.filter(
    (input) => roleOf(input) && isDecoders(input) === isDecoders(ids) && shapeOf(input) === shapeOf(ids),
  );
}

/** The title of each kind that suits the input's type and shape. */
export function kindsFor(input: ValueInfo): Partial<Record<Kind, string>> {
  const { type, dims } = input;
  const last = dims.at(-1) ?? 0;
  const isLong = (min: number) => typeof last === 'string' || last >= min;
  const suits: Record<Kind, boolean> = {
    example: true,
    random: type !== 'string',
    array: true,
    image: (isFloat(type) || type === 'uint8') && imageLayout(dims) !== undefined,
    text: (type === 'int64' || type === 'int32') && dims.length <= 2 && isLong(2) && !roleOf(input),
    audio: isFloat(type) && (dims.length <= 2 || (dims.length === 3 && dims[1] === 1)) && isLong(MIN_SAMPLES),
  };
  return Object.fromEntries(Object.entries(KINDS).filter(([kind]) => suits[kind as Kind]));
}

export function firstChoice({ type, dims }: ValueInfo): Choice {
  const preset = type === 'uint8' ? 'raw' : imageLayout(dims)?.channels === 3 ? 'imagenet' : 'unit';
  return {
    kind: 'example',
    image: { preset, fit: PRESETS[preset].fit },
    audio: { rate: 16_000, level: 'unchanged' },
    text: '',
  };
}

/** An input's type and shape may change after the choice was made. */
export function stillSuits({ kind, image: { preset } }: Choice, input: ValueInfo): boolean {
  const presets = presetTitles(imageLayout(input.dims)?.channels ?? 1);
  return kind in kindsFor(input) && (input.type === 'uint8' ? preset === 'raw' : preset in presets);
}

let tokenizers = 0;

export function withFile(choice: Choice, kind: Kind, file: File): Choice {
  if (kind === 'image' || kind === 'audio') return { ...choice, kind, [kind]: { ...choice[kind], file } };
  if (kind === 'text') return { ...choice, kind, tokenizer: { file, key: ++tokenizers } };
  return { ...choice, kind: 'array', arrays: file };
}

export function kindOfFile({ name, type }: File): Kind | undefined {
  if (/\.np[yz]$/i.test(name)) return 'array';
  if (/\.json$/i.test(name)) return 'text';
  if (type.startsWith('image/')) return 'image';
  return /^(audio|video)\//.test(type) ? 'audio' : undefined;
}

/** The label of each dynamic size, by its name. An export names them s53 and the like, so their meaning is added. */
export function sizeLabels({ dims }: ValueInfo, kind: Kind): Map<string, string> {
  const layout = kind === 'image' ? imageLayout(dims) : undefined;
  function meaningOf(axis: number): string {
    if (kind === 'random') return `Axis ${axis}`;
    if (layout) return axis === layout.height ? 'Height' : axis === layout.width ? 'Width' : 'Batch';
    return axis === dims.length - 1 ? 'Length' : 'Batch';
  }
  const named = dims.flatMap((size, axis) => (typeof size === 'string' ? [[size, meaningOf(axis)] as const] : []));
  if (kind === 'example' || kind === 'array') return new Map();
  return new Map(named.map(([name, meaning]) => [name, /^[su]\d+$/.test(name) ? `${meaning} (${name})` : name]));
}

export function sized(input: ValueInfo, sizes: Sizes): ValueInfo {
  return { ...input, dims: input.dims.map((size) => (typeof size === 'string' ? (sizes.get(size) ?? size) : size)) };
}
