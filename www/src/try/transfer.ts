// Large arrays pass between threads by transfer, since cloning one would hold up the page.

const BYTES_AT_ONCE = 2 ** 23;

const isPlain = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !(value instanceof Blob);

export function arraysIn(value: unknown): ArrayBufferView<ArrayBuffer>[] {
  if (ArrayBuffer.isView(value)) return [value as ArrayBufferView<ArrayBuffer>];
  return isPlain(value) ? Object.values(value).flatMap(arraysIn) : [];
}

async function copyOfArray(array: Uint8Array): Promise<Uint8Array> {
  const copy = new (array.constructor as Uint8ArrayConstructor)(array.length);
  const step = BYTES_AT_ONCE / array.BYTES_PER_ELEMENT;
  for (let start = 0; start < array.length; start += step) {
    if (start > 0) await new Promise((resume) => setTimeout(resume));
    copy.set(array.subarray(start, start + step), start);
  }
  return copy;
}

/** A deep copy whose arrays may be given away. It lets the page draw meanwhile. */
export async function copyOf(value: unknown): Promise<unknown> {
  if (ArrayBuffer.isView(value)) return copyOfArray(value as Uint8Array);
  if (!isPlain(value)) return value;
  const entries = [];
  for (const [key, item] of Object.entries(value)) entries.push([key, await copyOf(item)]);
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}
