import { inspect } from '../index.ts';
import { type Command, MODEL_FLAGS } from './command.ts';
import { section, table, toJson, valueRow } from './terminal.ts';

/** `--json` has the whole text. */
const shortened = (text: string) => toJson(text.length > 80 ? `${text.slice(0, 80)}…` : text);

export const inspectCommand: Command = {
  about: "Describe a model's inputs, outputs, weights and operators",
  takesModel: true,
  flags: MODEL_FLAGS,
  async execute(model, options) {
    const info = await inspect(model, options);
    const converting = info.opsets.filter(({ converts }) => converts);
    const others = (wanted: string) => info.otherValues.filter(({ role }) => role === wanted);
    const summary = [
      `Format: ${info.format}${info.producer && `, from ${info.producer}`}${info.opset ? `, at opset ${info.opset}` : ''}`,
      `Weights: ${info.weights.length + others('weight').length} tensors, ${info.parameters.toLocaleString('en')} values`,
      `Opsets: ${converting.length > 0 ? `${converting[0]?.opset} to ${converting.at(-1)?.opset}` : 'none'}`,
    ];
    const graph = [
      'Inputs',
      ...table([...info.inputs, ...others('input')].map(valueRow)),
      'Outputs',
      ...table([...info.outputs, ...others('output')].map(valueRow)),
      ...section('Conditions', info.conditions),
      ...section(
        'Metadata',
        Object.entries(info.metadata).map(([key, value]) => `${key}: ${shortened(value)}`),
      ),
      'Operators',
      ...table(info.operators.map(({ name, count, supported }) => [name, `${count}`, supported ? '' : 'unsupported'])),
    ];
    const details =
      info.format === 'checkpoint' ? ['Tensors (the file has no graph)', ...table(info.weights.map(valueRow))] : graph;
    return { data: info, lines: [...summary, ...details] };
  },
};
