import { InferenceSession, type Profile, type Tensor } from '../index.ts';
import { type Command, MODEL_FLAGS, wholeNumber } from './command.ts';
import { table, valueRow } from './terminal.ts';
import { preview, valuesOf } from './values.ts';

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

export const runCommand: Command = {
  about: 'Run a model on its example inputs',
  takesModel: true,
  flags: {
    ...MODEL_FLAGS,
    threads: { value: 'N', about: 'How many threads to use (default: one for each core, up to 8)' },
    profile: { about: 'Also tell the time and the GFLOP/s of each step' },
  },
  async execute(model, options, flags) {
    const session = await InferenceSession.create(model, {
      ...options,
      threads: wholeNumber('threads', flags.threads, 2),
    });
    const inputs = await session.exampleInputs();
    const start = performance.now();
    const outputs = await session.run(inputs);
    const milliseconds = performance.now() - start;
    const profile = flags.profile ? await session.profile(inputs) : undefined;
    await session.release();
    const describe = ([name, tensor]: [string, Tensor]) => ({ name, type: tensor.type, dims: tensor.dims });
    const data = {
      inputs: Object.entries(inputs).map(describe),
      outputs: Object.entries(outputs).map((entry) => ({ ...describe(entry), data: valuesOf(entry[1]) })),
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
        ...(profile ? profileRows(profile) : []),
      ],
    };
  },
};
