import { describe, invalid, reasonOf } from './error.ts';
import type { File, Report } from './generated/types.js';
import { abortable, type Driver, perform } from './job.ts';
import { type ModelOptions, withModel } from './model.ts';
import type { Source } from './source.ts';

export interface ConvertOptions extends ModelOptions {
  /** The file gets exactly this opset, or the call fails. The default is 18. */
  opset?: number;
  /** The name by which the ONNX file refers to its second file, if it needs one. */
  externalDataName?: string;
}

export interface Conversion {
  onnx: Blob;
  /** The weights, if they are too large for one ONNX file. */
  externalData: Blob | null;
  report: Report;
}

export interface Destination {
  onnx: WritableStream<Uint8Array<ArrayBuffer>>;
  /** Needed only if the weights are too large for one ONNX file. */
  externalData?: WritableStream<Uint8Array<ArrayBuffer>> | null;
}

function writerOf(stream: Destination['onnx'] | undefined, name: string): WritableStreamDefaultWriter {
  if (typeof stream?.getWriter !== 'function') {
    throw invalid(`the destination's ${name} must be a WritableStream, but is ${describe(stream)}.`);
  }
  if (stream.locked) throw invalid(`the destination's ${name} is locked. Release its writer, or pass another stream.`);
  return stream.getWriter();
}

function failedWrite(cause: unknown): never {
  throw invalid(`could not write the ONNX file: ${reasonOf(cause)}. Check the destination.`, { cause });
}

function convertInto(source: Source, write: Driver['write'], options: ConvertOptions): Promise<Report> {
  return withModel(source, options, (input, driver) => {
    const { opset, externalDataName } = options;
    return perform({ kind: 'convert', input, options: { opset, externalDataName } }, { ...driver, write });
  });
}

/** Converts a model into streams, in bounded memory. They are closed on success, and aborted on failure. */
export async function convertToStream(
  source: Source,
  destination: Destination,
  options: ConvertOptions = {},
): Promise<Report> {
  const writers = new Map<File, WritableStreamDefaultWriter>();
  const write = async (file: File, bytes: Uint8Array) => {
    const writer = writers.get(file);
    if (!writer) throw invalid('the weights do not fit in one ONNX file. Give the destination an externalData stream.');
    await writer.write(bytes.slice()).catch(failedWrite);
  };
  try {
    writers.set('model', writerOf(destination?.onnx, 'onnx'));
    if (destination.externalData) writers.set('externalData', writerOf(destination.externalData, 'externalData'));
    const report = await convertInto(source, write, options);
    for (const writer of writers.values()) await abortable(writer.close().catch(failedWrite), options.signal);
    return report;
  } catch (error) {
    // Not awaited: an abort waits for the write in flight, which a stalled sink never ends.
    for (const writer of writers.values()) writer.abort(error).catch(() => {});
    throw error;
  } finally {
    for (const writer of writers.values()) writer.releaseLock();
  }
}

/** Converts a model to ONNX. */
export async function convert(source: Source, options: ConvertOptions = {}): Promise<Conversion> {
  const parts: Record<File, Blob[]> = { model: [], externalData: [] };
  // Each chunk becomes a Blob at once, so that the browser may move it out of the page's memory.
  let unshared = new Uint8Array();
  const write = async (file: File, bytes: Uint8Array) => {
    // The bytes may lie in the wasm's shared memory, which a Blob refuses or copies twice.
    if (unshared.length < bytes.length) unshared = new Uint8Array(bytes.length);
    unshared.set(bytes);
    parts[file].push(new Blob([unshared.subarray(0, bytes.length)]));
  };
  const report = await convertInto(source, write, options);
  const join = (file: File) => new Blob(parts[file], { type: 'application/octet-stream' });
  return { onnx: join('model'), externalData: parts.externalData.length > 0 ? join('externalData') : null, report };
}
