import type { Kit, KitFiles } from '../kit/kit.ts';
import { type Json, numberIn, positive, rateOf, readJson } from './json.ts';
import { readLabels } from './labels.ts';
import { fromMetadata } from './metadata.ts';
import { fromPreprocessor } from './preprocessor.ts';

type Part = Partial<Kit>;

const jsonOf = (file: File) =>
  readJson(file, (why) => new Error(`${file.name} ${why}. Get the file again from where the model came.`));

function endIdsOf({ eos_token_id }: Json): number[] | undefined {
  const ids = [eos_token_id].flat().map(numberIn).filter(Number.isInteger);
  return ids.length > 0 ? ids : undefined;
}

async function fromConfig(file: File): Promise<Part> {
  const config = await jsonOf(file);
  const names = config.id2label ? await readLabels(file) : [];
  // Transformers makes up such names for a model that has none.
  const hasNames = names.some((name) => !/^LABEL_\d+$/.test(name));
  return {
    labels: hasNames ? { names, source: file.name } : undefined,
    isMultiLabel: config.problem_type === 'multi_label_classification',
    outputRate: rateOf(config.sampling_rate),
    endIds: endIdsOf(config),
    maxPositions: positive(config.max_position_embeddings ?? config.n_positions),
  };
}

async function fromGeneration(file: File): Promise<Part> {
  const config = await jsonOf(file);
  return { endIds: endIdsOf(config), temperature: config.do_sample ? (positive(config.temperature) ?? 1) : undefined };
}

async function fromVoice(file: File): Promise<Part> {
  const { audio, inference = {}, phoneme_id_map } = await jsonOf(file);
  if (!phoneme_id_map) throw new Error(`${file.name} holds no phonemes. Use the file that comes with the Piper voice.`);
  const { noise_scale = 0.667, length_scale = 1, noise_w = 0.8 } = inference;
  return { outputRate: rateOf(audio?.sample_rate), scales: [noise_scale, length_scale, noise_w].map(Number) };
}

const namesIn = async (file: File) => ({ names: await readLabels(file), source: file.name });

/** Where two sources speak of one thing, the later one here counts. A file that cannot be used spoils no other. */
export async function readKit({ files, metadata }: { files: KitFiles; metadata: Record<string, string> }) {
  const { tokenizer, voice } = files;
  const kit: Kit = { sources: [], problems: [] };
  function add(source: string, part: Part) {
    const known = Object.entries(part).filter(([, value]) => value);
    Object.assign(kit, Object.fromEntries(known));
    if (known.length > 0) kit.sources.push(source);
  }
  const readers: [File | undefined, (file: File) => Promise<Part>][] = [
    [tokenizer?.file, async () => ({ tokenizer })],
    [files.config, fromConfig],
    [files.generation, fromGeneration],
    [files.preprocessor, async (file) => fromPreprocessor(await jsonOf(file), file.name)],
    [voice?.file, async (file) => ({ ...(await fromVoice(file)), tokenizer: voice })],
    [files.vocabulary, async (file) => ({ alphabet: await namesIn(file) })],
    [files.labels, async (file) => ({ labels: await namesIn(file) })],
  ];
  add("the model's metadata", fromMetadata(metadata));
  for (const [file, read] of readers) {
    try {
      if (file) add(file.name, await read(file));
    } catch (error) {
      kit.problems.push((error as Error).message);
    }
  }
  return kit;
}
