import type { StartWorker } from '../engine/messages.ts';

/**
 * Next.js gives only a path. The development server of Vite before 8 moves a package's scripts into a cache, without
 * the files beside them.
 */
export function locate({ href }: URL): URL {
  return new URL(
    href.replace('/node_modules/.vite/deps/', '/node_modules/lowtorch/pkg/dist/'),
    globalThis.location?.href,
  );
}

/** A worker's own script must come from the page's origin, but it may import one from elsewhere. */
export function reachable(bundled: URL): URL | string {
  const script = locate(bundled);
  if (script.origin === location.origin) return script;
  return URL.createObjectURL(new Blob([`import ${JSON.stringify(script.href)};`], { type: 'text/javascript' }));
}

export function workerAt(script: () => URL): StartWorker {
  return (onReply, onFailure) => {
    if (typeof Worker === 'undefined') throw new Error('no worker can be started from here');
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
