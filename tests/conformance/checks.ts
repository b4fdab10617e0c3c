/** It gives a line for the report, or throws. */
export type Check = [title: string, check: () => string | Promise<string>];

/** Runs and prints the checks whose title holds one of `filters`, or all without any. Gives the number that failed. */
export async function runChecks(checks: Check[], filters: string[] = []): Promise<number> {
  const kept = checks.filter(([title]) => filters.length === 0 || filters.some((part) => title.includes(part)));
  if (kept.length === 0) {
    throw new Error(`no check matches. The checks are: ${checks.map(([title]) => title.trim()).join('; ')}.`);
  }
  const width = Math.max(...kept.map(([title]) => title.length)) + 2;
  let failures = 0;
  for (const [title, check] of kept) {
    try {
      console.log(title.padEnd(width) + (await check()));
    } catch (error) {
      failures++;
      console.log(`${title.padEnd(width)}FAILED: ${(error as Error).message}`);
    }
  }
  return failures;
}
