import { platform } from '#platform';
import { type Report, withWeightErrors } from './checks/shrinking.ts';
import type { Opened } from './checks/trial.ts';
import { describe, invalid, LowtorchError, reasonOf } from './error.ts';
import type { File, Precision, Progress, WeightType, WriteOptions } from './generated/types.js';
import { abortable, type Driver, perform } from './job.ts';
import { type ModelJob, type ModelOptions, withModel } from './model.ts';
import { checkOptions } from './options.ts';
import type { Source } from './source.ts';

export interface ConvertOptions extends ModelOptions {
  /** The file gets exactly this opset, or the call fails. The default is 18, or 21 for int4 weights. */
  opset?: number;
  /** Stores the weights in a smaller type. The inputs, the outputs and the arithmetic keep theirs. */
  weights?: WeightType;
  /** The type of the arithmetic. Inputs and outputs keep theirs, but bfloat16 ones get this type. */
  precision?: Precision;
  /** Leaves out the nodes that only make NaN and infinity behave as in PyTorch. */
  assumeFinite?: boolean;
  /** Operators and dtypes that the file must not hold. */
  exclude?: readonly string[];
  /** Values or module paths that become the outputs. What follows them is dropped. */
  cutAt?: readonly string[];
  /** New names, in order. */
  inputNames?: readonly string[];
  outputNames?: readonly string[];
  /** Entries for `metadata_props`, beside those of the source. */
  metadata?: Readonly<Record<string, string>>;
  /** Puts the weights into a second file even if they fit in one. */
  useExternalData?: boolean;
  /** The name by which the ONNX file refers to its second file, if it needs one. */
  externalDataName?: string;
}

export interface Conversion {
  onnx: Blob;
  /** The weights, if they are too large for one ONNX file or `useExternalData` is set. */
  externalData: Blob | null;
  report: Report;
}

export interface Destination {
  onnx: WritableStream<Uint8Array<ArrayBuffer>>;
  /** Needed only if the weights go into a second file. */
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

function tooLargeForBlob(bytes: number): never {
  const problem = `the result of ${(bytes / 1e9).toFixed(2)} GB does not fit in a Blob here`;
  throw new LowtorchError('LIMIT', `${problem}. Write it to a file with convertToStream.`);
}

/** Where the files go, and how many bytes fit there. */
type Sink = Pick<Driver, 'write'> & { maxBytes: number };

export function writeOpened({ input, driver }: Opened, { write, maxBytes }: Sink, options: WriteOptions) {
  const onProgress = (progress: Progress) => {
    if (progress.stage === 'writing' && progress.total > maxBytes) tooLargeForBlob(progress.total);
    driver.onProgress?.(progress);
  };
  return perform({ kind: 'convert', input, options }, { ...driver, write, onProgress });
}

export const readingOf = ({ cutAt, assumeFinite }: ConvertOptions) => ({ cutAt: cutAt as string[], assumeFinite });

/** The options that decide what the file computes, whatever it calls things. */
export function computingOf({ opset, weights, precision, exclude }: ConvertOptions): WriteOptions {
  return { opset, weights, precision, exclude: exclude as string[] };
}

export function writingOf(options: ConvertOptions): WriteOptions {
  const { useExternalData, externalDataName, metadata = {} } = options;
  const names = { inputNames: options.inputNames as string[], outputNames: options.outputNames as string[] };
  return { ...computingOf(options), ...names, useExternalData, externalDataName, metadata: Object.entries(metadata) };
}

function convertInto(source: Source, sink: Sink, options: ConvertOptions): Promise<Report> {
  checkOptions(options);
  const write: ModelJob<Report> = async (input, driver) => {
    const model = { input, driver };
    return withWeightErrors(await writeOpened(model, sink, writingOf(options)), model, computingOf(options));
  };
  // Smaller weights are chosen, written and tried in passes of their own.
  const needs = options.weights ? 'repeatedly' : 'all';
  return withModel(source, options, write, { needs, reading: readingOf(options) });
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
    if (!writer) throw invalid('the weights go into a second file. Give the destination an externalData stream.');
    const copy = bytes.slice();
    // A sink may block this thread, and the job should be at work by then.
    await null;
    await writer.write(copy).catch(failedWrite);
  };
  try {
    writers.set('model', writerOf(destination?.onnx, 'onnx'));
    if (destination.externalData) writers.set('externalData', writerOf(destination.externalData, 'externalData'));
    const report = await convertInto(source, { write, maxBytes: Infinity }, options);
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

/** A browser that has no room for a Blob says so only when it is read. */
async function joined(parts: Blob[]): Promise<Blob> {
  const blob = new Blob(parts, { type: 'application/octet-stream' });
  await blob
    .slice(-1)
    .arrayBuffer()
    .catch(() => tooLargeForBlob(blob.size));
  return blob;
}

export async function gatherBlobs<T>(writeInto: (sink: Sink) => Promise<T>) {
  const parts: Record<File, Blob[]> = { model: [], externalData: [] };
  // Each chunk becomes a Blob at once, so that the browser may move it out of the page's memory.
  let unshared = new Uint8Array();
  const write = async (file: File, bytes: Uint8Array) => {
    // The bytes may lie in the wasm's shared memory, which a Blob refuses or copies twice.
    if (unshared.length < bytes.length) unshared = new Uint8Array(bytes.length);
    unshared.set(bytes);
    // The job makes its next piece while this one is stored.
    await null;
    parts[file].push(new Blob([unshared.subarray(0, bytes.length)]));
  };
  const report = await writeInto({ write, maxBytes: platform.maxBlobBytes });
  const onnx = await joined(parts.model);
  return { onnx, externalData: parts.externalData.length > 0 ? await joined(parts.externalData) : null, report };
}

/** Converts a model to ONNX. */
export function convert(source: Source, options: ConvertOptions = {}): Promise<Conversion> {
  return gatherBlobs((sink) => convertInto(source, sink, options));
}
