import { useState } from 'preact/hooks';
import { NumberField } from '../fields.tsx';
import { type PlainTensor, partOf } from '../tensors.ts';

/** One of the rows or images of `length` elements in a tensor, and a field to choose it if there are several. */
export function useItem(tensor: PlainTensor, length: number, noun: string, usual = 0) {
  const [chosen, setChosen] = useState<number>();
  const count = tensor.data.length / length;
  const index = Math.min(chosen ?? usual, count - 1);
  const field = count > 1 && (
    <NumberField
      label={`${noun} (of ${count})`}
      min={1}
      max={count}
      value={index + 1}
      onChange={(place = 1) => setChosen(place - 1)}
    />
  );
  return { index, part: partOf(tensor, index, length), field };
}
