import { BlobReads } from '../engine/blob-reads.ts';
import type { Runtime } from '../engine/engine.ts';

/** Compiles while it downloads. That needs a type which some servers do not send. */
async function load(url: URL): Promise<WebAssembly.Module> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  // Only the response itself gets the browser's cache of compiled code.
  const headers = { 'content-type': 'application/wasm' };
  const isTyped = response.headers.get('content-type') === headers['content-type'];
  return WebAssembly.compileStreaming(isTyped ? response : new Response(response.body, { headers }));
}

let channel: MessageChannel | undefined;
const paused: (() => void)[] = [];

/** A message comes back at once, where a timer would wait 4 ms. */
function nextTask(): Promise<void> {
  if (!channel) {
    channel = new MessageChannel();
    channel.port1.onmessage = () => paused.shift()?.();
  }
  channel.port2.postMessage(null);
  return new Promise((resolve) => paused.push(resolve));
}

export const runtime: Runtime = { load, nextTask, readsOf: (file) => new BlobReads(file as Blob) };
