// How the suites that run one file on both sides print their results.

import type { Times } from './duel.ts';

/** Our speed over the peer's, if both ran. */
export const ratioOf = ({ ours, peer }: Times) => (ours && peer ? peer / ours : undefined);

export const geometricMean = (values: number[]) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

export const times = (ratio: number) => `${ratio.toFixed(ratio > 0 && ratio < 0.1 ? 3 : 2)}x`;

const duration = (milliseconds: number) => `${milliseconds.toFixed(milliseconds < 10 ? 3 : 1)} ms`;

/** Our time, the peer's, and the ratio. */
export function timeCells({ ours, peer }: Times): string[] {
  const ratio = ratioOf({ ours, peer });
  return [ours ? duration(ours) : '-', peer ? duration(peer) : '-', ratio ? times(ratio) : '-'];
}

export function list(description: string, lines: string[]): void {
  console.log(`\n${lines.length} ${description}`);
  for (const line of lines) console.log(`  ${line}`);
}
