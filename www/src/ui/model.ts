import type { ModelInfo, ModelOptions } from 'lowtorch';
import type { Companions } from './companions.ts';

/** A model that the page or a preview shows. Each view opens `source` with `options` for what else it needs. */
export interface OpenModel {
  /** Of its file. */
  name: string;
  /** A string is a URL. */
  source: Blob | string;
  options: Pick<ModelOptions, 'inputs' | 'externalData' | 'method'>;
  info: ModelInfo;
  /** The URL of a linked model, even once it is downloaded. */
  address?: string;
  /** The files of weights that are yet to be dropped. */
  missing?: string[];
  /** This is a new object whenever a file joins them. */
  companions: Companions;
}

/** Whether it is TorchScript that does not say what its inputs are, and the user has not said either. */
export const lacksInputs = ({ info, options }: OpenModel) =>
  info.format === 'torchscript' &&
  !options.inputs &&
  info.inputs.length === 0 &&
  info.arguments.some((own) => own.default === null) &&
  info.flops === null;

export const FORMAT_NAMES: Record<ModelInfo['format'], string> = {
  pt2: 'torch.export',
  torchscript: 'TorchScript',
  onnx: 'ONNX',
  checkpoint: 'Checkpoint',
};

/** The name of its file without the extension, for the files that are made from it. */
export const stemOf = ({ name }: Pick<OpenModel, 'name'>) => name.replace(/(?<=.)\.[^.]*$/, '');
