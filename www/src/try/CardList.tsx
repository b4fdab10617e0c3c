import type { ComponentChild } from 'preact';
import { Capped } from '../ui/Capped.tsx';

/** A decoder with a cache has dozens of inputs and outputs, of which the first few matter. */
const STEP = 6;

export function CardList({ cards }: { cards: ComponentChild[] }) {
  return (
    <Capped items={cards} step={STEP}>
      {(shown) => shown}
    </Capped>
  );
}
