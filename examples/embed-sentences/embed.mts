// Embeds sentences in Node, and prints how close each is to the first. It downloads all-MiniLM-L6-v2 (90 MB).
// npx tsx embed.mts [--model PATH_OR_URL --tokenizer PATH_OR_URL] "A cat naps." "A kitten sleeps." "Rates rose."
// Outside the checkout, install lowtorch and @huggingface/tokenizers first.

import { readFile } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { Tokenizer } from '@huggingface/tokenizers';
import { InferenceSession, Tensor } from 'lowtorch';

const HUB = 'https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main';
const { values: files, positionals: sentences } = parseArgs({
  allowPositionals: true,
  options: {
    model: { type: 'string', default: `${HUB}/onnx/model.onnx` },
    tokenizer: { type: 'string', default: `${HUB}/tokenizer.json` },
  },
});

const read = async (from: string) => (/^https?:/.test(from) ? (await fetch(from)).text() : readFile(from, 'utf8'));
const tokenizer = new Tokenizer(JSON.parse(await read(files.tokenizer)), {});
const session = await InferenceSession.create(files.model);

/** The mean of the tokens' vectors, scaled to a length of 1. */
async function embed(sentence: string): Promise<number[]> {
  const { ids, attention_mask } = tokenizer.encode(sentence);
  const rows = { input_ids: ids, attention_mask, token_type_ids: ids.map(() => 0), position_ids: [...ids.keys()] };
  const wanted = Object.entries(rows).filter(([name]) => session.inputNames.includes(name));
  const feeds = Object.fromEntries(wanted.map(([name, row]) => [name, new Tensor('int64', row, [1, row.length])]));
  const tokens = Object.values(await session.run(feeds))[0]?.data as Float32Array;
  const sum = Array<number>(tokens.length / ids.length).fill(0);
  for (const [index, value] of tokens.entries()) sum[index % sum.length] = (sum[index % sum.length] ?? 0) + value;
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}

const vectors = await Promise.all(sentences.map(embed));
for (const [index, vector] of vectors.entries()) {
  const cosine = vector.reduce((sum, value, axis) => sum + value * (vectors[0]?.[axis] ?? 0), 0);
  console.log(cosine.toFixed(3), sentences[index]);
}
