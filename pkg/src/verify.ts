import { type Criteria, errorOf, matches, type OutputError, SHRUNK_TOLERANCES } from './checks/compare.ts';
import { type Divergence, firstDivergence } from './checks/divergence.ts';
import { runAtOtherSizes, type Sizes } from './checks/other-sizes.ts';
import { roundingErrors } from './checks/shrinking.ts';
import { type Opened, type Trial, withTrial } from './checks/trial.ts';
import { type ConvertOptions, computingOf, gatherBlobs, readingOf, writeOpened, writingOf } from './convert.ts';
import { describe, invalid, LowtorchError } from './error.ts';
import { type ExternalData, readWhole } from './external-data.ts';
import type { LoadOptions, ValueInfo } from './generated/types.js';
import { perform } from './job.ts';
import { type ModelJob, withModel } from './model.ts';
import { arraysInNumpy, feedsFor, type GivenArray, matchedByName, withInputsFrom } from './numpy/feeds.ts';
import { checkOptions } from './options.ts';
import type { Source } from './source.ts';
import { checkedTensor, type Tensor, type Tensors } from './tensor.ts';

export interface VerifyOptions extends Omit<ConvertOptions, 'useExternalData' | 'externalDataName'> {
  /** The converted file. The default is to convert the model now, with the options of `convert`. */
  onnx?: Source;
  /** Its weights, if they are apart and not beside it. */
  onnxExternalData?: ExternalData | null;
  /** The inputs, as tensors or a `.npz` file. The default is the model's examples. */
  feeds?: Readonly<Tensors> | Source;
  /** PyTorch's outputs for those inputs, in the same forms. The default is to compare with the plain lowering. */
  expected?: Readonly<Tensors> | Source;
  /** The relative error that is allowed, in place of the usual one. */
  tolerance?: number;
}

export interface Verification {
  matches: boolean;
  /** What the outputs were compared with. */
  reference: 'expected' | 'lowering';
  outputs: (OutputError & { matches: boolean })[];
  /** Where the file first leaves the plain lowering, if that explains a mismatch. */
  divergence: Divergence | null;
  /** The comparison with the plain lowering at other sizes, if the model has dynamic ones and takes others. */
  otherSizes: { sizes: Sizes; matches: boolean; outputs: Verification['outputs']; error: string | null } | null;
  /** All this in a few sentences. */
  summary: string;
}

interface Given {
  signature: Pick<Trial, 'inputs' | 'outputs'>;
  feeds: Tensors;
  expected: Tensors;
  reference: Verification['reference'];
}

/** By how much of its length a float32 value may differ on the way. Rounding alone gives a hundredth of this. */
const VALUE_TOLERANCE = 1e-4;

async function arraysOf(given: VerifyOptions['feeds'], what: string, options: VerifyOptions) {
  if (given === undefined) return undefined;
  if (Object.prototype.toString.call(given) !== '[object Object]') {
    return arraysInNumpy(await readWhole(given as Source, what, options));
  }
  const array = ([name, value]: [string, Tensor]): GivenArray => {
    const tensor = checkedTensor(value, `${describe(name)} in ${what}`);
    return { name, tensor, statedType: tensor.type };
  };
  return Object.entries(given).map(array);
}

/** One file may hold both the inputs and the outputs. */
function without(arrays: GivenArray[], others: ValueInfo[], own: ValueInfo[]): GivenArray[] {
  const isIn = (values: ValueInfo[], { name }: GivenArray) => values.some((value) => value.name === name);
  return arrays.filter((array) => isIn(own, array) || !isIn(others, array));
}

/** Not every output need be given. */
function expectedOf({ inputs, outputs }: Trial, arrays: GivenArray[]): Tensors {
  const names = outputs.map(({ name }) => name);
  const own = without(arrays, inputs, outputs);
  // PyTorch has no name for a model's only output, so people choose their own.
  const named = names.length === 1 && own.length === 1 ? own.map((only) => ({ ...only, name: names[0] })) : own;
  const matched = matchedByName(named, names, 'output');
  if (matched.size === 0) throw invalid(`expected holds no output. Give one of ${names.map(describe).join(', ')}.`);
  return Object.fromEntries([...matched].map(([name, { tensor }]) => [name, tensor]));
}

/** The file's name for each of the model's. A file from another exporter has names of its own, in the same order. */
function counterparts(
  model: ValueInfo[],
  file: ValueInfo[],
  what: string,
  renamed?: readonly string[],
): (name: string) => string {
  const [ours, theirs] = [model, file].map((values) => values.map(({ name }) => name)) as [string[], string[]];
  if (!renamed && ours.every((name) => theirs.includes(name))) return (name) => name;
  if (ours.length === theirs.length) return (name) => theirs[ours.indexOf(name)] ?? name;
  const lists = `${theirs.map(describe).join(', ')}, but the model has ${ours.map(describe).join(', ')}`;
  throw invalid(`the ONNX file has the ${what} ${lists}. Check that it was converted from this model.`);
}

async function judge(expected: Tensors, got: (name: string) => Tensor, criteria: Criteria, signal?: AbortSignal) {
  const judged: Verification['outputs'] = [];
  for (const [name, tensor] of Object.entries(expected)) {
    const compared = { got: got(name), expected: tensor, signal };
    const error = await errorOf(name, compared);
    judged.push({ ...error, matches: await matches(compared, error, criteria) });
  }
  return judged;
}

function otherSizesSentence({ sizes, matches, error }: NonNullable<Verification['otherSizes']>): string {
  const list = Object.entries(sizes)
    .map(([name, size]) => `${name} = ${size}`)
    .join(', ');
  if (matches) return `It also matches the plain lowering with ${list}.`;
  return error ? `But with ${list} it fails: ${error}` : `But with ${list} it differs from the plain lowering.`;
}

function summaryOf({ reference, outputs, divergence, otherSizes }: Omit<Verification, 'summary'>): string {
  const other = reference === 'expected' ? 'the expected outputs' : "lowtorch's plain, unoptimised lowering";
  const wrong = outputs.filter((output) => !output.matches).map(({ name }) => describe(name));
  const matches = wrong.length === 0;
  const sentences = [`The ONNX file ${matches ? 'matches' : `differs, in ${wrong.join(', ')}, from`} ${other}.`];
  if (otherSizes) sentences.push(otherSizesSentence(otherSizes));
  if (divergence) {
    const module = divergence.module || "the model's forward";
    sentences.push(`The first node that diverges is ${divergence.node}, a ${divergence.operator} in ${module}.`);
  } else if (!matches && reference === 'expected') {
    sentences.push(
      'No node departs from the plain lowering, so check that those outputs come from this model, in eval mode, on these inputs.',
    );
  }
  if (reference === 'lowering')
    sentences.push("That is not PyTorch itself: give PyTorch's outputs to compare with it.");
  return sentences.join(' ');
}

/** The model, its file, and what is fed to each. */
interface Pair {
  model: Opened;
  file: Opened;
  feeds: Tensors;
  fileFeeds: Tensors;
  outputName(name: string): string;
}

/** float16 arithmetic is judged as float16 weights are. */
const roundingOf = ({ weights, precision }: VerifyOptions) =>
  weights ?? (precision === 'float16' ? precision : undefined);

async function locate({ model, file, feeds, fileFeeds, outputName }: Pair, options: VerifyOptions) {
  const { tolerance, signal } = options;
  const weights = roundingOf(options);
  const converted = await withTrial(file, { plain: true }, (trial) => trial.trace(fileFeeds));
  const { graph } = await perform({ kind: 'inspect', input: file.input, options: { shallow: true } }, file.driver);
  const exact = graph.values.some(({ type }) => type.endsWith('float16')) && !weights ? 1e-2 : VALUE_TOLERANCE;

  async function against(load: LoadOptions, criteria: Criteria, share: number): Promise<Divergence | null> {
    const reference = await withTrial(model, { ...load, plain: true }, (trial) => trial.trace(feeds));
    const got = (name: string) => converted.outputs[outputName(name)] as Tensor;
    const judged = await judge(reference.outputs, got, criteria, signal);
    const wrong = judged.filter(({ matches }) => !matches);
    return firstDivergence({
      graph,
      traced: converted.values,
      reference: reference.values,
      wrongOutputs: wrong.map(({ name }) => outputName(name)),
      // The wrong outputs themselves must not pass for right.
      share: wrong.reduce((least, { relativeError }) => Math.min(least, relativeError / 2), share),
    });
  }

  if (!weights) return against({}, { tolerance }, exact);
  // Rounded weights blur where a fault begins, so the first to compare with is a file that has the same rounding.
  const fault = await against({ asWritten: computingOf(options) }, {}, exact);
  return fault ?? against({}, { tolerance, weights }, SHRUNK_TOLERANCES[weights]);
}

async function compareFile(model: Opened, file: Opened, given: Given, options: VerifyOptions): Promise<Verification> {
  const { tolerance, signal } = options;
  const weights = roundingOf(options);

  async function compareOn(trial: Trial, { feeds, expected }: Pick<Given, 'feeds' | 'expected'>) {
    const inputName = counterparts(given.signature.inputs, trial.inputs, 'inputs', options.inputNames);
    const outputName = counterparts(given.signature.outputs, trial.outputs, 'outputs', options.outputNames);
    const fileFeeds = Object.fromEntries(Object.entries(feeds).map(([name, tensor]) => [inputName(name), tensor]));
    const got = await trial.run(fileFeeds);
    const rounding = weights && tolerance === undefined ? await roundingErrors(model, computingOf(options), feeds) : [];
    const outputs = await judge(
      expected,
      (name) => got[outputName(name)] as Tensor,
      { tolerance, weights, rounding },
      signal,
    );
    const pair = { model, file, feeds, fileFeeds, outputName };
    return { pair, outputs, inputName, matches: outputs.every((output) => output.matches) };
  }

  async function compareAtOtherSizes(trial: Trial, inputName: (name: string) => string) {
    const inputs = given.signature.inputs.flatMap(({ name }) =>
      trial.inputs.filter((own) => own.name === inputName(name)),
    );
    const other = await withTrial(model, { plain: true }, (plain) => runAtOtherSizes(plain, inputs, given.feeds));
    if (!other) return undefined;
    try {
      const { pair, outputs, matches } = await compareOn(trial, other);
      return { pair, result: { sizes: other.sizes, matches, outputs, error: null } };
    } catch (error) {
      if (!(error instanceof LowtorchError) || error.code !== 'INVALID_INPUT') throw error;
      return { result: { sizes: other.sizes, matches: false, outputs: [], error: error.message } };
    }
  }

  const { first, other } = await withTrial(file, {}, async (trial) => {
    const first = await compareOn(trial, given);
    return { first, other: first.matches ? await compareAtOtherSizes(trial, first.inputName) : undefined };
  });
  const matches = first.matches && other?.result.matches !== false;
  const wrong = first.matches ? other?.pair : first.pair;
  const divergence = !matches && wrong ? await locate(wrong, options) : null;
  const result = {
    matches,
    reference: given.reference,
    outputs: first.outputs,
    divergence,
    otherSizes: other?.result ?? null,
  };
  return { ...result, summary: summaryOf(result) };
}

/** Runs a converted file, and compares its outputs with PyTorch's or with those of the plain lowering. */
export async function verify(source: Source, options: VerifyOptions = {}): Promise<Verification> {
  checkOptions(options);
  const { onnx, onnxExternalData, onProgress, signal } = options;
  const feedArrays = await arraysOf(options.feeds, 'feeds', options);
  const expectedArrays = await arraysOf(options.expected, 'expected', options);

  async function givenBy(trial: Trial): Promise<Given> {
    const feeds = feedArrays
      ? feedsFor(trial, without(feedArrays, trial.outputs, trial.inputs))
      : await trial.exampleInputs();
    const expected = expectedArrays ? expectedOf(trial, expectedArrays) : await trial.run(feeds);
    return { signature: trial, feeds, expected, reference: expectedArrays ? 'expected' : 'lowering' };
  }

  const compare: ModelJob<Verification> = async (input, driver) => {
    const describeModel = () => perform({ kind: 'inspect', input, options: { shallow: true } }, driver);
    const { model, given } = await withInputsFrom(feedArrays ?? [], options.inputs, describeModel, async (inputs) => {
      const model = { input: { ...input, options: { ...input.options, inputs } }, driver } as Opened;
      return { model, given: await withTrial(model, { plain: true }, givenBy) };
    });
    const file =
      onnx === undefined
        ? await gatherBlobs((sink) => writeOpened(model, sink, writingOf(options)))
        : { onnx, externalData: onnxExternalData };
    return withModel(
      file.onnx,
      { externalData: file.externalData, fetch: options.fetch, onProgress, signal },
      (input, driver) => compareFile(model, { input, driver }, given, options),
    );
  };
  return withModel(source, options, compare, { needs: 'repeatedly', reading: readingOf(options) });
}
