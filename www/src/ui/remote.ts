import { inspect, LowtorchError } from 'lowtorch';
import type { ModelFile } from './useOpenModel.ts';
import type { Controls } from './work.ts';

function nameIn(url: URL): string {
  const last = url.pathname.split('/').at(-1) ?? '';
  // Decodes escapes, and keeps a stray percent sign.
  return new URLSearchParams(`name=${last.replace(/[+&]/g, encodeURIComponent)}`).get('name') || 'model';
}

async function download(url: URL, { signal, onProgress }: Controls): Promise<Blob> {
  const response = await fetch(url, { signal });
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

/** Downloads a model once for all views. */
export async function modelAt(address: string, controls: Controls): Promise<ModelFile> {
  let url: URL;
  let file: Blob;
  try {
    url = new URL(address, document.baseURI);
    file = await download(url, controls);
  } catch (cause) {
    const advice = 'Check the address, and that its server allows this site to read it (CORS).';
    const reason = (cause as Error).message.replace(/\.$/, '');
    throw new LowtorchError('INVALID_INPUT', `could not fetch ${address}: ${reason}. ${advice}`, { cause });
  }
  // Files of weights are found only beside a URL.
  const { externalData } = await inspect(file, { ...controls, shallow: true });
  return { name: nameIn(url), source: externalData.length > 0 ? url.href : file, options: {} };
}
