export interface Preset {
  title: string;
  /** A byte becomes (byte / 255 - mean) / deviation. One number serves every channel. */
  mean: number[];
  deviation: number[];
  filter: 'bilinear' | 'bicubic';
  fit: 'crop' | 'stretch';
  /** The share of the shorter side that a crop keeps. */
  cropShare: number;
}

const PLAIN = { filter: 'bilinear', fit: 'stretch', cropShare: 1 } as const;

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
  signed: { title: '−1 to 1', mean: [0.5], deviation: [0.5], ...PLAIN },
  unit: { title: '0 to 1', mean: [0], deviation: [1], ...PLAIN },
  raw: { title: 'Raw, 0 to 255', mean: [0], deviation: [1 / 255], ...PLAIN },
} satisfies Record<string, Preset>;

export type PresetName = keyof typeof PRESETS;

/** The title of each preset that suits so many channels. */
export function presetTitles(channels: number): Partial<Record<PresetName, string>> {
  const suited = Object.entries(PRESETS).filter(([, { mean }]) => mean.length <= channels);
  return Object.fromEntries(suited.map(([name, { title }]) => [name, title]));
}

/** A value of the model is `byte * scale + offset`. */
export function scalingOf(preset: PresetName, channel: number): { scale: number; offset: number } {
  const of = (values: number[]) => values[channel % values.length] as number;
  const { mean, deviation } = PRESETS[preset];
  return { scale: 1 / (255 * of(deviation)), offset: -of(mean) / of(deviation) };
}
