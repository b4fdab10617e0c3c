// The entry of Node's workers.

import { availableParallelism } from 'node:os';
import { parentPort } from 'node:worker_threads';
import { service } from '../engine/service.ts';
import { workerAt } from './link.ts';
import { runtime } from './runtime.ts';

const threads = { cores: availableParallelism(), startWorker: workerAt(() => new URL(import.meta.url)) };
parentPort?.on(
  'message',
  service({ ...runtime, threads }, (reply, transfer) => parentPort?.postMessage(reply, transfer)),
);
