import { verify } from '../index.ts';
import { type Command, MODEL_FLAGS, UsageError } from './command.ts';
import { CONVERSION_FLAGS, conversionOptions } from './conversion-flags.ts';
import { FEED_FLAG, readTensors } from './feeds.ts';
import { errorRows } from './terminal.ts';

function toleranceOf(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (text.trim() !== '' && Number(text) >= 0 && Number.isFinite(Number(text))) return Number(text);
  throw new UsageError(`--tolerance takes a number, such as 0.01, but got "${text}".`);
}

export const verifyCommand: Command = {
  about: "Run a converted file, and compare its outputs with PyTorch's or with the plain lowering",
  takesModel: true,
  flags: {
    onnx: { value: 'FILE', about: 'The converted file (default: convert MODEL now)' },
    feed: FEED_FLAG,
    expected: { value: 'FILE', about: "PyTorch's outputs for those inputs, as .npz, .npy or JSON" },
    ...CONVERSION_FLAGS,
    tolerance: { value: 'SHARE', about: 'The relative error that is allowed (default: 0.001 for float32)' },
    ...MODEL_FLAGS,
  },
  async execute(model, options, flags, { feed: feeds = [] }) {
    const result = await verify(model, {
      ...options,
      onnx: flags.onnx,
      ...conversionOptions(flags),
      tolerance: toleranceOf(flags.tolerance),
      feeds: feeds.length > 0 ? await readTensors(feeds) : undefined,
      expected: flags.expected === undefined ? undefined : await readTensors([flags.expected]),
    });
    return { data: result, lines: [...errorRows(result.outputs), result.summary], hasFailed: !result.matches };
  },
};
