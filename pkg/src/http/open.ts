// Chooses how a URL is read: by ranges, or by one download.

import { describe, invalid, LowtorchError, reasonOf } from '../error.ts';
import { abortable } from '../job.ts';
import { isRequest, type Opening, type Reader } from '../source.ts';
import { bytesOf, chunksOf } from './body.ts';
import { download, type Network } from './download.ts';
import { HEAD_RANGE, rangeReader } from './ranges.ts';
import { RemoteFile, refusal } from './remote-file.ts';
import { discard, lengthOf } from './responses.ts';

/** A larger file is streamed, if it is read only once. */
const MAX_DOWNLOAD_BYTES = 400e6;

type Remote = string | URL | Request;

export function absolute(url: string | URL, base = globalThis.location?.href): URL {
  try {
    return new URL(url, base);
  } catch (cause) {
    throw invalid(`could not fetch ${describe(String(url))}: it is not a valid address.`, { cause });
  }
}

async function openFile(file: RemoteFile, opening: Opening, network: Network): Promise<Reader> {
  const { needs } = opening;
  function whole(response: Response): Promise<Reader> {
    const declared = lengthOf(response) ?? 0;
    return download(bytesOf(file, response, { start: 0, least: declared }), declared, opening, network);
  }
  // A blob: or a data: URL is in memory already, and Node 20 cuts its ranges a byte short.
  if (!file.name.startsWith('http')) return whole(await file.request());
  if (needs !== 'parts') {
    const response = await file.request();
    if (needs === 'repeatedly' || (lengthOf(response) ?? 0) <= MAX_DOWNLOAD_BYTES) return whole(response);
    // Before the next request, which a server may make wait for this one.
    discard(response);
  }
  const first = await file.request(HEAD_RANGE).catch((error) => {
    // An older browser sends a preflight for any range, which the server may refuse.
    if (!network.isBrowser || !(error instanceof LowtorchError && error.cause)) throw error;
    return file.request();
  });
  if (first.status === 200) return whole(first);
  return (await rangeReader(file, first, needs, whole)) ?? whole(await file.request());
}

export async function openUrl(source: Remote, opening: Opening, network: Network): Promise<Reader> {
  const address = isRequest(source) ? source : absolute(source);
  if (isRequest(address) && address.method !== 'GET') {
    throw invalid(`a Request for a file must be a GET, but is a ${address.method}. Fetch it, and pass the Response.`);
  }
  const file = new RemoteFile(address, opening, network.isBrowser);
  try {
    const reader = await openFile(file, opening, network);
    const close = async () => {
      file.close();
      await reader.close?.();
    };
    return { ...reader, close, isRemote: true };
  } catch (error) {
    file.close();
    throw error;
  }
}

/** Only the caller knows how it was asked for, so it cannot be asked for again. */
export async function openResponse(response: Response, opening: Opening, network: Network): Promise<Reader> {
  const name = response.url.slice(0, 300) || 'the Response';
  if (response.bodyUsed || response.body?.locked) throw invalid('the Response has been read. Pass a clone of it.');
  if (response.type === 'opaque') throw invalid("the Response is opaque. Fetch it without the mode 'no-cors'.");
  if (!response.ok) throw refusal(name, response);
  if (response.status === 206) throw invalid('the Response holds a part of a file. Fetch it without a Range.');
  async function* body() {
    const chunks = chunksOf(response);
    try {
      for (;;) {
        const { value } = await abortable(chunks.next(), opening.signal);
        if (!value) return;
        yield value;
      }
    } catch (cause) {
      opening.signal?.throwIfAborted();
      const advice = 'Try again, or pass a URL or a Request, whose downloads resume.';
      throw invalid(`could not read ${name}: ${reasonOf(cause)}. ${advice}`, { cause });
    } finally {
      chunks.return(undefined);
    }
  }
  return download(body(), lengthOf(response) ?? 0, opening, network);
}

/** A file in the folder of another, or below it. A Request lends it its headers. */
export function remoteBeside(model: Remote, parts: string[]): URL | Request {
  const url = new URL(`./${parts.map(encodeURIComponent).join('/')}`, absolute(isRequest(model) ? model.url : model));
  if (!isRequest(model)) return url;
  const { headers, credentials, cache, mode, redirect, referrerPolicy, signal } = model;
  return new Request(url, { headers, credentials, cache, mode, redirect, referrerPolicy, signal });
}
