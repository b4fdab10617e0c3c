import { parseJson } from './json.ts';
import { readText, type Wrong } from './utf8.ts';

const MAX_LABEL_BYTES = 2 ** 24;
const MAX_LABELS = 2 ** 18;

const withoutSynset = (label: string) => label.replace(/^n\d{8}[\s:,]+/, '');

/**
 * A list, a map from index to label, a config.json that holds such a map, or a vocab.json, which maps the other way.
 * Keras pairs a synset with each label.
 */
function labelsOfJson(json: { id2label?: object }, wrong: Wrong): string[] {
  const labels: string[] = [];
  const entries = Object.entries(json.id2label ?? json);
  const isVocabulary = !Array.isArray(json) && entries.every(([, value]) => Number.isInteger(value));
  for (const [key, value] of isVocabulary ? entries.map(([token, id]) => [`${id}`, token]) : entries) {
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
    new Error(
      `${file.name} ${why}. Choose a UTF-8 text file with a label per line, a JSON list, a config.json or a vocab.json.`,
    );
  if (file.size > MAX_LABEL_BYTES) throw wrong('is too large for labels');
  const text = (await readText(file, wrong)).trimEnd();
  if (text.includes('\0')) throw wrong('is not saved as UTF-8');
  // A line such as [UNK] starts no JSON.
  const isJson = /\.json$/i.test(file.name) || /^\s*[[{]\s*"/.test(text);
  const lines = text ? text.split(/\r\n?|\n/) : [];
  const labels = isJson ? labelsOfJson(parseJson(text, wrong), wrong) : lines;
  if (labels.length === 0) throw wrong('holds no labels');
  if (labels.length > MAX_LABELS) throw wrong('holds too many labels');
  return Array.from(labels, (label = '') => withoutSynset(label.trim() || label));
}
