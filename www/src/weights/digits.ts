const MOST_DIGITS = 17;

/** Formats numbers with four significant digits, or with as many as tell `a` and `b` apart. */
export function formatterApart(a: number, b: number): (value: number) => string {
  let digits = 4;
  while (a !== b && digits < MOST_DIGITS && a.toPrecision(digits) === b.toPrecision(digits)) digits++;
  return (value) => (Number.isSafeInteger(value) ? String(value) : value.toPrecision(digits));
}
