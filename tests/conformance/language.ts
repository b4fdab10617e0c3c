// SmolLM2 with its cache in the engine: what smaller weights cost it, and the chat example.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'vite';
import { Decoder } from '../../examples/chat/decoder.ts';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { cache, root } from '../../scripts/setup/shell.ts';
import { launch } from '../support/chromium.ts';
import { modelsFolder, sourceOf } from '../support/models.ts';
import { Project } from '../support/outside.ts';
import { serveWith } from '../support/server.ts';
import { FILES, loadTokenizer, TOKENIZER, writeFiles } from '../support/smollm2.ts';
import { type Check, runChecks } from './checks.ts';

const TEXT_TOKENS = 512;
/** A perplexity may be so many times that of the export. */
const LARGEST_RATIOS = { float16: 1.001, int8: 1.03, int4: 1.4, genai: 1.6 };

/** English prose that every Python has: the chapter of its reference on the execution model. */
function text(): number[] {
  const script = "from pydoc_data.topics import topics; print(' '.join(topics['execmodel'].split()))";
  const prose = execFileSync(setUpOracle(), ['-c', script], { encoding: 'utf8' });
  return loadTokenizer().encode(prose).ids.slice(0, TEXT_TOKENS);
}

async function perplexityOf(model: string, tokens: number[]): Promise<number> {
  const decoder = await Decoder.load(model);
  let surprise = 0;
  for (const [index, next] of tokens.slice(1).entries()) {
    const logits = await decoder.read([tokens[index]]);
    surprise += Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - logits[next]), 0));
  }
  decoder.forget();
  await decoder.session.release();
  return Math.exp(surprise / (tokens.length - 1));
}

async function chat(model: string): Promise<string> {
  const project = new Project();
  cpSync(join(root, 'examples/chat'), project.folder, { recursive: true });
  project.lend('@huggingface/tokenizers');
  const alias = { lowtorch: join(root, 'pkg/dist/browser.js') };
  await build({ root: project.folder, logLevel: 'error', resolve: { alias } });
  const server = await serveWith(ISOLATION_HEADERS, [project.path('dist'), cache]);
  const browser = await launch();
  try {
    const page = await browser.newPage();
    await page.goto(`${server.url}?model=${model}&tokenizer=${TOKENIZER}`);
    const send = async (message: string) => {
      await page.getByLabel('Your message').fill(message);
      await page.getByRole('button', { name: 'Send' }).click();
    };
    const answer = async () => {
      await page.locator('[type=submit]:enabled').waitFor({ timeout: 120_000 });
      return page.locator('.assistant').last().innerText();
    };
    await send('What is the capital of France?');
    const first = await answer();
    assert.match(first, /Paris/);
    assert.match(await page.getByRole('status').innerText(), /^\d+ tokens a second$/);

    // The answer must be on the page, and still growing, for Stop to cut it short.
    await send('Write a long story about that city.');
    await page
      .locator('.assistant')
      .nth(1)
      .getByText(/\w+ \w+/)
      .waitFor();
    await page.getByRole('button', { name: 'Stop' }).click();
    const second = await answer();
    assert.ok(second.split(' ').length < 100, second);
    return first;
  } finally {
    await browser.close();
    server.close();
  }
}

export async function run(filters: string[]): Promise<number> {
  writeFiles();
  const tokens = text();
  const exact = await perplexityOf(join(modelsFolder, sourceOf('smollm2')), tokens);
  const perplexities = Object.entries(LARGEST_RATIOS).map(
    ([name, largest]): Check => [
      `perplexity, ${name}`,
      async () => {
        const own = await perplexityOf(join(cache, FILES[name]), tokens);
        const line = `${own.toFixed(2)}, where the export has ${exact.toFixed(2)}`;
        assert.ok(own < largest * exact, line);
        return line;
      },
    ],
  );
  const chats = ['genai', 'int4'].map((name): Check => [`chat, ${name}`, () => chat(FILES[name])]);
  return runChecks([...perplexities, ...chats], filters);
}
