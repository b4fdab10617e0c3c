// Tells what each of the files that arrive together is.

import { inspect } from 'lowtorch';
import { companionsAmong, folderOf, type Given, isCompanion } from '../ui/companions.ts';
import type { ModelFile } from '../ui/useOpenModel.ts';

/** Of several models, the one that comes first here is opened. */
const MODEL_EXTENSIONS = [/\.pt2$/i, /\.onnx$/i, /\.(pt|ptl|jit|torchscript)$/i, /\.(pth|ckpt|safetensors|ort)$/i];
/** A zip archive, a pickle, and the version with which an ONNX file starts. */
const MODEL_STARTS = [[0x50, 0x4b, 3, 4], [0x80, 2, 0x8a], [8]];
const ARRAYS = /\.np[yz]$/i;
const MEDIA = /\.(png|jpe?g|gif|webp|avif|bmp|tiff?|heic|wav|mp3|ogg|opus|flac|m4a|webm)$/i;
/** Zip archives and data that are never a model, whatever they start with. */
const OTHERS = /\.(docx|xlsx|pptx|jar|whl|epub|apk|data|onnx_data)$/i;

export const isArray = ({ name }: File) => ARRAYS.test(name);
/** Something that an input or an output of Try it may take. */
export const isValue = (file: File) =>
  isArray(file) || MEDIA.test(file.name) || /^(image|audio)\/|\.(txt|json)$/i.test(`${file.type} ${file.name}`);

const rankOf = ({ file }: Given) => MODEL_EXTENSIONS.findIndex((extension) => extension.test(file.name));

async function startsAsModel({ file }: Given): Promise<boolean> {
  if (isValue(file) || OTHERS.test(file.name)) return false;
  const head = new Uint8Array(
    await file
      .slice(0, 4)
      .arrayBuffer()
      .catch(() => new ArrayBuffer(0)),
  );
  return MODEL_STARTS.some((start) => start.every((byte, at) => head[at] === byte));
}

/** The likeliest comes first. A file of another name counts only if there is no other, and it starts as a model does. */
export async function modelsAmong(files: Given[]): Promise<Given[]> {
  const named = files.filter((given) => rankOf(given) >= 0);
  if (named.length > 0) return named.toSorted((a, b) => rankOf(a) - rankOf(b) || a.path.length - b.path.length);
  const verdicts = await Promise.all(files.map(startsAsModel));
  return files.filter((_, at) => verdicts[at]).slice(0, 1);
}

const partsOf = (location: string) => location.split(/[/\\]/).filter((part) => part !== '.');

/** The file that a model means by `location`: the one at that path from the model, or else the latest of that name. */
export function weightsAt(location: string, model: Given, files: readonly Given[]): Given | undefined {
  const parts = partsOf(location);
  const latestFirst = files.toReversed().filter((given) => given !== model);
  const exact = latestFirst.find(({ path }) => path === folderOf(model.path) + parts.join('/'));
  return exact ?? latestFirst.find(({ path }) => path === parts.at(-1));
}

/** Gives nothing for a file that does not open, whose error shows when it is opened. */
export async function weightFilesOf({ file }: Given): Promise<string[]> {
  return (await inspect(file, { shallow: true }).catch(() => undefined))?.externalData ?? [];
}

/** A dropped model, with the files of weights that it names. */
export interface Dropped {
  model: Given;
  locations: string[];
}

export async function modelOf({ model, locations }: Dropped, files: readonly Given[]): Promise<ModelFile> {
  const found = locations.map((path) => ({ path, data: weightsAt(path, model, files)?.file }));
  // One file cannot stand for two that have its name in different folders.
  const isOwn = (entry: (typeof found)[0]) => entry.data && found.find(({ data }) => data === entry.data) === entry;
  const missing = found.filter((entry) => !isOwn(entry)).map(({ path }) => path);
  const isWhole = locations.length > 0 && missing.length === 0;
  const options = isWhole ? { externalData: found as { path: string; data: File }[] } : {};
  return { name: model.file.name, source: model.file, options, missing, companions: companionsAmong([], model.path) };
}

export function isUsedBy(dropped: Dropped | undefined, files: readonly Given[], given: Given): boolean {
  if (isCompanion(given.file)) return true;
  return dropped?.locations.some((location) => weightsAt(location, dropped.model, files) === given) ?? false;
}
