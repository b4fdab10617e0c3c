// Which ways of showing an output suit it, and which is best.

import { countOf } from '../../ui/counts.ts';
import type { Context } from '../inputs/feeds.ts';
import type { Plane } from '../tasks/paint.ts';
import { imageLayout, isFloat, isSide, type PlainTensor } from '../tensors.ts';

export type View = 'classes' | 'mask' | 'image' | 'values';

const MAX_MASK_CLASSES = 256;
/** A map that is smaller than the image by more than this holds features. */
const MAX_MASK_STRIDE = 8;
/** Models round the size of their vocabulary up. */
const VOCABULARY_SLACK = 1.02;

/** Without the axes of 1 that pooling leaves after the classes. The first of several axes is the batch, and never them. */
export function scoreDims({ dims }: PlainTensor): number[] {
  return dims.slice(0, Math.max(dims.findLastIndex((size) => size !== 1) + 1, 2));
}

export function scoresTokens(tensor: PlainTensor, { tokens }: Context): boolean {
  const count = scoreDims(tensor).at(-1) ?? 0;
  return tokens !== undefined && count >= tokens.vocabulary && count <= tokens.vocabulary * VOCABULARY_SLACK;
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

export function viewsOf(name: string, tensor: PlainTensor, context: Context) {
  if (countOf(tensor.dims) === 0 || tensor.type === 'string')
    return { titles: { values: 'Values' }, best: 'values' as View };
  const [image, mask, scores] = [imagePlane(tensor), maskPlane(tensor, context), scoreDims(tensor)];
  const hasScores = isFloat(tensor.type) && scores.length <= 3 && (scores.at(-1) ?? 0) >= 2;
  const titles: Partial<Record<View, string>> = {
    ...(hasScores && { classes: 'Classes' }),
    ...(mask && { mask: 'Mask' }),
    ...(image && { image: 'Image' }),
    values: 'Values',
  };

  function best(): View {
    if (hasScores && scoresTokens(tensor, context)) return 'classes';
    const isNamedMask = /mask|seg|logit|class/i.test(name) || (!isFloat(tensor.type) && tensor.type !== 'uint8');
    const isLikeInput = image && (image.channels === 3 || context.picture?.layout.channels === 1);
    if (mask && coversPicture(mask, context) && (isNamedMask || !isLikeInput)) return 'mask';
    if (image && (tensor.dims.length === 4 || image.channels === 3)) return 'image';
    if (tensor.dims.at(-1) === context.waveform?.count) return 'values';
    if (!hasScores || /embed|hidden|pool|feature|state|box|audio|wav/i.test(name)) return 'values';
    return (tensor.dims.length >= 2 && scores.length === 2) || /logit|prob|class/i.test(name) ? 'classes' : 'values';
  }
  return { titles, best: best() };
}
