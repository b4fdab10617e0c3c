// Apart from format.ts, whose import of the library the layout worker does without.

const grouped = new Intl.NumberFormat('en');

export const counted = (count: number, noun: string) => `${grouped.format(count)} ${noun}${count === 1 ? '' : 's'}`;

/** The elements of a shape whose sizes are all known. */
export const countOf = (dims: readonly (number | string)[]) =>
  dims.reduce<number>((count, size) => count * Number(size), 1);
