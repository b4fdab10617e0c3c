// biome-ignore lint/suspicious/noExplicitAny: A user's file may hold anything, so each reader checks what it takes.
export type Json = any;

const MAX_BYTES = 2 ** 28;

/** `text()` drops a byte order mark. `wrong` makes the error from the rest of a sentence about the file. */
export async function readJson(file: File, wrong: (why: string) => Error): Promise<Json> {
  if (file.size > MAX_BYTES) throw wrong('is too large');
  // Python writes these words, which JSON lacks.
  const withoutInfinities = (text: string) => text.replace(/(?<=[:,[]\s*)(-?Infinity|NaN)(?=\s*[,\]}])/g, 'null');
  const text = await file.text();
  for (const repair of [String, withoutInfinities]) {
    try {
      return JSON.parse(repair(text)) ?? {};
    } catch {}
  }
  throw wrong('is not JSON in UTF-8');
}

export const positive = (value: Json): number | undefined => (Number.isFinite(value) && value > 0 ? value : undefined);

/** A rate that Web Audio takes. */
export const rateOf = (value: Json): number | undefined =>
  Number.isInteger(value) && value >= 8000 && value <= 96_000 ? value : undefined;
