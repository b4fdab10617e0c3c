// The worker's entry: an engine behind messages.

import { LocalEngine } from '../engine/engine.ts';
import { compile } from '../engine/instance.ts';
import type { Request } from '../engine/protocol.ts';
import type { Thread, ThreadStart } from '../engine/threads.ts';
import { LowtorchError, reasonOf } from '../error.ts';
import type { RawTensor } from '../generated/types.js';
import type { Call, Reply } from './messages.ts';

/** Compiles while it downloads. That needs a type which some servers do not send. */
async function download(url: URL): Promise<WebAssembly.Module> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  // Only the response itself gets the browser's cache of compiled code.
  const headers = { 'content-type': 'application/wasm' };
  const isTyped = response.headers.get('content-type') === headers['content-type'];
  return WebAssembly.compileStreaming(isTyped ? response : new Response(response.body, { headers }));
}

function spawn(start: ThreadStart): Thread {
  // Bundlers find the worker by exactly this expression.
  const worker = new Worker(new URL('./thread.js', import.meta.url), { type: 'module' });
  worker.postMessage(start);
  const ready = new Promise((resolve, reject) => Object.assign(worker, { onmessage: resolve, onerror: reject }));
  return { ready, stop: () => worker.terminate() };
}

const spawner = crossOriginIsolated ? { cores: navigator.hardwareConcurrency, spawn } : undefined;

// A message comes back at once, where a timer would wait 4 ms.
const { port1, port2 } = new MessageChannel();
const paused: (() => void)[] = [];
port1.onmessage = () => paused.shift()?.();

function nextTask(): Promise<void> {
  port2.postMessage(null);
  return new Promise((resolve) => paused.push(resolve));
}

function buffersOf(request: Request): ArrayBuffer[] {
  if (request.kind === 'write') return [request.bytes.buffer as ArrayBuffer];
  if (request.kind !== 'done' || !Array.isArray(request.value)) return [];
  return request.value.flatMap((item: Partial<RawTensor>) => item.bytes?.buffer ?? []);
}

async function reply(id: number, work: Promise<Request>): Promise<void> {
  try {
    let request = await work;
    if (request.kind === 'write') request = { ...request, bytes: request.bytes.slice() };
    postMessage({ id, request } satisfies Reply, { transfer: buffersOf(request) });
  } catch (error) {
    const { code, message } =
      error instanceof LowtorchError ? error : { code: 'INTERNAL' as const, message: reasonOf(error) };
    postMessage({ id, code, message } satisfies Reply);
  }
}

let engine: LocalEngine;

addEventListener('message', ({ data: call }: MessageEvent<Call>) => {
  if (call.method === 'configure') engine = new LocalEngine(() => compile(call.variant, download), nextTask, spawner);
  else if (call.method === 'start') reply(call.id, engine.start(call.id, call.task));
  else if (call.method === 'resume') reply(call.id, engine.resume(call.id, call.answer));
  else engine.drop(call.id);
});
