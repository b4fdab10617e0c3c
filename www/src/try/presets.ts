/** How an image becomes a tensor. */
export interface Recipe {
  title: string;
  /** A byte becomes (byte / 255 - mean) / deviation. One number serves every channel. */
  mean: number[];
  deviation: number[];
  order?: 'rgb' | 'bgr';
  filter: 'nearest' | 'bilinear' | 'bicubic' | 'lanczos';
  fit: 'crop' | 'stretch' | 'pad';
  /** The share of the resized image's side that a crop keeps. */
  cropShare: number;
  /** That side in pixels, which takes the place of `cropShare`. */
  resizeTo?: number;
  /** Transformers starts a crop at the lower pixel where torchvision takes the even one. */
  roundsDown?: boolean;
  /** What a dynamic height and width become. */
  size?: { width?: number; height?: number; shortest?: number; longest?: number };
}

export const PLAIN = { filter: 'bilinear', fit: 'stretch', cropShare: 1 } as const;

/** ImageNet's is torchvision's evaluation transform, and CLIP's that of OpenAI's models. */
export const PRESETS = {
  imagenet: {
    title: 'ImageNet',
    mean: [0.485, 0.456, 0.406],
    deviation: [0.229, 0.224, 0.225],
    filter: 'bilinear',
    fit: 'crop',
    cropShare: 224 / 256,
  },
  clip: {
    title: 'CLIP',
    mean: [0.48145466, 0.4578275, 0.40821073],
    deviation: [0.26862954, 0.26130258, 0.27577711],
    filter: 'bicubic',
    fit: 'crop',
    cropShare: 1,
  },
  yolo: { title: 'YOLO', mean: [0], deviation: [1], ...PLAIN, fit: 'pad' },
  signed: { title: '−1 to 1', mean: [0.5], deviation: [0.5], ...PLAIN },
  unit: { title: '0 to 1', mean: [0], deviation: [1], ...PLAIN },
  raw: { title: 'Raw, 0 to 255', mean: [0], deviation: [1 / 255], ...PLAIN },
} satisfies Record<string, Recipe>;

export type PresetName = keyof typeof PRESETS;

export const presetsFor = (channels: number) =>
  (Object.entries(PRESETS) as [PresetName, Recipe][]).filter(([, { mean }]) => mean.length <= channels);

/** A value of the model is `byte * scale + offset`. */
export function scalingOf({ mean, deviation }: Recipe, channel: number): { scale: number; offset: number } {
  const of = (values: number[]) => values[channel % values.length] as number;
  return { scale: 1 / (255 * of(deviation)), offset: -of(mean) / of(deviation) };
}
