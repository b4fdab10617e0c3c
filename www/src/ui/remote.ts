import { inspect } from 'lowtorch';
import { spillToBlob } from '../../../pkg/src/browser/spill.ts';
import { absolute, openResponse, openUrl } from '../../../pkg/src/http/open.ts';
import { companionsBeside } from './companions.ts';
import type { ModelFile } from './useOpenModel.ts';
import type { Controls } from './work.ts';

/** All views read one download, so it goes straight into a Blob. */
const INTO_BLOB = { isBrowser: true, heldBytes: -1, spill: spillToBlob };

function nameIn(url: URL): string {
  const last = url.pathname.split('/').at(-1) ?? '';
  // Decodes escapes, and keeps a stray percent sign.
  return new URLSearchParams(`name=${last.replace(/[+&]/g, encodeURIComponent)}`).get('name') || 'model';
}

/** Tells whether the server answers range requests, unless it answers with the whole file. */
async function probe(url: URL, signal: AbortSignal): Promise<Response | boolean> {
  const answer = await fetch(url, { headers: { Range: 'bytes=0-0' }, cache: 'no-store', signal }).catch(
    () => undefined,
  );
  if (answer?.status === 200) return answer;
  // One byte of a compressed answer decodes to none.
  const byte = answer?.status === 206 ? await answer.blob().catch(() => undefined) : undefined;
  return byte?.size === 1;
}

async function download(from: URL | Response, controls: Controls): Promise<Blob> {
  const opening = { ...controls, needs: 'repeatedly', held: { bytes: 0 } } as const;
  const reader = await (from instanceof URL
    ? openUrl(from, opening, INTO_BLOB)
    : openResponse(from, opening, INTO_BLOB));
  await reader.close?.();
  return reader.read(0, reader.size) as Blob;
}

/** Downloads a model once for all views. With `byRanges`, only if they cannot read the parts that they need. */
export async function modelAt(address: string, controls: Controls, { byRanges = false } = {}): Promise<ModelFile> {
  const url = absolute(address, document.baseURI);
  const linked = { name: nameIn(url), address: url.href, options: {}, companions: companionsBeside(url) };
  const answer = byRanges && (await probe(url, controls.signal));
  if (answer === true) return { ...linked, source: url.href };
  const file = await download(answer || url, controls);
  // Files of weights are found only beside a URL.
  const { externalData } = await inspect(file, { ...controls, shallow: true });
  return { ...linked, source: externalData.length > 0 ? url.href : file };
}
