import type { OutputError, Progress } from '../index.ts';

/** Control characters, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Names come from the model, and must not be able to steer the terminal. */
export function printable(line: string): string {
  return line.replace(UNSAFE, '');
}

/** JSON has no BigInt, NaN or infinity: those that a number cannot hold become strings. */
function jsonValue(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  return typeof value === 'number' && !Number.isFinite(value) ? String(value) : value;
}

export function toJson(data: unknown): string {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(data, jsonValue).replace(UNSAFE, escaped);
}

/** Indented rows in aligned columns. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const width = (column: number) => cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0);
  const widths = cells[0]?.map((_, column) => width(column)) ?? [];
  return cells.map((row) => `  ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ')}`.trimEnd());
}

export function valueRow({ name, type, dims }: { name: string; type: string; dims: readonly unknown[] }): string[] {
  return [name, `${type}[${dims.join(', ')}]`];
}

export function errorRows(errors: (OutputError & { matches?: boolean })[]): string[] {
  const row = ({ name, maxError, relativeError, cosine, matches }: (typeof errors)[number]) => [
    name,
    `largest error ${maxError.toPrecision(2)}`,
    `relative ${relativeError.toPrecision(2)}`,
    `cosine ${cosine.toFixed(6)}`,
    matches === false ? 'MISMATCH' : '',
  ];
  return table(errors.map(row));
}

export function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
}

export function showProgress({ stage, done, total }: Progress): void {
  clearProgress();
  if (process.stderr.isTTY) process.stderr.write(`${stage} ${Math.floor((100 * done) / Math.max(total, 1))}%`);
}

/** A title and its indented lines, or nothing if there are none. */
export const section = (title: string, lines: string[]) =>
  lines.length > 0 ? [title, ...lines.map((line) => `  ${line}`)] : [];
