// The entry of a browser's workers.

import { BlobReads } from '../engine/blob-reads.ts';
import type { Runtime } from '../engine/engine.ts';
import { service } from '../engine/service.ts';
import { workerAt } from './link.ts';

/** Compiles while it downloads. That needs a type which some servers do not send. */
async function load(url: URL): Promise<WebAssembly.Module> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  // Only the response itself gets the browser's cache of compiled code.
  const headers = { 'content-type': 'application/wasm' };
  const isTyped = response.headers.get('content-type') === headers['content-type'];
  return WebAssembly.compileStreaming(isTyped ? response : new Response(response.body, { headers }));
}

// A message comes back at once, where a timer would wait 4 ms.
const { port1, port2 } = new MessageChannel();
const paused: (() => void)[] = [];
port1.onmessage = () => paused.shift()?.();

function nextTask(): Promise<void> {
  port2.postMessage(null);
  return new Promise((resolve) => paused.push(resolve));
}

const runtime: Runtime = {
  load,
  nextTask,
  readsOf: (file) => new BlobReads(file as Blob),
  cores: crossOriginIsolated ? navigator.hardwareConcurrency : undefined,
  startWorker: workerAt(() => new URL(location.href)),
};
const handle = service(runtime, (reply, transfer) => postMessage(reply, { transfer }));
addEventListener('message', ({ data }) => handle(data));
