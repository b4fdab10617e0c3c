// Sees and limits the memory of the next worker that Node starts.

import { syncBuiltinESMExports } from 'node:module';
import workers from 'node:worker_threads';

const script = (mostPages: number) => `import { workerData } from 'node:worker_threads';
WebAssembly.Memory = class extends WebAssembly.Memory {
  constructor(limits) {
    if (limits.maximum > ${mostPages}) throw new RangeError('could not allocate memory');
    super(limits);
    workerData.postMessage(this);
  }
};`;

/** Gives a function that tells the size of that memory in pages. */
export function watchMemory(mostPages = Infinity): () => number {
  const { port1, port2 } = new workers.MessageChannel();
  workers.Worker = class extends workers.Worker {
    constructor(url: URL) {
      const execArgv = ['--import', `data:text/javascript,${encodeURIComponent(script(mostPages))}`];
      super(url, { execArgv, workerData: port2, transferList: [port2] });
    }
  };
  syncBuiltinESMExports();
  let memory: WebAssembly.Memory;
  return () => {
    memory ??= workers.receiveMessageOnPort(port1)?.message;
    return memory.grow(0);
  };
}
