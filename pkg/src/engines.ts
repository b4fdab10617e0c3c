// Chooses where a call's work runs: in the shared worker, or on the calling thread.

import { platform } from '#platform';
import { LocalEngine } from './engine/engine.ts';
import type { Engine, PoolSize } from './engine/protocol.ts';
import { detectVariant } from './engine/variant.ts';
import { LowtorchError, reasonOf } from './error.ts';
import { perform } from './job.ts';

let local: LocalEngine | undefined;
let lacksWorkers = false;

async function prepared(engine: Engine, pool?: PoolSize): Promise<Engine> {
  await perform({ kind: 'prepare', pool }, { engine });
  return engine;
}

/** It has no threads: they would be workers, and a page's main thread may not wait for them. */
async function onThisThread(): Promise<Engine> {
  local ??= new LocalEngine(detectVariant(platform.locate), platform.runtime);
  return prepared(local);
}

/** A broken deployment or a lost connection fails here too, and the next call then tries the worker again. */
async function inPlaceOfWorker(workerFailure: LowtorchError): Promise<Engine> {
  try {
    const engine = await onThisThread();
    lacksWorkers = true;
    return engine;
  } catch (cause) {
    if (reasonOf(cause) === reasonOf(workerFailure)) throw cause;
    const message = `${workerFailure.message} The calling thread failed too: ${reasonOf(cause)}.`;
    throw new LowtorchError('INTERNAL', message);
  }
}

/** An engine with its wasm loaded. Unless `worker` says which, it is the worker's wherever one can be started. */
export async function chooseEngine(worker?: boolean, pool?: PoolSize): Promise<Engine> {
  if (worker === false || (worker === undefined && (lacksWorkers || !platform.hasWorkers()))) return onThisThread();
  try {
    return await prepared(platform.worker, pool);
  } catch (error) {
    if (worker || platform.worker.hasAnswered) throw error;
    return inPlaceOfWorker(error as LowtorchError);
  }
}
