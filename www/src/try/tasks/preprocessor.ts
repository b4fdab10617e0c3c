// Reads the preprocessor_config.json of Transformers, in the forms that its versions have written.

import type { Kit } from '../kit/kit.ts';
import type { Recipe } from '../presets.ts';
import { type Json, numberIn, positive, rateOf } from './json.ts';

/** By Pillow's numbers. */
const FILTERS: Recipe['filter'][] = ['nearest', 'lanczos', 'bilinear', 'bicubic'];
const BILINEAR = 2;
/** From this size on, ConvNeXt's processor stretches and does not crop. */
const UNCROPPED_SIDE = 384;

type Geometry = Pick<Recipe, 'fit' | 'cropShare' | 'size'>;

function sidesOf(size: Json): { width: number; height: number } | undefined {
  const height = positive(size?.height ?? (Array.isArray(size) ? size[0] : size));
  const width = positive(size?.width ?? (Array.isArray(size) ? size.at(-1) : size));
  return width && height ? { width, height } : undefined;
}

function geometryOf(config: Json): Geometry {
  const size = config.do_resize === false ? undefined : config.size;
  const crop = config.do_center_crop === false ? undefined : sidesOf(config.crop_size);
  const shortest = positive(size?.shortest_edge ?? size);
  const longest = positive(size?.longest_edge ?? config.max_size);
  const sides = sidesOf(size);
  const share = positive(config.crop_pct);
  if (share && shortest) {
    const square = sidesOf(shortest);
    const crops = shortest < UNCROPPED_SIDE || crop !== undefined;
    return { fit: crops ? 'crop' : 'stretch', cropShare: crops ? share : 1, size: crop ?? square };
  }
  if (crop) {
    const cropShare = Math.min(crop.height / (shortest ?? sides?.height ?? crop.height), 1);
    return { fit: shortest || !sides ? 'crop' : 'stretch', cropShare, size: crop };
  }
  // A lone number is the side of a square, unless a limit on the longer side comes with it.
  const keepsProportions = longest !== undefined || size?.shortest_edge !== undefined;
  return { fit: 'stretch', cropShare: 1, size: keepsProportions ? { shortest, longest } : sides };
}

function recipeOf(config: Json, name: string): Recipe {
  // The file's numbers apply after its own factor, and a recipe's after 1 / 255.
  const factor = config.do_rescale === false ? 255 : 255 * (positive(config.rescale_factor) ?? 1 / 255);
  // MobileViT's files, which alone speak of flipping, may hold a mean that it never uses.
  const normalises = config.do_normalize ?? !('do_flip_channel_order' in config || 'do_flip_channels' in config);
  function numbersAt(key: string, usual: number): number[] {
    const numbers = [normalises ? (config[key] ?? usual) : usual].flat().map(numberIn);
    const isAllowed = (number: number) => Number.isFinite(number) && (usual === 0 || number > 0);
    if (numbers.length > 0 && numbers.every(isAllowed)) return numbers.map((number) => number / factor);
    throw new Error(`${name} has no usable numbers as its ${key}. Set the image up on its card instead.`);
  }
  const filter = FILTERS[config.resample ?? BILINEAR];
  if (!filter)
    throw new Error(`${name} resamples with a filter that the page lacks. Set the image up on its card instead.`);
  return {
    title: `From ${name}`,
    mean: numbersAt('image_mean', 0),
    deviation: numbersAt('image_std', 1),
    order: (config.do_flip_channel_order ?? config.do_flip_channels) ? 'bgr' : 'rgb',
    filter,
    roundsDown: true,
    ...geometryOf(config),
  };
}

export function fromPreprocessor(config: Json, name: string): Partial<Kit> {
  const rate = rateOf(config.sampling_rate);
  if (rate) return { recording: { rate, level: config.do_normalize ? 'standard' : 'unchanged' } };
  if (config.sampling_rate) {
    throw new Error(`${name} has no sampling_rate from 8,000 to 96,000. Set the rate on the input's card instead.`);
  }
  return ['image_mean', 'size', 'crop_size'].some((key) => config[key]) ? { recipe: recipeOf(config, name) } : {};
}
