import { InferenceSession, type Tensor } from '../index.ts';
import { type Command, MODEL_FLAGS } from './command.ts';
import { table, valueRow } from './terminal.ts';
import { preview, valuesOf } from './values.ts';

function rows(tensors: Record<string, Tensor>): string[] {
  return table(Object.entries(tensors).map(([name, tensor]) => [...valueRow({ name, ...tensor }), preview(tensor)]));
}

export const runCommand: Command = {
  about: 'Run a model on its example inputs',
  takesModel: true,
  flags: MODEL_FLAGS,
  async execute(model, options) {
    const session = await InferenceSession.create(model, options);
    const inputs = await session.exampleInputs();
    const start = performance.now();
    const outputs = await session.run(inputs);
    const milliseconds = performance.now() - start;
    await session.release();
    const describe = ([name, tensor]: [string, Tensor]) => ({ name, type: tensor.type, dims: tensor.dims });
    const data = {
      inputs: Object.entries(inputs).map(describe),
      outputs: Object.entries(outputs).map((entry) => ({ ...describe(entry), data: valuesOf(entry[1]) })),
      milliseconds,
    };
    return {
      data,
      lines: ['Inputs', ...rows(inputs), 'Outputs', ...rows(outputs), `Ran in ${milliseconds.toFixed(1)} ms`],
    };
  },
};
