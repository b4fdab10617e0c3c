import { basename } from 'node:path';
import { convertToStream } from '../index.ts';
import { type Command, MODEL_FLAGS, UsageError, wholeNumber } from './command.ts';
import { checkOutput, discardOnSignal, OutputFile } from './output-file.ts';
import { table, valueRow } from './terminal.ts';

const megabytes = (bytes: number) => `${Number((bytes / 1e6).toPrecision(3))} MB`;

export const convertCommand: Command = {
  about: 'Convert a model to ONNX',
  takesModel: true,
  flags: {
    output: { short: 'o', value: 'OUT.onnx', about: 'The file to write (required)' },
    opset: { value: 'N', about: 'The ONNX opset (default: 18)' },
    ...MODEL_FLAGS,
  },
  async execute(model, options, flags) {
    const { output } = flags;
    if (!output) throw new UsageError('convert needs the name of the file to write: -o OUT.onnx');
    const opset = wholeNumber('opset', flags.opset, 18);
    checkOutput(output, [model, flags['external-data']]);
    const weightsPath = `${output}.data`;
    const [weights, onnx] = [new OutputFile(weightsPath), new OutputFile(output)];
    discardOnSignal([weights, onnx]);
    try {
      const report = await convertToStream(
        model,
        { onnx: onnx.stream, externalData: weights.stream },
        { ...options, opset, externalDataName: basename(weightsPath) },
      );
      weights.commit();
      onnx.commit();
      const lines = [
        `Wrote ${output} (${megabytes(report.onnxBytes)}, opset ${report.opset})`,
        ...(report.externalDataBytes > 0 ? [`Wrote ${weightsPath} (${megabytes(report.externalDataBytes)})`] : []),
        'Inputs',
        ...table(report.inputs.map(valueRow)),
        'Outputs',
        ...table(report.outputs.map(valueRow)),
        ...report.warnings.map((warning) => `Warning: ${warning}`),
      ];
      return { data: report, lines };
    } finally {
      weights.discard();
      onnx.discard();
    }
  },
};
