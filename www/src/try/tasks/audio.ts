import type { ValueInfo } from 'lowtorch';
import { countOf } from '../../ui/counts.ts';
import type { Choice, Prepared } from '../inputs/choice.ts';
import { type Range, within } from '../inputs/ranges.ts';
import type { Follower } from '../inputs/roles.ts';
import { checkedCount } from '../tensors.ts';
import { rangeOf, repeated, repeatNotes } from './numbers.ts';
import { summarise } from './summary.ts';

/** Where the model takes any length. */
const FREE_SECONDS = 30;
/** As in wav2vec 2.0, so that silence stays finite. */
const VARIANCE_FLOOR = 1e-7;

const LEVELS: Record<Choice['level'], (samples: Float32Array) => Float32Array> = {
  unchanged: (samples) => samples,
  peak(samples) {
    const { min, max } = rangeOf(samples);
    return samples.map((sample) => sample / (Math.max(-min, max) || 1));
  },
  standard(samples) {
    const mean = samples.reduce((sum, sample) => sum + sample, 0) / samples.length;
    const variance = samples.reduce((sum, sample) => sum + (sample - mean) ** 2, 0) / samples.length;
    return samples.map((sample) => (sample - mean) / Math.sqrt(variance + VARIANCE_FLOOR));
  },
};

interface Request extends Pick<Choice, 'rate' | 'level'> {
  channels: Float32Array[];
  input: ValueInfo;
  /** Of the last axis. */
  range: Range;
  followers: Follower[];
}

export function audioTensor({ channels, rate, level, input, range, followers }: Request): Prepared {
  const found = channels[0]?.length ?? 0;
  const free = within(Math.min(found, FREE_SECONDS * rate), range);
  const dims = input.dims.map((size, axis) =>
    typeof size === 'number' ? size : axis === input.dims.length - 1 ? free : 1,
  );
  checkedCount(dims);
  const length = dims.at(-1) as number;
  const mono = new Float32Array(Math.min(found, length)).map(
    (_, index) => channels.reduce((sum, channel) => sum + (channel[index] as number), 0) / channels.length,
  );
  const data = new Float32Array(length);
  data.set(LEVELS[level](mono));

  const seconds = (samples: number) => `${Number((samples / rate).toPrecision(3))} s`;
  const fitted = found === length ? '' : `, ${found > length ? 'cut' : 'padded with silence'} to ${seconds(length)}`;
  const notes = [
    `${seconds(found)} at ${rate} Hz${fitted}.`,
    ...(channels.length > 1 ? [`Mixed from ${channels.length} channels to one.`] : []),
    ...repeatNotes(countOf(dims.slice(0, -1))),
  ];
  const waveform = summarise({ type: 'float32', data, dims: [length] });
  const feeds: Prepared['feeds'] = [[input.name, repeated(data, input.type, dims)]];
  for (const { input: other, role } of followers) {
    const batch = other.dims.length > 0 ? [countOf(dims.slice(0, -1))] : [];
    if (role === 'length') feeds.push([other.name, repeated([mono.length], other.type, batch)]);
    if (role === 'mask') feeds.push([other.name, repeated(new Uint8Array(length).fill(1, 0, found), other.type, dims)]);
  }
  return { feeds, notes, waveform, rate };
}
