import type { ValueInfo } from 'lowtorch';
import { inBackground } from '../background.ts';
import { imageLayout, type Layout } from '../tensors.ts';
import { type Choice, companionsOf, type Prepared, type Sizes, sized } from './choice.ts';

/** Everything that decides what an input's file becomes. */
export interface Setup {
  input: ValueInfo;
  choice: Choice;
  inputs: ValueInfo[];
  sizes: Sizes;
  /** The most that the export allows for the last axis. */
  longest: number;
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

async function make(
  { input: declared, choice, inputs, sizes, longest }: Setup,
  signal: AbortSignal,
): Promise<Prepared> {
  const input = sized(declared, sizes);
  const lacking = (missing?: string) => ({ feeds: [], notes: [], missing });
  switch (choice.kind) {
    case 'array':
      if (!choice.arrays) return lacking('Choose a NumPy file');
      return inBackground('readArrays', { file: choice.arrays, target: declared, inputs }, signal);
    case 'image': {
      const { file, ...settings } = choice.image;
      if (!file) return lacking('Choose an image');
      const layout = imageLayout(declared.dims) as Layout;
      return inBackground('imageTensor', { ...settings, file, input, layout }, signal);
    }
    case 'text': {
      const { tokenizer, text } = choice;
      if (!tokenizer) return lacking('Choose a tokenizer.json');
      return inBackground(
        'textTensors',
        { tokenizer, text, input, longest, companions: companionsOf(declared, inputs) },
        signal,
      );
    }
    case 'audio': {
      const { file, rate, level } = choice.audio;
      if (!file) return lacking('Choose an audio file');
      return inBackground('audioTensor', { channels: await decodeAudio(file, rate), rate, level, input }, signal);
    }
    default:
      return lacking();
  }
}

const made = new WeakMap<Choice, Pick<Setup, 'sizes' | 'inputs'> & { prepared: Prepared }>();

/** A card asks for this to show it, and a run asks again. */
export async function prepare(setup: Setup, signal: AbortSignal): Promise<Prepared> {
  const { choice, sizes, inputs } = setup;
  const known = made.get(choice);
  if (known?.sizes === sizes && known.inputs === inputs) return known.prepared;
  const prepared = await make(setup, signal);
  made.set(choice, { sizes, inputs, prepared });
  return prepared;
}
