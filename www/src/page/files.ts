import type { ModelFile } from '../ui/useOpenModel.ts';

const MODEL_EXTENSION = /\.(pt2|pt|pth|ptl|jit|torchscript|onnx)$/i;

/** Of files that come together, one is the model, and the others may hold its weights. */
export function modelAmong(files: [File, ...File[]]): ModelFile {
  const smallest = files.reduce((least, file) => (file.size < least.size ? file : least));
  const model = files.find(({ name }) => MODEL_EXTENSION.test(name)) ?? smallest;
  const externalData = files.filter((file) => file !== model).map((data) => ({ path: data.name, data }));
  return { name: model.name, source: model, options: externalData.length > 0 ? { externalData } : {} };
}
