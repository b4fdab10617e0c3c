import { describe, invalid } from '../error.ts';
import type { RawTensor, Sizes, ValueInfo } from '../generated/types.js';

/** `freeDimensionOverrides`. A run is planned for the shapes that it gets, so they only narrow what it may get. */
export class FixedSizes {
  readonly #sizes: Map<string, number>;
  readonly #inputs: ValueInfo[];

  constructor(inputs: ValueInfo[], overrides: Readonly<Record<string, number>> = {}) {
    this.#sizes = new Map(Object.entries(overrides));
    this.#inputs = inputs;
  }

  all(): Sizes {
    return [...this.#sizes];
  }

  shapeOf({ dims }: ValueInfo): (number | string)[] {
    return dims.map((size) =>
      typeof size === 'string' && this.#sizes.has(size) ? Number(this.#sizes.get(size)) : size,
    );
  }

  check(feeds: [string, RawTensor][]): void {
    if (this.#sizes.size === 0) return;
    const given = new Map(feeds);
    for (const { name, dims } of this.#inputs) {
      for (const [axis, label] of dims.entries()) {
        const [fixed, size] = [
          typeof label === 'string' ? this.#sizes.get(label) : undefined,
          given.get(name)?.dims[axis],
        ];
        if (fixed === undefined || size === undefined || size === fixed) continue;
        const problem = `axis ${axis} of the input ${describe(name)} has size ${size}`;
        throw invalid(
          `${problem}, but freeDimensionOverrides fixes ${describe(label)} at ${fixed}. Change one of them.`,
        );
      }
    }
  }
}
