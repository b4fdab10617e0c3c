// Reads a shape as Python, this page or people write it.

export type Size = number | string;

const NAME = /^[\p{L}_][\p{L}\p{N}_.]*$/u;
/** Each stands for a dynamic size that no other axis shares. */
const FREE = /^(\?|-1|none|null)$/i;
/** The letter x between sizes, as in `Nx3x224x224`. One inside a name, as in `max_len`, is left alone. */
const TIMES = /(?<=[\dA-Z])x(?=[\dA-Z])|(?<=\d)x(?=\w)|x(?=\d+x\d)|\s+x\s+|×/;

function unwrapped(text: string): string {
  const inner = /^(?:torch\.Size)?\((.*)\)$|^\[(.*)\]$/s.exec(text.trim());
  return inner ? unwrapped(inner[1] ?? inner[2] ?? '') : text.trim();
}

function wordsOf(text: string, stated: readonly Size[]): string[] {
  // A formula of the file may hold any of the separators.
  const formulas = stated.map(String).filter((size) => !NAME.test(size) && !/^\d+$/.test(size));
  const longestFirst = formulas.toSorted((a, b) => b.length - a.length);
  const hidden = longestFirst.reduce((rest, formula, at) => rest.replaceAll(formula, `#${at}`), text);
  const inside = unwrapped(hidden);
  const separator = /[,;，]/.test(inside) ? /[,;，]/ : new RegExp(`${TIMES.source}|(?<=\\d)\\s*\\*\\s*(?=\\d)|\\s+`);
  const words = inside.split(separator).map((word) => word.trim().replace(/^(["'])(.*)\1$/, '$2'));
  return words.filter(Boolean).map((word) => word.replace(/#(\d+)/g, (mark, at) => longestFirst[at] ?? mark));
}

/** `stated` is the shape that the file gives, whose formulas may stay. An error names the cause. */
export function sizesOf(text: string, stated: readonly Size[] = []): Size[] {
  return wordsOf(text, stated).map((word, axis) => {
    if (word === String(stated[axis])) return stated[axis] as Size;
    if (FREE.test(word)) return '?';
    if (NAME.test(word)) return word;
    const number = Number(word);
    if (number === 0) throw new Error('a size of 0 would leave it empty. Give a name to keep the axis dynamic.');
    if (Number.isSafeInteger(number) && number > 0) return number;
    if (!Number.isNaN(number)) throw new Error(`${word} is not a size. Give a whole number from 1 up, or a name.`);
    throw new Error(`"${word}" is neither a number nor a name. Write a shape such as batch, 3, 224, 224.`);
  });
}

export const textOf = (sizes: readonly Size[]) => sizes.join(', ');
