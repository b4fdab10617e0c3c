// In a process of its own, which must never have started a worker.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { after, test } from 'node:test';
import workers from 'node:worker_threads';
import { InferenceSession } from 'lowtorch';
import { checkWithoutWorkers } from '../support/calling-thread.ts';
import { checkSession } from '../support/cases.ts';
import { convnet, fixtures } from '../support/fixtures.ts';
import { serve } from '../support/server.ts';

const server = await serve(fixtures);
after(server.close);

let attempts = 0;
// Node's permission model refuses workers in this way.
workers.Worker = function refuse() {
  attempts++;
  throw new Error('Access to this API has been restricted');
} as never;
syncBuiltinESMExports();

test('worker: false runs a file without trying to start a worker', async () => {
  const session = await InferenceSession.create(convnet, { worker: false, threads: 2 });
  await checkSession(session, JSON.parse(readFileSync(`${convnet}.json`, 'utf8')));
  assert.equal(attempts, 0);
});

test('where no worker can be started, every call runs on the calling thread', () => checkWithoutWorkers(server.url));
