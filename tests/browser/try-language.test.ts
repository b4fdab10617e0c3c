import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fixtures } from '../support/fixtures.ts';
import { holdNextMessage, region } from '../support/page.ts';
import {
  assertNear,
  chooseFile,
  compare,
  fill,
  inputCard,
  numbers,
  outputCard,
  press,
  rankingOf,
  runAndSave,
  runModel,
  says,
  write,
  writer,
  writtenText,
} from '../support/try.ts';
import { serveHosts } from '../support/try-hosts.ts';

const { inBoth } = await serveHosts();
const path = (name: string) => join(fixtures, 'try/language', name);
const expected = JSON.parse(readFileSync(path('expected.json'), 'utf8'));
const { prompt, texts } = expected as { prompt: string; texts: string[] };
const TOKENIZER = path('tokenizer.json');

inBoth('a decoder with a cache streams the text of PyTorch, and stops', async ({ page, open, check }) => {
  await open(path('cached.pt2'));
  await says(writer(page), 'It needs its tokenizer to write.');
  await check('A decoder without its tokenizer');
  await chooseFile(writer(page), TOKENIZER);
  await assert.rejects(write(page, '', 12), /Type a prompt/);
  const { text, tally } = await write(page, prompt, 12);
  assert.equal(text, texts[12]);
  assert.match(tally, /^12 tokens, at [\d.]+ tokens a second\./);
  await check('A written text');
  // This prompt is read in two parts.
  assert.equal((await write(page, expected.longPrompt, 12)).text, expected.afterLong);

  await writer(page).getByLabel('Prompt').fill(prompt);
  await writer(page).getByLabel('Written text').waitFor({ state: 'detached' });
  const deliver = await holdNextMessage(page, "message.name === 'nextToken' && message.request.written.length === 5");
  await press(writer(page), 'Write');
  await says(writer(page), /^5 tokens/);
  assert.equal(await writtenText(page), texts[5]);
  await press(writer(page), 'Stop');
  await says(writer(page), 'Stopped.');
  await deliver();
  assert.equal(await writtenText(page), texts[5]);

  await fill(writer(page), 'Temperature', '10');
  const drawn = [(await write(page, prompt, 12)).text, (await write(page, prompt, 13)).text?.slice(0, 20)];
  assert.equal(new Set([texts[12], ...drawn]).size, 3);

  // One run gets an empty cache.
  await inputCard(page, 'input_ids').getByRole('textbox').fill(prompt);
  const { logits, new_key_0 } = await runAndSave(page);
  assertNear(numbers(logits).slice(-expected.logits.length), expected.logits, 1e-4, 'a logit');
  assert.deepEqual(new_key_0?.dims, [1, 1, 3, 16]);
});

inBoth('so do merged decoders and those without a cache, up to their end', async ({ page, open }) => {
  await open(path('merged.onnx'), TOKENIZER);
  assert.equal((await write(page, prompt, 12)).text, texts[12]);

  await open(path('whole.pt2'), TOKENIZER, path('generation_config.json'));
  const ended = await write(page, prompt, 12);
  assert.equal(ended.text, expected.beforeEnd);
  assert.match(ended.tally, /The model ended the text/);

  const input = inputCard(page, 'input_ids');
  const position = outputCard(page, 'logits').getByRole('spinbutton', { name: /^Position/ });
  await input.getByRole('textbox').fill('the cat');
  await runModel(page);
  await fill(outputCard(page, 'logits'), /^Position/, '1');
  await input.getByRole('textbox').fill(prompt);
  await runModel(page);
  assert.equal(await position.inputValue(), '3');
  assert.deepEqual(await input.getByRole('listitem').allInnerTexts(), ['the', '␣cat', '␣sat']);
  await rankingOf(outputCard(page, 'logits'), texts[1]?.replace(' ', '␣') as string);

  await open(path('fixed.pt2'), TOKENIZER);
  const full = await write(page, prompt, 12);
  assert.equal(full.text, texts[8]);
  assert.match(full.tally, /reads no more than 10 tokens/);
  await assert.rejects(write(page, expected.longPrompt, 12), /The prompt has 73 tokens, and the model reads up to 10/);
});

inBoth(
  'a decoder of fixed length that scores its last position is padded on the left',
  async ({ page, open, check }) => {
    await open(path('last.pt2'), TOKENIZER);
    assert.equal((await write(page, prompt, 6)).text, texts[6]);
    const input = inputCard(page, 'input_ids');
    await input.getByRole('textbox').fill(prompt);
    await says(input, '3 tokens, padded on the left to 10.');
    assertNear(numbers((await runAndSave(page)).logits), expected.logits, 1e-4, 'a logit');
    await input.getByLabel('Padding').selectOption('After the text');
    await says(input, 'The model scores only the last position, which is now padding.');

    await open(path('unmasked.pt2'), TOKENIZER);
    await input.getByRole('textbox').fill(prompt);
    for (const scope of [input, writer(page)]) await says(scope, 'it reads the padding before the text');
    await check('A warning about padding');
  },
);

inBoth('numbered inputs get their purpose, and embeddings compare', async ({ page, open, check }) => {
  await open(path('numbered.pt2'), TOKENIZER);
  await inputCard(page, 'inputs_0').getByRole('textbox').fill(expected.pair[1]);
  assertNear(numbers((await runAndSave(page)).pooler_output), expected.pooled, 1e-5, 'the embedding');
  const purposeOf = (name: string) => inputCard(page, name).getByLabel('Purpose');
  assert.deepEqual(
    [await purposeOf('inputs_1').inputValue(), await purposeOf('inputs_2').inputValue()],
    ['segment', 'mask'],
  );

  const card = region(page, 'Compare two texts');
  const assertCosine = async (name: string) =>
    assertNear([await compare(page, expected.pair)], [expected.cosines[name]], 1e-4, name);
  await assertCosine('mean');
  await check('Two texts compared');
  for (const pooling of ['first', 'last']) {
    await card.getByLabel('Pooling').selectOption(pooling);
    await card.getByLabel('Cosine').waitFor({ state: 'detached' });
    await assertCosine(pooling);
  }
  await card.getByLabel('Embedding').selectOption('pooler_output');
  await assertCosine('pooler');

  await open(path('gained.pt2'), TOKENIZER);
  await inputCard(page, 'ids').getByRole('textbox').fill(expected.pair[1]);
  const times = (gains: number[]) => expected.ids.map((id: number, at: number) => id * (gains[at] as number));
  assert.deepEqual(numbers((await runAndSave(page)).y), times([3, 3, 3]));
  await says(page, 'The example of gain has other sizes, so it is 3 throughout.');
  await purposeOf('gain').selectOption('Positions');
  assert.deepEqual(numbers((await runAndSave(page)).y), times([0, 1, 2]));
});
