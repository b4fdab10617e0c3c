import type { BuildMode } from '../build/package.ts';

export interface BenchOptions extends BuildMode {
  runs: number;
  threads: number;
  /** Where our sessions of published files run. The default depends on the file. */
  worker?: boolean;
}

export function row(name: string, ...cells: string[]): void {
  console.log(name.padEnd(26), ...cells.map((cell) => cell.padStart(16)));
}
