// The built package for the operator comparison. workers.py lists the requests.

import { readSync } from 'node:fs';
import { convert, InferenceSession, LowtorchError, Tensor } from 'lowtorch';
import { toRaw } from '../../../pkg/src/tensor.ts';
import { bytesOf, type Frame, feedsFor, framesOf, type PackedArray, unpack } from '../../support/frames.ts';

type Request = { model: PackedArray } & (
  | { do: 'convert'; opset: number; assumeFinite?: boolean }
  | { do: 'run'; runs: PackedArray[][] }
);

function readStdin(length: number): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(length);
  for (let filled = 0; filled < length; ) {
    const count = readSync(0, bytes, filled, length - filled, null);
    if (count === 0) return bytes.slice(0, filled);
    filled += count;
  }
  return bytes;
}

async function answer(frame: Frame<Request>, blobs: Uint8Array[]): Promise<object> {
  const attach = (tensor: Tensor) => {
    const { type, dims, bytes } = toRaw(tensor);
    return { dtype: type, shape: dims, blob: blobs.push(bytes) - 1 };
  };
  const { message } = frame;
  const model = bytesOf(frame, message.model);
  if (message.do === 'convert') {
    const { onnx } = await convert(model, { opset: message.opset, assumeFinite: message.assumeFinite });
    return { onnx: attach(new Tensor('uint8', new Uint8Array(await onnx.arrayBuffer()))), rules: [] };
  }
  const session = await InferenceSession.create(model);
  try {
    const runs = [];
    for (const arrays of message.runs) {
      const inputs = arrays.map((array) => unpack(frame, array));
      const outputs = await session.run(feedsFor<Tensor>(session.inputNames, inputs, Tensor));
      runs.push(session.outputNames.map((name) => attach(outputs[name] as Tensor)));
    }
    return { inputs: session.inputNames, outputs: session.outputNames, runs };
  } finally {
    await session.release();
  }
}

for (const frame of framesOf<Request>(readStdin)) {
  const blobs: Uint8Array[] = [];
  const message = await answer(frame, blobs).catch((error: Error) => ({
    code: error instanceof LowtorchError ? error.code : error.name,
    message: error.message,
  }));
  const parts = [...blobs, Buffer.from(JSON.stringify(message))];
  const number = (value: number) => new Uint8Array(Uint32Array.of(value).buffer);
  const bytes = Buffer.concat([number(parts.length), ...parts.flatMap((part) => [number(part.length), part])]);
  await new Promise((written) => process.stdout.write(bytes, written));
}
