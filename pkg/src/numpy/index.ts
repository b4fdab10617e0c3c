export { readNpy, writeNpy } from './npy.ts';
export { readNpz, writeNpz } from './npz.ts';
