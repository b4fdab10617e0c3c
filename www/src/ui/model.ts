import type { ModelInfo, ModelOptions } from 'lowtorch';

/** A model that the page or a preview shows. Each view opens `source` with `options` for what else it needs. */
export interface OpenModel {
  /** Of its file. */
  name: string;
  /** A string is a URL. */
  source: Blob | string;
  options: Pick<ModelOptions, 'inputs' | 'externalData' | 'method'>;
  info: ModelInfo;
}

export const FORMAT_NAMES: Record<ModelInfo['format'], string> = {
  pt2: 'torch.export',
  torchscript: 'TorchScript',
  onnx: 'ONNX',
  checkpoint: 'Checkpoint',
};

/** The name of its file without the extension, for the files that are made from it. */
export const stemOf = ({ name }: Pick<OpenModel, 'name'>) => name.replace(/(?<=.)\.[^.]*$/, '');
