// In a process of its own, whose worker is refused any memory above 1 GB.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { InferenceSession } from 'lowtorch';
import { greedyModel, runGreedily } from '../support/neighbours.ts';
import { refused } from '../support/refusals.ts';
import { watchMemory } from '../support/shared-memory.ts';

watchMemory(2 ** 14);
const create = () => InferenceSession.create(greedyModel(), { threads: 1 });

test('where 4 GB are refused, models run in less, and a run that does not fit says so', async () => {
  const session = await create();
  assert.ok(await runGreedily(session, 10));
  await refused(runGreedily(session, 3000), 'LIMIT', 'refused to reserve 4 GB', 'only 1024 MB');
  assert.ok(await runGreedily(session, 10));
});

test('idle sessions give way, so that more of them run than their buffers would allow', async () => {
  for (const megabytes of [120, 600]) {
    const sessions = await Promise.all(Array.from({ length: 10 }, create));
    for (const session of sessions) assert.ok(await runGreedily(session, megabytes));
    if (megabytes === 600) {
      assert.ok((await Promise.all(sessions.map((session) => runGreedily(session, megabytes)))).every(Boolean));
    }
    await Promise.all(sessions.map((session) => session.release()));
  }
});
