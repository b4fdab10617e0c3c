import { softmax } from '../../ui/softmax.ts';
import type { TokenizerFile } from '../inputs/choice.ts';
import type { PlainTensor } from '../tensors.ts';
import { numbersOf } from './numbers.ts';
import { loadTokenizer, textOfToken } from './tokenizer.ts';

const TOP = 5;
const MAX_LABEL_BYTES = 2 ** 24;
const MAX_LABELS = 2 ** 18;
/** Wide enough for the rounding of bfloat16. */
const SUM_TOLERANCE = 0.01;

export async function topClasses({ scores, tokenizer }: { scores: PlainTensor; tokenizer?: TokenizerFile }) {
  const values = Float64Array.from(numbersOf(scores));
  const sum = values.reduce((sum, value) => sum + value);
  const areProbabilities = Math.abs(sum - 1) < SUM_TOLERANCE && values.every((value) => value >= 0);
  const probabilities = areProbabilities ? values : softmax(values);
  if (probabilities.some(Number.isNaN)) throw new Error('The scores hold NaN or infinity. Look at them under Values.');
  const top: { index: number; probability: number }[] = [];
  probabilities.forEach((probability, index) => {
    if (probability <= (top[TOP - 1]?.probability ?? -1)) return;
    top.push({ index, probability });
    top.sort((a, b) => b.probability - a.probability).splice(TOP);
  });
  const loaded = tokenizer && (await loadTokenizer(tokenizer));
  const classes = top.map((entry) => ({ ...entry, token: loaded && textOfToken(loaded.tokenizer, entry.index) }));
  return { classes, areProbabilities };
}

const withoutSynset = (label: string) => label.replace(/^n\d{8}[\s:,]+/, '');

/** A list, a map from index to label, or a config.json that holds such a map. Keras pairs a synset with each label. */
function labelsOfJson(json: { id2label?: object }, wrong: (why: string) => Error): string[] {
  const labels: string[] = [];
  for (const [key, value] of Object.entries(json.id2label ?? json)) {
    const label = Array.isArray(value) ? value.at(-1) : value;
    if (!/^\d+$/.test(key) || Number(key) >= MAX_LABELS || typeof label !== 'string') {
      const entry = JSON.stringify(key.slice(0, 40));
      throw wrong(labels.length > 0 || json.id2label ? `has the entry ${entry}, which is no label` : 'holds no labels');
    }
    labels[Number(key)] = label;
  }
  return labels;
}

export async function readLabels(file: File): Promise<string[]> {
  const wrong = (why: string) =>
    new Error(`${file.name} ${why}. Choose a text file with a label per line, a JSON list, or a config.json.`);
  if (file.size > MAX_LABEL_BYTES) throw wrong('is too large for labels');
  const text = (await file.text()).trimEnd();
  if (text.includes('\0')) throw wrong('is not UTF-8 text');
  let labels = text ? text.split(/\r\n?|\n/) : [];
  // A line such as [UNK] starts no JSON.
  if (/\.json$/i.test(file.name) || /^\s*[[{]\s*"/.test(text)) {
    let json: object | null;
    try {
      json = JSON.parse(text);
    } catch {
      throw wrong('is not valid JSON');
    }
    labels = labelsOfJson(json ?? {}, wrong);
  }
  if (labels.length === 0) throw wrong('holds no labels');
  if (labels.length > MAX_LABELS) throw wrong('holds too many labels');
  return Array.from(labels, (label = '') => withoutSynset(label.trim()));
}
