// The files beside a model, as people save and edit them.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readKit } from '../../www/src/try/tasks/kit.ts';

const NAMES = { labels: 'labels.txt', config: 'config.json', preprocessor: 'preprocessor_config.json' };
const kitOf = (kind: keyof typeof NAMES, content: string | Buffer) =>
  readKit({ files: { [kind]: new File([content], NAMES[kind]) }, metadata: {} });

test('labels are read with a byte order mark and any line ends', async () => {
  const { labels } = await kitOf('labels', '\ufeffcafé\r\ndog\rn01440764 tench\n');
  assert.deepEqual(labels?.names, ['café', 'dog', 'tench']);
});

for (const encoding of ['latin1', 'utf16le'] as const) {
  test(`labels in ${encoding} are refused, with the cause`, async () => {
    const { labels, problems } = await kitOf('labels', Buffer.from('café\ndog\n', encoding));
    assert.equal(labels, undefined);
    assert.match(problems.join(), /^labels\.txt is not saved as UTF-8/);
  });
}

test("a config may hold Python's infinities, and numbers in quotes", async () => {
  const config = '{"limit": [0, Infinity], "id2label": {"0": "a: NaN, b", "1": "dog"}, "eos_token_id": ["2", 7]}';
  const { labels, endIds } = await kitOf('config', config);
  assert.deepEqual(
    [labels?.names, endIds],
    [
      ['a: NaN, b', 'dog'],
      [2, 7],
    ],
  );
  const { recipe } = await kitOf('preprocessor', '{"size": "224", "image_mean": ["0.5"]}');
  assert.deepEqual([recipe?.size, recipe?.mean], [{ width: 224, height: 224 }, [0.5]]);
});

test('a rate or a filter that the page lacks is named, and not replaced by another', async () => {
  assert.match((await kitOf('preprocessor', '{"sampling_rate": 16}')).problems.join(), /no sampling_rate from/);
  assert.match((await kitOf('preprocessor', '{"size": 224, "resample": 5}')).problems.join(), /a filter that/);
});
