import { PRESETS, type PresetName, scalingOf } from '../presets.ts';
import { isFloat, type Pixels, type PlainTensor } from '../tensors.ts';
import { numbersOf, rangeOf } from './numbers.ts';

/** The sizes of one image or map. */
export interface Plane {
  width: number;
  height: number;
  channels: number;
  isChannelsLast: boolean;
}

type Colour = [number, number, number];

const LEGEND_SIZE = 12;
const GOLDEN_ANGLE = 137.508;

function readerOf(values: Float32Array | Float64Array, { width, height, channels, isChannelsLast }: Plane) {
  const [pixelStep, channelStep] = isChannelsLast ? [channels, 1] : [1, width * height];
  return (pixel: number, channel: number) => values[pixel * pixelStep + channel * channelStep] as number;
}

const blank = ({ width, height }: Plane): Pixels => ({
  width,
  height,
  data: new Uint8ClampedArray(4 * width * height),
});

/** Without a preset, the lowest value is black and the highest white. */
export function paintImage({ tensor, plane, preset }: { tensor: PlainTensor; plane: Plane; preset?: PresetName }) {
  const values = numbersOf(tensor);
  const { min, max } = rangeOf(values);
  const read = readerOf(values, plane);
  const pixels = blank(plane);
  pixels.data.fill(255);
  for (let colour = 0; colour < 3; colour++) {
    const channel = colour % plane.channels;
    const { scale, offset } = preset ? scalingOf(PRESETS[preset], channel) : { scale: (max - min) / 255, offset: min };
    for (let pixel = 0; pixel < plane.width * plane.height; pixel++) {
      pixels.data[4 * pixel + colour] = (read(pixel, channel) - offset) / scale;
    }
  }
  return pixels;
}

/** Neighbouring classes get hues that are far apart. */
export function colourOf(index: number): Colour {
  const sector = (((Math.abs(index) - 1) * GOLDEN_ANGLE + 375) % 360) / 60;
  const part = (shift: number) => {
    const position = (shift + sector) % 6;
    return Math.round(245 - 205 * Math.max(0, Math.min(position, 4 - position, 1)));
  };
  return [part(5), part(3), part(1)];
}

/** Class 0 stays clear. One channel of floats has the classes 0 and 1, and one of integers holds classes. */
export function paintMask({ tensor, plane, threshold }: { tensor: PlainTensor; plane: Plane; threshold?: number }) {
  const values = numbersOf(tensor);
  const { min, max } = rangeOf(values);
  // Probabilities, or else logits.
  const usualThreshold = min >= 0 && max <= 1 ? 0.5 : 0;
  const read = readerOf(values, plane);
  const holdsClasses = !isFloat(tensor.type);

  function classAt(pixel: number): number {
    if (plane.channels === 1) {
      return holdsClasses ? read(pixel, 0) : Number(read(pixel, 0) > (threshold ?? usualThreshold));
    }
    let best = 0;
    for (let channel = 1; channel < plane.channels; channel++) {
      if (read(pixel, channel) > read(pixel, best)) best = channel;
    }
    return best;
  }

  const area = plane.width * plane.height;
  const pixels = blank(plane);
  const classes = new Map<number, { index: number; colour?: Colour; count: number }>();
  for (let pixel = 0; pixel < area; pixel++) {
    const index = classAt(pixel);
    const entry = classes.get(index) ?? { index, colour: index === 0 ? undefined : colourOf(index), count: 0 };
    if (entry.count++ === 0) classes.set(index, entry);
    if (!entry.colour) continue;
    pixels.data.set(entry.colour, 4 * pixel);
    pixels.data[4 * pixel + 3] = 255;
  }
  const largest = [...classes.values()].sort((a, b) => b.count - a.count).slice(0, LEGEND_SIZE);
  const legend = largest.map(({ count, ...entry }) => ({ ...entry, share: count / area }));
  return { pixels, legend, omitted: classes.size - legend.length, usualThreshold };
}
