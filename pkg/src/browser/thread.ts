// The entry of a thread of the pool.

import { serve, type ThreadStart } from '../engine/threads.ts';

addEventListener('message', ({ data }: MessageEvent<ThreadStart>) => serve(data, () => postMessage(null)));
