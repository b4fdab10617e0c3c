import type { ValueInfo } from 'lowtorch';
import { inBackground } from '../background.ts';
import { keyOf } from '../keys.ts';
import { imageLayout, type Layout } from '../tensors.ts';
import type { Choice, Prepared } from './choice.ts';
import type { Range } from './ranges.ts';
import type { Follower, Role } from './roles.ts';

/** Everything that decides what an input's file becomes. */
export interface Setup {
  input: ValueInfo;
  /** With the sizes that the user has set. */
  sized: ValueInfo;
  /** By axis. */
  ranges: Range[];
  choice: Choice;
  role?: Role;
  followers: Follower[];
  inputs: ValueInfo[];
  /** The other inputs that have values of their own. */
  taken: string[];
  /** The last size of each output that has no axis of positions. */
  pooledWidths: number[];
}

/** Decoded, this much compressed sound already takes gigabytes. */
const MAX_AUDIO_BYTES = 100e6;

/** Workers have no decoder of audio. This one decodes and resamples on a thread of the browser. */
async function decodeAudio(file: File, sampleRate: number): Promise<Float32Array[]> {
  if (file.size > MAX_AUDIO_BYTES) throw new Error(`${file.name} has more than 100 MB. Choose a shorter recording.`);
  const context = new OfflineAudioContext({ length: 1, sampleRate });
  const audio = await context.decodeAudioData(await file.arrayBuffer()).catch(() => {
    throw new Error(`${file.name} is not audio that this browser reads. Choose a WAV, MP3, FLAC or Ogg file.`);
  });
  return Array.from({ length: audio.numberOfChannels }, (_, channel) => audio.getChannelData(channel));
}

async function make(setup: Setup, signal: AbortSignal): Promise<Prepared> {
  const { sized: input, ranges, choice, followers, inputs, taken, pooledWidths } = setup;
  const range = ranges.at(-1) as Range;
  const lacking = (missing?: string) => ({ feeds: [], notes: [], missing });
  switch (choice.kind) {
    case 'array':
      if (!choice.array) return lacking('Choose a NumPy file');
      return inBackground('readArrays', { file: choice.array, target: setup.input, inputs, taken }, signal);
    case 'numbers':
      return inBackground('typedTensor', { text: choice.numbers, input: setup.input }, signal);
    case 'image': {
      const { image: file, recipe } = choice;
      if (!file) return lacking('Choose an image');
      const layout = imageLayout(setup.input.dims) as Layout;
      return inBackground('imageTensor', { file, recipe, input, layout, ranges }, signal);
    }
    case 'text': {
      const { tokenizer, text, padding } = choice;
      if (!tokenizer) return lacking('Choose a tokenizer.json');
      return inBackground('textTensors', { tokenizer, text, padding, input, range, followers, pooledWidths }, signal);
    }
    case 'audio': {
      const { audio, rate, level } = choice;
      if (!audio) return lacking('Choose an audio file');
      const channels = await decodeAudio(audio, rate);
      return inBackground('audioTensor', { channels, rate, level, input, range, followers }, signal);
    }
    default:
      return lacking();
  }
}

/** A decoder has dozens of inputs that keep their example, and those need no long key. */
export const keyOfSetup = (setup: Setup) => (setup.choice.kind === 'example' ? '' : keyOf(setup));

const made = new WeakMap<ValueInfo, { key: string; prepared: Prepared }>();

/** A card asks for this to show it, and a run asks again. */
export async function prepare(setup: Setup, signal: AbortSignal): Promise<Prepared> {
  const key = keyOfSetup(setup);
  const known = made.get(setup.input);
  if (known?.key === key) return known.prepared;
  const prepared = await make(setup, signal);
  made.set(setup.input, { key, prepared });
  return prepared;
}
