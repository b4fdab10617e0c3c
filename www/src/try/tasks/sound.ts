import type { PlainTensor } from '../tensors.ts';
import { numbersOf } from './numbers.ts';
import { summarise } from './summary.ts';

const HEADER_BYTES = 44;
const FULL_SCALE = 32_767;

/** Samples from -1 to 1. A louder sound is turned down by `peak`, since cutting it would distort it. */
export function playable(tensor: PlainTensor) {
  const summary = summarise(tensor);
  if (summary.notFinite > 0) throw new Error('The sound holds NaN or infinity. Look at it under Values.');
  const peak = Math.max(-summary.min, summary.max, 1);
  return { samples: Float32Array.from(numbersOf(tensor), (sample) => sample / peak), summary, peak };
}

/** One channel of 16 bits. */
export function wavOf({ samples, rate }: { samples: Float32Array; rate: number }): Blob {
  const dataBytes = 2 * samples.length;
  const file = new DataView(new ArrayBuffer(HEADER_BYTES + dataBytes));
  const tag = (at: number, text: string) => new Uint8Array(file.buffer).set(new TextEncoder().encode(text), at);
  tag(0, 'RIFF');
  file.setUint32(4, file.byteLength - 8, true);
  tag(8, 'WAVEfmt ');
  // The length of the format, which is plain PCM in one channel.
  file.setUint32(16, 16, true);
  file.setUint16(20, 1, true);
  file.setUint16(22, 1, true);
  // Samples and bytes a second, and then bytes and bits a sample.
  file.setUint32(24, rate, true);
  file.setUint32(28, 2 * rate, true);
  file.setUint16(32, 2, true);
  file.setUint16(34, 16, true);
  tag(36, 'data');
  file.setUint32(40, dataBytes, true);
  for (const [index, sample] of samples.entries()) {
    file.setInt16(HEADER_BYTES + 2 * index, Math.round(sample * FULL_SCALE), true);
  }
  return new Blob([file], { type: 'audio/wav' });
}
