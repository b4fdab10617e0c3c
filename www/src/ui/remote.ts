import { inspect, LowtorchError } from 'lowtorch';
import type { ModelFile } from './useOpenModel.ts';
import type { Controls } from './work.ts';

function nameIn(url: URL): string {
  const last = url.pathname.split('/').at(-1) ?? '';
  // Decodes escapes, and keeps a stray percent sign.
  return new URLSearchParams(`name=${last.replace(/[+&]/g, encodeURIComponent)}`).get('name') || 'model';
}

/** Gives nothing if the server answers range requests, and else its answer with the whole file. */
async function unlessRanged(url: URL, signal: AbortSignal): Promise<Response | undefined> {
  const probe = await fetch(url, { headers: { Range: 'bytes=0-0' }, cache: 'no-store', signal }).catch(() => undefined);
  if (probe?.status === 200) return probe;
  // One byte of a compressed answer decodes to none.
  const byte = probe?.status === 206 ? await probe.blob().catch(() => undefined) : undefined;
  return byte?.size === 1 ? undefined : fetch(url, { signal });
}

async function download(response: Response, { onProgress }: Controls): Promise<Blob> {
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  const total = Number(response.headers.get('content-length'));
  let done = 0;
  const counter = new TransformStream<Uint8Array>({
    transform(chunk, output) {
      done += chunk.length;
      if (total > 0) onProgress({ stage: 'reading', done, total });
      output.enqueue(chunk);
    },
  });
  return new Response(response.body?.pipeThrough(counter)).blob();
}

/** Downloads a model once for all views. With `byRanges`, only if they cannot read the parts that they need. */
export async function modelAt(address: string, controls: Controls, { byRanges = false } = {}): Promise<ModelFile> {
  let url: URL;
  let file: Blob;
  try {
    url = new URL(address, document.baseURI);
    const { signal } = controls;
    const response = await (byRanges ? unlessRanged(url, signal) : fetch(url, { signal }));
    if (!response) return { name: nameIn(url), source: url.href, options: {} };
    file = await download(response, controls);
  } catch (cause) {
    const advice = 'Check the address, and that its server allows this site to read it (CORS).';
    const reason = (cause as Error).message.replace(/\.$/, '');
    throw new LowtorchError('INVALID_INPUT', `could not fetch ${address}: ${reason}. ${advice}`, { cause });
  }
  // Files of weights are found only beside a URL.
  const { externalData } = await inspect(file, { ...controls, shallow: true });
  return { name: nameIn(url), source: externalData.length > 0 ? url.href : file, options: {} };
}
