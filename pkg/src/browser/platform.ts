import type { Platform } from '../platform.ts';
import { fetchBeside, fetchReader } from '../source.ts';
import { WorkerEngine } from './worker-engine.ts';

export const platform: Platform = { engine: new WorkerEngine(), open: fetchReader, openBeside: fetchBeside };
