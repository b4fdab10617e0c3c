// SmolLM2-135M with its cache, in each form that the benchmark and the conformance suite use.

import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import { writeCases } from '../../scripts/bench/published.ts';
import { cache, root, run } from '../../scripts/setup/shell.ts';
import { exportModels, modelsFolder, sourceOf } from './models.ts';

/** Paths from the cache. `genai` is the 4-bit file of onnxruntime-genai's builder, and the others are ours. */
export const FILES = {
  genai: 'published/smollm2_token/model.onnx',
  int4: 'language/int4.onnx',
  int8: 'language/int8.onnx',
  float16: 'language/float16.onnx',
};
export const TOKENIZER = 'published-sources/HuggingFaceTB-SmolLM2-135M-Instruct/tokenizer.json';

/** Ours are converted anew, since the converter may have changed. */
export function writeFiles(): void {
  writeCases(['smollm2_token']);
  const source = join(modelsFolder, sourceOf(exportModels(['smollm2'], { peer: false })[0] as string));
  mkdirSync(join(cache, 'language'), { recursive: true });
  for (const weights of ['int4', 'int8', 'float16'] as const) {
    const args = ['convert', source, '-o', join(cache, FILES[weights]), '--weights', weights];
    run(process.execPath, [join(root, 'pkg/dist/cli.js'), ...args], { stdio: ['ignore', 'ignore', 2] });
  }
}

export const loadTokenizer = () => new Tokenizer(JSON.parse(readFileSync(join(cache, TOKENIZER), 'utf8')), {});
