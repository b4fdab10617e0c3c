import { type InferenceSession, Tensor } from 'lowtorch';
import { inBackground } from '../background.ts';
import type { PlainTensor } from '../tensors.ts';
import type { Prepared } from './choice.ts';
import { prepare, type Setup } from './prepare.ts';

/** What the outputs are shown against. */
export type Context = Pick<Prepared, 'picture' | 'tokens' | 'waveform' | 'rate'>;

type Tensors = Map<string, PlainTensor>;

interface Given extends Context {
  tensors: Tensors;
}

export const tensorOf = ({ type, data, dims }: PlainTensor) => new Tensor(type, data, dims);

/** The tensors that come from files. One input's file may fill others, unless those have a choice of their own. */
export async function gatherFiles(setups: Setup[], signal: AbortSignal): Promise<Given> {
  const given: Given = { tensors: new Map() };
  for (const setup of setups) {
    const { feeds, missing, picture, tokens, waveform, rate } = await prepare(setup, signal);
    if (missing) throw new Error(`${missing} for ${setup.input.name}, or switch it to Example.`);
    for (const [name, tensor] of feeds) if (!setup.taken.includes(name)) given.tensors.set(name, tensor);
    given.picture ??= picture;
    given.tokens ??= tokens;
    given.waveform ??= waveform;
    given.rate ??= rate;
  }
  return given;
}

/** Fills the other inputs with examples or random values, whose dynamic sizes agree with the given tensors. */
export async function completeFeeds(session: InferenceSession, setups: Setup[], given: Tensors, signal: AbortSignal) {
  const examples = new Map(Object.entries(await session.exampleInputs()));
  const tensors = new Map<string, PlainTensor>(examples);
  const bound = new Map<string | number, number>();
  const notes: string[] = [];
  const turnOf = ({ input, choice }: Setup) => (given.has(input.name) ? 0 : choice.kind === 'random' ? 1 : 2);

  async function standIn({ input, sized, choice, role }: Setup, example: PlainTensor): Promise<PlainTensor> {
    const isRandom = choice.kind === 'random';
    const dims = example.dims.map((size, axis) => {
      const name = input.dims[axis];
      const chosen = sized.dims[axis];
      if (typeof name !== 'string') return size;
      return bound.get(name) ?? (isRandom && typeof chosen === 'number' ? chosen : size);
    });
    const request = { input, role, dims, example };
    if (isRandom) return inBackground('randomTensor', request, signal);
    if (dims.join() === example.dims.join()) return example;
    const { tensor, how } = await inBackground('resizedExample', request, signal);
    notes.push(`The example of ${input.name} has other sizes, so it ${how}.`);
    return tensor;
  }

  for (const setup of setups.toSorted((a, b) => turnOf(a) - turnOf(b))) {
    const { name, dims } = setup.input;
    const example = examples.get(name);
    if (!example) continue;
    const tensor = given.get(name) ?? (await standIn(setup, example));
    tensors.set(name, tensor);
    for (const [axis, size] of dims.entries()) if (!bound.has(size)) bound.set(size, tensor.dims[axis] as number);
  }
  return { feeds: Object.fromEntries(Array.from(tensors, ([name, tensor]) => [name, tensorOf(tensor)])), notes };
}
