// What an input is for, if it follows from a text or a sound in another input.

import type { ValueInfo } from 'lowtorch';
import { isFloat, isIndex } from '../tensors.ts';

/** Those that the user can choose. */
export const PURPOSES = {
  none: 'None of these',
  mask: 'Attention mask',
  segment: 'Token types',
  position: 'Positions',
  length: 'Length',
};
export type Purpose = keyof typeof PURPOSES;

/** A merged decoder has a `branch` that says whether its cache is in use. `kept` counts the positions that get logits. */
export type Role = Exclude<Purpose, 'none'> | 'cache' | 'branch' | 'kept';

export interface Follower {
  input: ValueInfo;
  role: Role;
}

export function roleByName({ name, type, dims }: ValueInfo): Role | undefined {
  if (/(attention|attn|input)_?mask/i.test(name)) return 'mask';
  if (/mask/i.test(name) && (!isFloat(type) || dims.length <= 2) && !/pad/i.test(name)) return 'mask';
  if (isFloat(type)) return undefined;
  if (/use_cache/i.test(name)) return 'branch';
  if (/logits_to_keep/i.test(name)) return 'kept';
  if (/token_?type|segment_?id/i.test(name)) return 'segment';
  if (/(^|_)len(gth)?s?$/i.test(name) && dims.length <= 1) return 'length';
  return /position/i.test(name) ? 'position' : undefined;
}

export const mayHoldIds = (input: ValueInfo) =>
  isIndex(input.type) && (input.dims.length === 1 || input.dims.length === 2) && !roleByName(input);

/** Files name the same dynamic size in different ways, but a sum is that of a cache and the text. */
export function areAlike(a: ValueInfo, b: ValueInfo): boolean {
  const shapeOf = ({ dims }: ValueInfo) => dims.map((size) => `${size}`.replace(/^[a-z_]\w*$/i, '?')).join();
  return shapeOf(a) === shapeOf(b);
}

/** The inputs that a text or a sound fills along with its own. */
export function followersOf(leader: ValueInfo, all: Follower[]): Follower[] {
  const isDecoders = ({ name }: ValueInfo) => name.startsWith('decoder');
  const hasCache = all.some(({ role }) => role === 'cache');
  function follows({ input, role }: Follower): boolean {
    if (role === 'cache' || role === 'branch' || role === 'kept') return hasCache || role === 'kept';
    if (isDecoders(input) !== isDecoders(leader)) return false;
    return role === 'length' || areAlike(input, leader) || (hasCache && input.dims.length <= 2);
  }
  return all.filter((follower) => follower.input.name !== leader.name && follows(follower));
}
