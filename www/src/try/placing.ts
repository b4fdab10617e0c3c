// Finds the place for a file that was dropped on no card.

import { type Arrival, distanceTo } from '../ui/arrivals.ts';
import { stemOf } from '../ui/model.ts';
import { kindOfFile, kindsFor, withFile } from './inputs/choice.ts';
import type { Setups } from './inputs/useSetups.ts';
import type { LabelStore } from './outputs/labels.tsx';

interface Places {
  view: Element | null;
  inputs: Setups;
  outputNames: string[];
  labels: LabelStore;
}

/** Gives back the files that fit nowhere. Each card takes one. */
export function place(files: File[], point: Arrival['point'], { view, inputs, outputNames, labels }: Places): File[] {
  const cards = Array.from(view?.querySelectorAll('.try-card') ?? []);
  const used = new Set<string>();

  function nearest(side: 'Input' | 'Output', names: string[], file: File): string | undefined {
    function distanceOf(name: string): number {
      if (name === stemOf(file)) return -1;
      const card = cards.find((card) => card.getAttribute('aria-label') === `${side} ${name}`);
      return card && point ? distanceTo(card, point) : Number.MAX_VALUE;
    }
    const [name] = names.filter((name) => !used.has(`${side} ${name}`)).sort((a, b) => distanceOf(a) - distanceOf(b));
    if (name !== undefined) used.add(`${side} ${name}`);
    return name;
  }

  function isPlaced(file: File): boolean {
    const kind = kindOfFile(file);
    const fitting = inputs.setups.filter(({ input }) => kind && kind in kindsFor(input)).map(({ input }) => input.name);
    const name = kind ? nearest('Input', fitting, file) : nearest('Output', outputNames, file);
    if (name === undefined) return false;
    if (kind) inputs.edit(name, withFile(kind, file));
    else labels.read(name, file);
    return true;
  }

  return files.filter((file) => !isPlaced(file));
}
