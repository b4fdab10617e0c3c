import { readText, type Wrong } from './utf8.ts';

// biome-ignore lint/suspicious/noExplicitAny: A user's file may hold anything, so each reader checks what it takes.
export type Json = any;

const MAX_BYTES = 2 ** 28;
/** Python writes these words, which JSON lacks. Strings are matched too, so that words inside them stay. */
const STRING_OR_PYTHON_NUMBER = /("[^"\\]*(?:\\.[^"\\]*)*"?)|-?Infinity|NaN/g;

export function parseJson(text: string, wrong: Wrong): Json {
  const standard = /Infinity|NaN/.test(text)
    ? text.replace(STRING_OR_PYTHON_NUMBER, (_, string) => string ?? 'null')
    : text;
  try {
    return JSON.parse(standard) ?? {};
  } catch (error) {
    throw wrong(`is not valid JSON (${(error as Error).message})`);
  }
}

export async function readJson(file: File, wrong: Wrong): Promise<Json> {
  if (file.size > MAX_BYTES) throw wrong('is too large');
  return parseJson(await readText(file, wrong), wrong);
}

/** A file that was edited by hand may have its numbers in quotes. */
export const numberIn = (value: Json): number =>
  typeof value === 'number' || (typeof value === 'string' && value.trim()) ? Number(value) : Number.NaN;

export function positive(value: Json): number | undefined {
  const number = numberIn(value);
  return Number.isFinite(number) && number > 0 ? number : undefined;
}

/** A rate that Web Audio takes. */
export function rateOf(value: Json): number | undefined {
  const rate = numberIn(value);
  return Number.isInteger(rate) && rate >= 8000 && rate <= 96_000 ? rate : undefined;
}
