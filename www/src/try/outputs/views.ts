// Which ways of showing an output suit it, and which is best.

import { countOf } from '../../ui/counts.ts';
import { MIN_SAMPLES } from '../inputs/choice.ts';
import type { Context } from '../inputs/feeds.ts';
import type { Kit } from '../kit/kit.ts';
import { fitsVocabulary } from '../language/rows.ts';
import { areShares, numbersOf } from '../tasks/numbers.ts';
import type { Plane } from '../tasks/paint.ts';
import { namedBlank } from '../tasks/transcript.ts';
import { imageLayout, isFloat, isSide, type PlainTensor, partOf } from '../tensors.ts';
import type { Detector } from './detector.ts';

export type View = 'boxes' | 'transcript' | 'sound' | 'classes' | 'mask' | 'image' | 'values';

const MAX_MASK_CLASSES = 256;
/** A map that is smaller than the image by more than this holds features. */
const MAX_MASK_STRIDE = 8;
/** Half a second at 16 kHz. */
const USUAL_SAMPLES = 8000;
const MAX_TRACKS = 16;
const LEAST_LETTERS = 20;
/** The widths of hidden layers are multiples of this, and counts of classes seldom are. */
const WIDTH_STEP = 64;
const SCORES = /logit|prob|class|score/i;
const FEATURES = /embed|hidden|pool|feature|state|box|audio|wav/i;

/** What else is known of an output. */
interface Clues {
  kit?: Kit;
  detector?: Detector;
  /** The user's labels. */
  given?: string[];
}

/** Without the axes of 1 that pooling leaves after the classes. The first of several axes is the batch, and never them. */
export function scoreDims({ dims }: PlainTensor): number[] {
  return dims.slice(0, Math.max(dims.findLastIndex((size) => size !== 1) + 1, 2));
}

export function scoresTokens(tensor: PlainTensor, { tokens }: Context): boolean {
  const count = scoreDims(tensor).at(-1) ?? 0;
  return tokens !== undefined && fitsVocabulary(count, tokens.vocabulary);
}

export function imagePlane({ dims }: PlainTensor): Plane | undefined {
  const withChannel = dims.length === 2 ? [1, ...dims] : dims;
  const layout = imageLayout(withChannel);
  return (
    layout && { ...layout, width: withChannel[layout.width] as number, height: withChannel[layout.height] as number }
  );
}

export function maskPlane({ type, dims }: PlainTensor, { picture }: Context): Plane | undefined {
  if (dims.length < 2 || dims.length > 4) return undefined;
  // Three axes are a batch of maps, unless the image came without a batch too.
  const hasChannels = dims.length === 4 || (dims.length === 3 && isFloat(type) && picture?.layout.first === 0);
  const [a, b, c] = [hasChannels ? dims.at(-3) : 1, ...dims.slice(-2)] as [number, number, number];
  const isChannelsLast = hasChannels && (picture?.layout.isChannelsLast ?? false) && c < a;
  const [height, width, channels] = isChannelsLast ? [a, b, c] : [b, c, a];
  const isMap = isSide(height) && isSide(width) && channels <= MAX_MASK_CLASSES;
  return isMap && (picture || dims.length === 4) ? { height, width, channels, isChannelsLast } : undefined;
}

function coversPicture({ width, height }: Plane, { picture }: Context): boolean {
  if (!picture) return false;
  const [across, down] = [picture.pixels.width / width, picture.pixels.height / height];
  return across <= MAX_MASK_STRIDE && Math.abs(across / down - 1) < 0.1;
}

/** Of scores for each moment of a sound or each column of an image. Their axis may come before a batch of one. */
export const framesOf = ({ dims }: PlainTensor) => (dims.length === 3 && dims[1] === 1 ? dims[0] : dims.at(-2)) ?? 0;

/** The start of the first row, which is short enough for the main thread. */
const headOf = (tensor: PlainTensor, count: number) => numbersOf(partOf(tensor, 0, Math.min(count, USUAL_SAMPLES)));

function isLikelyTranscript(name: string, count: number, { waveform }: Context, { kit, given }: Clues): boolean {
  const names = given ?? kit?.alphabet?.names ?? kit?.labels?.names;
  if (!names) return waveform !== undefined && SCORES.test(name) && count >= LEAST_LETTERS;
  const areLetters = names.filter((name) => [...name].length === 1).length > names.length / 2;
  const isAlphabet = names === kit?.alphabet?.names || areLetters || namedBlank(names) !== undefined;
  return isAlphabet && (SCORES.test(name) || Math.abs(count - names.length) <= 2);
}

function isLikelySound(name: string, tensor: PlainTensor, { waveform }: Context, { kit }: Clues): boolean {
  const length = tensor.dims.at(-1) as number;
  if (SCORES.test(name) || /embed|hidden|feature|mel|spec/i.test(name)) return false;
  if (/wav|audio|speech|sound|pcm/i.test(name) || kit?.outputRate || length === waveform?.count) return true;
  const head = headOf(tensor, length);
  return length >= USUAL_SAMPLES && head.every((sample) => Math.abs(sample) <= 1) && !areShares(head);
}

function isLikelyEmbedding(tensor: PlainTensor, count: number): boolean {
  const head = headOf(tensor, count);
  if (areShares(head) && Array.from(head).reduce((sum, value) => sum + value, 0) <= 1.01) return false;
  const hasUnitLength = Math.abs(Math.hypot(...head) - 1) < 0.005;
  return hasUnitLength || (count > WIDTH_STEP && count % WIDTH_STEP === 0 && count < USUAL_SAMPLES);
}

export function viewsOf(name: string, tensor: PlainTensor, context: Context, clues: Clues = {}) {
  const { kit, detector, given } = clues;
  const size = countOf(tensor.dims);
  const isEmpty = size === 0 && !detector;
  if (isEmpty || tensor.type === 'string') return { titles: { values: 'Values' }, best: 'values' as View };
  const [image, mask, scores] = [imagePlane(tensor), maskPlane(tensor, context), scoreDims(tensor)];
  const count = scores.at(-1) ?? 0;
  const length = tensor.dims.at(-1) ?? 0;
  const hasScores = isFloat(tensor.type) && size > 0 && scores.length <= 3 && count >= 2;
  const mayTranscribe = Boolean(context.waveform ?? kit?.alphabet ?? given) && !context.tokens;
  const hasFrames = hasScores && mayTranscribe && tensor.dims.length <= 3 && length > 1 && framesOf(tensor) > 1;
  const hasSamples = isFloat(tensor.type) && length >= MIN_SAMPLES && size / length <= MAX_TRACKS;
  const isSound = hasSamples && isLikelySound(name, tensor, context, clues);
  const maySound = isSound || (hasSamples && length >= USUAL_SAMPLES && !SCORES.test(name));
  const titles: Partial<Record<View, string>> = {
    ...(detector && { boxes: 'Boxes' }),
    ...(hasFrames && { transcript: 'Transcript' }),
    ...(maySound && { sound: 'Sound' }),
    ...(hasScores && { classes: 'Classes' }),
    ...(mask && { mask: 'Mask' }),
    ...(image && { image: 'Image' }),
    values: 'Values',
  };

  function best(): View {
    if (hasScores && scoresTokens(tensor, context)) return 'classes';
    if (hasFrames && isLikelyTranscript(name, count, context, clues)) return 'transcript';
    if (detector?.isLikely) return 'boxes';
    if (isSound) return 'sound';
    const isNamedMask = /mask|seg|logit|class/i.test(name) || (!isFloat(tensor.type) && tensor.type !== 'uint8');
    const isLikeInput = image && (image.channels === 3 || context.picture?.layout.channels === 1);
    if (mask && coversPicture(mask, context) && (isNamedMask || !isLikeInput)) return 'mask';
    if (image && (tensor.dims.length === 4 || image.channels === 3)) return 'image';
    if (!hasScores) return 'values';
    if (given || (kit?.labels?.names.length === count && scores.length <= 2)) return 'classes';
    if (FEATURES.test(name)) return 'values';
    if (/logit|prob|class/i.test(name)) return 'classes';
    return tensor.dims.length >= 2 && scores.length === 2 && !isLikelyEmbedding(tensor, count) ? 'classes' : 'values';
  }
  return { titles, best: best() };
}
