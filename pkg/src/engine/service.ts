// What a worker does with its messages.

import { LowtorchError, reasonOf } from '../error.ts';
import type { ModelInfo, RawTensor } from '../generated/types.js';
import { LocalEngine, type Runtime } from './engine.ts';
import type { Call, Reply } from './messages.ts';
import type { Request } from './protocol.ts';
import { serve } from './threads.ts';

type Post = (reply: Reply, transfer: ArrayBuffer[]) => void;

/** So many nodes or values take the receiving thread a few milliseconds. */
const PART_ITEMS = 1000;

/** Takes the long lists out of a model's description, so that no one message holds up a page. */
function* partsOf(id: number, info: Partial<ModelInfo> | undefined): Generator<Reply> {
  for (const graph of ['graph', 'converted'] as const) {
    for (const list of ['nodes', 'values'] as const) {
      const all: unknown[] = info?.[graph]?.[list].splice(0) ?? [];
      for (let start = 0; start < all.length; start += PART_ITEMS) {
        yield { kind: 'part', id, path: [graph, list], items: all.slice(start, start + PART_ITEMS) };
      }
    }
  }
}

function send(id: number, request: Request, post: Post, canShare: boolean): void {
  let transfer: ArrayBuffer[] = [];
  if (request.kind === 'write' && !canShare) {
    const bytes = request.bytes.slice();
    [request, transfer] = [{ ...request, bytes }, [bytes.buffer]];
  } else if (request.kind === 'done' && Array.isArray(request.value)) {
    transfer = request.value.flatMap(({ bytes }: Partial<RawTensor>) => (bytes?.length ? bytes.buffer : []));
  } else if (request.kind === 'done') {
    for (const part of partsOf(id, request.value as Partial<ModelInfo>)) post(part, []);
  }
  post({ kind: 'request', id, request }, transfer);
}

/** Only an uncaught exception tells a browser worker's starter that it failed. A rejected promise would not. */
function die(error: unknown): void {
  queueMicrotask(() => {
    throw error;
  });
}

export function service(runtime: Runtime, post: Post): (call: Call) => void {
  const canShare = runtime.threads !== undefined;
  const announce = (table?: Uint32Array) => canShare && post({ kind: 'instance', cancelledJobs: table }, []);
  let engine: LocalEngine;

  async function reply(id: number, work: Promise<Request>): Promise<void> {
    try {
      send(id, await work, post, canShare);
    } catch (error) {
      const { code, message } =
        error instanceof LowtorchError ? error : { code: 'INTERNAL' as const, message: reasonOf(error) };
      post({ kind: 'failure', id, code, message }, []);
    }
  }

  return (call) => {
    if (call.method === 'configure') engine = new LocalEngine(call.variant, runtime, announce);
    else if (call.method === 'serve') serve(call.start, () => post({ kind: 'ready' }, [])).catch(die);
    else if (call.method === 'start') reply(call.id, engine.start(call.id, call.task));
    else if (call.method === 'resume') reply(call.id, engine.resume(call.id, call.answer));
    else if (call.method === 'drop') engine.drop(call.id);
    else for (const id of call.ids) engine.dropHeld(id);
  };
}
