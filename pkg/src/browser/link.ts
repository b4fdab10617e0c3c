import { installed } from '../engine/installed.ts';
import type { StartWorker } from '../engine/messages.ts';

/** A worker's own script must come from the page's origin, but it may import one from elsewhere. */
export function reachable(script: URL): URL | string {
  if (script.origin === location.origin) return installed(script);
  return URL.createObjectURL(new Blob([`import ${JSON.stringify(script.href)};`], { type: 'text/javascript' }));
}

export function workerAt(script: () => URL): StartWorker {
  return (onReply, onFailure) => {
    const worker = new Worker(reachable(script()), { type: 'module' });
    worker.onmessage = ({ data }) => onReply(data);
    worker.onerror = (event) => {
      event.preventDefault();
      onFailure(event.message ?? `${script()} did not load`);
    };
    return {
      post: (call, transfer = []) => worker.postMessage(call, transfer),
      setBusy() {},
      stop: () => worker.terminate(),
    };
  };
}
