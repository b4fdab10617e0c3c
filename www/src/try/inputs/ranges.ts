import type { ModelInfo } from 'lowtorch';

/** What the export allows on one axis. */
export interface Range {
  min: number;
  max: number;
  /** A size such as 16*side goes up in steps. */
  step: number;
}

export function rangeAt(size: number | string, known: ModelInfo['dynamicSizes']): Range {
  if (typeof size === 'number') return { min: size, max: size, step: 1 };
  const [, factor = '1', name, offset = '0'] = /^(?:(\d+) ?\* ?)?(\w+)( [-+] \d+)?$/.exec(size) ?? [];
  const found = known.find((own) => own.name === name);
  const step = Number(factor);
  const sizeAt = (value: number) => step * value + Number(offset.replaceAll(' ', ''));
  return { min: sizeAt(Math.max(found?.min ?? 1, 1)), max: sizeAt(found?.max ?? Infinity), step };
}

/** The nearest size that the range allows, without going below `size` by choice. */
export const within = (size: number, { min, max, step }: Range) =>
  Math.min(min + step * Math.ceil(Math.max(size - min, 0) / step), max);
