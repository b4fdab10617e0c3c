import type { Profile, Tensor } from '../index.ts';
import { writeNpz } from '../numpy/index.ts';
import { type Command, MODEL_FLAGS, wholeNumber } from './command.ts';
import { FEED_FLAG, openWithFeeds, splitFeed } from './feeds.ts';
import { checkOutput, discardOnSignal, OutputFile } from './output-file.ts';
import { table, valueRow } from './terminal.ts';
import { preview } from './values.ts';

const SHOWN_STEPS = 30;

function rows(tensors: Record<string, Tensor>): string[] {
  return table(Object.entries(tensors).map(([name, tensor]) => [...valueRow({ name, ...tensor }), preview(tensor)]));
}

function profileRows({ steps, milliseconds }: Profile): string[] {
  const slowest = [...steps].sort((a, b) => b.milliseconds - a.milliseconds).slice(0, SHOWN_STEPS);
  const row = (step: (typeof steps)[number]) => [
    `${step.milliseconds.toFixed(2)} ms`,
    `${((100 * step.milliseconds) / (milliseconds || 1)).toFixed(1)}%`,
    step.gflops > 0 ? `${step.gflops.toFixed(1)} GFLOP/s` : '',
    step.kernel,
    `[${step.dims.join(', ')}]`,
    step.module,
  ];
  return [`The slowest ${slowest.length} of ${steps.length} steps`, ...table(slowest.map(row))];
}

function save(path: string, outputs: Record<string, Tensor>): void {
  const [bytes, file] = [writeNpz(outputs), new OutputFile(path)];
  discardOnSignal([file]);
  file.write(bytes);
  file.commit();
}

export const runCommand: Command = {
  about: 'Run a model on your inputs, or on its examples',
  takesModel: true,
  flags: {
    feed: FEED_FLAG,
    output: { short: 'o', value: 'OUT.npz', about: 'Save the outputs, for numpy.load' },
    ...MODEL_FLAGS,
    threads: { value: 'N', about: 'How many threads to use (default: one for each core, up to 8)' },
    'no-guards': { about: "Do not check the export's conditions" },
    profile: { about: 'Also tell the time and the GFLOP/s of each step' },
  },
  async execute(model, options, flags, { feed: feeds = [] }) {
    const { output } = flags;
    const threads = wholeNumber('threads', flags.threads, 2);
    const sources = [model, flags['external-data'], ...feeds.map((feed) => splitFeed(feed).path)];
    if (output !== undefined) checkOutput(output, sources);
    const { session, inputs } = await openWithFeeds(model, { ...options, threads, guards: !flags['no-guards'] }, feeds);
    const start = performance.now();
    const outputs = await session.run(inputs);
    const milliseconds = performance.now() - start;
    const profile = flags.profile ? await session.profile(inputs) : undefined;
    await session.release();
    if (output) save(output, outputs);
    const describe = ([name, tensor]: [string, Tensor]) => ({ name, type: tensor.type, dims: tensor.dims });
    const data = {
      inputs: Object.entries(inputs).map(describe),
      outputs: Object.entries(outputs).map((entry) => ({ ...describe(entry), data: entry[1] })),
      milliseconds,
      ...(profile && { profile }),
    };
    return {
      data,
      lines: [
        'Inputs',
        ...rows(inputs),
        'Outputs',
        ...rows(outputs),
        `Ran in ${milliseconds.toFixed(1)} ms`,
        ...(output ? [`Wrote ${output}`] : []),
        ...(profile ? profileRows(profile) : []),
      ],
    };
  },
};
