// The entry of a thread of the pool.

import { parentPort, workerData } from 'node:worker_threads';
import { serve } from '../engine/threads.ts';

serve(workerData, () => parentPort?.postMessage(null));
