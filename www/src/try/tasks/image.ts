import type { ValueInfo } from 'lowtorch';
import { countOf } from '../../ui/counts.ts';
import type { Prepared } from '../inputs/choice.ts';
import type { Range } from '../inputs/ranges.ts';
import { type Recipe, scalingOf } from '../presets.ts';
import { checkedCount, type Layout, type Pixels } from '../tensors.ts';
import { spansOf, targetOf, whole } from './geometry.ts';
import { repeated, repeatNotes } from './numbers.ts';
import { resize } from './resize.ts';

const MAX_PIXELS = 2 ** 27;
/** The longer side of an image that is only shown. */
const SHOWN_SIDE = 960;

/** Upright, and without a colour profile applied, as Python reads it. */
async function decode(file: File): Promise<Pixels> {
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: 'none' }).catch(() => {
    throw new Error(`${file.name} is not an image that this browser reads. Choose a PNG, JPEG or WebP file.`);
  });
  const { width, height } = bitmap;
  try {
    if (width * height > MAX_PIXELS) throw new Error(`${file.name} has ${width} × ${height} pixels. Shrink it first.`);
    const canvas = new OffscreenCanvas(width, height);
    const context = canvas.getContext('2d', { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
    context.drawImage(bitmap, 0, 0);
    return { width, height, data: context.getImageData(0, 0, width, height).data };
  } finally {
    bitmap.close();
  }
}

/** Tells whether anything was transparent. */
function layOnWhite({ data }: Pixels): boolean {
  let found = false;
  for (let at = 0; at < data.length; at += 4) {
    const opacity = (data[at + 3] as number) / 255;
    if (opacity === 1) continue;
    found = true;
    for (let index = at; index < at + 3; index++) data[index] = 255 - (255 - (data[index] as number)) * opacity;
  }
  return found;
}

/** By the weights of ITU-R 601, in the fixed point of Pillow. */
function turnGrey({ data }: Pixels): void {
  for (let at = 0; at < data.length; at += 4) {
    const grey = 19595 * (data[at] as number) + 38470 * (data[at + 1] as number) + 7471 * (data[at + 2] as number);
    data[at] = data[at + 1] = data[at + 2] = (grey + 0x8000) >> 16;
  }
}

function normalised({ data }: Pixels, { channels, isChannelsLast }: Layout, recipe: Recipe) {
  const area = data.length / 4;
  const values = new Float32Array(area * channels);
  for (let channel = 0; channel < channels; channel++) {
    const { scale, offset } = scalingOf(recipe, channel);
    const colour = recipe.order === 'bgr' ? 2 - channel : channel;
    for (let pixel = 0; pixel < area; pixel++) {
      const at = isChannelsLast ? pixel * channels + channel : channel * area + pixel;
      values[at] = (data[4 * pixel + colour] as number) * scale + offset;
    }
  }
  return values;
}

interface Request {
  file: File;
  recipe: Recipe;
  input: ValueInfo;
  layout: Layout;
  /** By axis. */
  ranges: Range[];
}

export async function imageTensor({ file, recipe, input, layout, ranges }: Request): Promise<Prepared> {
  const image = await decode(file);
  const axisAt = (axis: number) => ({ size: input.dims[axis] as number | string, range: ranges[axis] as Range });
  const target = targetOf(image, axisAt(layout.width), axisAt(layout.height), recipe);
  const { width, height } = target;
  const dims = input.dims.map((size) => (typeof size === 'number' ? size : 1));
  dims[layout.width] = width;
  dims[layout.height] = height;
  dims[layout.first + (layout.isChannelsLast ? 2 : 0)] = layout.channels;
  checkedCount(dims);

  const wasTransparent = layOnWhite(image);
  if (layout.channels === 1) turnGrey(image);
  const [across, down] = spansOf(image, target, recipe);
  const pixels = resize(image, across, down, recipe.filter);

  const isCropped = across.resized > width || down.resized > height;
  const isPadded = across.resized < width || down.resized < height;
  const then = isCropped ? 'cropped to the middle' : isPadded && 'padded with grey to';
  const resized = `Resized from ${image.width} × ${image.height} to ${across.resized} × ${down.resized}`;
  const notes = [
    then ? `${resized}, and ${then} ${width} × ${height}.` : `${resized}.`,
    ...(target.isLimited ? ['That is as near as the model allows.'] : []),
    ...(wasTransparent ? ['Transparent parts are white.'] : []),
    ...repeatNotes(countOf(dims.slice(0, layout.first))),
  ];
  const tensor = repeated(normalised(pixels, layout, recipe), input.type, dims);
  const frame = { width: image.width, height: image.height, across, down };
  return { feeds: [[input.name, tensor]], notes, picture: { pixels, layout, file, frame } };
}

/** The whole image, small enough to show. */
export async function shownImage(file: File): Promise<Pixels> {
  const image = await decode(file);
  layOnWhite(image);
  const scale = Math.min(1, SHOWN_SIDE / Math.max(image.width, image.height));
  const spanOf = (side: number) => whole(Math.max(Math.round(side * scale), 1));
  return resize(image, spanOf(image.width), spanOf(image.height), 'bilinear');
}
