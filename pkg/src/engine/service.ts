// What a worker does with its messages.

import { LowtorchError, reasonOf } from '../error.ts';
import type { RawTensor } from '../generated/types.js';
import { LocalEngine, type Runtime, type Sharing } from './engine.ts';
import { Mailbox } from './mailbox.ts';
import type { Call, Reply } from './messages.ts';
import { partsOf } from './parts.ts';
import type { Answer, Request } from './protocol.ts';
import { serve } from './threads.ts';

type Post = (reply: Reply, transfer: ArrayBuffer[]) => void;

function send(id: number, request: Request, post: Post, sharing?: Sharing, answer?: Answer): void {
  if (request.kind === 'read' && Array.isArray(answer)) {
    const spent = answer[0]?.buffer as ArrayBuffer;
    post({ kind: 'request', id, request, spent }, [spent]);
    return;
  }
  let transfer: ArrayBuffer[] = [];
  if (request.kind === 'write' && !sharing) {
    const bytes = request.bytes.slice();
    [request, transfer] = [{ ...request, bytes }, [bytes.buffer]];
  } else if (request.kind === 'done' && Array.isArray(request.value)) {
    transfer = request.value.flatMap(({ bytes }: Partial<RawTensor>) => (bytes?.length ? bytes.buffer : []));
  } else if (request.kind === 'done') {
    for (const part of partsOf(request)) {
      post({ kind: 'part', id, part }, []);
      sharing?.admitGuests();
    }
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
  const mailbox = runtime.threads && new Mailbox();
  const sharing: Sharing | undefined = mailbox && {
    announce: (signals) => post({ kind: 'instance', signals, mailbox: mailbox.buffer }, []),
    admitGuests() {
      const waiting = mailbox.take((task) => engine.canStartAsGuest(task));
      for (const [id, task] of waiting) reply(id, () => engine.startAsGuest(id, task));
    },
  };
  let engine: LocalEngine;

  /** What is no promise is sent before this returns. */
  async function reply(id: number, work: () => Request | Promise<Request>, answer?: Answer): Promise<void> {
    try {
      const request = work();
      send(id, request instanceof Promise ? await request : request, post, sharing, answer);
    } catch (error) {
      const { code, message } =
        error instanceof LowtorchError ? error : { code: 'INTERNAL' as const, message: reasonOf(error) };
      post({ kind: 'failure', id, code, message }, []);
    }
  }

  return (call) => {
    switch (call.method) {
      case 'configure':
        engine = new LocalEngine(call.variant, runtime, sharing);
        break;
      case 'serve':
        serve(call.start, () => post({ kind: 'ready' }, [])).catch(die);
        break;
      case 'start':
        if (call.slot === undefined || mailbox?.withdraw(call.slot, call.id))
          reply(call.id, () => engine.start(call.id, call.task));
        break;
      case 'resume':
        reply(call.id, () => engine.resume(call.id, call.answer), call.answer);
        break;
      case 'trim':
        engine.trim(call.session, call.run);
        break;
      case 'drop':
        engine.drop(call.id);
        post({ kind: 'dropped' }, []);
        break;
      case 'dropHeld':
        for (const id of call.ids) engine.dropHeld(id);
    }
  };
}
