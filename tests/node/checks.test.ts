import assert from 'node:assert/strict';
import { test } from 'node:test';
import { type Check, runChecks } from '../conformance/checks.ts';

const CHECKS: Check[] = [
  ['throws', () => assert.fail('at once')],
  ['rejects', () => Promise.reject(new Error('later'))],
  ['passes', async () => 'well'],
];

test('conformance checks go on after a failure, which is printed and counted', async (t) => {
  const { mock } = t.mock.method(console, 'log', () => {});
  assert.equal(await runChecks(CHECKS), 2);
  assert.equal(await runChecks(CHECKS, ['pass', 'other']), 0);
  assert.deepEqual(
    mock.calls.map((call) => call.arguments[0]),
    ['throws   FAILED: at once', 'rejects  FAILED: later', 'passes   well', 'passes  well'],
  );
});

test('a filter that keeps no conformance check fails', async () => {
  await assert.rejects(runChecks(CHECKS, ['other']), /no check matches.*throws; rejects; passes/);
});
