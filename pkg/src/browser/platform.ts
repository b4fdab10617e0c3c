import { openUrl, urlBeside } from '../http/open.ts';
import type { Platform } from '../platform.ts';
import { WorkerEngine } from './worker-engine.ts';

export const platform: Platform = {
  engine: new WorkerEngine(),
  open: openUrl,
  openBeside: (model, parts, opening) => openUrl(urlBeside(model, parts), opening),
};
