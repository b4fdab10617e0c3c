// SmolLM2 reads a prompt and writes on, with its cache in the engine, beside llama.cpp's wasm build.

import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { openHarness } from '../../tests/support/chromium.ts';
import { FILES, loadTokenizer, writeFiles } from '../../tests/support/smollm2.ts';
import { setUpNpmPackage } from '../setup/npm.ts';
import { setUpOracle, setUpUv } from '../setup/python.ts';
import { cache, fail, root, run, toStderr } from '../setup/shell.ts';
import type * as InPage from './language-page.ts';
import { watchMemory } from './memory.ts';
import { type BenchOptions, row } from './options.ts';
import { times } from './ratios.ts';

const GGUF = 'language/q4_0.gguf';
/** Every side must go on with this sentence, which shows that it computes the model. */
const SENTENCE = 'The river runs past the old mill, and then out to the sea. ';
const PROMPT_TOKENS = 128;
const WRITTEN_TOKENS = 32;
const POSITIONS = [128, 512, 2000];
/** A round of wllama takes many seconds. */
const MAX_ROUNDS = 5;

function writeGguf(): void {
  const path = join(cache, GGUF);
  if (existsSync(path)) return;
  const python = setUpOracle();
  const folder = join(cache, 'gguf');
  run(setUpUv(), ['pip', 'install', '--python', python, '--target', folder, 'gguf==0.19.0', '--no-deps'], toStderr);
  const env = { ...process.env, PYTHONPATH: folder };
  run(python, [join(root, 'tests/bench/language/gguf_file.py'), `${path}.part`], { ...toStderr, env });
  renameSync(`${path}.part`, path);
}

export async function raceLanguageModels(_: string[], { only = 'relaxed', threads, runs }: BenchOptions) {
  writeFiles();
  writeGguf();
  const tokenizer = loadTokenizer();
  const prompt: number[] = tokenizer.encode(SENTENCE.repeat(12)).ids.slice(0, PROMPT_TOKENS);
  const modules = setUpNpmPackage('@wllama/wllama', '3.8.1');
  const harness = await openHarness<typeof InPage>(new URL('language-page.ts', import.meta.url), cache, modules);
  try {
    const peer = await harness.openPage(only);
    await peer.call('loadWllama', '/@wllama/wllama/esm', GGUF, threads);
    const sides = new Map([['wllama', () => peer.call('wllamaRound', tokenizer.decode(prompt), WRITTEN_TOKENS)]]);
    for (const [name, file] of Object.entries(FILES)) {
      const tab = await harness.openPage(only);
      await tab.call('load', file, threads);
      await tab.call('round', prompt, WRITTEN_TOKENS);
      sides.set(name, () => tab.call('round', prompt, WRITTEN_TOKENS));
    }

    const best = new Map<string, [reading: number, writing: number]>();
    for (let round = 0; round < Math.min(runs, MAX_ROUNDS); round++) {
      for (const [name, next] of sides) {
        const { reading, writing, written } = await next();
        const text = typeof written === 'string' ? written : tokenizer.decode(written);
        if (!text.includes(SENTENCE.trim())) fail(`${name} wrote ${JSON.stringify(text)}`);
        const [bestReading, bestWriting] = best.get(name) ?? [0, 0];
        best.set(name, [Math.max(reading, bestReading), Math.max(writing, bestWriting)]);
      }
    }
    console.log(`Chromium ${harness.version}, ${only} SIMD, ${threads} thread(s), tokens a second at best`);
    row('file', 'reading', 'over wllama', 'writing', 'over wllama');
    const [peerReading, peerWriting] = best.get('wllama') as [number, number];
    for (const [name, [reading, writing]] of best) {
      row(name, reading.toFixed(1), times(reading / peerReading), writing.toFixed(1), times(writing / peerWriting));
    }

    row('\nfile and position', 'a token', 'its attention', 'memory');
    for (const name of ['genai', 'int4'] as const) {
      // A profile copies the cache, so each position has a page of its own.
      for (const position of POSITIONS) {
        const tab = await harness.openPage(only);
        const megabytes = await watchMemory(tab.page);
        await tab.call('load', FILES[name], threads);
        const token = await tab.call('tokenAt', prompt, position);
        const memory = `${(await megabytes()).toFixed(0)} MB`;
        const cells = [token, await tab.call('attentionTime')].map((milliseconds) => `${milliseconds.toFixed(1)} ms`);
        row(`${name}, ${position}`, ...cells, memory);
        await tab.close();
      }
    }
  } finally {
    await harness.close();
  }
}
