// Which size an image gets, and which part of it the model sees.

import { type Range, within } from '../inputs/ranges.ts';
import type { Recipe } from '../presets.ts';
import type { Span } from './resize.ts';

/** Where the model takes any size. Networks that halve an image five times need a multiple of 32. */
const FREE_SIDE = 512;
const FREE_STEP = 32;
/** Keeps a quotient such as 224 / (224 / 256) from falling below the whole number. */
const NUDGE = 1e-6;

interface Size {
  width: number;
  height: number;
}

interface Axis {
  size: number | string;
  range: Range;
}

interface Target extends Size {
  /** Whether neither side follows the image. */
  isFixed: boolean;
  /** Whether the exported range changed it. */
  isLimited: boolean;
}

/** An image's own size, and what was done to each of its axes. */
export interface Frame extends Size {
  across: Span;
  down: Span;
}

function freeScale({ width, height }: Size, { shortest, longest }: NonNullable<Recipe['size']>): number {
  const longer = Math.max(width, height);
  if (!shortest && !longest) return Math.min(1, FREE_SIDE / longer);
  return Math.min((shortest ?? Infinity) / Math.min(width, height), (longest ?? Infinity) / longer);
}

/** A free size keeps the image's proportions, as far as the exported range allows. */
export function targetOf(image: Size, across: Axis, down: Axis, { size = {} }: Recipe): Target {
  const width = typeof across.size === 'number' ? across.size : size.width;
  const height = typeof down.size === 'number' ? down.size : size.height;
  const wanted = height ? height / image.height : width ? width / image.width : freeScale(image, size);
  const least = Math.max(across.range.min / image.width, down.range.min / image.height);
  const most = Math.min(across.range.max / image.width, down.range.max / image.height);
  const allowed = width || height ? wanted : Math.min(Math.max(wanted, least), most);

  const free = (side: number) =>
    size.shortest ? Math.floor(side + NUDGE) : Math.max(Math.round(side / FREE_STEP), 1) * FREE_STEP;
  const sidesAt = (scale: number) => ({
    width: width ?? free(image.width * scale),
    height: height ?? free(image.height * scale),
  });
  const fitted = (side: number, axis: Axis) => (typeof axis.size === 'number' ? side : within(side, axis.range));
  const sides = sidesAt(allowed);
  const result = { width: fitted(sides.width, across), height: fitted(sides.height, down) };
  // One name on both axes makes the image square.
  if (across.size === down.size) result.width = result.height = Math.max(result.width, result.height);
  const unlimited = sidesAt(wanted);
  const isLimited = result.width !== unlimited.width || result.height !== unlimited.height;
  return { ...result, isFixed: Boolean(width && height), isLimited };
}

export const whole = (length: number): Span => ({ resized: length, start: 0, length });

function centred(resized: number, length: number, roundsDown = false): Span {
  const margin = (resized - length) / 2;
  // torchvision rounds a half to the even number.
  const start = Number.isInteger(margin) || roundsDown ? Math.trunc(margin) : 2 * Math.round(margin / 2);
  return { resized, length, start };
}

export function spansOf(image: Size, { width, height, isFixed }: Target, recipe: Recipe): [Span, Span] {
  const { fit, cropShare, resizeTo, roundsDown } = recipe;
  if (fit === 'pad') {
    const scale = Math.min(width / image.width, height / image.height);
    const resized = (side: number) => Math.max(Math.round(side * scale), 1);
    return [centred(resized(image.width), width, true), centred(resized(image.height), height, true)];
  }
  const beforeCrop = (side: number) => resizeTo ?? Math.floor(side / (isFixed ? cropShare : 1) + NUDGE);
  const cropped = (resized: number, length: number) => centred(Math.max(resized, length), length, roundsDown);
  if (fit === 'stretch') return [cropped(beforeCrop(width), width), cropped(beforeCrop(height), height)];
  const isWide = image.width * height > image.height * width;
  const [side, targetSide] = isWide ? [image.height, height] : [image.width, width];
  const resized = (size: number) => Math.floor((size * Math.max(beforeCrop(targetSide), targetSide)) / side);
  return [cropped(resized(image.width), width), cropped(resized(image.height), height)];
}
