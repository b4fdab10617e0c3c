import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openHarness } from '../support/chromium.ts';
import { fixtures } from '../support/fixtures.ts';
import { host } from '../support/host.ts';
import { testNetworks } from '../support/network-tests.ts';
import type * as calls from '../support/url-calls.ts';
import { type Call, testUrls } from '../support/url-tests.ts';

const harness = await openHarness<typeof calls>(new URL('../support/url-calls.ts', import.meta.url), fixtures);
after(harness.close);
const { call } = await harness.openPage('relaxed');

testUrls(call as Call);
testNetworks(call as Call, { isBrowser: true });

test('a server that does not allow this origin is named', async (t) => {
  const { url } = await host(t, new Uint8Array(8), { refusesOtherOrigins: true });
  assert.match(await call('failure', url), new RegExp(`^INVALID_INPUT: could not fetch ${url}: .*CORS`));
});
