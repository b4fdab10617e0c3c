// The entry of a browser's workers.

import { service } from '../engine/service.ts';
import { workerAt } from './link.ts';
import { runtime } from './runtime.ts';

// Only an isolated page may share memory between threads, and WebKitGTK does not even then.
const threads =
  globalThis.crossOriginIsolated && typeof SharedArrayBuffer !== 'undefined'
    ? { cores: navigator.hardwareConcurrency, startWorker: workerAt(() => new URL(location.href)) }
    : undefined;
const handle = service({ ...runtime, threads }, (reply, transfer) => postMessage(reply, { transfer }));
addEventListener('message', ({ data }) => handle(data));
