// How soon a file past a limit is refused, under Node.

import { PAST_LIMITS } from '../../tests/support/past-limits.ts';
import { row } from './options.ts';

export async function timeRefusals(): Promise<void> {
  const { convert } = await import('lowtorch');
  row('past the limit on', 'ms', 'code');
  for (const { name, make, options } of PAST_LIMITS) {
    const [file, start] = [make(), performance.now()];
    const code = await convert(file, options).then(
      () => 'not refused',
      (error) => error.code,
    );
    row(name.slice(0, 30), (performance.now() - start).toFixed(0), code);
  }
}
