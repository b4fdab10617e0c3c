import type { ValueInfo } from 'lowtorch';
import { countOf } from '../../ui/counts.ts';
import type { AudioChoice, Prepared } from '../inputs/choice.ts';
import { checkedCount } from '../tensors.ts';
import { rangeOf, repeated, repeatNotes } from './numbers.ts';
import { summarise } from './summary.ts';

/** Where the model takes any length. */
const FREE_SECONDS = 30;
/** As in wav2vec 2.0, so that silence stays finite. */
const VARIANCE_FLOOR = 1e-7;

const LEVELS: Record<AudioChoice['level'], (samples: Float32Array) => Float32Array> = {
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

interface Request extends Omit<AudioChoice, 'file'> {
  channels: Float32Array[];
  input: ValueInfo;
}

export function audioTensor({ channels, rate, level, input }: Request): Prepared {
  const found = channels[0]?.length ?? 0;
  const free = Math.min(found, FREE_SECONDS * rate);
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
  return { feeds: [[input.name, repeated(data, input.type, dims)]], notes, waveform };
}
