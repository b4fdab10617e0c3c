// What the headers of an answer say. Across origins, a browser hides most of them unless the server exposes them.

export function lengthOf({ headers }: Response): number | undefined {
  const length = headers.get('content-length');
  return length && /^\d+$/.test(length) ? Number(length) : undefined;
}

export function contentRangeOf({ headers }: Response): { start?: number; end?: number; size?: number } {
  const [, start, last, size] = /^bytes (\d+)-(\d+)\/(\d+)?/i.exec(headers.get('content-range') ?? '') ?? [];
  return start ? { start: Number(start), end: Number(last) + 1, size: size ? Number(size) : undefined } : {};
}

/** The length and the ranges of such an answer count its compressed bytes. */
export const isCompressed = ({ headers }: Response) =>
  /gzip|br|deflate|zstd/.test(headers.get('content-encoding') ?? '');

/** In milliseconds. The header holds a number of seconds, or a date by the server's clock. */
export function retryAfterOf({ headers }: Response): number | undefined {
  const text = headers.get('retry-after')?.trim() ?? '';
  if (/^\d+$/.test(text)) return 1000 * Number(text);
  const wait = Date.parse(text) - (Date.parse(headers.get('date') ?? '') || Date.now());
  return Number.isNaN(wait) ? undefined : Math.max(wait, 0);
}

export function discard(response: Response): void {
  response.body?.cancel().catch(() => {});
}
