// Antialiased resizing that gives Pillow's result, which most models were trained on. A canvas differs by browser.

import type { Recipe } from '../presets.ts';
import type { Pixels } from '../tensors.ts';

const sinc = (x: number) => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x));

const FILTERS = {
  lanczos: { radius: 3, weigh: (x: number) => (x < 3 ? sinc(x) * sinc(x / 3) : 0) },
  bilinear: { radius: 1, weigh: (x: number) => Math.max(1 - x, 0) },
  bicubic: {
    radius: 2,
    weigh: (x: number) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0),
  },
};

/** Weights are fixed-point numbers, as in Pillow, so that halves round the same way. */
const WEIGHT_BITS = 22;

/** The grey with which YOLO pads. */
const PADDING = 114;

/** An axis is resized to `resized`, of which `length` pixels from `start` are kept. What lies outside it is padding. */
export interface Span {
  resized: number;
  start: number;
  length: number;
}

/** The pixels from `first` that make the resized pixel `x`, and their weights. */
function tapsOf(x: number, width: number, scale: number, filter: Recipe['filter']) {
  if (filter === 'nearest') {
    // Pillow adds the steps up, and their rounding decides between two pixels that are equally near.
    let centre = scale / 2;
    for (let step = 0; step < x; step++) centre += scale;
    return { first: Math.min(Math.floor(centre), width - 1), weights: Int32Array.of(2 ** WEIGHT_BITS) };
  }
  const { radius, weigh } = FILTERS[filter];
  const spread = Math.max(scale, 1);
  const centre = (x + 0.5) * scale;
  const first = Math.max(Math.round(centre - radius * spread), 0);
  const count = Math.min(Math.round(centre + radius * spread), width) - first;
  const exact = new Float64Array(count).map((_, tap) => weigh(Math.abs(first + tap + 0.5 - centre) / spread));
  const total = exact.reduce((sum, weight) => sum + weight);
  return { first, weights: Int32Array.from(exact, (weight) => Math.round((weight / total) * 2 ** WEIGHT_BITS)) };
}

/** Resizes the rows and makes them the columns, so that a second call does the other axis and turns the image back. */
function resizeRows({ width, height, data }: Pixels, span: Span, filter: Recipe['filter']): Pixels {
  const result = new Uint8ClampedArray(4 * span.length * height).fill(255);
  for (let x = 0; x < span.length; x++) {
    if (span.start + x < 0 || span.start + x >= span.resized) {
      for (let y = 0; y < height; y++) result.fill(PADDING, 4 * (x * height + y), 4 * (x * height + y) + 3);
      continue;
    }
    const { first, weights } = tapsOf(span.start + x, width, width / span.resized, filter);
    const count = weights.length;
    for (let y = 0; y < height; y++) {
      for (let channel = 0; channel < 3; channel++) {
        const from = 4 * (y * width + first) + channel;
        let sum = 1 << (WEIGHT_BITS - 1);
        for (let tap = 0; tap < count; tap++) sum += (weights[tap] as number) * (data[from + 4 * tap] as number);
        result[4 * (x * height + y) + channel] = sum >> WEIGHT_BITS;
      }
    }
  }
  return { width: height, height: span.length, data: result };
}

export function resize(image: Pixels, across: Span, down: Span, filter: Recipe['filter']): Pixels {
  return resizeRows(resizeRows(image, across, filter), down, filter);
}
