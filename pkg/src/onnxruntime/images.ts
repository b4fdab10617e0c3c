// Tensors from pictures and back, with onnxruntime-web's options.

import { decoderOf } from '../elements.ts';
import { describe, invalid, LowtorchError, reasonOf } from '../error.ts';
import { isForStorage } from '../storage-types.ts';
import type { Tensor } from '../tensor.ts';

/** A type of the DOM, in a project that has those. */
type Global<Name extends string, Otherwise = never> =
  typeof globalThis extends Record<Name, { prototype: infer Instance }> ? Instance : Otherwise;

/** Rows of red, green, blue and alpha bytes. */
interface Pixels {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8ClampedArray;
}

export type Picture = Global<'ImageData', Pixels>;
export type ImageSource = string | Pixels | Global<'HTMLImageElement'> | Global<'ImageBitmap'>;

const FORMATS = ['RGB', 'RGBA', 'BGR', 'RBG'] as const;
type Format = (typeof FORMATS)[number];

interface SharedOptions {
  tensorLayout?: 'NCHW' | 'NHWC';
  /** A list is for red, green, blue and alpha, in that order. `mean` is a scale, 255 by default. */
  norm?: { mean?: number | readonly number[]; bias?: number | readonly number[] };
}

/** An element is `(byte + bias) / mean`. */
export interface FromImageOptions extends SharedOptions {
  /** The default is `RGBA` for an `<img>`, and `RGB` for anything else. */
  tensorFormat?: Format;
  /** `uint8` keeps the bytes, and takes no `norm`. */
  dataType?: 'float32' | 'uint8';
  resizedWidth?: number;
  resizedHeight?: number;
  /** Without effect, since the picture has its own. */
  width?: number;
  height?: number;
}

/** A byte is `(element - bias) * mean`. */
export interface ToImageOptions extends SharedOptions {
  /** The tensor's channels. With the default, `RGB`, a fourth one is ignored. */
  format?: Format;
}

type Plain = Pick<Tensor, 'type' | 'data' | 'dims'>;

function oneOf<T extends string>(name: string, value: T, choices: readonly T[]): T {
  if (choices.includes(value)) return value;
  throw invalid(`${name} must be one of ${choices.join(', ')}, but is ${describe(value)}.`);
}

const isChannelsLast = ({ tensorLayout = 'NCHW' }: SharedOptions) =>
  oneOf('tensorLayout', tensorLayout, ['NCHW', 'NHWC']) === 'NHWC';

/** For each channel of the tensor, its place in a pixel and its normalisation. */
function channelsOf(format: Format, { norm = {} }: SharedOptions) {
  return [...format].map((letter) => {
    const place = 'RGBA'.indexOf(letter);
    const setting = (name: 'mean' | 'bias', usual: number) => {
      const given = norm[name] ?? usual;
      const value = typeof given === 'number' ? given : (given[place] ?? (letter === 'A' ? usual : undefined));
      if (typeof value === 'number') return value;
      throw invalid(`norm.${name} must be a number, or a list of three or four numbers.`);
    };
    return { place, mean: setting('mean', 255), bias: setting('bias', 0) };
  });
}

function needsBrowser(what: string, advice: string): never {
  throw new LowtorchError('UNSUPPORTED', `${what} needs a canvas, and there is none here. ${advice}.`);
}

const isElement = (source: unknown): source is HTMLImageElement =>
  typeof HTMLImageElement !== 'undefined' && source instanceof HTMLImageElement;

const isPixels = (source: unknown): source is Pixels => ArrayBuffer.isView((source as Pixels | undefined)?.data);

const imageDataOf = ({ data, width, height }: Pixels) => new ImageData(new Uint8ClampedArray(data), width, height);

async function drawable(source: ImageSource): Promise<HTMLImageElement | ImageBitmap> {
  if (isPixels(source)) return createImageBitmap(imageDataOf(source));
  if (isElement(source)) return source.decode().then(() => source);
  if (typeof source !== 'string') return source;
  // Only an element decodes SVG, and a worker has no elements.
  if (typeof Image !== 'undefined') return drawable(Object.assign(new Image(), { crossOrigin: '', src: source }));
  const response = await fetch(source);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return createImageBitmap(await response.blob());
}

async function pixelsOf(source: ImageSource, { resizedWidth, resizedHeight }: FromImageOptions): Promise<Pixels> {
  for (const [name, size] of Object.entries({ resizedWidth, resizedHeight })) {
    if (size === undefined || (Number.isSafeInteger(size) && size > 0)) continue;
    throw invalid(`${name} must be a whole number from 1 up, but is ${describe(size)}.`);
  }
  if (isPixels(source)) {
    const { width, height, data } = source;
    if (data.length !== 4 * width * height) throw invalid(`${width} by ${height} pixels need 4 bytes each.`);
    if ((resizedWidth ?? width) === width && (resizedHeight ?? height) === height) return source;
  }
  if (typeof OffscreenCanvas === 'undefined') {
    needsBrowser('decoding or resizing a picture', 'Pass { data, width, height } with RGBA bytes, in the final size');
  }
  try {
    const image = await drawable(source);
    const width = resizedWidth ?? image.width;
    const height = resizedHeight ?? image.height;
    const context = new OffscreenCanvas(width, height).getContext('2d') as OffscreenCanvasRenderingContext2D;
    context.drawImage(image, 0, 0, width, height);
    return context.getImageData(0, 0, width, height);
  } catch (cause) {
    const advice = 'Give an ImageData, an <img>, an ImageBitmap or the URL of a picture';
    throw invalid(`${describe(source)} cannot be read as a picture (${reasonOf(cause)}). ${advice}.`, { cause });
  }
}

export async function fromImage(source: ImageSource, options: FromImageOptions = {}): Promise<Plain> {
  const format = oneOf('tensorFormat', options.tensorFormat ?? (isElement(source) ? 'RGBA' : 'RGB'), FORMATS);
  const type = oneOf('dataType', options.dataType ?? 'float32', ['float32', 'uint8']);
  if (type === 'uint8' && options.norm) throw invalid("a uint8 tensor keeps the picture's bytes. Leave norm out.");
  const channels = channelsOf(format, type === 'uint8' ? { norm: { mean: 1 } } : options);
  const isLast = isChannelsLast(options);
  const { width, height, data: bytes } = await pixelsOf(source, options);
  const area = width * height;
  const data = new (type === 'uint8' ? Uint8Array : Float32Array)(area * channels.length);
  const step = isLast ? channels.length : 1;
  for (const [channel, { place, mean, bias }] of channels.entries()) {
    const start = isLast ? channel : channel * area;
    for (let pixel = 0; pixel < area; pixel++) {
      data[start + pixel * step] = ((bytes[4 * pixel + place] as number) + bias) / mean;
    }
  }
  return { type, data, dims: isLast ? [1, height, width, channels.length] : [1, channels.length, height, width] };
}

/** Of the first picture in the batch. Where there is no `ImageData`, it is an object with the same fields. */
export function toImageData({ type, data, dims }: Plain, options: ToImageOptions = {}): Picture {
  const channels = channelsOf(oneOf('format', options.format ?? 'RGB', FORMATS), options);
  const isLast = isChannelsLast(options);
  const [count = 0, height = 0, width = 0] = isLast ? [dims[3], dims[1], dims[2]] : dims.slice(1);
  const hasChannels = count === channels.length || (count === 4 && !options.format);
  if (dims.length !== 4 || dims.includes(0) || !hasChannels) {
    const wanted = isLast ? `[1, height, width, ${channels.length}]` : `[1, ${channels.length}, height, width]`;
    throw invalid(`a picture is ${wanted}, but the tensor is [${dims.join(', ')}]. Set format and tensorLayout.`);
  }
  if (isForStorage(type) || !ArrayBuffer.isView(data)) throw invalid(`a picture is not ${type}. Cast it first.`);
  const decode = decoderOf(type);
  const area = width * height;
  const bytes = new Uint8ClampedArray(4 * area).fill(255);
  const step = isLast ? count : 1;
  for (const [channel, { place, mean, bias }] of channels.entries()) {
    const start = isLast ? channel : channel * area;
    for (let pixel = 0; pixel < area; pixel++) {
      bytes[4 * pixel + place] = (decode(Number(data[start + pixel * step])) - bias) * mean;
    }
  }
  return typeof ImageData === 'undefined'
    ? ({ data: bytes, width, height } as Picture)
    : new ImageData(bytes, width, height);
}

export function toDataURL(tensor: Plain, options?: ToImageOptions): string {
  const picture = toImageData(tensor, options);
  if (typeof document === 'undefined') needsBrowser('toDataURL', 'Call toImageData, and encode its bytes');
  const canvas = Object.assign(document.createElement('canvas'), { width: picture.width, height: picture.height });
  canvas.getContext('2d')?.putImageData(picture, 0, 0);
  return canvas.toDataURL();
}
