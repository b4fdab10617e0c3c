import type { ValueInfo } from 'lowtorch';
import { countOf } from '../../ui/counts.ts';
import type { ImageChoice, Prepared } from '../inputs/choice.ts';
import { PRESETS, scalingOf } from '../presets.ts';
import { checkedCount, type Layout, type Pixels } from '../tensors.ts';
import { repeated, repeatNotes } from './numbers.ts';
import { resize, type Span } from './resize.ts';

const MAX_PIXELS = 2 ** 27;
/** Where the model takes any size. Networks that halve an image five times need a multiple of 32. */
const [FREE_SIDE, FREE_STEP] = [512, 32];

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

/** A free size keeps the image's proportions. */
function targetOf(image: Pixels, width?: number | string, height?: number | string) {
  let scale = Math.min(1, FREE_SIDE / Math.max(image.width, image.height));
  if (typeof width === 'number') scale = width / image.width;
  if (typeof height === 'number') scale = height / image.height;
  const free = (side: number) => Math.max(Math.round((side * scale) / FREE_STEP), 1) * FREE_STEP;
  return {
    width: typeof width === 'number' ? width : free(image.width),
    height: typeof height === 'number' ? height : free(image.height),
  };
}

function centred(resized: number, length: number): Span {
  const margin = (resized - length) / 2;
  // torchvision rounds a half to the even number.
  return { resized, length, start: Number.isInteger(margin) ? margin : 2 * Math.round(margin / 2) };
}

/** Covers the target, with a margin if `share` is below 1. */
function cropSpans(image: Pixels, width: number, height: number, share: number): [Span, Span] {
  const isWide = image.width * height > image.height * width;
  const [side, resizedSide] = isWide ? [image.height, height] : [image.width, width];
  const resized = (size: number) => Math.floor((size * Math.floor(resizedSide / share)) / side);
  return [centred(Math.max(resized(image.width), width), width), centred(resized(image.height), height)];
}

function normalised({ data }: Pixels, { channels, isChannelsLast }: Layout, preset: ImageChoice['preset']) {
  const area = data.length / 4;
  const values = new Float32Array(area * channels);
  for (let channel = 0; channel < channels; channel++) {
    const { scale, offset } = scalingOf(preset, channel);
    for (let pixel = 0; pixel < area; pixel++) {
      const at = isChannelsLast ? pixel * channels + channel : channel * area + pixel;
      values[at] = (data[4 * pixel + channel] as number) * scale + offset;
    }
  }
  return values;
}

interface Request extends Required<ImageChoice> {
  input: ValueInfo;
  layout: Layout;
}

export async function imageTensor({ file, preset, fit, input, layout }: Request): Promise<Prepared> {
  const image = await decode(file);
  const wanted = [input.dims[layout.width], input.dims[layout.height]];
  const { width, height } = targetOf(image, ...wanted);
  const dims = input.dims.map((size) => (typeof size === 'number' ? size : 1));
  [dims[layout.width], dims[layout.height]] = [width, height];
  checkedCount(dims);

  const wasTransparent = layOnWhite(image);
  if (layout.channels === 1) turnGrey(image);
  const { filter, cropShare } = PRESETS[preset];
  const share = wanted.every((size) => typeof size === 'number') ? cropShare : 1;
  const [across, down] =
    fit === 'crop' ? cropSpans(image, width, height, share) : [centred(width, width), centred(height, height)];
  const picture = resize(image, across, down, filter);

  const isCropped = across.resized > width || down.resized > height;
  const resized = `Resized from ${image.width} × ${image.height} to ${across.resized} × ${down.resized}`;
  const notes = [
    isCropped ? `${resized}, and cropped to the middle ${width} × ${height}.` : `${resized}.`,
    ...(wasTransparent ? ['Transparent parts are white.'] : []),
    ...repeatNotes(countOf(dims.slice(0, layout.first))),
  ];
  const tensor = repeated(normalised(picture, layout, preset), input.type, dims);
  return { feeds: [[input.name, tensor]], notes, picture: { pixels: picture, layout } };
}
