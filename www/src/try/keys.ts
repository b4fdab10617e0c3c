const numbers = new WeakMap<Blob, number>();
let count = 0;

/** Tells files apart, since two may share a name. A file that is first seen later gets a higher number. */
export function numberOf(file: Blob): number {
  if (!numbers.has(file)) numbers.set(file, ++count);
  return numbers.get(file) as number;
}

/** Equal settings have equal keys, so that work is not thrown away for a mere copy of its inputs. */
export const keyOf = (settings: unknown) =>
  JSON.stringify(settings, (_, value) => (value instanceof Blob ? numberOf(value) : value));
