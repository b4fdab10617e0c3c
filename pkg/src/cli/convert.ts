import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { convertToStream, inspect, type Report } from '../index.ts';
import { type Command, MODEL_FLAGS, UsageError } from './command.ts';
import { CONVERSION_FLAGS, conversionOptions, metadataOf } from './conversion-flags.ts';
import { checkOutput, discardOnSignal, OutputFile } from './output-file.ts';
import { errorRows, section, table, valueRow } from './terminal.ts';

/** Those in which an ONNX model keeps its weights. A pipe can be read only once, and has nothing beside it. */
async function filesBeside(model: string): Promise<string[]> {
  if (!existsSync(model) || !statSync(model).isFile() || /\.pt2?$/.test(model)) return [];
  const info = await inspect(model, { shallow: true }).catch(() => undefined);
  return info?.externalData.map((name) => join(dirname(model), name)) ?? [];
}

const megabytes = (bytes: number) => (bytes < 1e4 ? `${bytes} bytes` : `${Number((bytes / 1e6).toPrecision(3))} MB`);

function savingLines({ weights }: Report): string[] {
  if (!weights) return [];
  return [
    `Stored ${weights.count} weights as ${weights.type}, which saves ${megabytes(weights.savedBytes)}`,
    ...weights.kept.map((name) => `  ${name} stays as it is, since its values do not fit`),
    ...(weights.errors ? ['Errors on the example inputs', ...errorRows(weights.errors)] : []),
  ];
}

export const convertCommand: Command = {
  about: 'Convert a model to ONNX',
  takesModel: true,
  flags: {
    output: { short: 'o', value: 'OUT.onnx', about: 'The file to write (required)' },
    ...CONVERSION_FLAGS,
    metadata: { value: 'KEY=VALUE', multiple: true, about: "An entry for the file's metadata" },
    'use-external-data': { about: 'Put the weights into a second file even if they fit in one' },
    'external-data-name': { value: 'NAME', about: 'That file, beside the output (default: OUT.onnx.data)' },
    ...MODEL_FLAGS,
  },
  async execute(model, options, flags, repeated) {
    const { output } = flags;
    if (!output) throw new UsageError('convert needs the name of the file to write: -o OUT.onnx');
    const conversion = { ...conversionOptions(flags), metadata: metadataOf(repeated.metadata) };
    const externalDataName = flags['external-data-name'] ?? `${basename(output)}.data`;
    const weightsPath = join(dirname(output), externalDataName);
    const sources = [model, flags['external-data']];
    if ([output, weightsPath].some(existsSync)) sources.push(...(await filesBeside(model)));
    checkOutput(output, sources);
    checkOutput(weightsPath, [...sources, output]);
    const [weights, onnx] = [new OutputFile(weightsPath), new OutputFile(output)];
    discardOnSignal([weights, onnx]);
    try {
      const report = await convertToStream(
        model,
        { onnx: onnx.stream, externalData: weights.stream },
        {
          ...options,
          ...conversion,
          useExternalData: Boolean(flags['use-external-data']),
          externalDataName,
        },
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
        ...section('Conditions', report.conditions),
        ...savingLines(report),
        ...report.warnings.map((warning) => `Warning: ${warning}`),
      ];
      return { data: report, lines };
    } finally {
      weights.discard();
      onnx.discard();
    }
  },
};
