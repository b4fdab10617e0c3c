import { Worker } from 'node:worker_threads';
import type { StartWorker } from '../engine/messages.ts';
import { reasonOf } from '../error.ts';

/** On a server, Next.js with webpack gives the path at which a browser would ask. It keeps the package's own address. */
export function locate({ href }: URL, name: string): URL {
  return new URL(URL.canParse(href) ? href : import.meta.url.replace(/[^/]*$/, name));
}

export function workerAt(script: () => URL): StartWorker {
  return (onReply, onFailure) => {
    // The process's own options, such as a loader or a script to evaluate, are not meant for this.
    const worker = new Worker(script(), { execArgv: [] });
    worker.on('message', onReply).on('error', (error) => onFailure(reasonOf(error)));
    worker.unref();
    return {
      post: (call, transfer) => worker.postMessage(call, transfer),
      setBusy: (isBusy) => (isBusy ? worker.ref() : worker.unref()),
      stop: () => worker.terminate(),
    };
  };
}
