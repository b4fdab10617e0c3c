import { type InferenceSession, Tensor } from 'lowtorch';
import { inBackground } from '../background.ts';
import type { PlainTensor } from '../tensors.ts';
import { type Prepared, roleOf } from './choice.ts';
import { prepare, type Setup } from './prepare.ts';

/** What the outputs are shown against. */
export type Context = Pick<Prepared, 'picture' | 'tokens' | 'waveform'>;

type Tensors = Map<string, PlainTensor>;

interface Given extends Context {
  tensors: Tensors;
}

/** The tensors that come from files. One input's file may fill others, unless those have a choice of their own. */
export async function gatherFiles(setups: Setup[], signal: AbortSignal): Promise<Given> {
  const given: Given = { tensors: new Map() };
  const open = new Set(setups.filter(({ choice }) => choice.kind === 'example').map(({ input }) => input.name));
  for (const setup of setups) {
    const { feeds, missing, picture, tokens, waveform } = await prepare(setup, signal);
    if (missing) throw new Error(`${missing} for ${setup.input.name}, or switch it to Example.`);
    for (const [name, tensor] of feeds)
      if (name === setup.input.name || open.has(name)) given.tensors.set(name, tensor);
    given.picture ??= picture;
    given.tokens ??= tokens;
    given.waveform ??= waveform;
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

  for (const { input, choice, sizes } of setups.toSorted((a, b) => turnOf(a) - turnOf(b))) {
    const example = examples.get(input.name);
    if (!example) continue;
    const isRandom = choice.kind === 'random';
    let tensor = given.get(input.name);
    if (!tensor) {
      const dims = example.dims.map((size, axis) => {
        const name = input.dims[axis];
        return typeof name === 'string' ? (bound.get(name) ?? (isRandom ? sizes.get(name) : size) ?? size) : size;
      });
      const keepsExample = !isRandom && dims.join() === example.dims.join();
      tensor = keepsExample ? example : await inBackground('randomTensor', { input, dims, example }, signal);
      if (!isRandom && !keepsExample) {
        notes.push(
          `The example of ${input.name} has other sizes, so it got ${roleOf(input) || input.type === 'string' ? 'plain' : 'random'} values.`,
        );
      }
    }
    tensors.set(input.name, tensor);
    for (const [axis, name] of input.dims.entries()) if (!bound.has(name)) bound.set(name, tensor.dims[axis] as number);
  }
  const feeds = Array.from(tensors, ([name, { type, data, dims }]) => [name, new Tensor(type, data, dims)] as const);
  return { feeds: Object.fromEntries(feeds), notes };
}
